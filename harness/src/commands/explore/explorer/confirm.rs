//! Turns a plan that has failed into a finding: it runs a control, shrinks the plan and replays it.

use super::super::baseline::Baseline;
use super::super::judge::{Judgement, Signature, judge};
use super::super::recipe::Recipe;
use super::super::trial_runner::{Purpose, Start};
use super::timing::Attempt;
use super::{Explorer, Shared, Stop};
use crate::report::exploration::{Discovery, Symptom};
use crate::report::{CaseReport, Verdict};
use crate::support::sync::locked;

const REPLAYS: usize = 2;

pub(super) enum Confirmation {
    /// The plan now belongs to a finding.
    Found,
    /// A replay did not fail in the same way.
    NotAgain,
    /// The case has failed without the plan too.
    FailsUndisturbed,
    /// An undisturbed run has shown the same, which is therefore no longer compared.
    Usual,
}

impl Explorer<'_> {
    /// Adds a failed plan to the finding that it belongs to, which it first confirms if that is new.
    pub(super) async fn confirm(
        &mut self,
        attempt: Attempt<'_>,
        signature: &Signature,
        baseline: &Baseline,
        plan: &str,
    ) -> Result<Confirmation, Stop> {
        if locked(&self.shared.tally).add_to_finding(signature, plan) {
            return Ok(Confirmation::Found);
        }
        if let Some(doubt) = self.control(&attempt, signature, baseline).await? {
            return Ok(doubt);
        }
        let Attempt { recipe, mut trial, .. } = attempt;
        let others = recipe.plan.iter().flat_map(|plan| baseline.surprises(&trial, plan));
        let others = Vec::from_iter(others.map(|check| check.signature()));
        let recipe = self.smallest_part(recipe, signature).await?;
        if signature.0 == Symptom::ErrorLogged {
            // Only a run that forbids the line shows in which step it comes.
            trial = self.run(&recipe, Start::Restarted, Purpose::Replay).await?;
        }
        let shrunk = recipe.cut_after(trial.reached)?;
        for recipe in shrunk.into_iter().filter(|it| it.case().is_ok()).chain([recipe]) {
            if self.replay_and_add(&recipe, plan, signature).await? {
                locked(&self.shared.tally).note_symptoms(signature, &others);
                return Ok(Confirmation::Found);
            }
        }
        Ok(Confirmation::NotAgain)
    }

    /// Makes a finding of a recipe if it fails in the same way again, and tells whether it has.
    pub(super) async fn replay_and_add(
        &mut self,
        recipe: &Recipe<'_>,
        plan: &str,
        signature: &Signature,
    ) -> Result<bool, Stop> {
        let report = self.replay(recipe, signature).await?;
        // Another cluster may have found the same meanwhile.
        if locked(&self.shared.tally).add_to_finding(signature, plan) {
            return Ok(true);
        }
        let Some(report) = report else { return Ok(false) };
        self.found(recipe, plan, signature, report).map(|()| true)
    }

    /// Runs the case without the plan, and says so if that takes the credit from the plan.
    async fn control(
        &mut self,
        Attempt { recipe, trial, .. }: &Attempt<'_>,
        signature: &Signature,
        baseline: &Baseline,
    ) -> Result<Option<Confirmation>, Stop> {
        // A state may change by itself in the time that the disturbance has taken.
        let is_state = matches!(signature.0, Symptom::EndState | Symptom::History);
        let lasting = if is_state { trial.time() } else { Default::default() };
        let purpose = Purpose::Learn { footprint: Some(&baseline.footprint), lasting };
        let control =
            self.run(&Recipe::plain(recipe.case, recipe.rest), Start::Restarted, purpose).await?;
        if control.report.verdict != Verdict::Passed {
            return Ok(Some(Confirmation::FailsUndisturbed));
        }
        baseline.add(control);
        let surprises = recipe.plan.iter().flat_map(|plan| baseline.surprises(trial, plan));
        let stands = matches!(signature.0, Symptom::Check | Symptom::Crash)
            || surprises.chain(baseline.counts()).any(|check| check.signature() == *signature);
        Ok((!stands).then_some(Confirmation::Usual))
    }

    /// Returns the recipe with one plan of its pair, if that is enough.
    async fn smallest_part<'b>(
        &mut self,
        recipe: Recipe<'b>,
        signature: &Signature,
    ) -> Result<Recipe<'b>, Stop> {
        let pair = recipe.plan.iter().filter(|plan| plan.other.is_some());
        for part in Vec::from_iter(pair.flat_map(|plan| plan.parts())) {
            let smaller = Recipe { plan: Some(part), ..recipe.clone() };
            if self.replay_once(&smaller, signature).await?.is_some() {
                return Ok(smaller);
            }
        }
        Ok(recipe)
    }

    /// Runs a recipe again, and gives the last report if every replay failed in the same way.
    async fn replay(
        &mut self,
        recipe: &Recipe<'_>,
        signature: &Signature,
    ) -> Result<Option<CaseReport>, Stop> {
        for _ in 1..REPLAYS {
            if self.replay_once(recipe, signature).await?.is_none() {
                return Ok(None);
            }
        }
        self.replay_once(recipe, signature).await
    }

    async fn replay_once(
        &mut self,
        recipe: &Recipe<'_>,
        signature: &Signature,
    ) -> Result<Option<CaseReport>, Stop> {
        let trial = self.run(recipe, Start::Restarted, Purpose::Replay).await?;
        let fails = trial.report.verdict == Verdict::Failed
            && judge(&trial, recipe) == Judgement::Failed(signature.clone());
        Ok(fails.then_some(trial.report))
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
            let description = recipe.description().unwrap_or_default();
            self.session.recorder.finished(case, CaseReport { id, description, ..report });
        }
        Ok(())
    }
}
