//! Learns and tries the plans of `--inputs`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::super::added_check::AddedCheck;
use super::super::baseline::Baseline;
use super::super::end_state::EndState;
use super::super::inputs::Inputs;
use super::super::inputs::notices::Notices;
use super::super::inputs::plan::{self, InputPlan, Route};
use super::super::inputs::script::Script;
use super::super::inputs::symptoms::{self, Suspicion};
use super::super::judge::{Judgement, Signature, judge};
use super::super::observer::Footprint;
use super::super::recipe::Recipe;
use super::super::trial::Trial;
use super::super::trial_runner::{Purpose, Start};
use super::{Explorer, Outcome, Stop};
use crate::format::row::Row;
use crate::report::exploration::{PlanOutcome, PlanReport};
use crate::report::{CaseReport, Verdict};
use crate::support::error::Doing;
use crate::support::sync::locked;

/// The most smaller plans that are tried for one finding.
const MOST_SHRINKS: usize = 12;

/// A plan with all that is needed to run it.
#[derive(Clone)]
struct Experiment<'a> {
    baseline: &'a Baseline,
    inputs: &'a Inputs,
    plan: InputPlan,
    checks: Vec<AddedCheck>,
    /// A timeout in place of the case's own.
    timeout: Option<Duration>,
}

/// What the runs of a plan's reference have shown.
struct Reference {
    states: Vec<EndState>,
    notices: Notices,
    footprint: Footprint,
}

impl Reference {
    fn compare(&self, trial: &Trial, Experiment { inputs, plan, .. }: &Experiment) -> Suspicion {
        let varied = inputs.script.writes[plan.write].key();
        symptoms::dependence(trial, &varied, &self.states, &self.notices)
    }
}

