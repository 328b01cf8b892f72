//! Runs a suite's rows: side by side where they can, each cleaned up while later ones run.

use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::claims::{Claims, Names};
use super::cleanup::Belongings;
use super::fault::Fault;
use super::ledger::Ledger;
use super::leftovers::Contents;
use super::stage::Stage;
use super::{case, random_word};
use crate::api::{ApiError, Request};
use crate::cluster::Cluster;
use crate::report::{Problem, ProblemKind, Verdict};
use crate::suite::case::Case;
use crate::suite::plan::Planned;

/// How many rows may wait for a name or be in cleanup, for each that runs.
const BACKLOG: usize = 16;

#[derive(Clone)]
pub(super) struct Runner {
    pub cluster: Arc<Cluster>,
    pub stage: Arc<Stage>,
    pub ledger: Arc<Ledger>,
}

impl Runner {
    /// Runs a suite, and notes what it leaves where the `later` rows look.
    pub async fn suite_before(&self, planned: &Planned, cases: &[Arc<Case>], later: Vec<&Case>) {
        let (stage, interrupt) = (&self.stage, &self.ledger.interrupt);
        let before = interrupt.run_until_cancelled(Contents::seen_by(stage, later)).await;
        self.suite(planned, cases).await;
        if let Some(before) = before {
            interrupt.run_until_cancelled(stage.baseline.note_left(stage, before)).await;
        }
    }

    async fn suite(&self, planned: &Planned, cases: &[Arc<Case>]) {
        let shared = self.stage.cluster.shared;
        let Some(setup) = &planned.setup else { return self.rows(cases, shared).await };
        // Another process would undo the same setup while we still need it.
        let Some(_turn) = self.turn(shared, true).await else { return };
        let belongings = self.belongings(setup);
        let outcome = case::run(&self.stage, setup, &belongings, self.stopped()).await;
        match outcome.report.finding {
            None => self.rows(cases, false).await,
            Some(finding) => {
                let kind = if outcome.bad_input.is_some() {
                    ProblemKind::Input
                } else {
                    ProblemKind::Setup
                };
                let place = format!("{}:{}", finding.file.display(), finding.line);
                self.ledger.problem(Problem::new(
                    kind,
                    format_args!(
                        "{place}: the setup of {} broke: {}",
                        planned.suite.name, finding.message
                    ),
                ));
            }
        }
        if !self.ledger.is_keeping() {
            self.clear(setup, &belongings).await;
        }
    }

