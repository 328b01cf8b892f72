//! Searches on one cluster: it takes plans from the queue, and tries them.

mod confirm;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::SetOnce;

use super::Search;
use super::added_check::AddedCheck;
use super::baseline::{self, Baseline};
use super::end_state::EndState;
use super::judge::{Judgement, Signature, judge};
use super::plans::TrialPlan;
use super::queue::{Entry, Queue};
use super::recipe::Recipe;
use super::tally::Tally;
use super::trial_runner::{Purpose, Start, Trial, TrialRunner};
use crate::commands::rerun::Rerun;
use crate::engine::{Connected, Recorder, Session};
use crate::format::row::Row;
use crate::plan::Planned;
use crate::report::exploration::{PlanOutcome, Symptom};
use crate::report::{CaseReport, Problem, ProblemKind, Verdict};
use crate::support::error::Error;
use crate::support::sync::locked;
use crate::support::timeouts::scaled;
use confirm::Confirmation;

/// How often a plan is tried if its controls keep showing what it has shown.
const MOST_ROUNDS: usize = 3;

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

/// The run of a plan that decides what becomes of it.
struct Attempt<'a> {
    recipe: Recipe<'a>,
    trial: Trial,
    judgement: Judgement,
}

impl<'a> Explorer<'a> {
    pub fn new(shared: &'a Shared<'a>, connected: &'a Connected<'a>, planned: &'a Planned) -> Self {
        Self { shared, session: connected.session, trials: TrialRunner::new(connected, planned) }
    }

