//! Tells what a trial says about the system. It does no I/O.

use super::errors;
use super::plans::TrialPlan;
use super::recipe::{AddedCheck, Recipe};
use super::trial_runner::Trial;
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

#[derive(PartialEq)]
pub(super) enum Judgement {
    Passed,
    NotTriggered,
    /// It holds the reason.
    NotJudged(String),
    Failed(Signature),
}

pub(super) fn judge(trial: &Trial, recipe: &Recipe) -> Judgement {
    let finding = match (trial.report.verdict, &trial.report.finding) {
        _ if !trial.rule_fired => return Judgement::NotTriggered,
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
    if by_webhook && !trial.crashed && !recipe.plan.is_some_and(TrialPlan::only_delays) {
        return Judgement::NotJudged("a disturbed webhook refused a write of the case".to_owned());
    }
    let seen = finding.differences.iter().map(|it| format!("{} {}", it.path, it.actual));
    let seen =
        errors::pattern(&Vec::from_iter(seen).join(" "), trial.namespace()).unwrap_or_default();
    let origin = trial.fault.as_ref().and_then(|fault| fault.origin.as_ref());
    Judgement::Failed(match origin.and_then(|origin| recipe.added_check(origin)) {
        _ if trial.crashed => Signature(Symptom::Crash, "a crash".to_owned()),
        Some(AddedCheck::NoNewError(pattern)) => {
            Signature(Symptom::ErrorLogged, pattern.to_owned())
        }
        Some(AddedCheck::EndState(..)) => Signature(Symptom::EndState, finding.check.clone()),
        None => Signature(
            Symptom::Check,
            format!("{}:{}: {} {seen}", finding.file.display(), finding.line, finding.check),
        ),
    })
}
