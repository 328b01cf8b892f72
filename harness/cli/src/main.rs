//! The `seaworthy` command: arguments and exit codes.

// `println!` and `eprintln!` panic on a closed pipe. Use the `output` module instead.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod again;
mod built_in;
mod output;
mod run;
mod setup;
mod trace;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use seaworthy::Selection;
use seaworthy::command::{
    self, ClusterOptions, Error, Exit, JobOptions, Progress, Report, ReportFiles,
};

/// End-to-end tests and conformance suites for Kubernetes systems.
#[derive(Parser)]
#[command(name = "seaworthy", version)]
struct Cli {
    /// Trace what the harness does; twice for every request
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run cases; with no argument, the built-in suites on their reference systems
    Run(Box<again::Again>),
    /// Test whether an installed system conforms to a suite, and write a report that others can verify
    Certify(Box<run::Certify>),
    /// Rerun a passing case with failed requests, delays and crashes, and report what breaks
    Explore(Box<run::Explore>),
    /// Check that a report of `certify` matches the suite's files, and that its result follows from its verdicts
    Verify {
        /// What `certify --json` wrote
        report: PathBuf,
        #[command(flatten)]
        selection: Selection,
    },
    /// Show what differs between two JSON reports; exit 1 if a case has got worse
    Compare {
        /// The JSON report of the earlier run
        older: PathBuf,
        /// The JSON report of the later run
        newer: PathBuf,
    },
    /// Join the reports of all the shards of a run
    Merge {
        /// JSON reports, or the logs of a Job's pods
        #[arg(required = true, value_name = "FILE")]
        reports: Vec<PathBuf>,
        #[command(flatten)]
        files: ReportFiles,
    },
    /// Print an Indexed Job whose pods each run one shard, or a Sonobuoy plugin
    Job(JobOptions),
    #[command(hide = true)]
    JobWorker(Box<worker::JobWorker>),
    #[command(hide = true)]
    ExploreWorker(Box<worker::ExploreWorker>),
    #[command(hide = true)]
    SonobuoyWorker(Box<worker::SonobuoyWorker>),
    /// Check case and system files for mistakes, without starting a cluster
    Check(Selection),
    /// List the id of each case, as `--filter` takes it
    List(Selection),
    /// Wait until every webhook has answered through the API server
    WaitWebhooks(command::WaitWebhooks),
    #[command(flatten)]
    Setup(setup::Setup),
    /// Run a built-in reference system
    #[command(hide = true)]
    Reference { name: String },
    /// Start a cluster that stays until `down`, and print the path of its kubeconfig
    #[command(mut_args(|arg| match arg.get_id().as_str() {
        "kubeconfig" | "context" | "cluster" | "keep" | "deploy_timeout" => arg.hide(true),
        _ => arg,
    }))]
    Up {
        /// What `--cluster` and `down` will call it
        #[arg(long)]
        name: String,
        #[command(flatten)]
        cluster: ClusterOptions,
    },
    /// Remove what killed runs have left on this machine, or one run on a cluster
    Clean(command::CleanOptions),
    /// Assemble a node image for kind from packages, for networks with no registry
    NodeImage(command::NodeImageOptions),
    /// Remove a kept cluster
    Down {
        /// The name that it is kept under
        #[arg(long)]
        name: String,
    },
}

fn main() -> ExitCode {
    command::supervise_if_asked();
    let cli = Cli::parse();
    if let Command::Reference { name } = &cli.command {
        return seaworthy_fixtures::main(name);
    }
    trace::start(cli.verbose);
    let progress = Progress::stderr();
    let outcome = tokio::runtime::Runtime::new()
        .map_err(|error| Error::Setup(format!("cannot start threads: {error}")))
        .and_then(|runtime| runtime.block_on(dispatch(cli.command, &progress)));
    progress.finish();
    let exit = outcome.unwrap_or_else(|error| {
        output::warn(format_args!("error: {}", command::plain(&error.to_string())));
        error.exit()
    });
    exit.into()
}

async fn dispatch(command: Command, progress: &Progress) -> Result<Exit, Error> {
    match command {
        Command::Run(run) => Ok(run.run(progress).await),
        Command::Certify(certify) => certify.run(progress).await,
        Command::Explore(explore) => Ok(explore.run(progress).await),
        Command::Verify { report, selection } => {
            let (selection, _unpacked) = built_in::offer_afresh(selection)?;
            let audit = Report::read(&report)?.verify(selection)?;
            progress.above(|| output::say(&audit));
            Ok(audit.exit)
        }
        Command::Compare { older, newer } => {
            let audit = Report::read(&older)?.compare(&Report::read(&newer)?)?;
            progress.above(|| output::say(&audit));
            Ok(audit.exit)
        }
        Command::Merge { reports, files } => run::merge(&reports, &files),
        Command::Job(options) => worker::job(&options),
        Command::JobWorker(worker) => worker.run(progress).await,
        Command::ExploreWorker(worker) => worker.run(progress).await,
        Command::SonobuoyWorker(worker) => worker.run(progress).await,
        Command::Check(selection) => run::check(selection),
        Command::List(selection) => run::list(selection),
        Command::WaitWebhooks(wait) => {
            let proof = command::wait_webhooks(&wait, progress).await?;
            progress.above(|| command::plain(&proof.to_string()).lines().for_each(output::say));
            Ok(if proof.is_clean() { Exit::Passed } else { Exit::NoJudgement })
        }
        Command::Setup(setup) => setup.run(Cli::command(), progress).await,
        Command::Reference { .. } => unreachable!("it runs on a runtime of its own"),
        Command::Up { name, cluster } => {
            let kubeconfig = command::up(&name, &cluster, progress).await?;
            progress.above(|| output::say(kubeconfig.display()));
            Ok(Exit::Passed)
        }
        Command::Clean(options) => command::clean(&options, progress).await.map(|()| Exit::Passed),
        Command::NodeImage(options) => {
            let files = seaworthy_fixtures::node_files();
            let name = command::node_image(files, &options, progress).await?;
            progress.above(|| output::say(name));
            Ok(Exit::Passed)
        }
        Command::Down { name } => {
            if !command::down(&name).await? {
                progress.above(|| output::warn(format_args!("no cluster is kept as `{name}`")));
            }
            Ok(Exit::Passed)
        }
    }
}
