//! Runs the steps that take replicas out of service and bring them back, and undoes at the end of a
//! case what they have left.

use std::collections::BTreeSet;
use std::sync::Mutex;

use futures::future::try_join_all;
use serde_json::Value;

use super::Counters;
use super::replicas::{Chosen, Seen, choose, leader, leads_again, list};
use crate::engine::context::{Context, Frame};
use crate::engine::control;
use crate::engine::fault::{Fault, Origin};
use crate::engine::steps::span;
use crate::format::system::{Disruption, OldLease, RestartUntil, StopSignal};
use crate::format::verbs::failover::{Failover, FailoverVerb};
use crate::format::verbs::replicas::{ReplicaChoice, Target};
use crate::format::verbs::restart::Restart;
use crate::supervisor::system_handle::Lasting;
use crate::support::error::Position;
use crate::support::sync::locked;
use crate::support::timeouts::scaled;

/// What a case has done to the system's replicas.
#[derive(Default)]
pub(crate) struct Disruptions {
    pub(super) seen: Seen,
    active: Mutex<Vec<Active>>,
    /// The replicas that have been frozen or disconnected. A leader exits when it finds its Lease
    /// lost, so each may exit until the case ends.
    deposed: Mutex<Vec<(Chosen, Lasting)>>,
}

struct Active {
    on: Chosen,
    /// The words by which its step chose the replica.
    choice: Option<ReplicaChoice>,
    how: Disruption,
    effect: Lasting,
}

impl Disruptions {
    pub fn is_any(&self) -> bool {
        !locked(&self.active).is_empty() || !locked(&self.deposed).is_empty()
    }

    /// Ends every disruption, and does not wait for the replicas.
    pub async fn abandon(&self) -> Result<(), Fault> {
        let active = std::mem::take(&mut *locked(&self.active));
        end_all(active).await.map(drop)
    }

    /// Refuses to act on a replica that is out of service.
    pub(super) fn require_in_service(
        &self,
        on: Option<&Chosen>,
        at: &Position,
    ) -> Result<(), Fault> {
        let overlaps = |it: &&Active| {
            on.is_none_or(|on| {
                it.on.process == on.process
                    && (it.on.replica.is_none()
                        || on.replica.is_none()
                        || it.on.replica == on.replica)
            })
        };
        let active = locked(&self.active);
        let Some(Active { on, how, .. }) = active.iter().find(overlaps) else { return Ok(()) };
        let (name, verb) = (on.replica.as_ref().unwrap_or(&on.process), undone_by(*how));
        Err(at.error(format_args!("{name} is out of service; `{verb}` it first")).into())
    }
}

fn undone_by(how: Disruption) -> &'static str {
    if matches!(how, Disruption::Stop(_)) { "start" } else { "resume" }
}

pub(crate) async fn failover(
    context: &Context,
    Failover { verb, target, .. }: &Failover,
    frame: &Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    control::needs_system(&context.environment)?;
    match *verb {
        FailoverVerb::Disrupt(how) => disrupt(context, target, how, frame, &origin.at).await,
        FailoverVerb::Leader => {
            Ok(leader(context, target, frame.timeout, &origin.at).await?.name.into())
        }
        FailoverVerb::Resume => end(context, target, origin).await.map(|_| Value::Null),
        FailoverVerb::Start => {
            for process in end(context, target, origin).await? {
                context.system()?.recover(&process, frame.timeout).await?;
                if !leads_again(context, &process, frame.timeout).await? {
                    return Err(Fault::failed(format_args!(
                        "expected `{process}` to take its Lease again, but it had not {} after the Lease's expiry",
                        span(frame.timeout)
                    )));
                }
            }
            Ok(Value::Null)
        }
    }
}

