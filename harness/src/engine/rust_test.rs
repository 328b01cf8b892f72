//! Runs a test that is written in Rust: its function asks for steps, and they run as any others do.

use std::any::Any;
use std::cell::Cell;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Once};

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio_util::task::AbortOnDropHandle;

use super::context::{Context, Frame};
use super::fault::{Fault, Origin};
use super::locks::Names;
use super::steps;
use crate::cluster::kubeconfig;
use crate::format::requirements::{Reach, Requirements};
use crate::format::rust::{Call, Caller, Case, Test};
use crate::format::step::WrittenStep;
use crate::support::error::{Doing, InputError, Position};
use crate::yaml::Node;

tokio::task_local! {
    /// Where a test's function has panicked, which the panic's payload does not say.
    static PANICKED: Cell<Option<Position>>;
}

pub(super) async fn run(context: &Arc<Context>, test: &Test, frame: &Frame) -> Result<(), Fault> {
    // We do not see what its client creates, nor what it asserts.
    context.created_objects.needs_sweep();
    context.checked.store(true, std::sync::atomic::Ordering::Relaxed);

    let (caller, mut calls) = Caller::new();
    let case = case(context, caller.clone()).await?;
    // The function gets a task of its own, so that it holds up no invariant if it blocks.
    let mut body = AbortOnDropHandle::new(tokio::spawn(call(test.clone(), case)));
    let (mut requirements, mut running) = (Requirements::default(), FuturesUnordered::new());
    loop {
        tokio::select! {
            biased;
            Some(stepped) = running.next() => stepped?,
            Some(Call { at, step, reply }) = calls.recv() => {
                let step = step.map_err(|error| at.error(format_args!("this is no JSON: {error}")));
                let node = step.map(|step| Node::from_json(step, &at));
                let required = node.and_then(|node| Ok((add(context, &mut requirements, &node, frame)?, node)));
                // Nothing is awaited in this arm: a running step may hold a lock, and is not polled here.
                running.push(async move {
                    let admitted = async {
                        let (reach, node) = required?;
                        admit(context, reach, &node).await.map(|()| node)
                    };
                    let node = admitted.await.map_err(|it| Fault::from(it).at_origin(&origin(&at, "step")))?;
                    let step = WrittenStep::read(&node, &context.row.suite.files)?;
                    // The function may have done anything since its last step, so there is no floor.
                    let result = steps::run_step(context, &step, &mut frame.clone()).await;
                    let replied = result.and_then(|result| {
                        reply(result.unwrap_or_default()).map_err(|error| {
                            Fault::failed(format_args!("the result is not of the type that the test asks for: {error}"))
                        })
                    });
                    replied.map_err(|fault| fault.at_origin(&origin(&at, step.verb)))
                });
            }
            ended = &mut body => break ended.map_err(Fault::inconclusive)??,
        }
    }
    caller.unfinished().map_or(Ok(()), |at| {
        let fault = Fault::from(at.error("the test ended before this step did; is it awaited?"));
        Err(fault.at_origin(&origin(&at, "step")))
    })
}

fn origin(at: &Position, verb: &'static str) -> Origin {
    Origin { at: at.clone(), verb, names: Vec::new() }
}

async fn case(context: &Context, caller: Caller) -> Result<Case, Fault> {
    let cluster = &context.environment.cluster;
    let mut config = kubeconfig::settings(&cluster.kubeconfig, cluster.provider).await?;
    config.default_namespace.clone_from(&context.namespace);
    Ok(Case {
        caller,
        namespace: context.namespace.clone(),
        client: config.try_into().doing("make the test's client")?,
        kubeconfig: cluster.kubeconfig.clone(),
    })
}

async fn call(test: Test, case: Case) -> Result<(), Fault> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            _ = PANICKED.try_with(|place| place.set(panic.location().map(Position::of)));
            earlier(panic);
        }));
    });
    let body = AssertUnwindSafe(async { (test.body)(case).await }).catch_unwind();
    let judged = body.map(|ended| match ended {
        Ok(returned) => returned
            .map_err(|error| Fault::failed(format_args!("the test returned an error: {error}"))),
        Err(payload) => {
            let at = PANICKED.with(Cell::take).unwrap_or_else(|| test.at.clone());
            Err(Fault::failed(message(&*payload)).at_origin(&origin(&at, "panic")))
        }
    });
    PANICKED.scope(Cell::new(None), judged).await
}

fn message(payload: &(dyn Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("the test panicked")
}

/// Adds the requirements of a step. Those of a case file are known before its first step, but those
/// of a function only when it asks for the step. So a step is refused if it needs something that
/// the test has not declared.
fn add(
    context: &Context,
    requirements: &mut Requirements,
    node: &Node,
    frame: &Frame,
) -> Result<(bool, Vec<Reach>), InputError> {
    requirements.add(node, &frame.scope, &context.row.suite.files)?;
    context.watch_also(requirements).map_err(|source| {
        node.at.error(format_args!(
            "`seen` needs the history of the test's namespace from its start; add `.watching({:?}, {:?})` to the test",
            source.api_version, source.kind
        ))
    })?;
    Ok((requirements.alone, Vec::from_iter(std::mem::take(&mut requirements.reaches))))
}

async fn admit(
    context: &Context,
    (alone, reaches): (bool, Vec<Reach>),
    node: &Node,
) -> Result<(), InputError> {
    let locks = Names::default().of_reaches(&context.environment, &reaches).await;
    if (alone || locks.is_any()) && !context.row.settings.alone {
        return Err(node.at.error(
            "this step reaches beyond the test's namespace, so the test must be `.alone()`",
        ));
    }
    Ok(())
}
