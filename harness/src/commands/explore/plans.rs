//! Lists the ways to disturb each moment of a run, and writes each as an ordinary step.

use std::fmt;

use serde_json::{Value, json};

use super::moments::{Moment, OWN};
use crate::expr::template::literal;
use crate::proxy::Verb;

/// A way to disturb the system. Each is something that a real cluster can do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Disturbance {
    /// The write is slow, and the system meets the effects of earlier ones first.
    Hold,
    Fail,
    /// The write is stored, and its answer is an error.
    FailApplied,
    /// The process dies before it has the answer.
    Kill(String),
    /// The watch falls behind the others.
    Lag,
    /// The watch falls so far behind that it expires.
    Relist,
}

#[derive(Debug, Clone)]
pub(super) struct TrialPlan {
    pub moment: Moment,
    pub how: Disturbance,
}

/// Returns every plan whose run can differ from an undisturbed run.
pub(super) fn all(moments: &[Moment], processes: &[String]) -> Vec<TrialPlan> {
    let ways = |moment: &Moment| {
        let mut ways = vec![Disturbance::Lag, Disturbance::Relist];
        if moment.role.event.is_none() {
            ways = vec![Disturbance::Fail, Disturbance::FailApplied];
            ways.extend(processes.iter().cloned().map(Disturbance::Kill));
            ways.extend(moment.follows_write.then_some(Disturbance::Hold));
        }
        Vec::from_iter(ways.into_iter().map(|how| TrialPlan { moment: moment.clone(), how }))
    };
    moments.iter().flat_map(ways).collect()
}

impl TrialPlan {
    /// Ranks the plan, lower for one that is likelier to find a fault. Creating is the hardest write
    /// to repeat or to resume, and a missed deletion is the one change that a relist does not show.
    pub fn rank(&self) -> u8 {
        let Moment { role, skip, .. } = &self.moment;
        let own = match (role.call.verb, role.event.as_deref(), &self.how) {
            (Verb::Create, ..) | (_, Some("DELETED"), Disturbance::Relist) => 0,
            (_, None, Disturbance::FailApplied) | (_, Some("ADDED"), Disturbance::Lag) => 1,
            (_, None, _) => 2,
            (_, Some(_), Disturbance::Lag) => 3,
            // The lag from the same event may show that this is not needed.
            (_, Some(_), _) => 4,
        };
        own + 2 * u8::from(*skip > 0)
    }

    /// Whether the plan makes nothing fail, so that the system has no reason to log an error.
    pub fn only_delays(&self) -> bool {
        matches!(self.how, Disturbance::Hold | Disturbance::Lag)
    }

    /// Returns the step that sets the plan's rule. A hold ends once the system is quiet for `rest`.
    pub fn step(&self, rest: &str) -> Value {
        let Moment { role, fact, skip, .. } = &self.moment;
        let call = &role.call;
        let mut rule = json!({"group": call.group, "resource": call.resource});
        let namespace = if call.namespace == OWN { "" } else { &call.namespace };
        for (key, text) in
            [("subresource", &*call.subresource), ("namespace", namespace), ("name", &call.name)]
        {
            if let Value::String(text) = literal(text.into())
                && !text.is_empty()
            {
                rule[key] = text.replace(OWN, "${{ namespace }}").into();
            }
        }
        let (verb, more) = match &self.how {
            Disturbance::Hold => ("hold", json!({"times": 1, "untilQuiet": rest})),
            Disturbance::Fail => ("fail", json!({"code": 500})),
            Disturbance::FailApplied => ("fail", json!({"code": 500, "applied": true})),
            Disturbance::Kill(process) => {
                ("kill", json!({"at": "reply", "process": process, "releaseLease": true}))
            }
            Disturbance::Lag => ("hold", json!({"at": "events", "times": 1, "untilQuiet": rest})),
            Disturbance::Relist => {
                ("hold", json!({"at": "events", "times": 1, "untilQuiet": rest, "code": 410}))
            }
        };
        json_patch::merge(&mut rule, &more);
        let verb_and_skip = json!({"verb": role.event.is_none().then_some(call.verb), "skip": (*skip > 0).then_some(skip)});
        json_patch::merge(&mut rule, &verb_and_skip);
        let tests = role.event.iter().map(|event| format!("request.event == {event:?}"));
        let test = tests.chain(fact.clone()).reduce(|event, fact| format!("{event} && {fact}"));
        let mut step = json!({verb: rule});
        json_patch::merge(&mut step, &json!({"where": literal(test.into())}));
        step
    }
}

impl fmt::Display for TrialPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = &self.moment;
        match &self.how {
            Disturbance::Hold => write!(f, "hold `{what}`"),
            Disturbance::Fail => write!(f, "fail `{what}`"),
            Disturbance::FailApplied => write!(f, "apply `{what}` but report failure"),
            Disturbance::Kill(process) => write!(f, "kill {process} after `{what}`"),
            Disturbance::Lag => write!(f, "let the watch lag from `{what}`"),
            Disturbance::Relist => write!(f, "drop events from `{what}` and force a relist"),
        }
    }
}
