//! Runs suites on one deployed system: their setup, their rows with any retries, and the cleanup.

use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::OwnedSemaphorePermit;
use tracing::Instrument;

use super::cleanup::CreatedObjects;
use super::environment::Environment;
use super::fault::Fault;
use super::leftovers::Contents;
use super::locks::{Locks, Names};
use super::recorder::Recorder;
use super::row::{self, Outcome};
use super::{death, schedule};
use crate::api::{ApiError, Request};
use crate::format::requirements::NAMESPACE_PREFIX;
use crate::format::row::{Cleanup, Row};
use crate::plan::Planned;
use crate::report::{Problem, ProblemKind, Verdict};
use crate::supervisor::cluster_lease::{ClusterLease, Turn};
use crate::supervisor::system_handle::SystemHandle;
use crate::support::sync::locked;
use crate::support::text::random_word;

#[derive(Clone)]
pub(crate) struct Runner {
    pub cluster: Arc<ClusterLease>,
    pub environment: Arc<Environment>,
    pub recorder: Arc<Recorder>,
}

impl Runner {
    pub fn system(&self) -> Option<&SystemHandle> {
        self.environment.system.as_deref()
    }

    /// Runs one row until its end or the run's. The caller records its verdict and cleans up.
    pub async fn run_row(&self, case: &Arc<Row>, created_objects: &Arc<CreatedObjects>) -> Outcome {
        Outcome {
            context: None,
            ..self.observe(case, created_objects, self.stopped(), async {}).await
        }
    }

    /// Like [`Self::run_row`], but `stop` ends the row early, and the outcome keeps its context.
    /// If the steps pass, `on_pass` sees the cluster before anything is undone.
    pub async fn observe(
        &self,
        case: &Arc<Row>,
        created_objects: &Arc<CreatedObjects>,
        stop: impl Future<Output = Fault>,
        on_pass: impl Future<Output = ()>,
    ) -> Outcome {
        self.restore().boxed().await;
        if case.is_setup {
            let setup = Some((case.clone(), created_objects.clone()));
            *locked(&self.environment.running_suite.setup) = setup;
        }
        row::run(&self.environment, case, created_objects, stop, on_pass).await
    }

    /// Spoils the run if the system has died. Call it before the system is released.
    pub async fn check_system_lives(&self) {
        death::look_last(self).await;
    }

    /// Runs a suite, and notes what it leaves where the `later` rows look.
    pub(super) async fn suite_before(
        &self,
        planned: &Planned,
        cases: &[Arc<Row>],
        later: Vec<&Row>,
    ) {
        let (environment, interrupt) = (&self.environment, &self.recorder.interrupt);
        let before = interrupt.run_until_cancelled(Contents::seen_by(environment, later)).await;
        self.suite(planned, cases).await;
        if let Some(before) = before {
            interrupt
                .run_until_cancelled(environment.baseline.note_left(environment, before))
                .await;
        }
    }

    async fn suite(&self, planned: &Planned, cases: &[Arc<Row>]) {
        let shared = self.environment.cluster.shared;
        let Some(setup) = &planned.setup else { return self.rows(cases, shared).await };
        // The whole suite takes one turn, or another process could undo the same setup while we
        // still need it.
        let Some(_turn) = self.turn(shared, true).await else { return };
        let created_objects = self.created_objects(setup);
        let outcome = self.run_row(setup, &created_objects).await;
        match &outcome.report.finding {
            None => self.rows(cases, false).await,
            Some(finding) => {
                let kind = if outcome.bad_input().is_some() {
                    ProblemKind::Input
                } else {
                    ProblemKind::Setup
                };
                let place = format!("{}:{}", finding.file.display(), finding.line);
                self.recorder.problem(Problem::new(
                    kind,
                    format_args!(
                        "{place}: the setup of {} broke: {}",
                        planned.suite.name, finding.message
                    ),
                ));
            }
        }
        if !self.recorder.is_keeping() {
            self.clear(setup, &created_objects).await;
        }
    }

    async fn rows(&self, cases: &[Arc<Row>], shared: bool) {
        *locked(&self.environment.running_suite.rows) = cases.to_vec();
        self.restore().boxed().await;
        self.recorder
            .interrupt
            .run_until_cancelled(self.environment.baseline.take(&self.environment, cases))
            .await;
        let mut names = Names::default();
        let mut queue = Vec::new();
        for case in cases {
            queue.push((case.clone(), names.locks(&self.environment, case).await));
        }
        let options = &self.environment.options;
        let limits = cases.iter().filter_map(|case| case.settings.max_jobs);
        let jobs = limits.fold(options.jobs.get(), usize::min);
        let this = self.clone();
        schedule::run(&queue, jobs, options.repeat.get(), move |case, repetition, locks, job| {
            let (this, span) = (this.clone(), tracing::debug_span!("case", id = case.id));
            async move { this.row(&case, repetition, &locks, job, shared).await }.instrument(span)
        })
        .await;
    }

