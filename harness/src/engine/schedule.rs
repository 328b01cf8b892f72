//! Runs a suite's rows: side by side where they can, each cleaned up while later ones run.

use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::cleanup::CreatedObjects;
use super::environment::Environment;
use super::fault::Fault;
use super::leftovers::Contents;
use super::locks::{Locks, Names};
use super::recorder::Recorder;
use super::row;
use crate::api::{ApiError, Request};
use crate::format::row::{Cleanup, Row};
use crate::plan::Planned;
use crate::report::{Problem, ProblemKind, Verdict};
use crate::supervisor::cluster_lease::ClusterLease;
use crate::support::text::random_word;

/// How many rows may wait for a name or be in cleanup, for each that runs.
const BACKLOG: usize = 16;

#[derive(Clone)]
pub(super) struct Runner {
    pub cluster: Arc<ClusterLease>,
    pub environment: Arc<Environment>,
    pub recorder: Arc<Recorder>,
}

impl Runner {
    /// Runs a suite, and notes what it leaves where the `later` rows look.
    pub async fn suite_before(&self, planned: &Planned, cases: &[Arc<Row>], later: Vec<&Row>) {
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
        // Another process would undo the same setup while we still need it.
        let Some(_turn) = self.turn(shared, true).await else { return };
        let created_objects = self.created_objects(setup);
        let outcome = row::run(&self.environment, setup, &created_objects, self.stopped()).await;
        match outcome.report.finding {
            None => self.rows(cases, false).await,
            Some(finding) => {
                let kind = if outcome.bad_input.is_some() {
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
        self.recorder
            .interrupt
            .run_until_cancelled(self.environment.baseline.take(&self.environment, cases))
            .await;
        let mut names = Names::default();
        let mut claimed = Vec::new();
        for case in cases {
            claimed.push((case, names.locks(&self.environment, case).await));
        }
        let jobs = self.environment.options.jobs.get().min(Semaphore::MAX_PERMITS / BACKLOG);
        let jobs = cases.iter().filter_map(|case| case.settings.max_jobs).fold(jobs, usize::min);
        let (running, backlog) =
            (Arc::new(Semaphore::new(jobs)), Arc::new(Semaphore::new(jobs * BACKLOG)));
        let tasks = TaskTracker::new();
        tasks.close();
        for alone in [false, true] {
            for repetition in 1..=self.environment.options.repeat.get() {
                for (case, locks) in claimed.iter().filter(|(_, locks)| locks.alone == alone) {
                    if alone {
                        tasks.wait().await;
                    }
                    let place = backlog.clone().acquire_owned().await;
                    let (this, case, locks, running) =
                        (self.clone(), Arc::clone(case), locks.clone(), running.clone());
                    let span = tracing::debug_span!("case", id = case.id);
                    let row = async move {
                        this.row(&case, repetition, &locks, &running, shared).await;
                        drop(place);
                    };
                    // Tasks start in any order. One poll from here puts rows in the queue in theirs.
                    let mut row = row.instrument(span).boxed();
                    if tokio::task::coop::unconstrained(&mut row).now_or_never().is_none() {
                        tasks.spawn(row);
                    }
                }
            }
        }
        tasks.wait().await;
    }

    async fn row(
        &self,
        case: &Arc<Row>,
        repetition: usize,
        locks: &Locks,
        running: &Semaphore,
        shared: bool,
    ) {
        let _names = locks.take().await;
        let job = running.acquire().await;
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
        if let Some(message) = outcome.bad_input {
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
    async fn attempts(&self, case: &Arc<Row>) -> (row::Outcome, Arc<CreatedObjects>) {
        let mut created_objects = self.created_objects(case);
        let mut outcome = row::run(&self.environment, case, &created_objects, self.stopped()).await;
        let first = &mut outcome.report;
        while first.verdict == Verdict::Failed
            && first.retries < self.environment.options.retries
            && !self.is_over()
        {
            self.clear(case, &created_objects).await;
            created_objects = self.created_objects(case);
            first.retries += 1;
            let again = row::run(&self.environment, case, &created_objects, self.stopped()).await;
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

    fn is_over(&self) -> bool {
        self.recorder.is_over() || self.environment.death.borrow().is_some()
    }

    /// `None` if no more cases are to start.
    pub async fn turn(
        &self,
        shared: bool,
        alone: bool,
    ) -> Option<Option<crate::supervisor::cluster_lease::Turn>> {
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
        CreatedObjects::new(given.cloned().unwrap_or_else(|| format!("sw-{}", random_word())))
    }

    /// Returns when running cases must end.
    pub async fn stopped(&self) -> Fault {
        let mut death = self.environment.death.subscribe();
        tokio::select! {
            () = self.recorder.interrupt.cancelled() => Fault::inconclusive("the run was interrupted"),
            Some(fault) = death.wait_for(Option::is_some).map(|death| death.ok().and_then(|death| death.clone())) => fault,
        }
    }

    pub async fn clear(&self, case: &Row, created_objects: &CreatedObjects) {
        match case.settings.cleanup {
            Cleanup::Never => return,
            Cleanup::OnLastingClusters if self.environment.is_throwaway() => return,
            Cleanup::OnLastingClusters | Cleanup::Always => {}
        }
        let id = &case.id;
        let pointless = async {
            // With no system, its finalizers would hold us for nothing, and the cluster is about to go.
            match self.environment.is_throwaway() {
                true => drop(self.stopped().await),
                false => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = pointless => {}
            blocked = created_objects.clear(&self.environment) => for cause in blocked {
                self.recorder.problem(Problem::new(ProblemKind::Cleanup, format_args!("{id}: {cause}")));
            },
        }
    }
}
