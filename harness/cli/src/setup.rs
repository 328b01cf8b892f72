//! The commands that prepare a project or a machine.

use std::io::Write;
use std::path::PathBuf;

use clap::Subcommand;
use seaworthy::command::{Error, Exit, Format, Progress, Release};

#[derive(Subcommand)]
pub enum Setup {
    /// Write a suite to start from
    Init {
        /// Where the suite goes
        #[arg(default_value = "e2e")]
        directory: PathBuf,
        /// Add a system that installs the CRDs in this file or directory, and a case for each
        #[arg(long, value_name = "PATH")]
        crds: Option<PathBuf>,
        #[command(flatten)]
        release: Release,
    },
    /// Say what this machine lacks, and how to get it
    Doctor {
        /// The minor version that runs will ask for
        #[arg(long, value_name = "VERSION")]
        kubernetes: Option<String>,
    },
    /// Fill the cache so that runs need no network, and print its directory
    Fetch {
        /// A minor version, such as 1.33; may be repeated [default: the newest]
        #[arg(long, value_name = "VERSION")]
        kubernetes: Vec<String>,
        /// Also fetch kind and the programs of its nodes
        #[arg(long)]
        kind: bool,
    },
    /// Print the JSON Schema of a kind of file, for an editor
    Schema { format: Format },
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

impl Setup {
    pub async fn run(self, mut cli: clap::Command, progress: &Progress) -> Result<Exit, Error> {
        let mut exit = Exit::Passed;
        let output = match self {
            Self::Init { directory, crds, release } => {
                let (files, next) = match release.manifests {
                    Some(_) => (release.init(&directory)?, "operator-basics --system "),
                    None => (seaworthy::command::init(&directory, crds.as_deref())?, ""),
                };
                let written: String =
                    files.iter().map(|file| format!("wrote {}\n", file.display())).collect();
                format!("{written}next: seaworthy run {next}{}\n", directory.display()).into_bytes()
            }
            Self::Doctor { kubernetes } => {
                let checkup = seaworthy::command::doctor(kubernetes.as_deref()).await?;
                exit = checkup.exit();
                checkup.to_string().into_bytes()
            }
            Self::Fetch { kubernetes, kind } => format!(
                "{}\n",
                seaworthy::command::fetch(&kubernetes, kind, progress).await?.display()
            )
            .into_bytes(),
            Self::Schema { format } => format.schema().into_bytes(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut cli, "seaworthy", &mut script);
                script
            }
        };
        progress.finish();
        match std::io::stdout().write_all(&output) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(Error::Setup(format!("cannot write the output: {error}")))
            }
            _ => Ok(exit),
        }
    }
}
