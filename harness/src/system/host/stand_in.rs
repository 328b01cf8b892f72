//! The Pod that stands for a host process.
//!
//! The real controllers make this Pod from the Deployment. No scheduler takes it, and we write
//! its status as its kubelet would, so the Deployment becomes available when the process is Ready.

use std::net::Ipv4Addr;

use k8s_openapi::api::core::v1::{
    Container, ContainerState, ContainerStateRunning, ContainerStatus, Pod, PodCondition, PodIP,
    PodStatus, Service,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde_json::json;

use crate::api::{Api, ApiError, Object, Request};

/// The label on the Pod and its EndpointSlices. Its value is new for each process that we start.
pub(super) const LABEL: &str = "seaworthy.dev/host-process";
const SCHEDULER: &str = "seaworthy-host";
pub(super) const MANAGER: &str = "seaworthy-host";

/// Edits a Deployment so that it makes one Pod, which only the process with this `tag` runs.
pub(crate) fn hand_over(deployment: &mut Object, tag: &str) -> Option<()> {
    let spec = deployment.0.get_mut("spec")?.as_object_mut()?;
    spec.insert("replicas".into(), 1.into());
    let template = spec.get_mut("template")?;
    template.pointer_mut("/metadata/labels")?.as_object_mut()?.insert(LABEL.into(), tag.into());
    let pod = template.get_mut("spec")?.as_object_mut()?;
    pod.remove("nodeName");
    pod.insert("schedulerName".into(), SCHEDULER.into());
    Some(())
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
        restarts: i32,
        services: &[Service],
    ) -> Result<(), ApiError> {
        self.route(ready, services).await?;
        let now = || Some(Time(Timestamp::now()));
        let condition = |(kind, holds): (&str, bool)| PodCondition {
            type_: kind.to_owned(),
            status: if holds { "True" } else { "False" }.to_owned(),
            last_transition_time: now(),
            ..Default::default()
        };
        let conditions = [("Initialized", true), ("ContainersReady", ready), ("Ready", ready)];
        let running = |container: &Container| ContainerStatus {
            name: container.name.clone(),
            image: container.image.clone().unwrap_or_default(),
            ready,
            started: Some(true),
            restart_count: if container.name == self.container.name { restarts } else { 0 },
            state: Some(ContainerState {
                running: Some(ContainerStateRunning { started_at: now() }),
                ..Default::default()
            }),
            ..Default::default()
        };
        let status = PodStatus {
            phase: Some("Running".to_owned()),
            conditions: Some(conditions.map(condition).into()),
            container_statuses: self
                .pod
                .spec
                .as_ref()
                .map(|spec| spec.containers.iter().map(running).collect()),
            pod_ip: self.ip.map(|ip| ip.to_string()),
            pod_ips: self.ip.map(|ip| vec![PodIP { ip: ip.to_string() }]),
            start_time: self.pod.metadata.creation_timestamp.clone(),
            ..Default::default()
        };
        let path = Pod::url_path(&(), self.pod.namespace().as_deref());
        let path = format!("{path}/{}/status", self.pod.name_any());
        let patch = Request::merge_patch(path, &json!({"status": status}));
        self.api.send(&patch.with("fieldManager", MANAGER)).await.map(drop)
    }
}
