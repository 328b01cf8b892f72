//! The Pod that stands for a host process.
//!
//! The real controllers make this Pod from its workload. No scheduler takes it, and we write
//! its status as its kubelet would, so the workload becomes available when the process is Ready.

use std::net::Ipv4Addr;

use k8s_openapi::api::core::v1::{
    Container, ContainerState, ContainerStateRunning, ContainerStateTerminated, ContainerStatus,
    Pod, PodCondition, PodIP, PodStatus, Service,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde_json::json;

use crate::api::{Api, ApiError, Object, Request, by_name};
use crate::support::error::{Doing, Error};

/// The label on the Pod and its EndpointSlices. Its value is new for each process that we start.
pub(super) const LABEL: &str = "seaworthy.dev/host-process";
const SCHEDULER: &str = "seaworthy-host";
pub(super) const MANAGER: &str = "seaworthy-host";

/// Edits a workload so that it makes one Pod, which only the process with this `tag` runs.
pub(crate) fn hand_over(workload: &mut Object, tag: &str) -> Option<()> {
    let has_replicas = matches!(workload.kind(), "Deployment" | "StatefulSet");
    let spec = workload.0.get_mut("spec")?.as_object_mut()?;
    if has_replicas {
        spec.insert("replicas".into(), 1.into());
    }
    let template = spec.get_mut("template")?;
    json_patch::merge(template, &json!({"metadata": {"labels": {LABEL: tag}}}));
    let pod = template.get_mut("spec")?.as_object_mut()?;
    pod.remove("nodeName");
    pod.insert("schedulerName".into(), SCHEDULER.into());
    Some(())
}

/// Says that a Pod is no longer Ready, since its process has moved to another. The Pod may be gone.
pub(super) async fn abandon(api: &Api, pod: &Pod) -> Result<(), Error> {
    let status = PodStatus { conditions: Some(conditions(false)), ..Default::default() };
    match write_status(api, pod, status).await {
        // A StatefulSet gives the name to a new Pod, whose UID is then refused as a change.
        Err(error) if matches!(error.code(), Some(404 | 409 | 422)) => Ok(()),
        written => written.doing(format_args!("mark its former Pod {} unready", pod.name_any())),
    }
}

fn conditions(ready: bool) -> Vec<PodCondition> {
    let condition = |(kind, holds): (&str, bool)| PodCondition {
        type_: kind.to_owned(),
        status: if holds { "True" } else { "False" }.to_owned(),
        last_transition_time: Some(Time(Timestamp::now())),
        ..Default::default()
    };
    [("Initialized", true), ("ContainersReady", ready), ("Ready", ready)].map(condition).into()
}

async fn write_status(api: &Api, pod: &Pod, status: PodStatus) -> Result<(), ApiError> {
    let path = Pod::url_path(&(), pod.namespace().as_deref());
    let path = format!("{path}/{}/status", pod.name_any());
    let patch = json!({"metadata": {"uid": pod.uid()}, "status": status});
    api.send(&Request::merge_patch(path, &patch).with("fieldManager", MANAGER)).await.map(drop)
}

pub(super) struct StandIn<'a> {
    pub api: &'a Api,
    pub pod: &'a Pod,
    pub container: &'a Container,
    pub tag: &'a str,
    /// The Pod's address. It is made up, since an EndpointSlice may not hold a loopback address. It
    /// is `None` if the provider cannot route such an address to the process.
    pub ip: Option<Ipv4Addr>,
}

impl StandIn<'_> {
    /// Writes the Pod's endpoints and then its status. The order matters, because whoever sees the
    /// Pod Ready may use the endpoints at once.
    pub async fn show(
        &self,
        ready: bool,
        exited: Option<i32>,
        restarts: i32,
        services: &[Service],
    ) -> Result<(), ApiError> {
        self.route(ready, services).await?;
        let now = || Some(Time(Timestamp::now()));
        let running = |container: &Container| ContainerStatus {
            name: container.name.clone(),
            image: container.image.clone().unwrap_or_default(),
            ready,
            started: Some(exited.is_none()),
            restart_count: if container.name == self.container.name { restarts } else { 0 },
            state: Some(ContainerState {
                running: exited.is_none().then(|| ContainerStateRunning { started_at: now() }),
                terminated: exited.map(|exit_code| ContainerStateTerminated {
                    exit_code,
                    finished_at: now(),
                    ..Default::default()
                }),
                ..Default::default()
            }),
            ..Default::default()
        };
        let phase = match exited {
            None => "Running",
            Some(0) => "Succeeded",
            Some(_) => "Failed",
        };
        let status = PodStatus {
            phase: Some(phase.to_owned()),
            conditions: Some(conditions(ready)),
            container_statuses: self
                .pod
                .spec
                .as_ref()
                .map(|spec| by_name(spec.containers.iter().map(running).collect())),
            pod_ip: self.ip.map(|ip| ip.to_string()),
            pod_ips: self.ip.map(|ip| vec![PodIP { ip: ip.to_string() }]),
            start_time: self.pod.metadata.creation_timestamp.clone(),
            ..Default::default()
        };
        write_status(self.api, self.pod, status).await
    }
}
