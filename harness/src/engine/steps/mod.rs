//! Runs steps in order, and those of an `each` at once.

mod chainsaw;
mod check;
mod command;
mod denial;
pub(super) mod foreign;
mod get;
mod http;
mod kuttl;
mod pod_logs;
mod pods;
mod prepare;
mod proxy;
mod rights;
mod round_trip;
mod seen;
mod step_run;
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
use step_run::StepRun;
pub(super) use system::{Counters, Disruptions, recover};

use super::context::{Context, Frame};
use super::fault::{Fault, Origin};
use crate::format::step::{Resolved, WrittenStep};
use crate::format::verbs::Action;
use crate::format::verbs::check::Span;
use crate::format::verbs::failover::FailoverVerb;
use crate::support::timeouts::scaled;
use crate::yaml::Node;

pub(super) fn run_all<'a>(
    context: &'a Arc<Context>,
    steps: &'a [Node],
    frame: &'a mut Frame,
) -> BoxFuture<'a, Result<(), Fault>> {
    async move {
        for node in steps {
            let step = WrittenStep::read(node, &context.row.suite.files)?;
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

/// Runs one step and returns the result that `as` would keep, or `None` if its `if` left it out.
pub(super) async fn run_step(
    context: &Arc<Context>,
    step: &WrittenStep<'_>,
    frame: &mut Frame,
) -> Result<Option<Value>, Fault> {
    let Some(scopes) = step.each(&frame.scope)? else {
        return run_once(context, step, frame).await;
    };
    if step.is_serial(&frame.scope)? {
        let mut results = Vec::new();
        for scope in scopes {
            let mut turn = Frame { scope, ..frame.clone() };
            results.extend(run_once(context, step, &mut turn).await?);
            frame.floor = turn.floor;
        }
        return Ok(Some(results.into()));
    }
    let mut branches: Vec<Frame> =
        scopes.into_iter().map(|scope| Frame { scope, ..frame.clone() }).collect();
    let results = run_branches(context, step, &mut branches).await?;
    // Later checks start at the newest of the branches' floors, if each branch has one and all of
    // them can be compared.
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
    step: &WrittenStep<'_>,
    branches: &mut [Frame],
) -> Result<Vec<Option<Value>>, Fault> {
    let known = context.row.known_failures();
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
    step: &WrittenStep<'_>,
    outer: &mut Frame,
) -> Result<Option<Value>, Fault> {
    let Some(Resolved { name, timeout, scope, action }) = step.resolve(&outer.scope)? else {
        return Ok(None);
    };
    let frame = Frame {
        scope,
        floor: outer.floor.take(),
        names: outer.names.iter().cloned().chain(name).collect(),
        timeout: timeout.map_or(outer.timeout, scaled),
        transcript: outer.transcript.clone(),
    };
    let origin = &Origin { at: step.at().clone(), verb: step.verb, names: frame.names.clone() };
    let (is_check, keep) = (action.is_check(), step.keep.as_deref());
    let (only_waits, mut run) = (only_waits(&action), StepRun::new(context, origin, frame));
    if let Some(name) = keep.filter(|_| !only_waits) {
        Traffic::mark(context, name).await?;
    }
    let result = match action {
        Action::Write(write) => write::run(context, &write, run.start()).boxed().await,
        Action::Check(check) => {
            let frame = if check.span == Span::Ever { run.start() } else { run.start_at_floor() };
            check::run(context, check, frame, origin).boxed().await
        }
        Action::Use(used) => {
            let frame = run.start_group();
            let ended = run_all(context, &used.steps, frame).await;
            outer.scope.adopt(frame.scope.clone());
            ended.map(|()| Value::Null)
        }
        Action::Run(command) => {
            command::run(context, &command, keep, run.start_in_turn().await, origin).await
        }
        Action::Logs(query) => match (&query.pods, run.start_in_turn().await) {
            (Some(pods), frame) => {
                pod_logs::run(context, &query, pods, frame, origin).boxed().await
            }
            (None, frame) => system::logs(context, &query, frame).await,
        },
        Action::Metrics(query) => system::metrics(context, &query, run.start_in_turn().await).await,
        Action::Restart(restart) => {
            system::restart(context, &restart, run.start(), origin).boxed().await
        }
        Action::Rule(rule) => {
            proxy::set_rule(context, rule, keep, run.start(), origin).boxed().await
        }
        Action::StaleRestart(step) => {
            proxy::stale_restart(context, &step, run.start(), origin).boxed().await
        }
        Action::Release(release) => proxy::release(context, &release, run.start(), origin).await,
        Action::Request(wait) => proxy::request(context, &wait, run.start(), origin).boxed().await,
        Action::Children(step) => {
            proxy::children(context, &step, run.start(), origin).boxed().await
        }
        Action::Get(step) => {
            get::run(context, &step, run.start_in_turn().await, origin).boxed().await
        }
        Action::Http(step) => {
            http::run(context, &step, run.start_in_turn().await, origin).boxed().await
        }
        Action::RoundTrip(step) => round_trip::run(context, &step, run.start()).boxed().await,
        Action::Failover(step) => {
            system::failover(context, &step, run.start(), origin).boxed().await
        }
        Action::Upgrade(step) => {
            system::upgrade(context, &step, timeout, run.start(), origin).boxed().await
        }
        Action::Skip(skip) => Err(Fault::skipped(skip.reason)),
    };
    outer.floor = run.finish(result.as_ref());
    if let Some(name) = keep.filter(|_| only_waits && result.is_ok()) {
        Traffic::mark(context, name).await?;
    }
    if is_check {
        context.checked.store(true, std::sync::atomic::Ordering::Relaxed);
    }
    result.map(Some).map_err(|fault| fault.at_origin(origin))
}

/// Whether a step only waits for something. `since` counts from the end of such a step, and from the
/// start of any other, whose effects may begin before it ends.
fn only_waits(action: &Action) -> bool {
    match action {
        Action::Check(_) | Action::Logs(_) | Action::Metrics(_) => true,
        Action::Request(_) | Action::Children(_) | Action::Get(_) => true,
        Action::Failover(step) => step.verb == FailoverVerb::Leader,
        Action::Write(_) | Action::Use(_) | Action::Run(_) | Action::Restart(_) => false,
        Action::Rule(_) | Action::Release(_) | Action::Http(_) | Action::RoundTrip(_) => false,
        Action::StaleRestart(_) | Action::Upgrade(_) | Action::Skip(_) => false,
    }
}

/// Formats a length of time as a case writes it.
pub(super) fn span(duration: std::time::Duration) -> humantime::FormattedDuration {
    humantime::format_duration(duration)
}

/// Returns a single result as it is, and several as a list.
fn one_or_list(mut results: Vec<Value>) -> Value {
    if results.len() == 1 { results.swap_remove(0) } else { results.into() }
}
