//! Waits until a system's workloads are ready, or one of their pods cannot start.

mod jobs;
mod pods;
mod rollout;

use std::fmt;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, LogParams};
use kube::core::Selector;
use kube::runtime::{WatchStreamExt, reflector, watcher};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::api::{Api, Object};
use crate::support::error::{Doing, Error, with_causes};
use crate::support::progress::Progress;
use crate::support::secrets;
use crate::support::timeouts::scaled;
pub(crate) use jobs::Job;
pub(super) use pods::revision;
use rollout::Rollout;

/// A Deployment, StatefulSet or DaemonSet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Workload {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
}

impl Kind {
    /// The kind as an object's `kind` field spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
        }
    }

    /// The name of the kind's resource, as request paths and RBAC rules spell it.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Deployment => "deployments",
            Self::StatefulSet => "statefulsets",
            Self::DaemonSet => "daemonsets",
        }
    }
}

impl Workload {
    pub fn of(object: &Object) -> Option<Self> {
        let kind = match (object.api_version(), object.kind()) {
            ("apps/v1", "Deployment") => Kind::Deployment,
            ("apps/v1", "StatefulSet") => Kind::StatefulSet,
            ("apps/v1", "DaemonSet") => Kind::DaemonSet,
            _ => return None,
        };
        Some(Self {
            kind,
            namespace: object.namespace()?.to_owned(),
            name: object.name().to_owned(),
        })
    }

    /// Reads the label selector of the workload's pods.
    pub(crate) async fn selector(&self, api: &Api) -> Result<Selector, Error> {
        let reading = format!("read {self}");
        let object = self.api(api).get(&self.name).await.doing(&reading)?;
        let rollout = Rollout::read(self.kind, &object).doing(&reading)?;
        Selector::try_from(rollout.selector().clone()).doing(&reading)
    }

    fn api(&self, api: &Api) -> kube::Api<DynamicObject> {
        let resource = match self.kind {
            Kind::Deployment => ApiResource::erase::<Deployment>(&()),
            Kind::StatefulSet => ApiResource::erase::<StatefulSet>(&()),
            Kind::DaemonSet => ApiResource::erase::<DaemonSet>(&()),
        };
        kube::Api::namespaced_with(api.client().clone(), &self.namespace, &resource)
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind.name(), self.namespace, self.name)
    }
}

/// Returns when every replica of every workload is of its latest generation, and available.
pub(crate) async fn wait(
    api: &Api,
    workloads: &[Workload],
    timeout: Duration,
    progress: &Progress,
) -> Result<(), Error> {
    let deadline = Instant::now() + timeout;
    let waits: Vec<_> =
        workloads.iter().map(|workload| wait_for(api, workload, deadline, progress)).collect();
    let late: Vec<String> =
        futures::future::try_join_all(waits).await?.into_iter().flatten().collect();
    match late.is_empty() {
        true => Ok(()),
        false => {
            Err(Error::Setup(format!("not ready after {timeout:?}:\n  {}", late.join("\n  "))))
        }
    }
}

/// Returns what the workload still lacked at the deadline, if anything.
async fn wait_for(
    api: &Api,
    workload: &Workload,
    deadline: Instant,
    progress: &Progress,
) -> Result<Option<String>, Error> {
    let reading = format!("read {workload}");
    let parse = |object: &DynamicObject| Rollout::read(workload.kind, object).doing(&reading);
    let mut rollout = parse(&workload.api(api).get(&workload.name).await.doing(&reading)?)?;

    let by_name = watcher::Config::default().fields(&format!("metadata.name={}", workload.name));
    let mut revisions = watcher(workload.api(api), by_name).default_backoff().boxed();
    let selector = Selector::try_from(rollout.selector().clone()).doing(&reading)?;
    let pod_api = kube::Api::<Pod>::namespaced(api.client().clone(), &workload.namespace);
    let (pods, writer) = reflector::store();
    let mut pod_events =
        watcher(pod_api.clone(), watcher::Config::default().labels_from(&selector))
            .default_backoff()
            .reflect(writer)
            .boxed();

    let mut broken_watch = None;
    while let Some(lack) = rollout.lack() {
        let current = pods::newest_revision(pods.state());
        // Until the controller has acted on the latest generation, every pod is of an older one.
        if rollout.has_current_pods()
            && let Some(stuck) = current.iter().find_map(|pod| pods::stuck(pod))
        {
            let log = match stuck.has_run {
                true => previous_log(&pod_api, &stuck.pod, &stuck.container).await,
                false => String::new(),
            };
            return Err(Error::Setup(format!("{workload} cannot start: {stuck}{log}")));
        }
        let detail =
            broken_watch.take().or_else(|| current.iter().find_map(|pod| pods::waiting_for(pod)));
        let lack = format!(
            "{workload}: {lack}{}",
            detail.map(|detail| format!("; {detail}")).unwrap_or_default()
        );
        progress.live(format_args!("waiting for {lack}"));
        tokio::select! {
            Some(event) = revisions.next() => match event {
                Ok(watcher::Event::Apply(object) | watcher::Event::InitApply(object)) => rollout = parse(&object)?,
                Ok(watcher::Event::Delete(_)) => return Err(Error::Setup(format!("{workload} was deleted before it was ready"))),
                Ok(_) => {}
                Err(error) => broken_watch = Some(with_causes(&error)),
            },
            Some(event) = pod_events.next() => broken_watch = event.err().map(|error| with_causes(&error)),
            () = tokio::time::sleep_until(deadline) => return Ok(Some(lack)),
        }
    }
    Ok(None)
}

/// Returns the last lines that a container logged before it last exited, for the end of an error
/// message.
pub(super) async fn previous_log(pods: &kube::Api<Pod>, pod: &str, container: &str) -> String {
    log_tail(pods, pod, container, true).await
}

async fn log_tail(pods: &kube::Api<Pod>, pod: &str, container: &str, previous: bool) -> String {
    let last_run = LogParams {
        container: Some(container.to_owned()),
        previous,
        tail_lines: Some(20),
        ..LogParams::default()
    };
    match tokio::time::timeout(scaled(Duration::from_secs(10)), pods.logs(pod, &last_run)).await {
        Ok(Ok(log)) => format!("\nits last run logged:\n{}", secrets::scrub(log.trim_end())),
        Ok(Err(kube::Error::Api(status))) => {
            format!("\nits log cannot be read: {}", status.message)
        }
        Ok(Err(error)) => format!("\nits log cannot be read: {error}"),
        Err(elapsed) => format!("\nits log cannot be read: {elapsed}"),
    }
}
