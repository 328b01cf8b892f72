//! One run of a plan, from acquiring its cluster to finishing its report.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use tokio_util::task::AbortOnDropHandle;

use super::{Connected, Recorder, Reporting, RunOptions};
use crate::cluster::binaries;
use crate::plan::Plan;
use crate::report::{Problem, ProblemKind, Report};
use crate::supervisor::cluster_lease::ClusterLease;
use crate::support::error::Error;
use crate::support::progress::Progress;

/// What a command runs a plan with. A method that waits gives `None` if the run is interrupted first.
pub(crate) struct Session<'a> {
    pub plan: &'a Plan,
    pub options: &'a RunOptions,
    pub progress: &'a Progress,
    pub recorder: Arc<Recorder>,
    _listening: AbortOnDropHandle<()>,
}

impl<'a> Session<'a> {
    /// Starts a report. When `interrupt` returns, the run cleans up and ends.
    pub fn new(
        plan: &'a Plan,
        options: &'a RunOptions,
        progress: &'a Progress,
        reporting: Reporting,
        interrupt: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        let recorder = Arc::new(Recorder::new(plan, options, progress, reporting));
        let token = recorder.interrupt.clone();
        let listening = tokio::spawn(interrupt.map(move |()| token.cancel()));
        Self { plan, options, progress, recorder, _listening: AbortOnDropHandle::new(listening) }
    }

    /// Does the command's `work`, and gives the report however that ends.
    pub async fn finish(&self, work: impl Future<Output = Result<(), Error>>) -> Report {
        let work = async {
            match (self.plan.suites.is_empty(), &self.plan.shard) {
                (false, _) => work.await,
                // There may be more shards than rows, which must not spoil the merged report.
                (true, Some(_)) => Ok(()),
                (true, None) => Err(Error::Setup("no case is selected, so nothing ran".into())),
            }
        };
        match AssertUnwindSafe(work).catch_unwind().await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => self.recorder.problem(error.into()),
            Err(_) => self.recorder.problem(Problem::new(
                ProblemKind::Setup,
                "the harness panicked; its message is on standard error",
            )),
        }
        self.recorder.close(self.plan)
    }

    pub async fn unless_interrupted<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<Option<T>, Error> {
        self.recorder.interrupt.run_until_cancelled(work).await.transpose()
    }

    /// Downloads the tools that the plan's commands are likely to start, so that no step's timeout
    /// has to cover that.
    pub async fn fetch_tools(&self) -> Result<Option<()>, Error> {
        let setups = self.plan.suites.iter().flat_map(|planned| &planned.setup);
        let rows = self.plan.cases().chain(setups);
        let tools: BTreeSet<_> = rows.flat_map(|row| &row.settings.likely_tools).collect();
        self.unless_interrupted(async {
            for tool in tools {
                binaries::tool(*tool, self.progress).await?;
            }
            Ok(())
        })
        .await
    }

    /// Boots, joins or connects to the cluster that the options ask for.
    pub async fn acquire(&self) -> Result<Option<ClusterLease>, Error> {
        self.unless_interrupted(ClusterLease::acquire(&self.options.cluster, self.progress)).await
    }

    /// Does `work` on a cluster, and then releases the cluster.
    pub async fn on(
        &self,
        cluster: ClusterLease,
        work: impl AsyncFnOnce(&Connected<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let cluster = Arc::new(cluster);
        let done = async { work(&Connected::new(self, &cluster).await?).await }.await;
        if let Some(cluster) = Arc::into_inner(cluster) {
            self.note_cleanup(cluster.release().await);
        }
        done
    }

    pub(super) fn note_cleanup(&self, result: Result<(), Error>) {
        if let Err(error) = result {
            self.recorder.problem(Problem::new(ProblemKind::Cleanup, error));
        }
    }
}
