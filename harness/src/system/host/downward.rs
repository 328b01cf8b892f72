//! The downward API: what a container can learn about its own pod.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

/// The pod as its process sees it.
pub(super) struct Downward<'a> {
    pub(super) pod: &'a Pod,
    /// An address that the process can bind, unlike the one in the pod's status.
    pub(super) ip: Ipv4Addr,
    pub(super) token: &'a str,
}

impl Downward<'_> {
    /// Returns the value of a `fieldRef` path. The API server has already refused any path that is
    /// not listed here.
    pub(super) fn field(&self, path: &str) -> String {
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
                "spec.nodeName" => Some("localhost".to_owned()),
                "status.podIP" | "status.podIPs" => Some(self.ip.to_string()),
                "status.hostIP" | "status.hostIPs" => Some(Ipv4Addr::LOCALHOST.to_string()),
                _ => None,
            },
        };
        value.unwrap_or_default()
    }
}
