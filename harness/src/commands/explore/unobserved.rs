//! Finds the states that a case asks for and then replaces. A user may be quicker than the system,
//! which then never sees the first. It does no I/O.

use std::ops::Range;

use super::moments::{MessageKey, Moment, OWN};
use super::plans::{Disturbance, TrialPlan};
use super::trial::Trial;
use crate::engine::OwnWrite;
use crate::format::row::Row;
use crate::format::step::WrittenStep;
use crate::proxy::{Call, Verb};

/// Returns a plan for each two writes to one object that have only waits between them.
pub(super) fn plans(case: &Row, run: &Trial) -> Vec<TrialPlan> {
    let steps = case.list("steps").unwrap_or_default();
    let have_verbs = |places: Range<usize>, verbs: &[&str]| {
        let read = |node| WrittenStep::read(node, &case.suite.files);
        let is_plain = |it: WrittenStep| verbs.contains(&it.verb) && it.keep.is_none();
        steps.get(places).is_some_and(|it| it.iter().all(|node| read(node).is_ok_and(is_plain)))
    };
    let is_plain = |write: &OwnWrite| {
        write.sets_spec
            && have_verbs(
                write.step..write.step + 1,
                &["apply", "create", "patch", "replace", "delete"],
            )
            && run.writes.iter().filter(|it| it.step == write.step).count() == 1
    };
    let plan = |pair: &[OwnWrite]| {
        let [first, second] = pair else { return None };
        let (call, between) = (watch_of(first), first.step + 1..second.step);
        let is_hidden = call == watch_of(second)
            && pair.iter().all(is_plain)
            && !between.is_empty()
            && have_verbs(between, &["expect", "absent"])
            && run.traffic.iter().any(|it| it.message.call == call);
        let general = |text: &str| text.replace(run.namespace(), OWN);
        let call = Call { namespace: general(&call.namespace), name: general(&call.name), ..call };
        is_hidden.then(|| TrialPlan {
            moment: Moment::first(MessageKey { call, event: None }),
            how: Disturbance::Unobserved { first: first.step, second: second.step },
            other: None,
        })
    };
    match case.foreign_tool() {
        Some(_) => Vec::new(),
        None => run.writes.windows(2).filter_map(plan).collect(),
    }
}

fn watch_of(OwnWrite { resource, namespace, name, .. }: &OwnWrite) -> Call {
    Call {
        verb: Verb::Watch,
        group: resource.group().to_owned(),
        resource: resource.plural.clone(),
        subresource: String::new(),
        namespace: namespace.clone(),
        name: name.clone(),
    }
}
