//! Searches on one cluster: it takes plans from the queue, and tries them.

mod confirm;
mod inputs;
mod timing;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::SetOnce;

use super::Search;
use super::baseline::{self, Baseline};
use super::observer::Footprint;
use super::queue::{AnyPlan, Entry, Queue};
use super::recipe::Recipe;
use super::tally::Tally;
use super::trial::Trial;
use super::trial_runner::{Purpose, Start, TrialRunner};
use crate::commands::rerun::Rerun;
use crate::engine::{Connected, Recorder, Session};
use crate::format::row::Row;
use crate::plan::Planned;
use crate::report::exploration::PlanOutcome;
use crate::report::{CaseReport, Problem, ProblemKind};
use crate::support::error::Error;
use crate::support::sync::locked;

/// What the explorers of all clusters share.
pub(super) struct Shared<'a> {
    pub search: &'a Search,
    pub rerun: &'a Rerun,
    pub started: Instant,
    /// Set once the first explorer has learnt them, and the tally's queue is filled.
    pub baselines: SetOnce<Vec<Baseline>>,
    pub tally: Mutex<Tally>,
}

pub(super) struct Explorer<'a> {
    shared: &'a Shared<'a>,
    session: &'a Session<'a>,
    trials: TrialRunner<'a>,
}

/// Ends the search early: with an error, or because the run is interrupted.
pub(super) struct Stop(pub Option<Error>);

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self(Some(error.into()))
    }
}

impl Stop {
    /// Reports an error, which also keeps the other clusters from starting further plans.
    pub fn note(ended: Result<(), Self>, recorder: &Recorder) {
        if let Err(Self(Some(error))) = ended {
            recorder.problem(error.into());
        }
    }
}

/// What became of a plan, and the reason.
type Outcome = (PlanOutcome, Option<String>);

impl<'a> Explorer<'a> {
    pub fn new(shared: &'a Shared<'a>, connected: &'a Connected<'a>, planned: &'a Planned) -> Self {
        let trials = TrialRunner::new(connected, planned, shared.search.inputs);
        Self { shared, session: connected.session, trials }
    }

    /// Learns the plans of these cases for all explorers, and then takes its share of them.
    pub async fn learn_and_search(mut self, cases: &[Arc<Row>]) {
        let (Shared { search, tally, .. }, mut baselines) = (self.shared, Vec::new());
        let learnt = async {
            for case in cases {
                self.session.progress.stage(format_args!("learning {}", case.id));
                baselines.extend(match search.inputs {
                    true => self.learn_inputs(case).await?,
                    false => self.learn(case).await?,
                });
            }
            Ok(())
        };
        Stop::note(learnt.await, &self.session.recorder);
        let known = locked(tally).known.plans.clone();
        locked(tally).queue =
            Queue::new(&baselines, search, self.session.plan.shard.as_ref(), &known);
        _ = self.shared.baselines.set(baselines);
        self.search_and_finish().await;
    }

    /// Deploys the system while another explorer learns, and then takes its share of the plans.
    pub async fn join_search(mut self) {
        Stop::note(self.trials.deploy().await.map_err(Stop::from), &self.session.recorder);
        self.search_and_finish().await;
    }

    async fn search_and_finish(mut self) {
        // It is noted here so that it comes before any problem with the cluster's release.
        Stop::note(self.search().await, &self.session.recorder);
        self.trials.finish().await;
    }

    async fn search(&mut self) -> Result<(), Stop> {
        let (Shared { search, started, tally, .. }, recorder) =
            (self.shared, &self.session.recorder);
        let baselines = self.shared.baselines.wait().await;
        while started.elapsed() < search.budget && !recorder.has_problems() && !recorder.is_over() {
            let Some((place, mut entry)) = locked(tally).queue.next() else { break };
            let waiting = locked(tally).queue.waiting();
            self.session.progress.stage(format_args!("{} ({waiting} more)", entry.report.plan));
            let tried = self.try_plan(&baselines[entry.case], &mut entry).await;
            locked(tally).queue.put_back(place, entry);
            tried?;
        }
        Ok(())
    }

