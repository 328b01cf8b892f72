//! `job`, and what its pods run.

use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::{Args, FromArgMatches};
use seaworthy::command::{
    Error, Exit, InputError, Invocation, JobOptions, Progress, interrupted, pod_kubeconfig,
};

use crate::run::{Certify, Explore, Run, conclude, plan, say};

/// Prints the manifest. The pods' arguments are parsed first, so that a wrong flag is reported here
/// and not by every pod.
pub fn job(options: &JobOptions) -> Result<Exit, Error> {
    fn check<A: Args + FromArgMatches>(words: &[String]) -> Result<(), InputError> {
        let command = A::augment_args(clap::Command::new("seaworthy job --").no_binary_name(true));
        let parsed = command.try_get_matches_from(words).map(drop);
        parsed.map_err(|error| {
            InputError::new(error.to_string().trim_start_matches("error: ").trim_end())
        })
    }
    match (options.sonobuoy, options.explore) {
        (true, _) => check::<Certify>(&options.arguments)?,
        (_, true) => check::<Explore>(&options.arguments)?,
        _ => check::<Run>(&options.arguments)?,
    }
    say(options.manifest().trim_end());
    Ok(Exit::Passed)
}

#[derive(Args)]
struct Pod {
    #[arg(long)]
    of: NonZeroU16,
    #[arg(long, env = "JOB_COMPLETION_INDEX")]
    index: u16,
}

#[derive(Args)]
pub struct JobWorker {
    #[command(flatten)]
    pod: Pod,
    #[command(flatten)]
    run: Run,
}

impl JobWorker {
    pub async fn run(mut self, progress: &Progress) -> Result<Exit, Error> {
        self.run.selection.for_pod(self.pod.index, self.pod.of)?;
        let plan = plan(self.run.selection.clone()).map(Invocation::from);
        Ok(run_shard(self.run, plan, progress).await)
    }
}

#[derive(Args)]
pub struct ExploreWorker {
    #[command(flatten)]
    pod: Pod,
    #[command(flatten)]
    explore: Explore,
}

impl ExploreWorker {
    pub async fn run(mut self, progress: &Progress) -> Result<Exit, Error> {
        self.explore.run.selection.for_pod(self.pod.index, self.pod.of)?;
        let plan = self.explore.prepare();
        Ok(run_shard(self.explore.run, plan, progress).await)
    }
}

/// Exits with an error only if it was interrupted, so that the Job never retries a shard because a
/// case failed.
async fn run_shard(mut run: Run, plan: Result<Invocation, Error>, progress: &Progress) -> Exit {
    let mut report = run.report(plan, progress, interrupted()).await;
    conclude(&mut report, &run.files);
    if report.was_interrupted() {
        return Exit::NoJudgement;
    }
    say(report.log_line());
    Exit::Passed
}

#[derive(Args)]
pub struct SonobuoyWorker {
    #[arg(long, env = "SONOBUOY_RESULTS_DIR")]
    results: PathBuf,
    #[command(flatten)]
    certify: Certify,
}

impl SonobuoyWorker {
    /// Certifies the cluster. It hands over results however the run ends, because Sonobuoy would
    /// otherwise wait for them until its timeout.
    pub async fn run(mut self, progress: &Progress) -> Result<Exit, Error> {
        let private = tempfile::tempdir().map_err(|error| Error::Setup(error.to_string()))?;
        let cluster = &mut self.certify.run.options.cluster;
        let located = match cluster.kubeconfig {
            None => pod_kubeconfig(private.path()).map(|path| cluster.kubeconfig = Some(path)),
            Some(_) => Ok(()),
        };
        let plan = located.and_then(|()| self.certify.prepare());
        let mut report = self.certify.run.report(plan, progress, interrupted()).await;
        report.hand_to_sonobuoy(&self.results)?;
        report.problems().for_each(say);
        say(report.summary());
        Ok(Exit::Passed)
    }
}
