//! `job`, and what its pods run.

use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::{Args, FromArgMatches};
use seaworthy::command::{
    Error, Exit, InputError, JobOptions, Progress, interrupted, pod_kubeconfig,
};

use crate::run::{Certify, Run, conclude, plan, say};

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
    (if options.sonobuoy { check::<Certify> } else { check::<Run> })(&options.arguments)?;
    say(options.manifest().trim_end());
    Ok(Exit::Passed)
}

#[derive(Args)]
pub struct JobWorker {
    #[arg(long)]
    of: NonZeroU16,
    #[arg(long, env = "JOB_COMPLETION_INDEX")]
    index: u16,
    #[command(flatten)]
    run: Run,
}

impl JobWorker {
    /// Runs one shard. It exits with an error only if it was interrupted, so that the Job never
    /// retries a shard because a case failed.
    pub async fn run(mut self, progress: &Progress) -> Result<Exit, Error> {
        self.run.selection.for_pod(self.index, self.of)?;
        let plan = plan(self.run.selection.clone());
        let mut report = self.run.report(plan, progress, interrupted()).await;
        conclude(&mut report, &self.run.files);
        if report.was_interrupted() {
            return Ok(Exit::NoJudgement);
        }
        say(report.log_line());
        Ok(Exit::Passed)
    }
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
