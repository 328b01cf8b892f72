//! The endpoints through which Services lead to a host process.
//!
//! The controllers that would write them cannot describe a Pod with no node.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use k8s_openapi::api::core::v1::{self as core, Endpoints, Service};
use k8s_openapi::api::discovery::v1::{Endpoint, EndpointConditions, EndpointPort, EndpointSlice};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::stand_in::{LABEL, MANAGER, StandIn};
use crate::api::versions;
use crate::api::{Api, ApiError, Request};
use crate::system::kubelet::probe::number;

impl StandIn<'_> {
    /// Writes the endpoints of each Service that selects the Pod.
    pub async fn route(&self, ready: bool, services: &[Service]) -> Result<(), ApiError> {
        let Some(ip) = self.ip else { return Ok(()) };
        for service in services {
            let (name, namespace) = (service.name_any(), service.namespace());
            let slices = EndpointSlice::url_path(&(), namespace.as_deref());
            let slice_name = format!("{name}-{}", self.tag);
            let path = format!("{slices}/{slice_name}");
            if !self.is_selected_by(service) {
                self.write(Request::delete(path, &Default::default())).await?;
                continue;
            }
            let slice = self.slice(service, slice_name, ip, ready);
            self.write(Request::apply(path, &json!(slice), MANAGER)).await?;
            // API servers before 1.34 read only Endpoints, and not EndpointSlices.
            let path = format!("{}/{name}", Endpoints::url_path(&(), namespace.as_deref()));
            let endpoints = self.endpoints(service, ip, ready);
            self.write(Request::apply(path, &json!(endpoints), MANAGER)).await?;
        }
        Ok(())
    }

    /// Whether the Endpoints of a Service that selects the Pod are empty, and must be written
    /// again. The endpoints controller empties them if it has not yet seen the Pod's address.
    pub fn was_dropped(&self, endpoints: &[Endpoints], services: &[Service]) -> bool {
        let mut empty = endpoints.iter().filter(|endpoints| endpoints.subsets.is_none());
        empty.any(|empty| {
            (services.iter())
                .any(|it| it.metadata.name == empty.metadata.name && self.is_selected_by(it))
        })
    }

    async fn write(&self, request: Request) -> Result<(), ApiError> {
        match self.api.send(&request).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }

    fn is_selected_by(&self, service: &Service) -> bool {
        let selector = service.spec.as_ref().and_then(|spec| spec.selector.as_ref());
        selector.is_some_and(|selector| {
            !selector.is_empty()
                && selector.iter().all(|(key, value)| self.pod.labels().get(key) == Some(value))
        })
    }

    fn ports(&self, service: &Service) -> impl Iterator<Item = core::EndpointPort> {
        let ports = service.spec.iter().flat_map(|spec| spec.ports.iter().flatten());
        ports.filter_map(|port| {
            Some(core::EndpointPort {
                name: port.name.clone(),
                port: number(port.target_port.as_ref()?, self.container)?.into(),
                protocol: port.protocol.clone(),
                app_protocol: port.app_protocol.clone(),
            })
        })
    }

    fn slice(&self, service: &Service, name: String, ip: Ipv4Addr, ready: bool) -> EndpointSlice {
        let ports = self.ports(service).map(|port| EndpointPort {
            name: Some(port.name.unwrap_or_default()),
            port: Some(port.port),
            protocol: port.protocol,
            app_protocol: port.app_protocol,
        });
        let labels = [
            ("kubernetes.io/service-name", service.name_any()),
            ("endpointslice.kubernetes.io/managed-by", "seaworthy.dev".to_owned()),
            (LABEL, self.tag.to_owned()),
        ];
        let endpoint = Endpoint {
            addresses: vec![ip.to_string()],
            conditions: Some(EndpointConditions {
                ready: Some(is_published(service, ready)),
                serving: Some(ready),
                terminating: Some(false),
            }),
            target_ref: Some(self.pod.object_ref(&())),
            ..Default::default()
        };
        EndpointSlice {
            metadata: ObjectMeta {
                labels: Some(BTreeMap::from(labels.map(|(key, value)| (key.to_owned(), value)))),
                ..owned_by(service, name)
            },
            address_type: "IPv4".to_owned(),
            endpoints: versions::field(vec![endpoint]),
            ports: Some(ports.collect()),
        }
    }

    fn endpoints(&self, service: &Service, ip: Ipv4Addr, ready: bool) -> Endpoints {
        let addresses = vec![core::EndpointAddress {
            ip: ip.to_string(),
            target_ref: Some(self.pod.object_ref(&())),
            ..Default::default()
        }];
        let published = is_published(service, ready);
        let subset = core::EndpointSubset {
            addresses: published.then(|| addresses.clone()),
            not_ready_addresses: (!published).then_some(addresses),
            ports: Some(self.ports(service).collect()),
        };
        Endpoints { metadata: owned_by(service, service.name_any()), subsets: Some(vec![subset]) }
    }
}

fn is_published(service: &Service, ready: bool) -> bool {
    ready || service.spec.as_ref().and_then(|spec| spec.publish_not_ready_addresses) == Some(true)
}

fn owned_by(service: &Service, name: String) -> ObjectMeta {
    let owner_references = service.owner_ref(&()).map(|owner| vec![owner]);
    ObjectMeta { name: Some(name), owner_references, ..Default::default() }
}

/// Removes a process's EndpointSlices, which would otherwise divert calls from its successor.
pub(super) async fn withdraw(api: &Api, namespace: &str, tag: &str) -> Result<(), ApiError> {
    let slices = EndpointSlice::url_path(&(), Some(namespace));
    let request = Request::delete(slices, &Default::default());
    api.send(&request.with("labelSelector", format!("{LABEL}={tag}"))).await.map(drop)
}
