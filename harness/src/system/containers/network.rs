//! What a pod is told about the network: its address, the API server and the Services.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use k8s_openapi::api::core::v1::{Pod, PodSpec, Service};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;

use super::workload::all_containers;
use crate::support::sync::locked;
use crate::system::kubelet::variables::Variables;

/// The address of the Service `kubernetes`. Inside a pod, the proxy listens there.
pub(super) const API_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 96, 0, 1);
/// That address, and then the Service's names.
pub(crate) const API_NAMES: [&str; 5] = [
    "10.96.0.1",
    "kubernetes.default.svc.cluster.local",
    "kubernetes.default.svc",
    "kubernetes.default",
    "kubernetes",
];
const HTTPS: u16 = 443;
/// The API's port in a pod that needs 443 itself. It is below those that the kernel hands out.
const OTHER_PORT: u16 = 32443;

/// The pod addresses that are in use. They are from a range that is reserved for documentation, so
/// no real host has one.
#[derive(Default)]
pub(super) struct Addresses(Arc<Mutex<(u8, BTreeSet<u8>)>>);

pub(super) struct Address(Addresses, u8);

pub(super) const MOST_PODS: u8 = 254;

impl Addresses {
    /// Takes the next free address, so that one is reused as late as possible.
    pub fn claim(&self) -> Option<Address> {
        let (last, used) = &mut *locked(&self.0);
        *last = (*last + 1..=MOST_PODS).chain(1..=*last).find(|number| used.insert(*number))?;
        Some(Address(Self(self.0.clone()), *last))
    }
}

impl Address {
    pub fn ip(&self) -> Ipv4Addr {
        Ipv4Addr::new(203, 0, 113, self.1)
    }
}

impl Drop for Address {
    fn drop(&mut self) {
        locked(&self.0.0).1.remove(&self.1);
    }
}

/// Returns the port on which the pod finds the API. A program that listens on 443 of all its
/// addresses could not do so beside the proxy.
pub(super) fn api_port(pod: &Pod, spec: &PodSpec, services: &[Service]) -> u16 {
    let https = IntOrString::Int(HTTPS.into());
    let declares = all_containers(spec).any(|container| {
        let probes =
            [&container.startup_probe, &container.readiness_probe, &container.liveness_probe];
        container.ports.iter().flatten().any(|port| port.container_port == i32::from(HTTPS))
            || probes.into_iter().flatten().any(|probe| {
                probe.http_get.as_ref().is_some_and(|get| get.port == https)
                    || probe.tcp_socket.as_ref().is_some_and(|socket| socket.port == https)
            })
    });
    let is_targeted = services.iter().filter_map(|service| service.spec.as_ref()).any(|service| {
        let selects = |selector: &std::collections::BTreeMap<_, _>| {
            selector.iter().all(|(key, value)| pod.labels().get(key) == Some(value))
        };
        service.selector.as_ref().is_some_and(selects)
            && service.ports.iter().flatten().any(|port| port.target_port.as_ref() == Some(&https))
    });
    if declares || is_targeted { OTHER_PORT } else { HTTPS }
}

/// Returns the variables by which a kubelet announces the API and the Services of the namespace.
pub(super) fn variables(spec: &PodSpec, services: &[Service], api_port: u16) -> Variables {
    let mut variables = Variables::new();
    for service in services.iter().filter(|_| spec.enable_service_links != Some(false)) {
        let Some(spec) = &service.spec else { continue };
        let Some(ip) = spec.cluster_ip.as_deref().filter(|ip| !matches!(*ip, "" | "None")) else {
            continue;
        };
        let ports = (spec.ports.iter().flatten())
            .map(|it| (it.name.as_deref(), it.protocol.as_deref().unwrap_or("TCP"), it.port));
        announce(&mut variables, &service.name_any(), ip, ports);
    }
    announce(&mut variables, "kubernetes", API_NAMES[0], [(Some("https"), "TCP", api_port.into())]);
    variables
}

fn announce<'a>(
    variables: &mut Variables,
    service: &str,
    ip: &str,
    ports: impl IntoIterator<Item = (Option<&'a str>, &'a str, i32)>,
) {
    let mut set = |name: &str, value: &dyn ToString| {
        variables.insert(
            format!("{service}_{name}").to_uppercase().replace('-', "_"),
            value.to_string(),
        );
    };
    set("SERVICE_HOST", &ip);
    for (index, (name, protocol, port)) in ports.into_iter().enumerate() {
        let protocol = protocol.to_lowercase();
        let (url, link) = (format!("{protocol}://{ip}:{port}"), format!("PORT_{port}_{protocol}"));
        if index == 0 {
            set("SERVICE_PORT", &port);
            set("PORT", &url);
        }
        if let Some(name) = name {
            set(&format!("SERVICE_PORT_{name}"), &port);
        }
        set(&link, &url);
        set(&format!("{link}_PROTO"), &protocol);
        set(&format!("{link}_PORT"), &port);
        set(&format!("{link}_ADDR"), &ip);
    }
}

pub(super) fn host_name(pod: &Pod, spec: &PodSpec) -> String {
    let name = spec.hostname.clone().unwrap_or_else(|| pod.name_any());
    name.chars().take(63).collect::<String>().trim_end_matches(['-', '.']).to_owned()
}

/// Returns the files of `/etc` that a kubelet writes. No name server answers, so the API's names are
/// among the hosts.
pub(super) fn files(pod: &Pod, spec: &PodSpec, ip: Ipv4Addr) -> [(&'static str, String); 3] {
    let (host, namespace) = (host_name(pod, spec), pod.namespace().unwrap_or_default());
    let full =
        spec.subdomain.as_ref().map(|it| format!("{host}.{it}.{namespace}.svc.cluster.local "));
    let mut hosts = format!(
        "127.0.0.1 localhost\n::1 localhost\n{ip} {}{host}\n{}\n",
        full.unwrap_or_default(),
        API_NAMES.join(" ")
    );
    for alias in spec.host_aliases.iter().flatten() {
        hosts +=
            &format!("{} {}\n", alias.ip, alias.hostnames.clone().unwrap_or_default().join(" "));
    }
    let resolver = format!(
        "search {namespace}.svc.cluster.local svc.cluster.local cluster.local\nnameserver 10.96.0.10\noptions ndots:5\n"
    );
    [("hosts", hosts), ("hostname", host + "\n"), ("resolv.conf", resolver)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_pods_share_an_address() {
        let addresses = Addresses::default();
        let mut all: Vec<_> = std::iter::from_fn(|| addresses.claim()).collect();
        assert_eq!(
            all.iter().map(Address::ip).collect::<BTreeSet<_>>().len(),
            usize::from(MOST_PODS)
        );
        let freed = all.swap_remove(7).ip();
        assert_eq!(addresses.claim().unwrap().ip(), freed);
    }
}
