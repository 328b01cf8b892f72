//! Starts one container with bubblewrap, and further commands inside it with `nsenter`.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process};

use super::sandbox::{ADVICE, Sandbox};
use crate::support::error::{Doing, Error};
use crate::support::exec::{Command, Tree};
use crate::system::kubelet::variables::Variables;

/// How the ID of a container that really runs begins.
pub(super) const RUNTIME: &str = "bubblewrap://";

/// All that bubblewrap is told about a container.
#[derive(Clone, Default)]
pub(super) struct Launch {
    pub root: PathBuf,
    pub is_read_only: bool,
    pub words: Vec<String>,
    pub variables: Variables,
    pub directory: String,
    pub user: (u32, u32),
    /// These apply only inside its own namespaces.
    pub capabilities: Vec<String>,
    pub binds: Vec<Bind>,
    pub stop_signal: Option<Signal>,
}

#[derive(Clone)]
pub(super) struct Bind {
    pub source: PathBuf,
    /// The place in the container, with no symbolic link in it.
    pub place: PathBuf,
    pub is_read_only: bool,
}

impl Launch {
    pub fn command(&self, bubblewrap: &Path, sandbox: &Sandbox) -> Command {
        // The options go through a descriptor, since anyone may read a command line and they hold
        // the values of Secrets. The container still needs a standard input of its own.
        let script = r#"exec "$@" 3<&0 </dev/null"#;
        let id = sandbox.id.to_string();
        let enter = [
            "-c",
            script,
            "sh",
            "nsenter",
            "-t",
            &id,
            "-U",
            "-n",
            "-i",
            "-u",
            "--preserve-credentials",
        ];
        let words = (enter.into_iter().map(OsString::from))
            .chain([bubblewrap.into(), "--args".into(), "3".into(), "--".into()])
            .chain(self.words.iter().map(OsString::from));
        // A NUL would end an option early and begin another.
        let options = self.options().into_iter().flat_map(|option| {
            option.into_vec().into_iter().take_while(|byte| *byte != 0).chain([0])
        });
        Command::new("/bin/sh", words).dir(Path::new("/")).stdin(options.collect::<Vec<_>>())
    }

    fn options(&self) -> Vec<OsString> {
        let mut all: Vec<OsString> = Vec::new();
        macro_rules! add {
            ($($word:expr),*) => { all.extend([$(OsString::from($word)),*]) };
        }
        add!("--unshare-user", "--unshare-pid", "--as-pid-1", "--new-session", "--die-with-parent");
        add!("--uid", self.user.0.to_string(), "--gid", self.user.1.to_string());
        add!("--cap-drop", "ALL");
        self.capabilities.iter().for_each(|name| add!("--cap-add", name));
        // Writes go to memory, so that the cached image stays as it is.
        add!("--overlay-src", &self.root, "--tmp-overlay", "/");
        add!("--proc", "/proc", "--dev", "/dev", "--dir", "/sys", "--dir", &self.directory);
        let mut binds: Vec<_> = self.binds.iter().collect();
        binds.sort_by_key(|bind| bind.place.components().count());
        binds.iter().for_each(|bind| add!("--bind", &bind.source, &bind.place));
        // This comes last, since a mount inside another needs a place made for it.
        binds.iter().filter(|it| it.is_read_only).for_each(|it| add!("--remount-ro", &it.place));
        if self.is_read_only {
            add!("--remount-ro", "/");
        }
        add!("--chdir", &self.directory, "--clearenv");
        self.variables.iter().for_each(|(name, value)| add!("--setenv", name, value));
        all
    }

    /// Returns the command that runs `words` in the running container whose first process is `id`.
    pub fn exec(&self, sandbox: &Sandbox, id: Pid, words: &[String]) -> Result<Command, Error> {
        let nsenter = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .map(|directory| directory.join("nsenter"))
            .find(|path| path.is_file())
            .ok_or_else(|| Error::Setup(format!("there is no `nsenter`; {ADVICE}")))?;
        // Only the sandbox's root may enter the container's mounts, so it takes two steps.
        let (outer, inner) = (sandbox.id.to_string(), id.as_raw_pid().to_string());
        let args = [
            "-t",
            &outer,
            "-U",
            "--preserve-credentials",
            &nsenter.to_string_lossy(),
            "-t",
            &inner,
            "-U",
            "-m",
            "-p",
            "-n",
            "-i",
            "-u",
            "-r",
            "-w",
            "--preserve-credentials",
            "--",
        ]
        .map(str::to_owned);
        // These would act on `nsenter` itself, which is a program of this machine.
        let variables = self.variables.iter().filter(|(name, _)| !name.starts_with("LD_"));
        let variables = variables.map(|(name, value)| (name.into(), value.into()));
        Ok(Command::new(&nsenter, args.iter().chain(words)).full_env(variables))
    }

    pub fn ask_to_stop(&self, id: Pid) {
        _ = kill_process(id, self.stop_signal.unwrap_or(Signal::TERM));
    }
}

/// Returns the id of the container's first process, once that is no longer bubblewrap. Until then
/// its root may still be this machine's.
pub(super) fn first_process(tree: Tree) -> Option<Pid> {
    let program =
        |id: i32| fs::metadata(format!("/proc/{id}/exe")).ok().map(|it| (it.dev(), it.ino()));
    let child = tree.child()?;
    (program(tree.program)? != program(child)?).then(|| Pid::from_raw(child))?
}

/// Finds out whether this machine lets us run a container, by running one. The error says what to do
/// if it does not.
pub(crate) async fn check(bubblewrap: &Path) -> Result<(), Error> {
    let sandbox = Sandbox::start(bubblewrap, "check", &[]).await?;
    let root = tempfile::tempdir().doing("make a directory")?;
    let binary = super::binary::Binary::inspect(bubblewrap.to_owned()).await;
    let (files, mut words) = binary.install(None);
    words.push("--version".to_owned());
    let binds = files.into_iter().map(|(source, place)| Bind {
        source,
        place: place.into(),
        is_read_only: true,
    });
    let launch = Launch {
        root: root.path().into(),
        words,
        directory: "/".into(),
        binds: binds.collect(),
        ..Default::default()
    };
    let output = launch.command(bubblewrap, &sandbox).output().await.doing("start a container")?;
    match output.status.success() {
        true => Ok(()),
        false => {
            Err(Error::Setup(format!("cannot start a container: {}\n{ADVICE}", output.quote())))
        }
    }
}
