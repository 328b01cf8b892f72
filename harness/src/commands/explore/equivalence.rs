//! Tells when a plan could show no more than others that have passed. It does no I/O.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use super::plans::{Disturbance, TrialPlan};
use crate::proxy::{Call, Exchange};

/// A plan under which the case has passed.
#[derive(Clone, Copy)]
pub(super) struct Passed<'a> {
    pub plan: &'a TrialPlan,
    /// See [`hid_nothing`].
    pub hid_nothing: bool,
}

/// Returns the plan that stands for `plan`, among those of its case that have passed.
pub(super) fn stand_in<'a>(plan: &TrialPlan, passed: &[Passed<'a>]) -> Option<&'a TrialPlan> {
    lag_like(plan, passed).or_else(|| numbered_like(plan, passed))
}

/// A relist differs from a lag in what it hides, and in the client's handling of the error. The
/// latter is the same at each event, so one relist of the resource shows it.
fn lag_like<'a>(plan: &TrialPlan, passed: &[Passed<'a>]) -> Option<&'a TrialPlan> {
    let watch = |it: &TrialPlan| {
        let call = &it.moment.role.call;
        (it.how == Disturbance::Relist).then(|| (call.group.clone(), call.resource.clone()))
    };
    let relisted = watch(plan)?;
    passed.iter().find(|it| watch(it.plan).as_ref() == Some(&relisted))?;
    let is_lag = |it: &TrialPlan| it.how == Disturbance::Lag && it.moment == plan.moment;
    passed.iter().find(|it| it.hid_nothing && is_lag(it.plan)).map(|it| it.plan)
}

/// Of objects whose names differ only in a number, two stand for all.
fn numbered_like<'a>(plan: &TrialPlan, passed: &[Passed<'a>]) -> Option<&'a TrialPlan> {
    let unnumbered = |it: &TrialPlan| {
        let mut moment = it.moment.clone();
        moment.role.call.name.retain(|char| !char.is_ascii_digit());
        (moment, it.how.clone())
    };
    let like = unnumbered(plan);
    passed.iter().map(|it| it.plan).filter(|it| unnumbered(it) == like).nth(1)
}

/// Whether a list would have shown all that a watch delivered when the lag from `held` was
/// `released`. A list hides a deletion, and every revision of an object but its last.
///
/// The held events come at once, so those after `rest` or after the answer to the system's next
/// write to the resource are new ones.
pub(super) fn hid_nothing(
    held: &Call,
    released: SystemTime,
    traffic: &[Exchange],
    rest: Duration,
) -> bool {
    let later = traffic.iter().filter(|it| {
        let call = &it.message.call;
        it.began >= released && (&call.group, &call.resource) == (&held.group, &held.resource)
    });
    let answers =
        later.clone().filter(|it| it.message.call.verb.writes()).filter_map(|it| it.ended);
    let end = answers.fold(released + rest, Ord::min);
    let mut objects = HashSet::new();
    let mut events = later.filter(|it| it.message.event.is_some() && it.began <= end);
    let are_listed = events.all(|Exchange { message, .. }| {
        message.event.as_deref() != Some("DELETED")
            && objects.insert((&message.call.namespace, &message.call.name))
    });
    are_listed && !objects.is_empty()
}

#[cfg(test)]
mod tests;
