//! Runs `expect`, `absent` and `seen`.

use std::sync::Arc;

use futures::FutureExt;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{judge_for, one_or_list, seen, wait};
use crate::api::Object;
use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Fault, Origin};
use crate::engine::judge::Tense;
use crate::engine::monitor;
use crate::engine::tracker::Tracker;
use crate::format::pattern::{Goal, Pattern};
use crate::format::verbs::check::{Check, Span};

pub(super) async fn run(
    context: &Arc<Context>,
    check: Check,
    frame: &mut Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    let Check { patterns, goal, span } = check;
    let (mut results, mut lasting) = (Vec::new(), Vec::new());
    for pattern in patterns {
        let record = context.record(&pattern, Instant::now() + frame.timeout).await?;
        if let (Goal::Some, Span::Once, Some(object)) = (goal, span, just_written(&pattern, frame))
        {
            results.push(object.0.clone());
            continue;
        }
        let tense = if span == Span::Ever { Tense::Past } else { Tense::Present };
        let judge = judge_for(context, pattern, goal, tense, &record).await?;
        let objects = match span {
            Span::Ever => seen::run(context, &judge, frame).await?,
            Span::Once => wait::once(&judge, &record, frame).await?,
            Span::For(_) | Span::Stays => {
                let tracker = wait::until_met(&judge, &record, frame).await?;
                let objects = tracker.selection.matched();
                lasting.push(tracker);
                objects
            }
        };
        if !matches!(goal, Goal::None) {
            context.remarks.add(&judge.pattern.at, judge.doubts(&objects));
        }
        let mut objects = objects.into_iter().map(|object| object.0.clone());
        results.push(if goal == Goal::Some {
            objects.next().unwrap_or_default()
        } else {
            objects.collect()
        });
    }
    hold_all(context, lasting, span, frame, origin).await?;
    Ok(one_or_list(results))
}

/// Sees that what has been met goes on holding, for as long as `span` says.
async fn hold_all(
    context: &Arc<Context>,
    lasting: Vec<Tracker>,
    span: Span,
    frame: &mut Frame,
    origin: &Origin,
) -> Result<(), Fault> {
    let patience = frame.timeout;
    let holds = lasting.into_iter().map(|tracker| {
        let (context, origin) = (context.clone(), origin.clone());
        let end = match span {
            Span::For(duration) => sleep(duration).boxed(),
            Span::Stays | Span::Once | Span::Ever => {
                context.ending.clone().cancelled_owned().boxed()
            }
        };
        async move {
            let held = monitor::hold(&context, tracker, end, patience).await;
            held.map(drop).map_err(|fault| fault.at_origin(&origin))
        }
        .boxed()
    });
    match span {
        Span::For(_) => {
            futures::future::try_join_all(holds.collect::<Vec<_>>()).await?;
            frame.floor = None;
        }
        // The receiver lives as long as any step does.
        Span::Stays => holds.for_each(|hold| drop(context.monitors.send(hold))),
        Span::Once | Span::Ever => {}
    }
    Ok(())
}

/// Returns the reply to the last write, if it meets a pattern so plain that no schema could
/// change the answer.
fn just_written(pattern: &Pattern, frame: &Frame) -> Option<Arc<Object>> {
    fn is_plain(value: &Value) -> bool {
        value.as_object().map_or(value.is_string(), |fields| fields.values().all(is_plain))
    }
    let object = frame.floor.as_ref()?.written.clone()?;
    let source = &pattern.selector.source;
    let selected = object.kind() == source.kind
        && object.api_version() == source.api_version
        && pattern.selector.selects(&object);
    let plain =
        pattern.test.is_none() && pattern.body.get("status").is_none() && is_plain(&pattern.body);
    let live = object.0["metadata"]["deletionTimestamp"].is_null();
    // Values are compared as text, because without a schema none may be taken for a quantity.
    fn holds(pattern: &Value, actual: &Value) -> bool {
        pattern.as_object().map_or(pattern == actual, |fields| {
            actual.is_object() && fields.iter().all(|(key, it)| holds(it, &actual[key]))
        })
    }
    (selected && plain && live && holds(&pattern.body, &object.0)).then_some(object)
}
