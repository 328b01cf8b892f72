//! Searches on one cluster: it takes plans from the queue, tries them, and confirms what fails.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::SetOnce;

use super::baseline::Baseline;
use super::judge::{Judgement, Signature, judge};
use super::plans::TrialPlan;
use super::queue::{Entry, Queue};
use super::recipe::Recipe;
use super::tally::Tally;
use super::trial_runner::{Start, Trial, TrialRunner};
use super::{Search, errors};
use crate::commands::rerun::Rerun;
use crate::engine::{Connected, Recorder, Session};
use crate::format::row::Row;
use crate::plan::Planned;
use crate::report::exploration::{Discovery, PlanOutcome, Symptom};
use crate::report::{CaseReport, Verdict};
use crate::support::error::Error;
use crate::support::sync::locked;

const UNDISTURBED_RUNS: usize = 3;
const REPLAYS: usize = 2;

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

    async fn run(&mut self, recipe: &Recipe<'_>, start: Start) -> Result<Trial, Stop> {
        let (case, rest) = (recipe.case()?, self.shared.search.quiet);
        self.trials.trial(case, rest, start, recipe.plan.is_none()).await?.ok_or(Stop(None))
    }

    /// Runs a case undisturbed to learn its plans. Gives `None` if it does not pass even so.
    async fn learn(&mut self, case: &Arc<Row>) -> Result<Option<Baseline>, Stop> {
        let (mut runs, no_counts, recorder) = (Vec::new(), BTreeMap::new(), &self.session.recorder);
        let recipe = Recipe::plain(case, &no_counts, self.shared.search.quiet);
        for _ in 0..UNDISTURBED_RUNS {
            let trial = self.run(&recipe, Start::Restarted).await?;
            if trial.report.verdict != Verdict::Passed {
                let reason =
                    Some("it does not pass undisturbed, so it was not explored".to_owned());
                recorder.finished(case, CaseReport { reason, ..trial.report });
                return Ok(None);
            }
            runs.push(trial);
        }
        recorder.finished(case, runs[0].report.clone());
        Ok(Some(Baseline::of(case, runs, &self.trials.processes())))
    }

    /// Tries the plan of an entry, and writes its outcome there.
    async fn try_plan(&mut self, baseline: &Baseline, entry: &mut Entry) -> Result<(), Stop> {
        let (Entry { plan, report, .. }, began) = (entry.clone(), Instant::now());
        let (attempt, doubt) = self.decide(baseline, &plan).await?;
        let seconds = Some(began.elapsed().as_secs_f64());
        entry.hid_nothing = attempt.trial.hid_nothing;
        let shortened = attempt.recipe.timeout.map(humantime::format_duration);
        let (outcome, reason) = match (&attempt.judgement, doubt) {
            (Judgement::Failed(signature), _) => {
                let signature = signature.clone();
                match self.confirm(attempt, &signature, &report.plan).await? {
                    true => {
                        locked(&self.shared.tally).note_failure(baseline, &plan, &signature);
                        (PlanOutcome::Failed, shortened.map(|it| format!("with a timeout of {it}")))
                    }
                    false => (PlanOutcome::Unconfirmed, Some(signature.1)),
                }
            }
            (_, Some(signature)) => (PlanOutcome::Unconfirmed, Some(signature.1)),
            (Judgement::Passed, _) => {
                locked(&self.shared.tally).note_pass(baseline, attempt.trial.time());
                (PlanOutcome::Passed, None)
            }
            (Judgement::NotTriggered, _) => (PlanOutcome::NotTriggered, None),
            (Judgement::NotJudged(reason), _) => (PlanOutcome::NotJudged, Some(reason.clone())),
        };
        if let (PlanOutcome::Unconfirmed, Some(how)) = (outcome, &reason) {
            let line = format!("{}, in {}: {how}", report.plan, report.case);
            locked(&self.shared.tally).known.unconfirmed.push(line);
        }
        (entry.report.outcome, entry.report.reason, entry.report.seconds) =
            (outcome, reason, seconds);
        Ok(())
    }

    /// Runs a plan the quick way first: on the system as the last plan has left it, and with a
    /// short timeout if plans like it have failed. Unless that passes or fails as those did, the
    /// plan runs again in full. Also returns a failure of the quick run that neither explains.
    async fn decide<'b>(
        &mut self,
        baseline: &'b Baseline,
        plan: &'b TrialPlan,
    ) -> Result<(Attempt<'b>, Option<Signature>), Stop> {
        let Shared { search, tally, .. } = self.shared;
        let plain = Recipe::plain(&baseline.case, &baseline.counts, search.quiet);
        let full = Recipe { plan: Some(plan), ..plain };
        let known = locked(tally).failures_like(baseline, plan);
        let timeout = locked(tally).short_timeout(baseline).filter(|_| !known.is_empty());
        let mut doubt = None;
        if !search.thorough && (timeout.is_some() || self.trials.is_reusable()) {
            let quick = Recipe { timeout, ..full.clone() };
            let quick = self.attempt(quick, Start::AsLeft, baseline).await?;
            let is_late = timeout.is_some_and(|timeout| quick.trial.time() >= timeout);
            match &quick.judgement {
                Judgement::Passed => return Ok((quick, None)),
                Judgement::Failed(it) if known.contains(it) => return Ok((quick, None)),
                // An error in the log may be about the objects of the plan before.
                Judgement::Failed(it) if it.0 != Symptom::ErrorLogged && !is_late => {
                    doubt = Some(it.clone());
                }
                _ => {}
            }
        }
        Ok((self.attempt(full, Start::Restarted, baseline).await?, doubt))
    }

    async fn attempt<'b>(
        &mut self,
        mut recipe: Recipe<'b>,
        start: Start,
        baseline: &Baseline,
    ) -> Result<Attempt<'b>, Stop> {
        let trial = self.run(&recipe, start).await?;
        let mut judgement = judge(&trial, &recipe);
        if judgement == Judgement::Passed && recipe.plan.is_some_and(TrialPlan::only_delays) {
            recipe.forbidden = errors::first_new(&trial.log, trial.namespace(), &baseline.logs);
            if let Some(pattern) = recipe.forbidden.clone() {
                judgement = Judgement::Failed(Signature(Symptom::ErrorLogged, pattern));
            }
        }
        Ok(Attempt { recipe, trial, judgement })
    }

    /// Adds a failed plan to the finding that it belongs to, which it first replays if that is new.
    /// Tells whether there is such a finding.
    async fn confirm(
        &mut self,
        Attempt { recipe, mut trial, .. }: Attempt<'_>,
        signature: &Signature,
        plan: &str,
    ) -> Result<bool, Stop> {
        if self.add_to_known(signature, plan) {
            return Ok(true);
        }
        if signature.0 == Symptom::ErrorLogged {
            // Only a run that forbids the line shows in which step it comes.
            trial = self.run(&recipe, Start::Restarted).await?;
        }
        // The first step is the plan's. Those after the one that failed can play no part.
        let needed = trial.reached.saturating_sub(1);
        let can_shrink = (1..=recipe.case.list("steps")?.len()).contains(&needed);
        let shrunk = can_shrink.then(|| Recipe { steps: Some(needed), ..recipe.clone() });
        for recipe in shrunk.into_iter().filter(|it| it.case().is_ok()).chain([recipe]) {
            let report = self.replay(&recipe, signature).await?;
            // Another cluster may have found the same meanwhile.
            if self.add_to_known(signature, plan) {
                return Ok(true);
            }
            if let Some(report) = report {
                return self.found(&recipe, plan, signature, report).map(|()| true);
            }
        }
        Ok(false)
    }

    fn add_to_known(&self, signature: &Signature, plan: &str) -> bool {
        let mut tally = locked(&self.shared.tally);
        let finding = tally.known.finding_with(&signature.digest());
        finding.map(|finding| finding.plans.push(plan.to_owned())).is_some()
    }

    /// Runs a recipe again, and gives the last report if every replay failed in the same way.
    async fn replay(
        &mut self,
        recipe: &Recipe<'_>,
        signature: &Signature,
    ) -> Result<Option<CaseReport>, Stop> {
        let mut last = None;
        for _ in 0..REPLAYS {
            let trial = self.run(recipe, Start::Restarted).await?;
            if judge(&trial, recipe) != Judgement::Failed(signature.clone()) {
                return Ok(None);
            }
            last = Some(trial.report);
        }
        Ok(last)
    }

    fn found(
        &self,
        recipe: &Recipe,
        plan: &str,
        signature: &Signature,
        mut report: CaseReport,
    ) -> Result<(), Stop> {
        let (case, Shared { search, rerun, tally, .. }) = (recipe.case, self.shared);
        let name = case.id.split_once('/').map_or(&*case.id, |(_, name)| name);
        let stem = name.replace(|it: char| !it.is_alphanumeric(), "-") + "-finding";
        let file = search.out.as_deref().map(|out| recipe.write(out, &stem)).transpose()?;
        if let Some(finding) = &mut report.finding {
            finding.rerun = match &file {
                Some(file) => rerun.of_file(file, case),
                None => "explore with --out DIR, which writes this as a case".to_owned(),
            };
        }
        let (id, plans) = (Discovery::id_of(&case.id, 0), vec![plan.to_owned()]);
        let finding =
            Discovery { id, symptom: signature.0, plans, file, signature: signature.digest() };
        if let Some(id) = locked(tally).known.add_finding(finding) {
            let description = format!("when we {plan}");
            self.session.recorder.finished(case, CaseReport { id, description, ..report });
        }
        Ok(())
    }
}
