//! Lists the ways to disturb each moment of a run, and writes each as an ordinary step.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use humantime::format_duration;
use serde_json::{Value, json};

use super::moments::{Moment, OWN, shown, templated};
use crate::expr::template::literal;
use crate::proxy::Verb;

/// This is more than the five retries after which many controllers give up.
const REPEATED_FAILURES: usize = 8;
/// The two plans of a pair are at most this many moments apart.
const PAIR_DISTANCE: usize = 8;
/// The `as` name of the hold that hides a state.
pub(super) const HIDING: &str = "exploreHides";

/// A way to disturb the system. Each is something that a real cluster can do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Disturbance {
    /// The write is slow, and the system meets the effects of earlier ones first.
    Hold,
    Fail,
    FailRepeatedly,
    /// The write is stored, and its answer is an error.
    FailApplied,
    /// Someone else has changed the object first.
    Conflict,
    /// The process dies before it has the answer.
    Kill(String),
    /// Only its leader dies so, and another replica takes over.
    Failover(String),
    /// After the steps, the system restarts onto the view that led it to this write. Each resource
    /// has a cache of its own in the server, so it may be that only this one is stale.
    StaleRestart(Option<String>),
    /// The watch falls behind the others.
    Lag,
    /// The watch falls so far behind that it expires.
    Relist,
    /// The case's step `second` follows `first` at once, and the system sees only the result.
    Unobserved {
        first: usize,
        second: usize,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct TrialPlan {
    pub moment: Moment,
    pub how: Disturbance,
    /// The later plan of a pair.
    pub other: Option<Box<Self>>,
}

/// What decides which disturbances a system can meet.
pub(super) struct SystemTraits {
    pub processes: Vec<String>,
    /// The processes that have a leader and another replica.
    pub with_followers: Vec<String>,
    /// Whether it fills its caches from lists that may be stale.
    pub takes_stale_lists: bool,
}

/// Returns every plan whose run can differ from an undisturbed run. `inputs` are the resources that
/// the case writes and the system watches.
pub(super) fn all(
    moments: &[Moment],
    system: &SystemTraits,
    inputs: &BTreeSet<String>,
) -> Vec<TrialPlan> {
    let ways = |moment: &Moment| {
        let mut ways = vec![Disturbance::Lag, Disturbance::Relist];
        if moment.role.event.is_none() {
            ways = vec![Disturbance::Fail, Disturbance::FailRepeatedly, Disturbance::FailApplied];
            ways.extend(system.processes.iter().cloned().map(Disturbance::Kill));
            ways.extend(system.with_followers.iter().cloned().map(Disturbance::Failover));
            ways.extend(moment.follows_write.then_some(Disturbance::Hold));
            // The server refuses a write that names an old revision, so a stale one does no harm.
            ways.extend(match moment.names_revision {
                true => Some(Disturbance::Conflict),
                false => system.takes_stale_lists.then_some(Disturbance::StaleRestart(None)),
            });
            if system.takes_stale_lists && moment.role.call.verb == Verb::Delete {
                ways.extend(inputs.iter().map(|it| Disturbance::StaleRestart(Some(it.clone()))));
            }
        }
        let plan = |how| TrialPlan { moment: moment.clone(), how, other: None };
        Vec::from_iter(ways.into_iter().map(plan))
    };
    moments.iter().flat_map(ways).collect()
}

/// Returns the pairs of plans whose moments are near each other.
pub(super) fn pairs(plans: &[TrialPlan]) -> Vec<TrialPlan> {
    use Disturbance::{Conflict, Fail, FailApplied, Hold, Kill, Lag, Relist};
    let is_simple = |it: &&TrialPlan| {
        matches!(it.how, Hold | Fail | FailApplied | Conflict | Kill(_) | Lag | Relist)
    };
    let simple = Vec::from_iter(plans.iter().filter(is_simple).cloned());
    let moments = Vec::from_iter(simple.chunk_by(|one, other| one.moment == other.moment));
    let mut pairs = Vec::new();
    for (place, earlier) in moments.iter().enumerate() {
        for later in moments[place + 1..].iter().take(PAIR_DISTANCE).copied().flatten() {
            let pair =
                |it: &TrialPlan| TrialPlan { other: Some(later.clone().into()), ..it.clone() };
            pairs.extend(earlier.iter().map(pair));
        }
    }
    pairs
}

impl TrialPlan {
    /// Returns the one or two plans that it consists of.
    pub fn parts(&self) -> Vec<Self> {
        let first = Self { other: None, ..self.clone() };
        [first].into_iter().chain(self.other.as_deref().cloned()).collect()
    }

    /// Ranks the plan, lower for one that is likelier to find a fault. Creating is the hardest write
    /// to repeat or to resume, a deletion the worst to repeat late, and a missed deletion is the one
    /// change that a relist does not show.
    pub fn rank(&self) -> u8 {
        let Moment { role, skip, .. } = &self.moment;
        let own = match (role.call.verb, role.event.as_deref(), &self.how) {
            _ if self.other.is_some() => return u8::MAX,
            (_, _, Disturbance::Unobserved { .. })
            | (Verb::Delete, _, Disturbance::StaleRestart(_)) => 0,
            (_, _, Disturbance::FailRepeatedly | Disturbance::StaleRestart(_)) => 3,
            (Verb::Create, ..) | (_, Some("DELETED"), Disturbance::Relist) => 0,
            (_, None, Disturbance::FailApplied) | (_, Some("ADDED"), Disturbance::Lag) => 1,
            (Verb::Delete, None, Disturbance::Kill(_)) => 1,
            (_, None, _) => 2,
            (_, Some(_), Disturbance::Lag) => 3,
            // The lag from the same event may show that this is not needed.
            (_, Some(_), _) => 4,
        };
        own + 2 * u8::from(*skip > 0)
    }

    /// Whether the plan makes nothing fail, so that the system has no reason to log an error.
    pub fn only_delays(&self) -> bool {
        self.parts().iter().all(|it| matches!(it.how, Disturbance::Hold | Disturbance::Lag))
    }

    /// Returns the step for the plan's first part. A hold ends once the system is quiet for `rest`.
    pub fn step(&self, rest: Duration) -> Value {
        let Moment { role, fact, skip, .. } = &self.moment;
        let call = &role.call;
        let mut rule = json!({"group": call.group, "resource": call.resource});
        let namespace = if call.namespace == OWN { "" } else { &call.namespace };
        for (key, text) in
            [("subresource", &*call.subresource), ("namespace", namespace), ("name", &call.name)]
        {
            if !text.is_empty() {
                rule[key] = templated(text);
            }
        }
        // A system that backs off, or that has just started, pauses for longer.
        let [rest, longer] = [rest, rest * 2].map(|it| format_duration(it).to_string());
        let (verb, more) = match &self.how {
            Disturbance::Hold => ("hold", json!({"times": 1, "untilQuiet": rest})),
            Disturbance::Fail => ("fail", json!({"code": 500})),
            Disturbance::FailRepeatedly => {
                ("fail", json!({"code": 500, "times": REPEATED_FAILURES, "untilQuiet": longer}))
            }
            Disturbance::FailApplied => ("fail", json!({"code": 500, "applied": true})),
            Disturbance::Conflict => ("conflict", json!({})),
            Disturbance::Kill(process) => {
                ("kill", json!({"at": "reply", "process": process, "releaseLease": true}))
            }
            Disturbance::Failover(process) => (
                "kill",
                json!({"at": "reply", "process": process, "replica": "leader", "releaseLease": true}),
            ),
            Disturbance::StaleRestart(only) => {
                ("staleRestart", json!({"only": only, "untilQuiet": longer}))
            }
            Disturbance::Lag => ("hold", json!({"at": "events", "times": 1, "untilQuiet": rest})),
            Disturbance::Relist => {
                ("hold", json!({"at": "events", "times": 1, "untilQuiet": rest, "code": 410}))
            }
            Disturbance::Unobserved { .. } => {
                rule["at"] = "events".into();
                return json!({"hold": rule, "as": HIDING});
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
            Disturbance::FailRepeatedly => write!(f, "keep failing `{what}`"),
            Disturbance::FailApplied => write!(f, "apply `{what}` but report failure"),
            Disturbance::Conflict => write!(f, "cause a conflict for `{what}`"),
            Disturbance::Kill(process) => write!(f, "kill {process} after `{what}`"),
            Disturbance::Failover(process) => {
                write!(f, "kill the leader of {process} after `{what}`")
            }
            Disturbance::StaleRestart(None) => {
                write!(f, "restart onto the view that led to `{what}`")
            }
            Disturbance::StaleRestart(Some(only)) => {
                write!(f, "restart onto the view of {only} alone that led to `{what}`")
            }
            Disturbance::Lag => write!(f, "let the watch lag from `{what}`"),
            Disturbance::Relist => write!(f, "drop events from `{what}` and force a relist"),
            Disturbance::Unobserved { first, second } => {
                let (call, first, second) = (&what.role.call, first + 1, second + 1);
                let object = shown(&format!("{} {}", call.resource, call.name));
                write!(f, "hide step {first}'s write to `{object}` until step {second} replaces it")
            }
        }?;
        self.other.iter().try_for_each(|other| write!(f, ", and {other}"))
    }
}