    /// Runs a row and records it, gives its `job` to the next row, and then cleans up.
    async fn row(
        &self,
        case: &Arc<Row>,
        repetition: usize,
        locks: &Locks,
        job: OwnedSemaphorePermit,
        shared: bool,
    ) {
        let Some(_turn) = self.turn(shared, locks.excludes_other_processes()).await else {
            return;
        };
        self.recorder.starting(&case.id);
        let (mut outcome, created_objects) = self.attempts(case).boxed().await;
        outcome.report.repetition = repetition;
        let keep = self.environment.options.cluster.keep
            && matches!(outcome.report.verdict, Verdict::Failed | Verdict::Inconclusive);
        if keep {
            self.recorder.keep();
        }
        if let Some(message) = outcome.bad_input() {
            self.recorder.problem(Problem::new(ProblemKind::Input, message));
        }
        let in_doubt = outcome.report.verdict == Verdict::Inconclusive;
        self.recorder.finished(case, outcome.report);
        if in_doubt && !self.is_over() {
            self.check_connection().await;
        }
        drop(job);
        if !keep {
            self.clear(case, &created_objects).await;
        }
    }

    /// Runs a row, and again while it fails and has retries left. The report stays that of the
    /// first failure. All attempts but the last are cleaned up.
    async fn attempts(&self, case: &Arc<Row>) -> (Outcome, Arc<CreatedObjects>) {
        let mut created_objects = self.created_objects(case);
        let mut outcome = self.run_row(case, &created_objects).await;
        let first = &mut outcome.report;
        while first.verdict == Verdict::Failed
            && first.retries < self.environment.options.retries
            && !self.is_over()
        {
            self.clear(case, &created_objects).await;
            created_objects = self.created_objects(case);
            first.retries += 1;
            let again = self.run_row(case, &created_objects).await;
            if again.report.verdict == Verdict::Passed {
                (first.verdict, first.flaky) = (Verdict::Passed, true);
            }
        }
        (outcome, created_objects)
    }

    /// Ends the run if the cluster is out of reach: each later row would wait out its requests.
    async fn check_connection(&self) {
        let request = Request::get("/version");
        let asking =
            self.recorder.interrupt.run_until_cancelled(self.environment.api.send(&request));
        if let Some(Err(error @ ApiError::Unreachable(_))) = asking.await {
            let mut message = format!("the connection to the cluster is lost: {error}");
            self.environment.death.send_replace(Some(Fault::inconclusive(&message)));
            if !self.environment.is_own_cluster() {
                message += &format!(
                    "\n`seaworthy clean {}` on the same cluster removes what is left",
                    self.environment.run
                );
            }
            self.recorder.problem(Problem::new(ProblemKind::Setup, message));
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.recorder.is_over() || self.environment.death.borrow().is_some()
    }

    /// On a `shared` cluster, waits until other processes let a row run. Gives `None` if no more
    /// rows are to start.
    pub async fn turn(&self, shared: bool, alone: bool) -> Option<Option<Turn>> {
        let turn = match shared {
            false => None,
            true => {
                let turn =
                    self.recorder.interrupt.run_until_cancelled(self.cluster.turn(alone)).await?;
                Some(turn.map_err(|error| self.recorder.problem(error.into())).ok()?)
            }
        };
        (!self.is_over()).then_some(turn)
    }

    pub fn created_objects(&self, case: &Row) -> Arc<CreatedObjects> {
        let given =
            self.environment.options.namespace.as_ref().or(case.settings.shared_namespace.as_ref());
        CreatedObjects::new(
            given.cloned().unwrap_or_else(|| format!("{NAMESPACE_PREFIX}{}", random_word())),
        )
    }

    /// Returns when running cases must end.
    pub async fn stopped(&self) -> Fault {
        let mut death = self.environment.death.subscribe();
        tokio::select! {
            () = self.recorder.interrupt.cancelled() => Fault::inconclusive("the run was interrupted"),
            Some(fault) = death.wait_for(Option::is_some).map(|death| death.ok().and_then(|death| death.clone())) => fault,
        }
    }

    /// Deletes what a row has created, unless its settings say otherwise.
    pub async fn clear(&self, case: &Row, created_objects: &CreatedObjects) {
        for cause in self.try_clear(case, created_objects).await {
            let id = &case.id;
            self.recorder
                .problem(Problem::new(ProblemKind::Cleanup, format_args!("{id}: {cause}")));
        }
    }

    /// Like [`Self::clear`], but returns what keeps each object that remains, and reports nothing.
    pub async fn try_clear(&self, case: &Row, created_objects: &CreatedObjects) -> Vec<String> {
        // A setup has new objects if it has run again after an upgrade.
        let latest = locked(&self.environment.running_suite.setup).take_if(|_| case.is_setup);
        let created_objects = latest.as_ref().map_or(created_objects, |(_, objects)| objects);
        match case.settings.cleanup {
            Cleanup::Never => return Vec::new(),
            Cleanup::OnLastingClusters if self.environment.is_throwaway() => return Vec::new(),
            Cleanup::OnLastingClusters | Cleanup::WithoutAwaitingNamespace | Cleanup::Always => {}
        }
        let awaits_namespace = case.settings.cleanup != Cleanup::WithoutAwaitingNamespace;
        let pointless = async {
            // A dead system lifts no finalizer, and there is no need to wait on a cluster that is about to go.
            match self.environment.is_throwaway() {
                true => drop(self.stopped().await),
                false => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = pointless => Vec::new(),
            blocked = created_objects.clear(&self.environment, awaits_namespace) => blocked,
        }
    }
}
