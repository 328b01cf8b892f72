//! Tells what a trial says about the system. It does no I/O.

use super::errors;
use super::inputs::symptoms;
use super::plans::{Disturbance, TrialPlan};
use super::recipe::Recipe;
use super::trial::Trial;
use crate::engine::fault::FaultKind;
use crate::report::Verdict;
use crate::report::exploration::Symptom;

/// How a trial failed. Two plans with the same one are taken to have one cause.
#[derive(Clone, PartialEq)]
pub(super) struct Signature(pub Symptom, pub String);

impl Signature {
    pub fn digest(&self) -> String {
        crate::report::digest::of_lines(
            [&*serde_json::json!([self.0, self.1]).to_string()].into_iter(),
        )
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Judgement {
    Passed,
    NotTriggered,
    /// It holds the reason.
    NotJudged(String),
    /// It holds the words of a clear refusal of a varied input.
    Refused(String),
    Failed(Signature),
}

pub(super) fn judge(trial: &Trial, recipe: &Recipe) -> Judgement {
    if recipe.input.is_some() {
        return symptoms::judge(trial, recipe);
    }
    let plan = recipe.plan.as_ref();
    let finding = match (trial.report.verdict, &trial.report.finding) {
        _ if trial.rules_fired < plan.map_or(0, |plan| plan.parts().len()) => {
            return Judgement::NotTriggered;
        }
        (Verdict::Passed, _) if trial.held.is_some() => {
            return Judgement::NotJudged("its cleanup was blocked".to_owned());
        }
        (Verdict::Passed | Verdict::KnownFailure, _) => return Judgement::Passed,
        (Verdict::Failed, Some(finding)) => finding,
        (_, finding) => {
            let said = finding.as_ref().map(|it| &it.message).or(trial.report.reason.as_ref());
            let reason = said.and_then(|text| text.lines().next()).unwrap_or_default();
            return Judgement::NotJudged(reason.to_owned());
        }
    };
    // A webhook that is down, or whose own write has failed, is right to refuse the case's write.
    let by_webhook = trial.fault.as_ref().is_some_and(|it| it.kind == FaultKind::WebhookError);
    if by_webhook && !trial.crashed && !plan.is_some_and(TrialPlan::only_delays) {
        return Judgement::NotJudged("a disturbed webhook refused a write of the case".to_owned());
    }
    if let Some(Disturbance::Unobserved { second, .. }) = plan.map(|plan| &plan.how)
        && recipe.own_step(trial.reached).is_ok_and(|step| step == Some(*second))
    {
        return Judgement::NotJudged("the case's second write needs the wait before it".to_owned());
    }
    let seen = finding.differences.iter().map(|it| format!("{} {}", it.path, it.actual));
    let seen =
        errors::pattern(&Vec::from_iter(seen).join(" "), trial.namespace()).unwrap_or_default();
    let origin = trial.fault.as_ref().and_then(|fault| fault.origin.as_ref());
    Judgement::Failed(match origin.and_then(|origin| recipe.added_check(origin)) {
        _ if trial.crashed => Signature(Symptom::Crash, "a crash".to_owned()),
        Some(check) => check.signature(),
        None => Signature(
            Symptom::Check,
            format!("{}:{}: {} {seen}", finding.file.display(), finding.line, finding.check),
        ),
    })
}
