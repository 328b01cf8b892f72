//! Sets the rule of a `hold`, `fail`, `conflict` or `kill` step, and follows it to the end of the case.

use std::sync::Arc;

use futures::FutureExt;
use serde_json::Value;
use tokio::sync::watch;

use super::select::{filter, must_be_alone, select, sender};
use super::traffic::{SetRule, Traffic};
use super::{conflict, lifting};
use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Fault, Origin};
use crate::engine::steps::system::{self, Chosen};
use crate::format::system::{OldLease, RestartUntil};
use crate::format::verbs::rule::{End, ProxyRule};
use crate::proxy::{Action, Effect, Point, Rule, RuleId, Selector, Session, Verb};
use crate::support::error::Position;
use crate::system::Replica;

/// Sets the rule and returns at once. A monitor says at the end whether it ever caught a message.
pub(crate) async fn set_rule(
    context: &Arc<Context>,
    rule: ProxyRule,
    keep: Option<&str>,
    frame: &Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    let (traffic, ProxyRule { query, skip, times, effect, end, .. }) =
        (Traffic::of(context)?, rule);
    if effect == Effect::Hold && query.at == Point::Events {
        must_be_alone(context, &origin.at, "a watch serves other cases too")?;
    }
    let selector = select(context, &query, frame, &origin.at).await?;
    let sender = sender(context, &query, frame, &origin.at).await?;
    let (mut filter, mut target) = (filter(&query, sender.clone(), frame), query.to_string());
    if let Some(End::Conflict) = end {
        filter = Box::new(move |write| Ok(write.revision().is_some() && filter(write)?));
        target += " that names a `resourceVersion`";
    }
    let rule = Rule { selector, at: query.at, filter, skip, times, effect };
    let (ended, over) = watch::channel(false);
    let set = SetRule {
        id: traffic.session.arm(rule).await?,
        target,
        over: end.is_some().then_some(over),
        longest: match &end {
            Some(End::Quiet(window, _)) => *window * Session::RESTLESS,
            Some(End::Restart(..) | End::Conflict) | None => frame.timeout,
        },
    };
    let (owner, rule, frame, origin) =
        (context.clone(), set.clone(), frame.clone(), origin.clone());
    let monitor = async move {
        let judged = async {
            if let Some(end) = end {
                end_by_itself(&owner, &rule, end, sender, &frame, &origin.at).await?;
                ended.send_replace(true);
            }
            owner.ending.cancelled().await;
            Traffic::of(&owner)?.judge(&rule, "").await
        };
        judged.await.map_err(|fault| fault.at_origin(&origin))
    };
    _ = context.monitors.send(monitor.boxed());
    traffic.remember(set, keep);
    Ok(Value::Null)
}

/// Waits until the rule has caught a message, does what `end` says, and lifts the rule.
async fn end_by_itself(
    context: &Context,
    rule: &SetRule,
    end: End,
    sender: Option<Chosen>,
    frame: &Frame,
    at: &Position,
) -> Result<(), Fault> {
    let traffic = Traffic::of(context)?;
    let caught = traffic.session.until(|record| !record.rule(rule.id).caught.is_empty());
    if context.ending.run_until_cancelled(caught).await.transpose()?.is_none() {
        // No step is left that could show the effect of what it catches from here on.
        traffic.judge(rule, "").await?;
        return Err(Fault::vacuous("the steps ended first"));
    }
    let action = match end {
        End::Restart(killed, lease) => {
            let killed = match sender {
                Some(replica) => replica,
                None => system::choose(context, &killed, frame, at).await?,
            };
            let election = keep_from_election(context, &killed, lease).await?;
            system::restart_chosen(context, &killed, RestartUntil::Proved, lease, frame, at)
                .await?;
            if let Some(rule) = election {
                traffic.session.release(rule, Action::Pass).await?;
            }
            Action::Drop
        }
        End::Conflict => {
            let call = traffic.session.read(|it| it.rule(rule.id).caught[0].message.call.clone());
            conflict::outdate(context, &call).await?;
            Action::Pass
        }
        End::Quiet(window, code) => {
            traffic.session.quiet(window, || context.timeline.begun()).await?;
            lifting(code)
        }
    };
    Ok(traffic.session.release(rule.id, action).await?)
}

/// Holds what a killed replica asks of Leases, if another replica could take its Lease. It would
/// otherwise be back before the others try again, and there would be no failover.
async fn keep_from_election(
    context: &Context,
    killed: &Chosen,
    lease: OldLease,
) -> Result<Option<RuleId>, Fault> {
    let (Some(name), OldLease::Released) = (killed.replica.clone(), lease) else { return Ok(None) };
    let is_rival =
        |it: &Replica| it.process == killed.process && it.name != name && it.is_in_service();
    if !context.system()?.replicas(false).await?.iter().any(is_rival) {
        return Ok(None);
    }
    let (group, resource) = ("coordination.k8s.io".to_owned(), "leases".to_owned());
    let rule = Rule {
        selector: Selector { group, resource, ..Selector::all_of(Verb::Get) },
        at: Point::Request,
        filter: Box::new(move |request| Ok(request.sender.replica == name)),
        skip: 0,
        times: None,
        effect: Effect::Hold,
    };
    Ok(Some(Traffic::of(context)?.session.arm(rule).await?))
}