impl Explorer<'_> {
    /// Learns what a case writes, and what those writes alone lead to.
    pub(super) async fn learn_inputs(&mut self, case: &Arc<Row>) -> Result<Option<Baseline>, Stop> {
        let (rest, recorder) = (self.shared.search.quiet, &self.session.recorder);
        let Some(runs) = self.undisturbed(case, 2).await? else { return Ok(None) };
        let script = Script::of(case, [0, 1].map(|it| (&*runs[it].writes, runs[it].namespace())));
        let mut report = runs[0].report.clone();
        report.remarks.extend(script.cut.iter().map(|write| {
            format!("only the writes before that of {write} are varied, since it cannot be repeated by itself")
        }));
        let steps = script.writes.iter().map(|write| script.step(write)).collect();
        let footprint = Footprint::of(script.creations().map(|(_, write)| write.key()));
        let (mut runs, mut plans) = (Vec::new(), Vec::new());
        if !script.writes.is_empty() {
            let row = Script::row(case, steps, rest)?;
            runs = self.runs(&row, 3, Some(&footprint)).await?;
        }
        if let Some(CaseReport { finding, .. }) =
            runs.last().filter(|it| !it.has_passed()).map(|it| &it.report)
        {
            let reason = "its writes do not pass without its other steps, so they were not varied";
            let (reason, finding) = (Some(reason.to_owned()), finding.clone());
            let verdict = Verdict::Inconclusive;
            recorder.finished(case, CaseReport { verdict, reason, finding, ..report });
            return Ok(None);
        }
        recorder.finished(case, report);
        for (index, write) in script.creations() {
            let schemas = self.trials.schemas(&write.resource).await.doing("read a schema")?;
            let (api_version, kind) = (&write.resource.api_version, &write.resource.kind);
            let shape = schemas.as_ref().and_then(|it| it.shape_of(api_version, kind));
            plans.extend(shape.into_iter().flat_map(|shape| plan::all(&script, index, shape)));
        }
        let is_answered = |write| runs.iter().all(|run| symptoms::is_answered(run, write));
        let inputs = Inputs {
            notices: Notices(runs.iter().flat_map(|run| run.notices.0.clone()).collect()),
            is_answered: (0..script.writes.len()).map(is_answered).collect(),
            refused: runs.iter().flat_map(|run| symptoms::refused_writes(&run.traffic)).collect(),
            script,
            plans,
        };
        let mut baseline = Baseline::without_plans(case, runs);
        baseline.inputs = Some(inputs);
        Ok(Some(baseline))
    }

    pub(super) async fn try_input(
        &mut self,
        (baseline, inputs): (&Baseline, &Inputs),
        plan: &InputPlan,
        report: &mut PlanReport,
    ) -> Result<Outcome, Stop> {
        let timeout = locked(&self.shared.tally).short_timeout(baseline);
        let mut experiment =
            Experiment { baseline, inputs, plan: plan.clone(), checks: Vec::new(), timeout };
        let Route::Named(mut length) = plan.route else {
            return self.conduct(experiment, report).await;
        };
        // The longest name that is not refused is found by bisection.
        let (mut least, mut most) = plan.name_lengths(&inputs.script).into_inner();
        let mut best = None;
        loop {
            experiment.plan.route = Route::Named(length);
            let (outcome, reason) = self.conduct(experiment.clone(), report).await?;
            let about = reason.iter().map(|reason| format!(": {reason}")).collect::<String>();
            let result = (outcome, Some(format!("at {length} characters{about}")));
            match outcome {
                PlanOutcome::Refused => most = length - 1,
                PlanOutcome::Passed => (least, best) = (length + 1, Some(result.clone())),
                _ => return Ok(result),
            }
            if least > most {
                return Ok(best.unwrap_or(result));
            }
            length = least.midpoint(most);
        }
    }

    async fn conduct(
        &mut self,
        mut experiment: Experiment<'_>,
        report: &mut PlanReport,
    ) -> Result<Outcome, Stop> {
        let (began, name) = (Instant::now(), &report.plan);
        let Experiment { baseline, inputs, ref plan, .. } = experiment;
        let mut reference = match self.reference(&experiment).await? {
            Ok(reference) => reference,
            Err(outcome) => return Ok(outcome),
        };
        let learn =
            Purpose::Learn { footprint: Some(&reference.footprint), lasting: Duration::ZERO };
        let whole = Experiment { timeout: None, ..experiment.clone() };
        let (first, mut judgement) = self.vary(&whole, plan.steps(&inputs.script), learn).await?;
        *report.seconds.get_or_insert_default() += began.elapsed().as_secs_f64();
        let mut last = None;
        if judgement == Judgement::Passed {
            let suspicion = match plan.compares() {
                true => reference.compare(&first, &experiment),
                false => symptoms::inaction(&first, plan, inputs),
            };
            experiment.checks = match suspicion {
                Suspicion::Explained(text) => return Ok((PlanOutcome::Refused, Some(text))),
                Suspicion::Checks(checks) => checks,
            };
            if experiment.checks.is_empty() {
                locked(&self.shared.tally).note_pass(baseline, first.time());
            } else {
                // The system may only have been slow, and the checks wait.
                let again = self.tested(&experiment).await?;
                (last, judgement) = (Some(again.0), again.1);
            }
        }
        let signature = match judgement {
            Judgement::Failed(signature) => signature,
            other => return Ok(outcome_of(other)),
        };
        let last = last.as_ref().unwrap_or(&first);
        let names = last.fault.iter().flat_map(|it| &it.origin).flat_map(|it| &it.names);
        experiment.checks.retain(|check| names.clone().any(|name| *name == check.name()));
        let said = last.fault.iter().flat_map(|it| &it.status).map(|it| it.message.clone());
        let reason = experiment.checks.iter().map(AddedCheck::name).chain(said).next();
        let reason = reason.or(Some(signature.1.clone()));
        if locked(&self.shared.tally).add_to_finding(&signature, name) {
            return Ok((PlanOutcome::Failed, reason));
        }
        if !self.is_due_to_plan(&experiment, &first, last.time(), &mut reference).await? {
            return Ok((PlanOutcome::NotJudged, Some("it shows without the plan too".into())));
        }
        match self.shrink_and_replay(experiment, &signature, name).await? {
            true => Ok((PlanOutcome::Failed, reason)),
            false => Ok((PlanOutcome::Unconfirmed, reason)),
        }
    }

    /// Returns what the plan is compared with, or else its outcome if its reference cannot be run.
    async fn reference(
        &mut self,
        experiment: &Experiment<'_>,
    ) -> Result<Result<Reference, Outcome>, Stop> {
        let Experiment { baseline, inputs, plan, .. } = experiment;
        let (notices, footprint) = (inputs.notices.clone(), baseline.footprint.clone());
        let mut reference = Reference { states: baseline.states(), notices, footprint };
        if plan.has_own_reference() {
            (reference.states, reference.notices) = Default::default();
            for _ in 0..2 {
                match self.add_reference_run(experiment, Duration::ZERO, &mut reference).await? {
                    Judgement::Passed => {}
                    other => return Ok(Err(outcome_of(other))),
                }
            }
        }
        Ok(Ok(reference))
    }

    async fn add_reference_run(
        &mut self,
        experiment: &Experiment<'_>,
        lasting: Duration,
        reference: &mut Reference,
    ) -> Result<Judgement, Stop> {
        let steps = experiment.plan.reference(&experiment.inputs.script);
        let learn = Purpose::Learn { footprint: Some(&reference.footprint), lasting };
        let (trial, judgement) = self.vary(experiment, steps, learn).await?;
        reference.states.extend(trial.end_states);
        reference.notices.0.extend(trial.notices.0);
        reference.footprint = trial.footprint;
        Ok(judgement)
    }

    /// Runs the reference with the failed check. A state may change by itself, so the run lasts as
    /// long as the failed one.
    async fn is_due_to_plan(
        &mut self,
        experiment: &Experiment<'_>,
        first: &Trial,
        time: Duration,
        reference: &mut Reference,
    ) -> Result<bool, Stop> {
        let compares = experiment.plan.compares() && !experiment.checks.is_empty();
        let lasting = if compares { time } else { Duration::ZERO };
        if self.add_reference_run(experiment, lasting, reference).await? != Judgement::Passed {
            return Ok(false);
        }
        Ok(!compares
            || matches!(
                reference.compare(first, experiment),
                Suspicion::Checks(checks) if experiment.checks.iter().all(|it| checks.contains(it))
            ))
    }

    /// Returns whether the plan has become a finding.
    async fn shrink_and_replay(
        &mut self,
        whole: Experiment<'_>,
        signature: &Signature,
        name: &str,
    ) -> Result<bool, Stop> {
        let script = &whole.inputs.script;
        let mut least = whole.clone();
        for part in whole.plan.parts(script).iter().take(MOST_SHRINKS) {
            let Some(plan) = least.plan.shrunk(part) else { continue };
            let smaller = Experiment { plan, ..whole.clone() };
            // Without an object that the check needs, the case would fail even once it is mended.
            if self.tested(&smaller).await?.1 == Judgement::Failed(signature.clone())
                && self.vary(&smaller, smaller.plan.reference(script), Purpose::Replay).await?.1
                    == Judgement::Passed
            {
                least = smaller;
            }
        }
        let has_shrunk = least.plan != whole.plan;
        for experiment in has_shrunk.then_some(least).into_iter().chain([whole.clone()]) {
            let row = self.row(&experiment, experiment.plan.steps(script))?;
            let recipe = Recipe { timeout: None, ..self.recipe(&row, &experiment) };
            if self.replay_and_add(&recipe, name, signature).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn tested(&mut self, experiment: &Experiment<'_>) -> Result<(Trial, Judgement), Stop> {
        self.vary(experiment, experiment.plan.steps(&experiment.inputs.script), Purpose::Replay)
            .await
    }

    /// Runs these steps, followed by the experiment's checks.
    async fn vary(
        &mut self,
        experiment: &Experiment<'_>,
        steps: Vec<Value>,
        purpose: Purpose<'_>,
    ) -> Result<(Trial, Judgement), Stop> {
        let row = self.row(experiment, steps)?;
        let recipe = self.recipe(&row, experiment);
        let start = if self.shared.search.thorough { Start::Restarted } else { Start::AsLeft };
        let trial = self.run(&recipe, start, purpose).await?;
        let judgement = judge(&trial, &recipe);
        if let Judgement::Refused(_) = judgement {
            self.trials.needs_no_restart();
        }
        Ok((trial, judgement))
    }

    fn row(&self, experiment: &Experiment, steps: Vec<Value>) -> Result<Row, Stop> {
        Ok(Script::row(&experiment.baseline.case, steps, self.shared.search.quiet)?)
    }

    fn recipe<'b>(&self, row: &'b Row, experiment: &Experiment) -> Recipe<'b> {
        let Experiment { plan, checks, timeout, .. } = experiment.clone();
        let plain = Recipe::plain(row, self.shared.search.quiet);
        Recipe { input: Some(plan.to_string()), checks, timeout, ..plain }
    }
}

/// Returns the outcome of a plan that gives no finding.
fn outcome_of(judgement: Judgement) -> Outcome {
    match judgement {
        Judgement::Passed => (PlanOutcome::Passed, None),
        Judgement::Refused(reason) => (PlanOutcome::Refused, Some(reason)),
        Judgement::NotTriggered => (PlanOutcome::NotTriggered, None),
        Judgement::NotJudged(reason) => (PlanOutcome::NotJudged, Some(reason)),
        Judgement::Failed(Signature(_, cause)) => {
            (PlanOutcome::NotJudged, Some(format!("the run to compare it with fails: {cause}")))
        }
    }
}
