//! Finds the process and the replica that a step means, and waits for a leader.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::engine::context::{Context, Frame};
use crate::engine::control;
use crate::engine::fault::{Fault, Origin};
use crate::engine::steps::span;
use crate::format::verbs::replicas::{ReplicaChoice, Target};
use crate::support::backoff::Backoff;
use crate::support::error::{Position, suggest};
use crate::support::sync::locked;
use crate::system::{HeldLease, Replica};

/// A process, and one replica of it unless all are meant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Chosen {
    pub process: String,
    pub replica: Option<String>,
}

/// What a case has seen of the system's replicas.
#[derive(Default)]
pub(super) struct Seen {
    /// The process of each replica, by the replica's name. A pod may have gone since.
    processes: Mutex<BTreeMap<String, String>>,
    /// The longest duration of the Leases that each process has held.
    leases: Mutex<BTreeMap<String, Duration>>,
}

impl Seen {
    /// Returns how long a dead leader of the process can keep its Lease, if it has held one.
    pub fn lease_of(&self, process: &str) -> Option<Duration> {
        locked(&self.leases).get(process).copied()
    }
}

/// Returns the replicas of one process, or of all.
pub(super) async fn list(
    context: &Context,
    process: Option<&str>,
    with_leases: bool,
) -> Result<Vec<Replica>, Fault> {
    let (seen, mut all) =
        (&context.disruptions.seen, context.system()?.replicas(with_leases).await?);
    for Replica { process, name, leases, .. } in &all {
        locked(&seen.processes).insert(name.clone(), process.clone());
        for lease in leases {
            let mut longest = locked(&seen.leases);
            let longest = longest.entry(process.clone()).or_default();
            *longest = lease.duration.max(*longest);
        }
    }
    all.retain(|replica| process.is_none_or(|it| it == replica.process));
    Ok(all)
}

/// Finds what `target` means now. For a leader or a follower, it waits until there is one.
pub(crate) async fn choose(
    context: &Context,
    target: &Target,
    frame: &Frame,
    at: &Position,
) -> Result<Chosen, Fault> {
    control::needs_system(&context.environment)?;
    let process = || process_of(context, target, at);
    let one = |replica: &Replica| Chosen {
        process: replica.process.clone(),
        replica: Some(replica.name.clone()),
    };
    match &target.replica {
        None => Ok(Chosen { process: process()?, replica: None }),
        Some(ReplicaChoice::Leader) => Ok(one(&leader(context, target, frame.timeout, at).await?)),
        Some(ReplicaChoice::Follower) => {
            let leader = leader(context, target, frame.timeout, at).await?;
            let all = list(context, Some(&leader.process), false).await?;
            let follower = all.iter().find(|it| it.is_in_service() && it.name != leader.name);
            let alone = || {
                Fault::inconclusive(format_args!(
                    "`{}` has no other replica that runs",
                    leader.process
                ))
            };
            follower.map(one).ok_or_else(alone)
        }
        Some(ReplicaChoice::Number(number)) => {
            let process = process()?;
            let all = list(context, Some(&process), false).await?;
            let count = all.len();
            let lacking =
                || at.error(format_args!("`{process}` has {count} replica(s), numbered from 0"));
            Ok(all.get(*number).map(one).ok_or_else(lacking)?)
        }
        Some(ReplicaChoice::Name(name)) => {
            list(context, None, false).await?;
            let known = locked(&context.disruptions.seen.processes).clone();
            match known.get(name).filter(|it| target.process.as_ref().is_none_or(|own| own == *it))
            {
                Some(process) => {
                    Ok(Chosen { process: process.clone(), replica: Some(name.clone()) })
                }
                None => {
                    let others = known.keys().map(String::as_str).filter(|it| it != name);
                    let hint = suggest(name, others.chain(["leader", "follower"]));
                    let owner = Target { replica: None, ..target.clone() };
                    Err(at.error(format_args!("{owner} has no replica `{name}`{hint}")).into())
                }
            }
        }
    }
}

/// Returns the process that `target` names, or else the system's only one.
fn process_of(context: &Context, target: &Target, at: &Position) -> Result<String, Fault> {
    match (&target.process, context.system()?.processes().as_slice()) {
        (Some(name), all) if all.contains(name) => Ok(name.clone()),
        (Some(name), all) => {
            let hint = suggest(name, all.iter().map(String::as_str));
            Err(at.error(format_args!("the system has no process `{name}`{hint}")).into())
        }
        (None, [only]) => Ok(only.clone()),
        (None, all) => Err(at.error(format_args!("give `process`: {}", all.join(" or "))).into()),
    }
}

