//! What else a failure shows: warning events and lines of the system's log.

use std::time::Duration;

use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;

use super::context::Context;
use crate::api::Request;
use crate::report::Finding;

const EVENTS: usize = 5;
const WRITES: usize = 5;
const LOG_LINES: usize = 8;

/// Adds what can be had quickly. The verdict stands without it.
pub(super) async fn gather(context: &Context, finding: &mut Finding) {
    let quickly = Duration::from_secs(10);
    let (events, logs) = tokio::join!(
        tokio::time::timeout(quickly, events(context)),
        tokio::time::timeout(quickly, logs(context))
    );
    finding.events = events.ok().flatten().unwrap_or_default();
    finding.logs = logs.ok().flatten().unwrap_or_default();
    finding.requests = writes(context).unwrap_or_default();

    let _ = tokio::time::timeout(quickly, learn_secrets(context)).await;
}

/// A command or the system can print a Secret that no step has touched.
pub(super) async fn learn_secrets(context: &Context) -> Option<()> {
    let stage = &context.stage;
    crate::secrets::learn_kubeconfig(&stage.cluster.kubeconfig);
    for entry in context.records().flat_map(|record| record.entries()) {
        entry.change.object().inspect(|object| crate::secrets::learn(object));
    }
    let secrets = stage.api.resource("v1", "Secret").await.ok()?;
    // On another's cluster, we read no Secret outside our own namespace.
    let path =
        secrets.path(Some(context.namespace.as_str()).filter(|_| !stage.is_own_cluster()), None);
    let listing = stage.api.list(&secrets, Request::get(path)).await.ok()?;
    listing.objects.iter().for_each(crate::secrets::learn);
    Some(())
}

async fn events(context: &Context) -> Option<Vec<String>> {
    let api =
        kube::Api::<Event>::namespaced(context.stage.api.client().clone(), &context.namespace);
    let mut events =
        api.list(&ListParams::default().fields("type=Warning").limit(500)).await.ok()?.items;
    events.sort_by_key(|event| {
        event.metadata.resource_version.as_ref().and_then(|version| version.parse::<u128>().ok())
    });
    let lines = events.into_iter().map(|event| {
        let parts =
            [event.involved_object.kind, event.involved_object.name, event.reason, event.message];
        let [kind, name, reason, message] = parts.map(Option::unwrap_or_default);
        format!("{kind} {name}: {reason}: {message}")
    });
    Some(last(lines.collect(), EVENTS))
}

/// A case that ran alone owns the whole log. Beside others, its lines are those that name its namespace.
async fn logs(context: &Context) -> Option<Vec<String>> {
    let (lines, _) = context.stage.system.as_ref()?.log(context.log_start, false).await.ok()?;
    let own = lines
        .iter()
        .filter(|line| context.case.settings.alone || line.text.contains(&context.namespace));
    Some(last(own.map(|line| format!("{}: {}", line.process, line.text)).collect(), LOG_LINES))
}

fn writes(context: &Context) -> Option<Vec<String>> {
    context.traffic.get()?.session.read(|record| {
        let writes = record.traffic.iter().filter(|exchange| exchange.message.call.verb.writes());
        Some(last(writes.map(ToString::to_string).collect(), WRITES))
    })
}

fn last(mut lines: Vec<String>, count: usize) -> Vec<String> {
    lines.dedup();
    lines.split_off(lines.len().saturating_sub(count))
}
