//! Tries a plan that disturbs the system.

use std::time::{Duration, Instant};

use super::super::added_check::AddedCheck;
use super::super::baseline::Baseline;
use super::super::end_state::EndState;
use super::super::fields::FieldPath;
use super::super::judge::{Judgement, Signature, judge};
use super::super::plans::TrialPlan;
use super::super::queue::Entry;
use super::super::recipe::Recipe;
use super::super::trial::Trial;
use super::super::trial_runner::{Purpose, Start};
use super::confirm::Confirmation;
use super::{Explorer, Outcome, Shared, Stop};
use crate::report::Verdict;
use crate::report::exploration::{PlanOutcome, Symptom};
use crate::support::sync::locked;
use crate::support::timeouts::scaled;

/// How often a plan is tried if its controls keep showing what it has shown.
const MOST_ROUNDS: usize = 3;

/// The run of a plan that decides what becomes of it.
pub(super) struct Attempt<'a> {
    pub recipe: Recipe<'a>,
    pub trial: Trial,
    judgement: Judgement,
}

impl Explorer<'_> {
    pub(super) async fn try_timing(
        &mut self,
        baseline: &Baseline,
        plan: &TrialPlan,
        entry: &mut Entry,
    ) -> Result<Outcome, Stop> {
        for _ in 0..MOST_ROUNDS {
            if let Some(outcome) = self.round(baseline, plan, entry).await? {
                return Ok(outcome);
            }
        }
        Ok((PlanOutcome::NotJudged, Some("the undisturbed runs keep differing".into())))
    }

    /// Returns the plan's outcome and its reason, or `None` if the baseline has changed instead.
    async fn round(
        &mut self,
        baseline: &Baseline,
        plan: &TrialPlan,
        entry: &mut Entry,
    ) -> Result<Option<Outcome>, Stop> {
        let (began, tally) = (Instant::now(), &self.shared.tally);
        let (attempt, doubt) = self.decide(baseline, plan).await?;
        *entry.report.seconds.get_or_insert_default() += began.elapsed().as_secs_f64();
        entry.hid_nothing = attempt.trial.hid_nothing;
        let shortened = attempt.recipe.timeout.map(humantime::format_duration);
        Ok(Some(match (attempt.judgement.clone(), doubt) {
            (Judgement::Failed(signature), _) => {
                match self.confirm(attempt, &signature, baseline, &entry.report.plan).await? {
                    Confirmation::Found => {
                        locked(tally).note_failure(baseline, plan, &signature);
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
            (Judgement::NotJudged(reason) | Judgement::Refused(reason), _) => {
                (PlanOutcome::NotJudged, Some(reason))
            }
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
            recipe.checks.clear();
            if let AddedCheck::Made(key, _) = &check {
                // These wait until an object that was deleted has been made again.
                let is_there = trial.end_states.iter().any(|it| it.objects.contains_key(key));
                let lives = AddedCheck::Field(key.clone(), FieldPath::deletion(), None);
                recipe
                    .checks
                    .extend(baseline.counts().into_iter().chain(is_there.then_some(lives)));
            }
            recipe.checks.push(check);
        }
        Ok(Attempt { recipe, trial, judgement })
    }
}
