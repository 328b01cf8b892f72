//! Runs steps in order, and those of an `each` at once.

mod check;
mod command;
mod denial;
pub(super) mod kuttl;
mod proxy;
mod store;
mod system;
mod write;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;

pub(super) use check::judge_for;
pub(super) use proxy::Traffic;
pub(super) use system::Counters;

use super::context::{Context, Frame};
use super::fault::{Fault, Origin};
use crate::suite::step::{Action, Step};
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
    let running: Vec<_> =
        branches.iter_mut().map(|branch| run_once(context, step, branch)).collect();
    let results = futures::future::try_join_all(running).await?;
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

async fn run_once(
    context: &Arc<Context>,
    step: &Step<'_>,
    outer: &mut Frame,
) -> Result<Option<Value>, Fault> {
    let Some(resolved) = step.resolve(&outer.scope)? else { return Ok(None) };
    let mut frame = Frame {
        scope: resolved.scope,
        floor: outer.floor.take(),
        names: outer.names.iter().cloned().chain(resolved.name).collect(),
        timeout: resolved.timeout.unwrap_or(outer.timeout),
    };
    if !matches!(resolved.action, Action::Use(_)) {
        frame.timeout += context.traffic.get().map(Traffic::grace).unwrap_or_default();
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
        Action::Run(words) if step.keep.is_none() && context.case.script.is_none() => {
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
fn span(duration: std::time::Duration) -> humantime::FormattedDuration {
    humantime::format_duration(duration)
}

/// One result as itself, and several as a list.
fn one_or_list(mut results: Vec<Value>) -> Value {
    if results.len() == 1 { results.swap_remove(0) } else { results.into() }
}
