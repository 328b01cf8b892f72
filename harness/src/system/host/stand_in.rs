//! The Pod that stands for a host process, and the Services that lead to it.
//!
//! The real controllers make this Pod from the Deployment. No scheduler takes it, and we write
//! its status as its kubelet would, so the Deployment becomes available when the process is Ready.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use k8s_openapi::api::core::v1::{
    Container, ContainerState, ContainerStateRunning, ContainerStatus, Pod, PodCondition, PodIP,
    PodStatus, Service,
};
use k8s_openapi::api::discovery::v1::{Endpoint, EndpointConditions, EndpointPort, EndpointSlice};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::endpoint::number;
use crate::api::{Api, ApiError, Object, Request};

/// On the Pod and its EndpointSlices. Its value is new for each process that we start.
pub(super) const LABEL: &str = "seaworthy.dev/host-process";
const SCHEDULER: &str = "seaworthy-host";
const MANAGER: &str = "seaworthy-host";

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
    /// Made up, since an EndpointSlice may not hold a loopback address. None where nothing could
    /// lead from it to the process.
    pub ip: Option<Ipv4Addr>,
}

impl StandIn<'_> {
    /// The endpoints go first: whoever sees the Pod Ready may use them at once.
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

    /// Writes an EndpointSlice for each Service that selects the Pod. The controller that would
    /// do so passes over a Pod with no node.
    pub async fn route(&self, ready: bool, services: &[Service]) -> Result<(), ApiError> {
        let Some(ip) = self.ip else { return Ok(()) };
        for service in services {
            let name = format!("{}-{}", service.name_any(), self.tag);
            let path =
                format!("{}/{name}", EndpointSlice::url_path(&(), service.namespace().as_deref()));
            let request = match self.slice(service, name, ip, ready) {
                Some(slice) => Request::apply(path, &json!(slice), MANAGER),
                None => Request::delete(path, &Default::default()),
            };
            match self.api.send(&request).await {
                Err(error) if error.code() != Some(404) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn slice(
        &self,
        service: &Service,
        name: String,
        ip: Ipv4Addr,
        ready: bool,
    ) -> Option<EndpointSlice> {
        let spec = service.spec.as_ref()?;
        let selector = spec.selector.as_ref().filter(|selector| !selector.is_empty())?;
        if !selector.iter().all(|(key, value)| self.pod.labels().get(key) == Some(value)) {
            return None;
        }
        let ports = spec.ports.iter().flatten().filter_map(|port| {
            Some(EndpointPort {
                name: Some(port.name.clone().unwrap_or_default()),
                port: Some(number(port.target_port.as_ref()?, self.container)?.into()),
                protocol: port.protocol.clone(),
                app_protocol: port.app_protocol.clone(),
            })
        });
        let labels = [
            ("kubernetes.io/service-name", service.name_any()),
            ("endpointslice.kubernetes.io/managed-by", "seaworthy.dev".to_owned()),
            (LABEL, self.tag.to_owned()),
        ];
        let endpoint = Endpoint {
            addresses: vec![ip.to_string()],
            conditions: Some(EndpointConditions {
                ready: Some(ready || spec.publish_not_ready_addresses == Some(true)),
                serving: Some(ready),
                terminating: Some(false),
            }),
            target_ref: Some(self.pod.object_ref(&())),
            ..Default::default()
        };
        Some(EndpointSlice {
            metadata: ObjectMeta {
                name: Some(name),
                labels: Some(BTreeMap::from(labels.map(|(key, value)| (key.to_owned(), value)))),
                owner_references: service.owner_ref(&()).map(|owner| vec![owner]),
                ..Default::default()
            },
            address_type: "IPv4".to_owned(),
            endpoints: vec![endpoint],
            ports: Some(ports.collect()),
        })
    }
}

/// Removes a process's EndpointSlices, which would else draw calls away from its successor.
pub(super) async fn withdraw(api: &Api, namespace: &str, tag: &str) -> Result<(), ApiError> {
    let slices = EndpointSlice::url_path(&(), Some(namespace));
    let request = Request::delete(slices, &Default::default());
    api.send(&request.with("labelSelector", format!("{LABEL}={tag}"))).await.map(drop)
}
