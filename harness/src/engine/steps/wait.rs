//! Waits for a goal to be met, now or later.

use std::sync::Arc;

use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::span;
use crate::api::Object;
use crate::engine::context::{Floor, Frame};
use crate::engine::fault::Fault;
use crate::engine::judge::{Judge, Reading};
use crate::engine::monitor;
use crate::engine::tracker::Tracker;
use crate::format::pattern::{Goal, Pattern};
use crate::history::{Advance, Change, Record, Revision, View};

/// Waits until the goal is met, and returns the objects that match then.
pub(super) async fn once(
    judge: &Arc<Judge>,
    record: &Arc<Record>,
    frame: &mut Frame,
) -> Result<Vec<Arc<Object>>, Fault> {
    // One object that matches is enough, even if it had moved on by the time we looked.
    let floor = frame.floor.as_ref().and_then(|floor| floor.in_record(record));
    let Some(floor) = floor.filter(|_| judge.goal == Goal::Some && !judge.pattern.tests_objects())
    else {
        return Ok(until_met(judge, record, frame).await?.selection.matched());
    };
    let found = tokio::select! {
        biased;
        found = first_match(judge, record, floor) => found,
        met = until_met(judge, record, frame) => met?.selection.matched().swap_remove(0),
    };
    // The object has been as it is since its own revision, so later checks may start there.
    pass_at(floor.max(Revision::of(&found)?), record, frame);
    Ok(vec![found])
}

/// Returns the first revision of an object, from `floor` on, that matches.
async fn first_match(judge: &Arc<Judge>, record: &Record, floor: Revision) -> Arc<Object> {
    let mut cursor = record.first_at(floor);
    loop {
        let Some(entry) = record.entry(cursor) else {
            record.arrival(cursor).await;
            continue;
        };
        cursor += 1;
        if let Change::Put(object) = entry.change
            && entry.revision >= floor
            && judge.is_met_by(&object)
        {
            return object;
        }
    }
}

/// Waits for the first revision, from the present on, that meets the goal, and returns a tracker
/// that stands at that revision.
pub(super) async fn until_met(
    judge: &Arc<Judge>,
    record: &Arc<Record>,
    frame: &mut Frame,
) -> Result<Tracker, Fault> {
    let (pattern, goal) = (&judge.pattern, judge.goal);
    let deadline = Instant::now() + frame.timeout;
    let mut gap = false;
    loop {
        let mut tracker = Tracker::start(View::now(record, &pattern.selector).await?, judge).await;
        let mut is_listed = true;
        loop {
            match tracker.selection.read() {
                // What the watch shows may be behind: another object can be on its way.
                Reading::Met if !is_listed && goal != Goal::Some => break,
                Reading::Met => {
                    pass_at(tracker.view.revision(), record, frame);
                    return Ok(tracker);
                }
                Reading::Unknown(cause) if goal == Goal::None => {
                    return Err(Fault::inconclusive(cause));
                }
                Reading::Unknown(_) | Reading::Unmet | Reading::Stale => {}
            }
            if pattern.selector.name.is_some() && goal != Goal::None {
                let ended = tracker.selection.objects().find_map(|it| ended_otherwise(it, pattern));
                if let Some(ended) = ended {
                    let fault = Fault::failed(format_args!("{}, but {ended}", judge.expectation()));
                    return Err(fault.with(tracker.selection.explain().1));
                }
            }
            match (Instant::now() >= deadline, is_listed) {
                (true, true) if gap => return Err(monitor::gap(&tracker.view)),
                (true, true) => {
                    let fault =
                        tracker.failure(format_args!(" within {}, but", span(frame.timeout)));
                    let found = tracker.view.objects();
                    return Err(fault.awaiting_objects(&pattern.selector, found));
                }
                (true, false) => break,
                (false, _) => is_listed = false,
            }
            match tracker.advance().await {
                Some(Advance::Gap) => {
                    gap = true;
                    break;
                }
                Some(_) => {}
                None => tokio::select! {
                    () = tracker.view.arrival() => {}
                    () = sleep_until(deadline) => {}
                },
            }
        }
    }
}

fn pass_at(revision: Revision, record: &Record, frame: &mut Frame) {
    let (resource, common_clock) = (record.resource().clone(), record.has_common_clock());
    frame.floor = Some(Floor { revision, resource, common_clock, written: None });
}

/// Says why a Job or a Pod that has ended can never come to match. This is not said of one with an
/// owner, which may be made again.
fn ended_otherwise(object: &Object, pattern: &Pattern) -> Option<String> {
    if !object.0["metadata"]["ownerReferences"].is_null() {
        return None;
    }
    let (status, wanted) = (&object.0["status"], &pattern.body["status"]);
    let condition = |status: &'_ Value, name: &str| {
        status["conditions"]
            .as_array()?
            .iter()
            .find(|it| it["type"] == name && it["status"] != "False")
            .cloned()
    };
    let why = |part: &Value| {
        [&part["reason"], &part["message"]]
            .into_iter()
            .filter_map(Value::as_str)
            .map(|text| format!(": {text}"))
            .collect::<String>()
    };
    match (object.api_version(), object.kind()) {
        ("batch/v1", "Job") => {
            let short = wanted["succeeded"].as_i64() > status["succeeded"].as_i64().or(Some(0));
            let failed = condition(status, "Failed")
                .filter(|_| short || condition(wanted, "Complete").is_some());
            let complete =
                || condition(status, "Complete").filter(|_| condition(wanted, "Failed").is_some());
            let ended = failed.or_else(complete).filter(|it| it["status"] == "True")?;
            Some(format!("it has ended as {}{}", ended["type"].as_str()?, why(&ended)))
        }
        ("v1", "Pod") => {
            let phase = status["phase"]
                .as_str()
                .filter(|phase| matches!(*phase, "Succeeded" | "Failed"))?;
            wanted["phase"]
                .as_str()
                .filter(|wanted| *wanted != phase)
                .map(|_| format!("it has ended as {phase}{}", why(status)))
        }
        _ => None,
    }
}
