//! Chooses the warning events that a failure shows.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::Event;
use kube::ResourceExt;
use kube::api::ListParams;

use crate::engine::context::Context;
use crate::engine::fault::{Awaited, Fault};
use crate::format::requirements::NAMESPACE_PREFIX;

const SHOWN: usize = 8;
const ENDPOINTS_REFUSED: [&str; 3] =
    ["FailedToCreateEndpoint", "FailedToUpdateEndpoint", "FailedToUpdateEndpointSlices"];

/// How near an event is to a failure. The nearest are the last to be left out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Nearness {
    Elsewhere,
    OwnNamespace,
    AwaitedObject,
}

/// Returns a line for the latest event of each object and reason, oldest first.
pub(super) async fn explaining(context: &Context, fault: Option<&Fault>) -> Vec<String> {
    let (namespace, found) = match fault.and_then(|it| it.awaited.as_deref()) {
        Some(Awaited::Objects { source, found }) => (source.namespace.as_deref(), &found[..]),
        _ => (None, &[][..]),
    };
    let nearness = |event: &Event| {
        let uid = event.involved_object.uid.as_deref();
        let home = event.metadata.namespace.as_deref().unwrap_or_default();
        // An event's time is rounded down to a second.
        let latest = last_seen(event).map(|time| time + Duration::from_secs(1));
        let is_recent = latest.is_some_and(|time| context.timeline.at(time) > 0.0);
        if found.iter().any(|it| uid.is_some_and(|uid| it.0["metadata"]["uid"] == uid)) {
            Some(Nearness::AwaitedObject)
        } else if home == context.namespace {
            Some(Nearness::OwnNamespace)
        } else {
            (is_recent && !home.starts_with(NAMESPACE_PREFIX)).then_some(Nearness::Elsewhere)
        }
    };
    let mut events = list(context, namespace).await;
    events.sort_by_key(|it| it.resource_version().and_then(|it| it.parse::<u128>().ok()));
    let mut seen = HashSet::new();
    let latest = events.iter().enumerate().rev().filter(|(_, it)| {
        let of = &it.involved_object;
        seen.insert((&of.kind, &of.namespace, &of.name, &it.reason))
    });
    let mut chosen = Vec::from_iter(latest.filter_map(|(at, it)| Some((nearness(it)?, at))));
    chosen.sort();
    let mut chosen = chosen.split_off(chosen.len().saturating_sub(SHOWN));
    chosen.sort_by_key(|(_, at)| *at);
    chosen.into_iter().map(|(_, at)| line(&events[at], &context.namespace)).collect()
}

/// On another's cluster, we look only where the case has looked.
async fn list(context: &Context, awaited: Option<&str>) -> Vec<Event> {
    let environment = &context.environment;
    let client = || environment.api.client().clone();
    let places = match environment.is_own_cluster() {
        true => vec![kube::Api::<Event>::all(client())],
        false => {
            let namespaces =
                HashSet::<&str>::from_iter(awaited.into_iter().chain([&*context.namespace]));
            namespaces.into_iter().map(|it| kube::Api::namespaced(client(), it)).collect()
        }
    };
    let mut events = Vec::new();
    for place in places {
        let listed = place.list(&ListParams::default().fields("type=Warning")).await;
        events.extend(listed.into_iter().flatten());
    }
    // Kubernetes' controllers are refused the endpoints of simulated pods, which we write for them.
    if environment.cluster.traits().is_host_processes {
        events.retain(|event| !ENDPOINTS_REFUSED.contains(&event.reason.as_deref().unwrap_or("")));
    }
    events
}

fn last_seen(event: &Event) -> Option<SystemTime> {
    let repeated = event.series.as_ref().and_then(|it| Some(it.last_observed_time.as_ref()?.0));
    let once =
        event.last_timestamp.as_ref().map(|it| it.0).or(event.event_time.as_ref().map(|it| it.0));
    repeated.or(once).map(SystemTime::from)
}

fn line(event: &Event, own: &str) -> String {
    let of = &event.involved_object;
    let [kind, name, reason, message] = [&of.kind, &of.name, &event.reason, &event.message]
        .map(|it| it.as_deref().unwrap_or_default());
    match of.namespace.as_deref().filter(|it| !it.is_empty() && *it != own) {
        Some(namespace) => format!("{kind} {namespace}/{name}: {reason}: {message}"),
        None => format!("{kind} {name}: {reason}: {message}"),
    }
}
