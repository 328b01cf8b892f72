//! Runs `staleRestart`.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::time::timeout;

use super::select::{filter, select, sender};
use super::traffic::{Traffic, unused};
use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Fault, Origin};
use crate::engine::steps::span;
use crate::engine::steps::system::{self, Chosen};
use crate::format::system::{OldLease, RestartUntil};
use crate::format::verbs::stale_restart::StaleRestart;
use crate::proxy::{
    Action, Effect, Exchange, Filter, Message, Point, Record, Rule, RuleId, Selector, Session, Verb,
};
use crate::support::error::Position;
use crate::support::sync::locked;

/// What one process knew of the cluster at some time.
struct View {
    process: String,
    revision: u64,
    /// Those of which it had got events.
    resources: BTreeSet<String>,
}

pub(crate) async fn stale_restart(
    context: &Context,
    step: &StaleRestart,
    frame: &Frame,
    Origin { at, .. }: &Origin,
) -> Result<Value, Fault> {
    let session = &Traffic::of(context)?.session;
    context.system()?.require_stale_lists()?;
    let view = find_view(context, step, frame, at).await?;
    let [lists, events] = arm(session, &view, step.only.clone()).await?;

    let start = session.read(|record| record.traffic.len());
    let chosen = Chosen { process: view.process.clone(), replica: None };
    system::restart_chosen(context, &chosen, RestartUntil::Proved, OldLease::Released, frame, at)
        .await?;
    let is_watch = |Exchange { message, .. }: &Exchange| {
        (message.call.verb, &message.event) == (Verb::Watch, &None)
            && message.sender.process == view.process
    };
    let watches = session.until(|record| record.traffic[start..].iter().any(is_watch));
    timeout(frame.timeout, watches).await.map_err(|_| {
        let (process, limit) = (&view.process, span(frame.timeout));
        Fault::inconclusive(format_args!(
            "`{process}` opened no watch within {limit} of its restart"
        ))
    })??;
    session.watches(start, Some(&view.resources)).await?;
    session.quiet(step.rest, || 0).await?;
    for rule in [lists, events] {
        session.release(rule, Action::Pass).await?;
    }

    session.read(|record| {
        let is_expired = |it: &Exchange| it.message.call.verb == Verb::List && it.code == Some(410);
        if record.traffic[start..].iter().any(is_expired) {
            return Err(Fault::inconclusive("etcd no longer has the revision of that view"));
        }
        let process = &view.process;
        let mut watches = record.traffic[start..].iter().filter(|it| is_watch(it));
        if let Some(only) = &step.only
            && !watches.any(|it| it.message.call.resource == *only)
        {
            return Err(Fault::vacuous(format_args!("`{process}` has not watched `{only}`")));
        }
        let remark = format!("`{process}` asked only for current lists, so its view was not stale");
        context.remarks.add(at, record.rule(lists).caught.is_empty().then_some(remark));
        Ok(Value::Null)
    })
}

/// Finds the request that the step means, and the newest revision that its sender had got by then.
async fn find_view(
    context: &Context,
    StaleRestart { query, skip, .. }: &StaleRestart,
    frame: &Frame,
    at: &Position,
) -> Result<View, Fault> {
    let session = &Traffic::of(context)?.session;
    let selector = select(context, query, frame, at).await?;
    let filter = filter(query, sender(context, query, frame, at).await?, frame);
    session.sync().await?;
    session.read(|record| {
        let place = place_of(record, &selector, &filter, *skip)?.ok_or_else(|| {
            let cause = unused(record).map_or_else(|| format!("there was no {query}"), Into::into);
            Fault::vacuous(cause)
        })?;
        let Message { sender, .. } = &record.traffic[place].message;
        let earlier = record.traffic[..place].iter().map(|it| &it.message);
        let events = earlier
            .filter(|it| it.event.is_some() && it.sender == *sender && !it.is_housekeeping());
        let revision = events.clone().filter_map(Message::revision).max().ok_or_else(|| {
            Fault::vacuous(format_args!("no event of this case came before the {query}"))
        })?;
        let resources = events.map(|it| it.call.resource.clone()).collect();
        Ok(View { process: sender.process.clone(), revision, resources })
    })
}

fn place_of(
    record: &Record,
    selector: &Selector,
    filter: &Filter,
    skip: usize,
) -> Result<Option<usize>, Fault> {
    let mut places = Vec::new();
    for (place, Exchange { message, .. }) in record.traffic.iter().enumerate() {
        let in_doubt = |cause| Fault::inconclusive(format_args!("on {message}: {cause}"));
        if message.event.is_none()
            && selector.selects(&message.call)
            && filter(message).map_err(in_doubt)?
        {
            places.push(place);
        }
    }
    Ok(places.get(skip).copied())
}

/// Sets the rule that makes the lists stale, and the one that keeps them from catching up.
async fn arm(session: &Session, view: &View, only: Option<String>) -> Result<[RuleId; 2], Fault> {
    let rule = |verb, at, effect, filter: Filter| Rule {
        selector: Selector::all_of(verb),
        at,
        filter,
        skip: 0,
        times: None,
        effect,
    };
    let key =
        |it: &Message| [&it.sender.replica, &it.call.group, &it.call.resource].map(String::clone);
    let (listed, process) = (Arc::new(Mutex::new(HashSet::new())), view.process.clone());
    let stale = listed.clone();
    let is_stale_list = Box::new(move |list: &Message| {
        let is_meant = list.may_be_stale
            && list.sender.process == process
            && only.as_ref().is_none_or(|only| *only == list.call.resource);
        locked(&listed).extend(is_meant.then(|| key(list)));
        Ok(is_meant)
    });
    let follows_one = Box::new(move |event: &Message| Ok(locked(&stale).contains(&key(event))));
    let lists = rule(Verb::List, Point::Request, Effect::ListAt(view.revision), is_stale_list);
    let events = rule(Verb::Watch, Point::Events, Effect::Hold, follows_one);
    Ok([session.arm(lists).await?, session.arm(events).await?])
}