/// Takes the chosen replicas out of service. Returns the name of the one, or a list of all.
async fn disrupt(
    context: &Context,
    target: &Target,
    how: Disruption,
    frame: &Frame,
    at: &Position,
) -> Result<Value, Fault> {
    let (system, disruptions) = (context.system()?, &context.disruptions);
    let chosen = choose(context, target, frame, at).await?;
    disruptions.require_in_service(Some(&chosen), at)?;
    let mut replicas = list(context, Some(&chosen.process), true).await?;
    replicas.retain(|it| chosen.replica.as_ref().is_none_or(|name| *name == it.name));
    let each = match replicas.first() {
        None => return Err(Fault::inconclusive(format_args!("{target} has no pod"))),
        Some(first) if first.remote_namespace.is_some() && matches!(how, Disruption::Stop(_)) => {
            vec![chosen.replica.clone()]
        }
        Some(_) => replicas.iter().map(|it| Some(it.name.clone())).collect(),
    };
    if let Disruption::Stop(_) = how {
        drop(Counters::read_last(context, &chosen).await);
    }
    let begin = each.into_iter().map(async |replica| {
        let (on, choice) = (Chosen { replica, ..chosen.clone() }, target.replica.clone());
        if !matches!(how, Disruption::Stop(_)) {
            let permit = system.permit_exits(&on.process, on.replica.as_deref()).await?;
            locked(&disruptions.deposed).push((on.clone(), permit));
        }
        let effect = system.disrupt(&on.process, on.replica.as_deref(), how).await?;
        locked(&disruptions.active).push(Active { on, choice, how, effect });
        Ok::<_, Fault>(())
    });
    try_join_all(begin.collect::<Vec<_>>()).await?;
    Ok(chosen.replica.map_or_else(|| replicas.into_iter().map(|it| it.name).collect(), Value::from))
}

/// Ends the disruptions that the step's verb undoes. Returns the processes that had them.
async fn end(
    context: &Context,
    target: &Target,
    origin: &Origin,
) -> Result<BTreeSet<String>, Fault> {
    let is_meant = |it: &mut Active| {
        undone_by(it.how) == origin.verb
            && target.process.as_ref().is_none_or(|process| *process == it.on.process)
            && match &target.replica {
                None => true,
                Some(ReplicaChoice::Name(name)) => it.on.replica.as_ref() == Some(name),
                choice => *choice == it.choice,
            }
    };
    let meant: Vec<_> = locked(&context.disruptions.active).extract_if(.., is_meant).collect();
    if meant.is_empty() {
        let verbs = if origin.verb == "start" { "stopped" } else { "frozen or disconnected" };
        return Err(origin.at.error(format_args!("no earlier step has {verbs} {target}")).into());
    }
    end_all(meant).await
}

async fn end_all(active: Vec<Active>) -> Result<BTreeSet<String>, Fault> {
    let processes = active.iter().map(|it| it.on.process.clone()).collect();
    try_join_all(active.into_iter().map(|it| it.effect.end())).await?;
    Ok(processes)
}

pub(crate) async fn restart(
    context: &Context,
    Restart { target, until }: &Restart,
    frame: &Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    let chosen = choose(context, target, frame, &origin.at).await?;
    restart_chosen(context, &chosen, *until, OldLease::Expires, frame, &origin.at).await?;
    Ok(chosen.replica.into())
}

pub(crate) async fn restart_chosen(
    context: &Context,
    chosen: &Chosen,
    until: RestartUntil,
    lease: OldLease,
    frame: &Frame,
    at: &Position,
) -> Result<(), Fault> {
    context.disruptions.require_in_service(Some(chosen), at)?;
    let _counters = Counters::read_last(context, chosen).await;
    let Chosen { process, replica } = chosen;
    Ok(context.system()?.restart(process, replica.as_deref(), until, lease, frame.timeout).await?)
}

/// Puts every replica back into service, so that cleanup and later cases have the system whole.
pub(crate) async fn recover(context: &Context) -> Result<(), Fault> {
    let active = std::mem::take(&mut *locked(&context.disruptions.active));
    let deposed = std::mem::take(&mut *locked(&context.disruptions.deposed));
    let (mut processes, timeout) = (end_all(active).await?, scaled(context.row.settings.timeout));
    for (Chosen { process, replica }, permit) in deposed {
        // It may have yet to notice that it has lost its Lease, and would exit in a later case.
        let remains = list(context, Some(&process), false).await?;
        if remains.iter().any(|it| Some(&it.name) == replica.as_ref()) {
            let stop = Disruption::Stop(StopSignal::Term);
            context.system()?.disrupt(&process, replica.as_deref(), stop).await?.end().await?;
            context.system()?.recover(&process, timeout).await?;
        }
        permit.end().await?;
        processes.insert(process);
    }
    for process in processes {
        context.system()?.recover(&process, timeout).await?;
        if !leads_again(context, &process, timeout).await? {
            let cause = format!("`{process}` has not taken its Lease again after the case");
            return Err(Fault::failed(cause));
        }
    }
    Ok(())
}
