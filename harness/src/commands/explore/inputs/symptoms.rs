//! Tells what a run with other inputs says about the system. It does no I/O.

use std::sync::LazyLock;

use regex::Regex;

use super::super::added_check::AddedCheck;
use super::super::end_state::{self, EndState, ObjectKey};
use super::super::fields::Content;
use super::super::judge::{Judgement, Signature};
use super::super::recipe::Recipe;
use super::super::trial::Trial;
use super::plan::{AS_AT_FIRST, InputPlan};
use super::{Inputs, notices::Notices};
use crate::api::admission::AdmissionError;
use crate::engine::fault::Blame;
use crate::proxy::Exchange;
use crate::report::exploration::Symptom;

/// Matches the line that Go or Rust logs for a panic, even for one that it recovers from.
pub(crate) const PANIC: &str = "Observed a panic|http: panic serving|^panic: | panicked at ";
/// The most differences that one case checks.
const MOST_CHECKS: usize = 10;

/// A write of the system's that the server has refused, and that has not succeeded since.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RefusedWrite {
    pub group: String,
    pub resource: String,
    pub subresource: String,
    pub code: u16,
}

pub(crate) fn judge(trial: &Trial, recipe: &Recipe) -> Judgement {
    let panic = place_of_panic(&trial.log);
    if trial.crashed || panic.is_some() {
        return Judgement::Failed(Signature(Symptom::Crash, panic.unwrap_or("a crash".into())));
    }
    let Some(fault) = &trial.fault else { return Judgement::Passed };
    let origin = fault.origin.as_ref().filter(|_| fault.blame == Blame::System);
    let first_line = || fault.message.lines().next().unwrap_or_default().to_owned();
    let failed = |symptom, cause: String| Judgement::Failed(Signature(symptom, cause));
    if let Some(check) = origin.and_then(|origin| recipe.added_check(origin)) {
        return match check {
            AddedCheck::Count(place, _) => failed(Symptom::DependsOnHistory, place.kind.clone()),
            AddedCheck::Exists(key) | AddedCheck::Field(key, ..) => {
                failed(Symptom::DependsOnHistory, key.place.kind.clone())
            }
            other => Judgement::Failed(other.signature()),
        };
    }
    let Some(status) = &fault.status else { return Judgement::NotJudged(first_line()) };
    match (status.code, AdmissionError::parse(&status.message)) {
        _ if origin.is_some_and(|origin| origin.names == [AS_AT_FIRST]) => {
            failed(Symptom::DependsOnHistory, AS_AT_FIRST.to_owned())
        }
        (500.., Some(AdmissionError::WebhookDenied { webhook, .. })) => {
            failed(Symptom::WebhookError, format!("{webhook} denies with a 5xx"))
        }
        (
            500..,
            Some(
                AdmissionError::CallFailed { webhook, .. }
                | AdmissionError::WebhookBroken { webhook },
            ),
        ) => failed(Symptom::WebhookError, format!("{webhook} gives no valid answer")),
        (500.., Some(AdmissionError::ConversionFailed { kind, .. })) => {
            failed(Symptom::WebhookError, format!("the conversion of {kind} fails"))
        }
        (404 | 409 | 500.., _) => Judgement::NotJudged(first_line()),
        _ => Judgement::Refused(status.message.clone()),
    }
}

/// Returns the first place in a panic's trace that is not in Go's or Kubernetes' libraries.
pub(crate) fn place_of_panic(log: &[String]) -> Option<String> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let library =
            r"(^|/)(runtime|net/http)/[^/]+$|k8s\.io/(apimachinery|client-go|controller-runtime)";
        [PANIC, r"[\w@./-]+\.(go|rs):\d+", library].map(|it| Regex::new(it).expect("a constant"))
    });
    let [panic, place, library] = &*PATTERNS;
    let first = log.iter().position(|line| panic.is_match(line))?;
    let rest = panic.find(&log[first]).map(|found| &log[first][found.end()..]);
    let trace = rest.into_iter().chain(log[first + 1..].iter().map(String::as_str));
    // A structured log has the trace in one line.
    let trace = Vec::from_iter(trace).join(" ").replace(r"\n", " ").replace(r"\t", " ");
    let own = place.find_iter(&trace).map(|it| it.as_str()).find(|it| !library.is_match(it));
    Some(own.map_or("a panic".to_owned(), |place| format!("a panic at {place}")))
}