    async fn rows(&self, cases: &[Arc<Case>], shared: bool) {
        self.ledger
            .interrupt
            .run_until_cancelled(self.stage.baseline.take(&self.stage, cases))
            .await;
        let mut names = Names::default();
        let mut claimed = Vec::new();
        for case in cases {
            claimed.push((case, names.claims(&self.stage, case).await));
        }
        let jobs = self.stage.options.jobs.get().min(Semaphore::MAX_PERMITS / BACKLOG);
        let jobs = cases
            .iter()
            .filter_map(|case| case.kuttl.as_ref()?.rules.parallel)
            .fold(jobs, usize::min);
        let (running, backlog) =
            (Arc::new(Semaphore::new(jobs)), Arc::new(Semaphore::new(jobs * BACKLOG)));
        let tasks = TaskTracker::new();
        tasks.close();
        for alone in [false, true] {
            for repetition in 1..=self.stage.options.repeat.get() {
                for (case, claims) in claimed.iter().filter(|(_, claims)| claims.alone == alone) {
                    if alone {
                        tasks.wait().await;
                    }
                    let place = backlog.clone().acquire_owned().await;
                    let (this, case, claims, running) =
                        (self.clone(), Arc::clone(case), claims.clone(), running.clone());
                    let span = tracing::debug_span!("case", id = case.id);
                    let row = async move {
                        this.row(&case, repetition, &claims, &running, shared).await;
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
        case: &Arc<Case>,
        repetition: usize,
        claims: &Claims,
        running: &Semaphore,
        shared: bool,
    ) {
        let _names = claims.take().await;
        let job = running.acquire().await;
        let Some(_turn) = self.turn(shared, claims.excludes_other_processes()).await else {
            return;
        };
        self.ledger.starting(&case.id);
        let (mut outcome, belongings) = self.attempts(case).boxed().await;
        outcome.report.repetition = repetition;
        let keep = self.stage.options.cluster.keep
            && matches!(outcome.report.verdict, Verdict::Failed | Verdict::Inconclusive);
        if keep {
            self.ledger.keep();
        }
        if let Some(message) = outcome.bad_input {
            self.ledger.problem(Problem::new(ProblemKind::Input, message));
        }
        let in_doubt = outcome.report.verdict == Verdict::Inconclusive;
        self.ledger.finished(case, outcome.report);
        if in_doubt && !self.is_over() {
            self.check_connection().await;
        }
        drop(job);
        if !keep {
            self.clear(case, &belongings).await;
        }
    }

    /// Runs a row, and again while it fails and has retries left. The report stays that of the
    /// first failure. All attempts but the last are cleaned up.
    async fn attempts(&self, case: &Arc<Case>) -> (case::Outcome, Arc<Belongings>) {
        let mut belongings = self.belongings(case);
        let mut outcome = case::run(&self.stage, case, &belongings, self.stopped()).await;
        let first = &mut outcome.report;
        while first.verdict == Verdict::Failed
            && first.retries < self.stage.options.retries
            && !self.is_over()
        {
            self.clear(case, &belongings).await;
            belongings = self.belongings(case);
            first.retries += 1;
            let again = case::run(&self.stage, case, &belongings, self.stopped()).await;
            if again.report.verdict == Verdict::Passed {
                (first.verdict, first.flaky) = (Verdict::Passed, true);
            }
        }
        (outcome, belongings)
    }

    /// Ends the run if the cluster is out of reach: each later row would wait out its requests.
    async fn check_connection(&self) {
        let request = Request::get("/version");
        let asking = self.ledger.interrupt.run_until_cancelled(self.stage.api.send(&request));
        if let Some(Err(error @ ApiError::Unreachable(_))) = asking.await {
            let mut message = format!("the connection to the cluster is lost: {error}");
            self.stage.death.send_replace(Some(Fault::inconclusive(&message)));
            if !self.stage.is_own_cluster() {
                message += &format!(
                    "\n`seaworthy clean {}` on the same cluster removes what is left",
                    self.stage.run
                );
            }
            self.ledger.problem(Problem::new(ProblemKind::Setup, message));
        }
    }

    fn is_over(&self) -> bool {
        self.ledger.is_over() || self.stage.death.borrow().is_some()
    }

    /// `None` if no more cases are to start.
    pub async fn turn(&self, shared: bool, alone: bool) -> Option<Option<crate::cluster::Turn>> {
        let turn = match shared {
            false => None,
            true => {
                let turn =
                    self.ledger.interrupt.run_until_cancelled(self.cluster.turn(alone)).await?;
                Some(turn.map_err(|error| self.ledger.problem(error.into())).ok()?)
            }
        };
        (!self.is_over()).then_some(turn)
    }

    pub fn belongings(&self, case: &Case) -> Arc<Belongings> {
        let given = self.stage.options.namespace.as_ref().or(case.shared_namespace());
        Belongings::new(given.cloned().unwrap_or_else(|| format!("sw-{}", random_word())))
    }

    /// Returns when running cases must end.
    pub async fn stopped(&self) -> Fault {
        let mut death = self.stage.death.subscribe();
        tokio::select! {
            () = self.ledger.interrupt.cancelled() => Fault::inconclusive("the run was interrupted"),
            Some(fault) = death.wait_for(Option::is_some).map(|death| death.ok().and_then(|death| death.clone())) => fault,
        }
    }

    pub async fn clear(&self, case: &Case, belongings: &Belongings) {
        if case.kuttl.as_ref().is_some_and(|test| test.leaves_objects(self.stage.is_throwaway())) {
            return;
        }
        let id = &case.id;
        let pointless = async {
            // With no system, its finalizers would hold us for nothing, and the cluster is about to go.
            match self.stage.is_throwaway() {
                true => drop(self.stopped().await),
                false => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = pointless => {}
            blocked = belongings.clear(&self.stage) => for cause in blocked {
                self.ledger.problem(Problem::new(ProblemKind::Cleanup, format_args!("{id}: {cause}")));
            },
        }
    }
}
