use std::time::SystemTime;

use serde_json::json;

use super::super::moments::{MessageKey, Moment};
use super::*;
use crate::proxy::Message;

fn message(verb: &str, resource: &str, name: &str) -> Message {
    let is_event = verb.starts_with(char::is_uppercase);
    let (verb, event) = if is_event { ("watch", Some(verb)) } else { (verb, None) };
    let call = json!({"verb": verb, "group": "", "resource": resource, "subresource": "", "namespace": "n", "name": name});
    serde_json::from_value(json!({"call": call, "event": event, "object": null})).unwrap()
}

fn plan(how: Disturbance, resource: &str, name: &str) -> TrialPlan {
    let Message { call, event, .. } = message("MODIFIED", resource, name);
    let role = MessageKey { call, event };
    TrialPlan { moment: Moment::first(role), how, other: None }
}

fn is_skipped(plan: &TrialPlan, passed: &[&TrialPlan], hid_nothing: bool) -> bool {
    let passed = passed.iter().map(|plan| Passed { plan, hid_nothing });
    stand_in(plan, &Vec::from_iter(passed)).is_some()
}

#[test]
fn a_relist_is_skipped_after_a_harmless_lag_and_one_relist_of_the_resource() {
    let (relist, lag) =
        (plan(Disturbance::Relist, "pods", "a"), plan(Disturbance::Lag, "pods", "a"));
    let other = plan(Disturbance::Relist, "pods", "b");
    assert!(is_skipped(&relist, &[&lag, &other], true));
    assert!(!is_skipped(&relist, &[&lag, &other], false));
    assert!(!is_skipped(&relist, &[&lag, &plan(Disturbance::Relist, "jobs", "b")], true));
    assert!(!is_skipped(&relist, &[&plan(Disturbance::Lag, "pods", "c"), &other], true));
    assert!(!is_skipped(&lag, &[&relist, &other], true));
}

#[test]
fn two_numbered_objects_stand_for_the_others() {
    let lag = |name| plan(Disturbance::Lag, "pods", name);
    assert!(is_skipped(&lag("web-12"), &[&lag("web-0"), &lag("web-1")], false));
    assert!(!is_skipped(&lag("web-12"), &[&lag("web-0"), &lag("db-1")], false));
    let relist = plan(Disturbance::Relist, "pods", "web-2");
    assert!(!is_skipped(&relist, &[&lag("web-0"), &lag("web-1")], false));
}

#[test]
fn a_lag_has_hidden_something_if_it_held_a_deletion_or_two_revisions() {
    // Each message comes one millisecond after the one before, and a write is answered at once.
    let hid_nothing = |messages: &[(&str, &str, &str)]| {
        let at = |millis| SystemTime::UNIX_EPOCH + Duration::from_millis(millis);
        let traffic = messages.iter().zip(1..).map(|((verb, resource, name), millis)| Exchange {
            message: message(verb, resource, name),
            code: None,
            stored: false,
            refusal: None,
            began: at(millis),
            ended: Some(at(millis)),
        });
        let held = message("MODIFIED", "pods", "a").call;
        super::hid_nothing(&held, at(0), &Vec::from_iter(traffic), Duration::from_secs(1))
    };
    let held = ("MODIFIED", "pods", "a");
    assert!(hid_nothing(&[held, ("ADDED", "pods", "b"), ("DELETED", "jobs", "a")]));
    assert!(hid_nothing(&[held, ("update", "pods", "a"), held]));
    assert!(!hid_nothing(&[held, ("update", "jobs", "a"), held]));
    assert!(!hid_nothing(&[held, ("DELETED", "pods", "b")]));
    assert!(!hid_nothing(&[]));
}
