//! Runs steps in order, and those of an `each` at once.

mod check;
mod command;
mod denial;
pub(super) mod kuttl;
mod prepare;
mod proxy;
mod seen;
mod store;
mod system;
mod wait;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, TryFutureExt, TryStreamExt};
use serde_json::Value;

pub(super) use prepare::judge_for;
pub(super) use proxy::Traffic;
pub(super) use system::Counters;

use super::context::{Context, Frame};
use super::fault::{Fault, Origin};
use crate::format::step::{Action, Span, Step};
use crate::format::words::ignored_negation;
use crate::yaml::Node;

pub(super) fn run_all<'a>(
    context: &'a Arc<Context>,
    steps: &'a [Node],
    frame: &'a mut Frame,
) -> BoxFuture<'a, Result<(), Fault>> {
    async move {
        for node in steps {
            let step = Step::read(node, &context.case.suite.files)?;
            let origin =
                Origin { at: step.at().clone(), verb: step.verb, names: frame.names.clone() };
            let result =
                run_step(context, &step, frame).await.map_err(|fault| fault.at_origin(&origin))?;
            if let Some((name, result)) = step.keep.as_ref().zip(result) {
                frame.scope.set(name, &result);
            }
        }
        Ok(())
    }
    .boxed()
}

/// What the step gives to `as`; `None` if it was left out.
pub(super) async fn run_step(
    context: &Arc<Context>,
    step: &Step<'_>,
    frame: &mut Frame,
) -> Result<Option<Value>, Fault> {
    let Some(scopes) = step.each(&frame.scope)? else {
        return run_once(context, step, frame).await;
    };
    let mut branches: Vec<Frame> =
        scopes.into_iter().map(|scope| Frame { scope, ..frame.clone() }).collect();
    let results = run_branches(context, step, &mut branches).await?;
    // The newest of the branches' floors, if each has one and all can be compared.
    if let Some(first) = branches.first() {
        let floors: Option<Vec<_>> = branches.iter().map(|branch| branch.floor.as_ref()).collect();
        let one_kind = |floor: &&super::context::Floor| {
            first.floor.as_ref().is_some_and(|first| first.resource == floor.resource)
        };
        let floors = floors.filter(|floors| {
            floors.iter().all(one_kind) || floors.iter().all(|floor| floor.common_clock)
        });
        frame.floor = floors
            .and_then(|floors| floors.into_iter().max_by_key(|floor| floor.revision).cloned());
    }
    Ok(Some(results.into_iter().flatten().collect()))
}

/// Runs the items of an `each` at once. A known failure of one waits for the others, so that it
/// hides no fault of theirs.
async fn run_branches(
    context: &Arc<Context>,
    step: &Step<'_>,
    branches: &mut [Frame],
) -> Result<Vec<Option<Value>>, Fault> {
    let known = context.case.known_failures();
    let running = branches.iter_mut().map(|branch| {
        run_once(context, step, branch).map(|ended| match ended {
            Err(fault) if fault.excuse(&known).is_none() => Err(fault),
            passed_or_excused => Ok(passed_or_excused),
        })
    });
    let mut running: FuturesUnordered<_> =
        running.enumerate().map(|(index, it)| it.map_ok(move |ended| (index, ended))).collect();
    let mut ended = BTreeMap::new();
    while let Some((index, result)) = running.try_next().await? {
        ended.insert(index, result);
    }
    ended.into_values().collect()
}

async fn run_once(
    context: &Arc<Context>,
    step: &Step<'_>,
    outer: &mut Frame,
) -> Result<Option<Value>, Fault> {
    let Some(resolved) = step.resolve(&outer.scope)? else { return Ok(None) };
    // Only a check on objects can say at which revision it passed, and a write sets a floor of its
    // own. After any other step, the next check starts from a consistent list.
    let keeps_floor = match &resolved.action {
        Action::Check(check) => check.span != Span::Ever,
        action => matches!(action, Action::Use(_)),
    };
    let _permit = match &resolved.action {
        Action::Run(_) | Action::Logs(_) | Action::Metrics(_) => {
            context.environment.commands.acquire().await.ok()
        }
        _ => None,
    };
    let mut frame = Frame {
        scope: resolved.scope,
        floor: outer.floor.take().filter(|_| keeps_floor),
        names: outer.names.iter().cloned().chain(resolved.name).collect(),
        timeout: resolved.timeout.unwrap_or(outer.timeout),
    };
    if !matches!(resolved.action, Action::Use(_)) {
        frame.timeout += context.traffic.get().map(Traffic::grace).unwrap_or_default();
    }
    if let Action::Run(words) = &resolved.action {
        context.remarks.add(step.at(), ignored_negation(words));
    }
    let origin = Origin { at: step.at().clone(), verb: step.verb, names: frame.names.clone() };
    tracing::debug!(at = %origin.at, verb = origin.verb, "step");
    let moment = context.timeline.begin(&origin);
    let result = match resolved.action {
        Action::Write(write) => write::run(context, &write, &mut frame).boxed().await,
        Action::Check(check) => check::run(context, check, &mut frame, &origin).boxed().await,
        Action::Use(steps) => {
            let used = run_all(context, &steps, &mut frame).await;
            outer.scope.adopt(frame.scope);
            used.map(|()| Value::Null)
        }
        Action::Run(words) if step.keep.is_none() && !context.case.is_rust() => {
            command::run_for_status(context, &words, &mut frame).await
        }
        Action::Run(words) => command::run(context, &words, &mut frame).await,
        Action::Logs(query) => system::logs(context, &query, &frame).await,
        Action::Metrics(query) => system::metrics(context, &query, &frame).await,
        Action::Proxy(proxy) => {
            proxy::run(context, proxy, step.keep.as_deref(), &mut frame, &origin).boxed().await
        }
        Action::Restart { process, until } => {
            system::restart(context, &process, until, &mut frame).await
        }
    };
    context.timeline.end(moment, result.as_ref().err().map(|fault| fault.message.as_str()));
    outer.floor = frame.floor;
    if resolved.is_check {
        context.checked.store(true, std::sync::atomic::Ordering::Relaxed);
    }
    result.map(Some).map_err(|fault| fault.at_origin(&origin))
}

/// A length of time as a case writes it.
pub(super) fn span(duration: std::time::Duration) -> humantime::FormattedDuration {
    humantime::format_duration(duration)
}

/// One result as itself, and several as a list.
fn one_or_list(mut results: Vec<Value>) -> Value {
    if results.len() == 1 { results.swap_remove(0) } else { results.into() }
}