    /// Learns the plans of these cases for all explorers, and then takes its share of them.
    pub async fn learn_and_search(mut self, cases: &[Arc<Row>]) {
        let (Shared { search, tally, .. }, mut baselines) = (self.shared, Vec::new());
        let learnt = async {
            for case in cases {
                self.session.progress.stage(format_args!("learning {}", case.id));
                baselines.extend(self.learn(case).await?);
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
            let run = (recipe.plan.as_ref())
                .map_or("undisturbed".to_owned(), |plan| format!("when we {plan}"));
            let id = &recipe.case.id;
            let message = format!("{id}, {run}: {cause}, until the system was restarted");
            locked(&self.shared.tally).blocked.push(Problem::new(ProblemKind::Cleanup, message));
        }
        Ok(trial)
    }

    /// Runs a case undisturbed to learn its plans. Gives `None` if it does not pass even so.
    async fn learn(&mut self, case: &Arc<Row>) -> Result<Option<Baseline>, Stop> {
        let (mut runs, recorder) = (Vec::<Trial>::new(), &self.session.recorder);
        let recipe = Recipe::plain(case, self.shared.search.quiet);
        // What happens only after a start would never trigger a plan that runs without one.
        let last = if self.shared.search.thorough { Start::Restarted } else { Start::AsLeft };
        for start in [Start::Restarted, Start::Restarted, last] {
            let footprint = runs.last().map(|run| &run.footprint);
            let purpose = Purpose::Learn { footprint, lasting: Duration::ZERO };
            let trial = self.run(&recipe, start, purpose).await?;
            if trial.report.verdict != Verdict::Passed {
                let reason =
                    Some("it does not pass undisturbed, so it was not explored".to_owned());
                recorder.finished(case, CaseReport { reason, ..trial.report });
                return Ok(None);
            }
            runs.push(trial);
        }
        let mut report = runs[0].report.clone();
        report.remarks.extend(baseline::remarks(&runs));
        recorder.finished(case, report);
        Ok(Some(Baseline::of(case, runs, &self.trials.system_traits().await?)))
    }

    /// Tries the plan of an entry, and writes its outcome there.
    async fn try_plan(&mut self, baseline: &Baseline, entry: &mut Entry) -> Result<(), Stop> {
        let mut result = None;
        for _ in 0..MOST_ROUNDS {
            if result.is_none() {
                result = self.round(baseline, entry).await?;
            }
        }
        let varies =
            || (PlanOutcome::NotJudged, Some("the undisturbed runs keep differing".into()));
        let report = &mut entry.report;
        (report.outcome, report.reason) = result.unwrap_or_else(varies);
        if let (PlanOutcome::Unconfirmed, Some(how)) = (report.outcome, &report.reason) {
            let line = format!("{}, in {}: {how}", report.plan, report.case);
            locked(&self.shared.tally).known.unconfirmed.push(line);
        }
        Ok(())
    }

    /// Returns the plan's outcome and its reason, or `None` if the baseline has changed instead.
    async fn round(
        &mut self,
        baseline: &Baseline,
        entry: &mut Entry,
    ) -> Result<Option<(PlanOutcome, Option<String>)>, Stop> {
        let (began, tally) = (Instant::now(), &self.shared.tally);
        let (attempt, doubt) = self.decide(baseline, &entry.plan).await?;
        *entry.report.seconds.get_or_insert_default() += began.elapsed().as_secs_f64();
        entry.hid_nothing = attempt.trial.hid_nothing;
        let shortened = attempt.recipe.timeout.map(humantime::format_duration);
        Ok(Some(match (attempt.judgement.clone(), doubt) {
            (Judgement::Failed(signature), _) => {
                match self.confirm(attempt, &signature, baseline, &entry.report.plan).await? {
                    Confirmation::Found => {
                        locked(tally).note_failure(baseline, &entry.plan, &signature);
                        (PlanOutcome::Failed, shortened.map(|it| format!("with a timeout of {it}")))
                    }
                    Confirmation::NotAgain => (PlanOutcome::Unconfirmed, Some(signature.1)),
                    Confirmation::FailsUndisturbed => {
                        (PlanOutcome::NotJudged, Some("the case then failed without it too".into()))
                    }
                    Confirmation::Usual => return Ok(None),
                }
            }
            (_, Some(signature)) => (PlanOutcome::Unconfirmed, Some(signature.1)),
            (Judgement::Passed, _) => {
                locked(tally).note_pass(baseline, attempt.trial.time());
                (PlanOutcome::Passed, None)
            }
            (Judgement::NotTriggered, _) => (PlanOutcome::NotTriggered, None),
            (Judgement::NotJudged(reason), _) => (PlanOutcome::NotJudged, Some(reason)),
        }))
    }

    /// Runs a plan the quick way first: on the system as the last plan has left it, and with a
    /// short timeout if plans like it have failed. If that fails in a new way or gives no verdict,
    /// the plan runs again in full. Also returns a failure of the quick run that the full run must
    /// explain.
    async fn decide<'b>(
        &mut self,
        baseline: &'b Baseline,
        plan: &TrialPlan,
    ) -> Result<(Attempt<'b>, Option<Signature>), Stop> {
        let Shared { search, tally, .. } = self.shared;
        let plain = Recipe::plain(&baseline.case, search.quiet);
        let full = Recipe { plan: Some(plan.clone()), checks: baseline.counts(), ..plain };
        let (known, own) =
            (locked(tally).failures_like(baseline, plan), baseline.case.settings.timeout);
        let short = locked(tally).short_timeout(baseline);
        let timeout = short.filter(|_| !known.is_empty());
        let mut doubt = None;
        if !search.thorough && (timeout.is_some() || self.trials.is_reusable()) {
            let (recipe, patience) = (Recipe { timeout, ..full.clone() }, short.unwrap_or(own));
            let mut quick = self.attempt(recipe.clone(), Start::AsLeft, baseline, patience).await?;
            // These two often come about by chance, and a second try costs less than a restart.
            if let Judgement::NotTriggered | Judgement::Failed(Signature(Symptom::ErrorLogged, _)) =
                quick.judgement
            {
                quick = self.attempt(recipe, Start::AsLeft, baseline, patience).await?;
            }
            let is_late = timeout.is_some_and(|timeout| quick.trial.time() >= timeout);
            match &quick.judgement {
                Judgement::Passed | Judgement::NotTriggered => return Ok((quick, None)),
                Judgement::Failed(it) if known.contains(it) => return Ok((quick, None)),
                Judgement::Failed(it) if it.0 == Symptom::History => doubt = Some(it.clone()),
                // An end state may have needed longer, and an error in the log may be about the
                // objects of the plan before.
                Judgement::Failed(it)
                    if quick.trial.report.verdict == Verdict::Failed && !is_late =>
                {
                    doubt = Some(it.clone());
                }
                _ => {}
            }
        }
        Ok((self.attempt(full, Start::Restarted, baseline, own).await?, doubt))
    }

    /// Runs a plan, and gives its end state `patience` to become the usual one. What is still
    /// unusual then is added to the recipe as a check.
    async fn attempt<'b>(
        &mut self,
        mut recipe: Recipe<'b>,
        start: Start,
        baseline: &Baseline,
        patience: Duration,
    ) -> Result<Attempt<'b>, Stop> {
        let plan = recipe.plan.clone();
        let differences = |state: &EndState| {
            Vec::from_iter(plan.iter().flat_map(|it| baseline.differences(state, it)))
        };
        // No wait can undo a history.
        let is_final =
            |state: &EndState| matches!(differences(state)[..], [] | [AddedCheck::Made(..), ..]);
        let (footprint, patience) = (&baseline.footprint, scaled(patience));
        let purpose = Purpose::Compare { footprint, is_final: &is_final, patience };
        let trial = self.run(&recipe, start, purpose).await?;
        let mut judgement = judge(&trial, &recipe);
        let surprise = plan.iter().flat_map(|plan| baseline.surprises(&trial, plan)).next();
        if let Some(check) = surprise.filter(|_| judgement == Judgement::Passed) {
            if !check.is_invariant() {
                self.trials.needs_restart();
            }
            judgement = Judgement::Failed(check.signature());
            // The counts wait until an object that was deleted has been made again.
            recipe.checks.retain(|_| matches!(check, AddedCheck::Made(..)));
            recipe.checks.push(check);
        }
        Ok(Attempt { recipe, trial, judgement })
    }
}
