//! Turns the words with which a case selects messages into the proxy's selector and filter.

use std::sync::Arc;

use serde_json::{Value, json};

use super::lint;
use crate::api::Resource;
use crate::engine::context::{Context, Frame};
use crate::engine::fault::Fault;
use crate::engine::steps::system::{self, Chosen};
use crate::format::verbs::messages::{ANY, MessageQuery};
use crate::matching::Shape;
use crate::proxy::{Filter, Message, Selector};
use crate::support::error::{InputError, Position, suggest};

/// Looks the resource up in the cluster, because a misspelt one would satisfy `count: 0`.
pub(super) async fn select(
    context: &Context,
    query: &MessageQuery,
    frame: &Frame,
    at: &Position,
) -> Result<Selector, Fault> {
    let namespace =
        Some(query.namespace.as_ref().unwrap_or(&context.namespace)).filter(|it| *it != ANY);
    let mut selector = Selector {
        verbs: query.verbs.clone(),
        group: query.group.clone().unwrap_or_else(|| Selector::ANY.to_owned()),
        resource: query.resource.clone(),
        subresource: query.subresource.clone().filter(|it| it != ANY),
        namespace: namespace.cloned(),
        name: query.name.clone(),
    };
    if query.resource == ANY {
        lint::check(context, query, None, frame, at).await?;
        return Ok(selector);
    }
    let resource = find(context, query, at).await?;
    lint::check(context, query, Some(&resource), frame, at).await?;
    if !resource.namespaced {
        must_be_alone(context, at, &format!("{} belong to no namespace", resource.plural))?;
        selector.namespace = None;
    }
    if query.subresource.is_none() {
        selector.subresource = Some(String::new());
    }
    Ok(Selector { group: resource.group().to_owned(), ..selector })
}

async fn find(
    context: &Context,
    query: &MessageQuery,
    at: &Position,
) -> Result<Arc<Resource>, Fault> {
    let api = &context.environment.api;
    let is_meant = |resource: &&Arc<Resource>| {
        resource.plural == query.resource
            && query.group.as_ref().is_none_or(|group| group == resource.group())
    };
    let mut known = api.resources_of("v1").await?;
    if !known.iter().any(|resource| is_meant(&resource)) {
        known = api.all_resources().await?;
    }
    match known.iter().filter(is_meant).collect::<Vec<_>>().as_slice() {
        [only] => Ok(Arc::clone(only)),
        [] => {
            let name = &query.resource;
            let others = known.iter().map(|it| it.plural.as_str()).filter(|other| other != name);
            let group = query.group.iter().map(|group| format!(" in the group {group:?}"));
            let (group, hint) = (group.collect::<String>(), suggest(name, others));
            Err(at.error(format_args!("the cluster has no resource `{name}`{group}{hint}")).into())
        }
        several => {
            let groups: Vec<_> = several.iter().map(|resource| resource.group()).collect();
            Err(at.error(format_args!("give `group`: {}", groups.join(" or "))).into())
        }
    }
}

/// Finds the process or the replica whose messages are meant, unless all are.
pub(super) async fn sender(
    context: &Context,
    query: &MessageQuery,
    frame: &Frame,
    at: &Position,
) -> Result<Option<Chosen>, Fault> {
    let Some(target) = &query.sender else { return Ok(None) };
    // The proxy of an earlier release does not tell senders apart, and this is then refused.
    context.system()?.replicas(false).await?;
    system::choose(context, target, frame, at).await.map(Some)
}

pub(super) fn must_be_alone(
    context: &Context,
    at: &Position,
    because: &str,
) -> Result<(), InputError> {
    match context.row.settings.alone {
        true => Ok(()),
        false => Err(at.error(format_args!("{because}, so this case must say `alone: true`"))),
    }
}

/// Returns the test of the sender and of the step's `where`, to be applied to each message.
pub(super) fn filter(query: &MessageQuery, sender: Option<Chosen>, frame: &Frame) -> Filter {
    let (test, scope) = (query.test.clone(), frame.scope.clone());
    let mentions = test.iter().flat_map(|it| it.usage(&scope, Shape::unknown()).mentions);
    let read: Vec<_> = mentions.map(|it| it.path).collect();
    Box::new(move |message| {
        let is_other = |Chosen { process, replica }: &Chosen| {
            *process != message.sender.process
                || replica.as_ref().is_some_and(|replica| *replica != message.sender.replica)
        };
        if sender.as_ref().is_some_and(is_other) {
            return Ok(false);
        }
        let Some(test) = &test else { return Ok(true) };
        let mut scope = scope.with("request", &request(message));
        match message.hides_any(&read) {
            None => test.test(&scope.with("object", &message.object)),
            // The test reads a part of the body that is hidden. It is evaluated with `object` unbound,
            // so it gives a result only if the rest of the test decides it.
            Some(reason) => {
                scope.declare("object");
                test.test(&scope).map_err(|_| reason.into())
            }
        }
    })
}

/// Returns the value of the variable `request` for a message.
pub(super) fn request(message: &Message) -> Value {
    let call = &message.call;
    json!({
        "verb": call.verb,
        "group": call.group,
        "resource": call.resource,
        "process": message.sender.process,
        "replica": message.sender.replica,
        "subresource": call.subresource,
        "namespace": call.namespace,
        "name": call.name,
        "event": message.event.as_deref().unwrap_or_default(),
    })
}