    async fn run(
        &mut self,
        recipe: &Recipe<'_>,
        start: Start,
        purpose: Purpose<'_>,
    ) -> Result<Trial, Stop> {
        let trial = self.trials.trial(recipe.case()?, recipe.rest, start, purpose).await?;
        let trial = trial.ok_or(Stop(None))?;
        if let Some(cause) = &trial.held {
            let run = recipe.description().unwrap_or("undisturbed".to_owned());
            let id = &recipe.case.id;
            let message = format!("{id}, {run}: {cause}, until the system was restarted");
            locked(&self.shared.tally).blocked.push(Problem::new(ProblemKind::Cleanup, message));
        }
        Ok(trial)
    }

    /// Runs a case undisturbed to learn its plans. Gives `None` if it does not pass even so.
    async fn learn(&mut self, case: &Arc<Row>) -> Result<Option<Baseline>, Stop> {
        let Some(runs) = self.undisturbed(case, 3).await? else { return Ok(None) };
        let mut report = runs[0].report.clone();
        report.remarks.extend(baseline::remarks(&runs));
        self.session.recorder.finished(case, report);
        Ok(Some(Baseline::of(case, runs, &self.trials.system_traits().await?)))
    }

    /// Like [`Self::runs`], but if one does not pass, it reports that and gives `None`.
    async fn undisturbed(&mut self, case: &Row, count: usize) -> Result<Option<Vec<Trial>>, Stop> {
        let mut runs = self.runs(case, count, None).await?;
        let Some(failed) = runs.pop_if(|run| !run.has_passed()) else { return Ok(Some(runs)) };
        let reason = Some("it does not pass undisturbed, so it was not explored".to_owned());
        self.session.recorder.finished(case, CaseReport { reason, ..failed.report });
        Ok(None)
    }

    /// Runs a case `count` times, or until it does not pass. The footprint grows with each run.
    async fn runs(
        &mut self,
        case: &Row,
        count: usize,
        footprint: Option<&Footprint>,
    ) -> Result<Vec<Trial>, Stop> {
        let (mut runs, search) = (Vec::<Trial>::new(), self.shared.search);
        while runs.len() < count && runs.last().is_none_or(Trial::has_passed) {
            // What happens only after a start would never trigger a plan that runs without one.
            let goes_on = runs.len() + 1 == count && !search.thorough;
            let start = if goes_on { Start::AsLeft } else { Start::Restarted };
            let footprint = runs.last().map(|run| &run.footprint).or(footprint);
            let purpose = Purpose::Learn { footprint, lasting: Duration::ZERO };
            let trial = self.run(&Recipe::plain(case, search.quiet), start, purpose).await?;
            runs.push(trial);
        }
        Ok(runs)
    }

    /// Tries the plan of an entry, and writes its outcome there.
    async fn try_plan(&mut self, baseline: &Baseline, entry: &mut Entry) -> Result<(), Stop> {
        let outcome = match (entry.plan.clone(), &baseline.inputs) {
            (AnyPlan::Timing(plan), _) => self.try_timing(baseline, &plan, entry).await?,
            (AnyPlan::Input(plan), Some(inputs)) => {
                self.try_input((baseline, inputs), &plan, &mut entry.report).await?
            }
            (AnyPlan::Input(_), None) => (PlanOutcome::Left, None),
        };
        let report = &mut entry.report;
        (report.outcome, report.reason) = outcome;
        if let (PlanOutcome::Unconfirmed, Some(how)) = (report.outcome, &report.reason) {
            let line = format!("{}, in {}: {how}", report.plan, report.case);
            locked(&self.shared.tally).known.unconfirmed.push(line);
        }
        Ok(())
    }
}
