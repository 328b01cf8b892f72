//! Which pods are the endpoints of a Service, by the rules of Kubernetes' controllers. No I/O.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    self as core, EndpointAddress, EndpointSubset, ObjectReference, Pod, Service, ServicePort,
};
use k8s_openapi::api::discovery::v1::{Endpoint, EndpointConditions, EndpointPort, EndpointSlice};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;

use crate::api::versions;
use crate::cluster::nodes::is_simulated_address;

/// The endpoints that have the same ports.
pub(super) struct Group {
    ports: Vec<EndpointPort>,
    endpoints: Vec<Endpoint>,
}

pub(super) fn selector(service: &Service) -> Option<&BTreeMap<String, String>> {
    let spec = service.spec.as_ref().filter(|it| it.type_.as_deref() != Some("ExternalName"))?;
    spec.selector.as_ref().filter(|labels| !labels.is_empty())
}

pub(super) fn is_headless(service: &Service) -> bool {
    service.spec.as_ref().and_then(|spec| spec.cluster_ip.as_deref()) == Some("None")
}

/// Groups the pods that the Service selects. Returns `None` if none of them is simulated.
pub(super) fn of(service: &Service, pods: &[Pod]) -> Option<Vec<Group>> {
    let addressed = pods.iter().filter_map(|pod| {
        let status = pod.status.as_ref()?;
        let has_ended = matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
        Some((pod, status.pod_ip.as_deref().filter(|_| !has_ended)?))
    });
    let (simulated, real): (Vec<_>, Vec<_>) =
        addressed.partition(|(_, ip)| is_simulated_address(ip));
    if simulated.is_empty() {
        return None;
    }
    // The API server calls any one ready endpoint, so a pod that cannot answer is not listed beside
    // one that can.
    let mut groups = Vec::<Group>::new();
    for (pod, ip) in if real.is_empty() { simulated } else { real } {
        let wanted = service.spec.iter().flat_map(|spec| spec.ports.iter().flatten());
        let ports: Vec<_> = wanted.clone().filter_map(|port| resolve(port, pod)).collect();
        if ports.is_empty() && wanted.count() > 0 {
            continue;
        }
        let endpoint = endpoint(service, pod, ip);
        match groups.iter_mut().find(|group| group.ports == ports) {
            Some(group) => group.endpoints.push(endpoint),
            None => groups.push(Group { ports, endpoints: vec![endpoint] }),
        }
    }
    Some(groups)
}

/// Returns the port of the pod to which a port of the Service leads, if it leads there.
pub(crate) fn target_port(service: &Service, port: i32, pod: &Pod) -> Option<i32> {
    selector(service)?
        .iter()
        .all(|(key, value)| pod.labels().get(key) == Some(value))
        .then_some(())?;
    let mut ports = service.spec.iter().flat_map(|spec| spec.ports.iter().flatten());
    resolve(ports.find(|it| it.port == port)?, pod)?.port
}

/// Returns `None` if the port's target is a name that the pod lacks.
fn resolve(port: &ServicePort, pod: &Pod) -> Option<EndpointPort> {
    let number = match port.target_port.as_ref()? {
        IntOrString::Int(number) => *number,
        IntOrString::String(name) => {
            let spec = pod.spec.as_ref()?;
            let sidecars = spec.init_containers.iter().flatten();
            let sidecars = sidecars.filter(|it| it.restart_policy.as_deref() == Some("Always"));
            let mut all = spec.containers.iter().chain(sidecars).flat_map(|it| &it.ports).flatten();
            all.find(|it| it.name.as_ref() == Some(name) && it.protocol == port.protocol)?
                .container_port
        }
    };
    Some(EndpointPort {
        name: Some(port.name.clone().unwrap_or_default()),
        port: Some(number),
        protocol: port.protocol.clone(),
        app_protocol: port.app_protocol.clone(),
    })
}

fn endpoint(service: &Service, pod: &Pod, ip: &str) -> Endpoint {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let serving = conditions.any(|it| it.type_ == "Ready" && it.status == "True");
    let terminating = pod.metadata.deletion_timestamp.is_some();
    let publishes_all = service.spec.as_ref().and_then(|spec| spec.publish_not_ready_addresses);
    let spec = pod.spec.as_ref();
    let in_subdomain = spec.filter(|spec| spec.subdomain == service.metadata.name);
    Endpoint {
        addresses: vec![ip.to_owned()],
        conditions: Some(EndpointConditions {
            ready: Some(publishes_all == Some(true) || (serving && !terminating)),
            serving: Some(serving),
            terminating: Some(terminating),
        }),
        hostname: in_subdomain.and_then(|spec| spec.hostname.clone()),
        node_name: spec.and_then(|spec| spec.node_name.clone()),
        target_ref: Some(ObjectReference {
            kind: Some("Pod".to_owned()),
            namespace: pod.namespace(),
            name: pod.metadata.name.clone(),
            uid: pod.uid(),
            ..ObjectReference::default()
        }),
        ..Endpoint::default()
    }
}

impl Group {
    pub fn fill(&self, slice: EndpointSlice) -> EndpointSlice {
        let ports = (!self.ports.is_empty()).then(|| self.ports.clone());
        EndpointSlice { endpoints: versions::field(self.endpoints.clone()), ports, ..slice }
    }

    /// The group as a part of an Endpoints object, which leaves out pods that are being deleted.
    pub fn subset(&self) -> Option<EndpointSubset> {
        let (mut ready, mut unready) = (None::<Vec<_>>, None::<Vec<_>>);
        for endpoint in self.endpoints.iter().cloned() {
            let list = match endpoint.conditions.unwrap_or_default() {
                EndpointConditions { ready: Some(true), .. } => &mut ready,
                EndpointConditions { terminating: Some(true), .. } => continue,
                _ => &mut unready,
            };
            list.get_or_insert_default().push(EndpointAddress {
                ip: endpoint.addresses.concat(),
                hostname: endpoint.hostname,
                node_name: endpoint.node_name,
                target_ref: endpoint.target_ref,
            });
        }
        let ports = self.ports.iter().cloned().map(|port| core::EndpointPort {
            name: port.name.filter(|name| !name.is_empty()),
            port: port.port.unwrap_or_default(),
            protocol: port.protocol,
            app_protocol: port.app_protocol,
        });
        (ready.is_some() || unready.is_some()).then(|| EndpointSubset {
            addresses: ready,
            not_ready_addresses: unready,
            ports: (!self.ports.is_empty()).then(|| ports.collect()),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_port_of_a_service_leads_to_a_selected_pod_by_number_or_by_name() {
        let service = from_value(json!({"spec": {"selector": {"app": "a"}, "ports": [
            {"port": 80, "targetPort": 8080},
            {"port": 443, "targetPort": "https"},
            {"port": 90, "targetPort": "lacking"},
        ]}}))
        .unwrap();
        let pod = |app| {
            let container =
                json!({"name": "c", "ports": [{"name": "https", "containerPort": 9443}]});
            let pod =
                json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [container]}});
            from_value(pod).unwrap()
        };
        let targets = [80, 443, 90, 1].map(|port| target_port(&service, port, &pod("a")));
        assert_eq!(targets, [Some(8080), Some(9443), None, None]);
        assert_eq!(target_port(&service, 80, &pod("b")), None);
    }
}