pub(crate) fn refused_writes(traffic: &[Exchange]) -> Vec<RefusedWrite> {
    let mut refused = Vec::new();
    for (place, exchange) in traffic.iter().enumerate().filter(|(_, it)| it.is_write()) {
        let (Some(code @ (400 | 403 | 422)), call) = (exchange.code, &exchange.message.call) else {
            continue;
        };
        let succeeds =
            |it: &Exchange| it.message.call == *call && it.code.is_some_and(|it| it < 300);
        let (group, resource) = (call.group.clone(), call.resource.clone());
        let write = RefusedWrite { group, resource, subresource: call.subresource.clone(), code };
        if !traffic[place..].iter().any(succeeds) && !refused.contains(&write) {
            refused.push(write);
        }
    }
    refused
}

/// Whether the system has written anything since the run's write with this index was sent.
pub(crate) fn is_answered(trial: &Trial, write: usize) -> bool {
    let sent = trial.writes.get(write).map(|write| write.began);
    trial.traffic.iter().any(|it| it.is_write() && sent.is_some_and(|sent| it.began >= sent))
}

/// What is wrong with a run whose writes were all accepted.
pub(crate) enum Suspicion {
    /// These checks would probably fail. There are none if all is as it should be.
    Checks(Vec<AddedCheck>),
    /// The system has told the user, in these words, why it does not act.
    Explained(String),
}

/// Looks for input that was accepted and never acted on.
pub(crate) fn inaction(trial: &Trial, plan: &InputPlan, usual: &Inputs) -> Suspicion {
    let refused = refused_writes(&trial.traffic).into_iter();
    let mut checks =
        Vec::from_iter(refused.filter(|it| !usual.refused.contains(it)).map(AddedCheck::Accepted));
    let is_due = plan.is_custom
        && usual.is_answered[plan.write]
        && !plan.edits.iter().any(|edit| edit.may_opt_out());
    if is_due && !is_answered(trial, plan.write) {
        checks.push(AddedCheck::Reacts(usual.script.writes[plan.write].resource.kind.clone()));
    }
    // A status that only says "not ready yet" explains nothing, so it must pass the refusal on.
    let mut notices = trial.notices.beyond(&usual.notices).filter(|notice| {
        let text = notice.text.to_lowercase();
        notice.is_warning || text.contains("invalid") || text.contains("forbidden")
    });
    explained(checks, notices.next().map(|notice| &*notice.text))
}

/// Compares the end state with those of the runs that have reached the same objects another way.
pub(crate) fn dependence(
    trial: &Trial,
    varied: &ObjectKey,
    states: &[EndState],
    notices: &Notices,
) -> Suspicion {
    let Some(found) = trial.end_states.last() else { return Suspicion::Checks(Vec::new()) };
    let mut checks = end_state::other_counts(states, found);
    checks.extend(differences(states, found, varied));
    checks.truncate(MOST_CHECKS);
    explained(checks, trial.notices.beyond(notices).next().map(|notice| &*notice.text))
}

/// Returns the differences that another way to the same objects should not cause.
fn differences(states: &[EndState], found: &EndState, varied: &ObjectKey) -> Vec<AddedCheck> {
    let mut checks = end_state::differences(states, found);
    checks.retain(|check| {
        let AddedCheck::Field(key, path, usual) = check else {
            return matches!(check, AddedCheck::Exists(_));
        };
        let now = found.objects[key].get(path);
        // Many defaults are applied only when an object is created.
        let is_default = key == varied && path.is_spec() && (usual.is_none() || now.is_none());
        if is_default || usual.iter().chain(now).all(Content::is_zero) {
            return false;
        }
        // A status and an annotation may well record what has been.
        match path.is_status() {
            true => path.is_condition() && usual.is_some(),
            false => !path.is_annotation() || usual.is_some(),
        }
    });
    checks
}

fn explained(checks: Vec<AddedCheck>, notice: Option<&str>) -> Suspicion {
    match notice.filter(|_| !checks.is_empty()) {
        Some(text) => Suspicion::Explained(format!("the system says: {text}")),
        None => Suspicion::Checks(checks),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::super::{end_state::KindInNamespace, fields};
    use super::*;
    use crate::api::Object;

    #[test]
    fn a_default_of_the_varied_object_may_depend_on_how_it_was_written() {
        let key = |name: &str| {
            let (api_version, kind) = ("v1".to_owned(), "Thing".to_owned());
            let place = KindInNamespace { api_version, kind, namespace: String::new() };
            ObjectKey { place, name: name.to_owned() }
        };
        let state = |spec: Value| {
            let fields = fields::of(&Object(json!({"spec": spec})), "sw-a");
            EndState { objects: [(key("a"), fields)].into(), ..EndState::default() }
        };
        let usual = [state(json!({"size": 1, "mode": "fast"}))];
        let count = |spec, varied| differences(&usual, &state(spec), &key(varied)).len();
        assert_eq!(count(json!({"size": 1}), "a"), 0);
        assert_eq!(count(json!({"size": 1}), "another"), 1);
        assert_eq!(count(json!({"size": 1, "mode": "slow"}), "a"), 1);
    }
}