/// Returns the replica that `target` names, or else the first of its process that runs.
pub(crate) async fn running(
    context: &Context,
    target: &Target,
    frame: &Frame,
    origin: &Origin,
) -> Result<Replica, Fault> {
    let Chosen { process, replica } = choose(context, target, frame, &origin.at).await?;
    let is_meant =
        |it: &Replica| replica.as_ref().map_or(it.is_in_service(), |name| *name == it.name);
    let found = list(context, Some(&process), false).await?.into_iter().find(is_meant);
    found.ok_or_else(|| Fault::failed(format_args!("{target} is not running")))
}

fn is_meant(lease: &HeldLease, target: &Target) -> bool {
    let HeldLease { namespace, name, .. } = lease;
    target.lease.as_ref().is_none_or(|it| it == name || *it == format!("{namespace}/{name}"))
}

/// Waits until a replica that is in service holds the Lease. The system is not to blame for the time
/// that a Lease takes to expire, so that comes on top of `timeout`.
pub(super) async fn leader(
    context: &Context,
    target: &Target,
    timeout: Duration,
    at: &Position,
) -> Result<Replica, Fault> {
    let process = target.process.as_ref().map(|_| process_of(context, target, at)).transpose()?;
    let (began, mut backoff) = (Instant::now(), Backoff::up_to(Duration::from_millis(100)));
    loop {
        let waited = began.elapsed();
        let all = list(context, process.as_deref(), true).await?;
        let holders = all.iter().filter(|it| it.leases.iter().any(|lease| is_meant(lease, target)));
        let (leaders, deposed): (Vec<_>, Vec<_>) = holders.partition(|it| it.is_in_service());
        let leases = |of: &[&Replica]| {
            let held = of.iter().flat_map(|it| &it.leases);
            Vec::from_iter(held.map(|it| format!("{}/{}", it.namespace, it.name))).join(" or ")
        };
        // With no process named, the leader of another one must not pass for a successor.
        let led = locked(&context.disruptions.seen.leases).clone();
        let candidates: BTreeSet<_> =
            all.iter().map(|it| &it.process).filter(|it| led.contains_key(*it)).collect();
        match leaders[..] {
            _ if target.lease.is_none() && candidates.len() > 1 => {
                let names = Vec::from_iter(candidates.into_iter().cloned()).join(" or ");
                return Err(at.error(format_args!("give `process`: {names}")).into());
            }
            [only] if deposed.is_empty() => return Ok(only.clone()),
            [_, _, ..] => {
                return Err(at.error(format_args!("give `lease`: {}", leases(&leaders))).into());
            }
            _ => {}
        }
        let is_out = |it: &Replica| it.disruption.is_some();
        let mut rivals =
            all.iter().filter(|it| candidates.is_empty() || candidates.contains(&it.process));
        if !all.is_empty() && rivals.all(is_out) {
            return Err(Fault::inconclusive(
                "every replica is out of service, so none could lead; a failover needs two",
            ));
        }
        let limit = timeout + candidates.iter().map(|it| led[*it]).max().unwrap_or_default();
        if waited >= limit {
            let held = leases(&Vec::from_iter(&all));
            let instead = match deposed.first() {
                Some(old) => format!("{} still holds it", old.name),
                None if held.is_empty() => "none holds one".to_owned(),
                None => format!("they hold only {held}"),
            };
            let (owner, limit) = (Target { replica: None, ..target.clone() }, span(limit));
            let lease =
                target.lease.as_ref().map_or("a Lease".to_owned(), |it| format!("the Lease {it}"));
            return Err(Fault::failed(format_args!(
                "expected a running replica of {owner} to hold {lease} within {limit}, but {instead}"
            )));
        }
        backoff.pause().await;
    }
}

/// Waits until a process that has held a Lease holds one again, and says whether it does. It does no
/// work before that.
pub(super) async fn leads_again(
    context: &Context,
    process: &str,
    timeout: Duration,
) -> Result<bool, Fault> {
    let Some(lease) = context.disruptions.seen.lease_of(process) else { return Ok(true) };
    let deadline = Instant::now() + timeout + lease;
    let mut backoff = Backoff::up_to(Duration::from_millis(100));
    loop {
        let is_last = Instant::now() >= deadline;
        let all = list(context, Some(process), true).await?;
        let leads = all.iter().any(|it| it.is_in_service() && !it.leases.is_empty());
        if leads || is_last {
            return Ok(leads);
        }
        backoff.pause().await;
    }
}
