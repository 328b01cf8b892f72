//! The downward API: what a container can learn about its own pod.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use k8s_openapi::api::core::v1::{Container, Pod, ResourceFieldSelector};
use kube::ResourceExt;

use super::tokens::Tokens;
use crate::matching::Quantity;

/// The pod as its programs see it.
pub(crate) struct Downward<'a> {
    pub pod: &'a Pod,
    /// An address that they can bind. For a host process it is not the one in the pod's status.
    pub ip: Ipv4Addr,
    pub node_ip: Ipv4Addr,
    pub tokens: &'a Tokens,
}

impl Downward<'_> {
    /// Returns the value of a `fieldRef` path. The API server has already refused any path that is
    /// not listed here.
    pub fn field(&self, path: &str) -> String {
        let pod = self.pod;
        let entry = |map: &BTreeMap<String, String>, key: &str| {
            map.get(key.trim_end_matches("']")).cloned()
        };
        let lines = |map: &BTreeMap<String, String>| {
            let lines: Vec<_> = map.iter().map(|(key, value)| format!("{key}={value:?}")).collect();
            Some(lines.join("\n"))
        };
        let value = match path.split_once("['") {
            Some(("metadata.labels", key)) => entry(pod.labels(), key),
            Some(("metadata.annotations", key)) => entry(pod.annotations(), key),
            _ => match path {
                "metadata.name" => Some(pod.name_any()),
                "metadata.namespace" => pod.namespace(),
                "metadata.uid" => pod.uid(),
                "metadata.labels" => lines(pod.labels()),
                "metadata.annotations" => lines(pod.annotations()),
                "spec.serviceAccountName" => {
                    pod.spec.as_ref().and_then(|spec| spec.service_account_name.clone())
                }
                "spec.nodeName" => Some(self.node().unwrap_or("localhost").to_owned()),
                "status.podIP" | "status.podIPs" => Some(self.ip.to_string()),
                "status.hostIP" | "status.hostIPs" => Some(self.node_ip.to_string()),
                _ => None,
            },
        };
        value.unwrap_or_default()
    }

    /// The pod of a host process has no node.
    pub fn node(&self) -> Option<&str> {
        self.pod.spec.as_ref()?.node_name.as_deref()
    }

    /// Returns the value of a `resourceFieldRef`. A host process has none, since it has no limits.
    pub fn resource(&self, field: &ResourceFieldSelector, own: Option<&str>) -> Option<String> {
        self.node()?;
        let name = field.container_name.as_deref().filter(|name| !name.is_empty()).or(own)?;
        let spec = self.pod.spec.as_ref()?;
        let mut containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
        let Container { resources, .. } = containers.find(|container| container.name == name)?;
        let resources = resources.clone().unwrap_or_default();
        let (list, resource) = field.resource.split_once('.')?;
        let given = if list == "limits" { resources.limits } else { resources.requests };
        let number = |text: &str| Some(Quantity::of(&text.into())?.to_f64());
        let amount = match (given.as_ref().and_then(|given| given.get(resource)), list, resource) {
            (Some(amount), ..) => number(&amount.0)?,
            // With no limit a container gets its node's capacity. A simulated node's 1,000 CPUs
            // would make a Go program start as many threads.
            (None, "limits", "cpu") => std::thread::available_parallelism().ok()?.get() as f64,
            (None, "limits", _) => number("4Ti")?,
            (None, ..) => 0.0,
        };
        let divisor = field.divisor.as_ref().and_then(|it| number(&it.0)).filter(|it| *it > 0.0);
        // Both are whole in thousandths, so that `100m` by `1m` is not rounded up to 101.
        let [amount, divisor] = [amount, divisor.unwrap_or(1.0)].map(|it| (it * 1e3).round());
        Some((amount / divisor).ceil().to_string())
    }
}
