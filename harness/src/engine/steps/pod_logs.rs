//! Runs `logs` on pods that the step names.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value;
use tokio::time::Instant;

use super::{pods, span};
use crate::api::{ContainerRun, Request, container_runs, container_statuses, segment};
use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Fault, Origin};
use crate::format::verbs::logs::LogQuery;
use crate::format::verbs::pod_choice::Reached;
use crate::support::backoff::Backoff;
use crate::support::error::suggest;
use crate::support::exec::tail;

pub(super) async fn run(
    context: &Context,
    query: &LogQuery,
    reached: &Reached,
    frame: &Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    let (deadline, selector) = (Instant::now() + frame.timeout, &reached.selector);
    let mut backoff = Backoff::up_to(Duration::from_millis(250));
    // The lines that each run of a container has logged, which stay counted when it has gone.
    let (mut found, mut ending) = (BTreeMap::<_, Vec<_>>::new(), String::new());
    loop {
        let is_last = Instant::now() >= deadline;
        let all =
            pods::list(context, reached.namespace(), selector.name.as_deref(), &selector.labels)
                .await?;
        pods::require_real(&all)?;
        check_container(query, &all, origin)?;
        for pod in &all {
            let is_meant = |it: &&ContainerStatus| {
                !pods::is_simulated(it)
                    && query.container.as_ref().is_none_or(|name| *name == it.name)
            };
            for ContainerRun { name: container, id, is_previous, .. } in
                container_statuses(pod).filter(is_meant).flat_map(container_runs)
            {
                if let Some(mut lines) = read(context, pod, container, is_previous).await? {
                    if !lines.is_empty() {
                        let last = tail(&lines.join("\n"), 5);
                        ending =
                            format!("\nthe log of {}/{container} ends:\n{last}", pod.name_any());
                    }
                    lines.retain(|line| query.finds_in(line));
                    found.insert(id.to_owned(), lines);
                }
            }
        }
        let (wanted, seen) = (query.count, found.values().map(Vec::len).sum::<usize>());
        if seen >= wanted {
            return Ok(found.into_values().flatten().collect());
        }
        if is_last {
            let instead =
                if all.is_empty() { "is no such pod".into() } else { format!("were {seen}") };
            return Err(Fault::failed(format_args!(
                "expected {wanted} log line(s) with {query} from {selector} within {}, but there {instead}{ending}",
                span(frame.timeout)
            )));
        }
        backoff.pause().await;
    }
}

/// Refuses a `container` that none of the pods has.
fn check_container(query: &LogQuery, all: &[Pod], origin: &Origin) -> Result<(), Fault> {
    let specs = all.iter().flat_map(|pod| &pod.spec);
    let names = specs.flat_map(|it| it.init_containers.iter().flatten().chain(&it.containers));
    let names: Vec<_> = names.map(|container| container.name.as_str()).collect();
    match query.container.as_deref().filter(|it| !names.is_empty() && !names.contains(it)) {
        Some(name) => {
            let hint = suggest(name, names);
            Err(origin.at.error(format_args!("the pod has no container `{name}`{hint}")).into())
        }
        None => Ok(()),
    }
}

/// Returns the lines since the case began, or `None` if the run has gone meanwhile.
async fn read(
    context: &Context,
    pod: &Pod,
    container: &str,
    is_previous: bool,
) -> Result<Option<Vec<String>>, Fault> {
    let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name_any());
    let path = format!("/api/v1/namespaces/{}/pods/{}/log", segment(&namespace), segment(&name));
    let request = (Request::get(path).accept("*/*").with("timestamps", true))
        .with("container", container)
        .with("previous", is_previous);
    let reply = match context.environment.api.send(&request).await {
        Err(error) if matches!(error.code(), Some(400 | 404)) => return Ok(None),
        reply => reply?,
    };
    // A pod of the case's own is newer than the case, whatever the clock of its node says.
    let is_own = namespace == context.namespace && context.environment.options.namespace.is_none();
    let began = Timestamp::try_from(context.timeline.began()).unwrap_or_default();
    let is_recent = |time: &str| is_own || time.parse::<Timestamp>().is_ok_and(|it| it >= began);
    let text = String::from_utf8_lossy(&reply.body);
    let lines = text.lines().filter_map(|line| line.split_once(' '));
    let lines = lines.filter(|(time, _)| is_recent(time));
    Ok(Some(lines.map(|(_, text)| text.to_owned()).collect()))
}
