//! Where a host process listens, so that parallel runs of one system stay apart.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use k8s_openapi::api::core::v1::Container;

use super::Reporter;
use crate::cluster::ports::Claim;
use crate::cluster::tunnel::Backend;
use crate::format::system::process::Process;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::system::kubelet::env;
use crate::system::kubelet::probe::number;
use crate::system::kubelet::variables::{Variables, mentioned};

const POD_IP: &str = "POD_IP";
const PORT: &str = "PORT_";

pub(super) struct Address {
    pub backend: Backend,
    /// The values of the `POD_IP` and `PORT_N` variables that the process's command and environment
    /// refer to.
    pub variables: Variables,
    _claims: Vec<Claim>,
}

impl Address {
    /// Claims an address or ports for the process. If it can be told neither, it must use its fixed
    /// ports, and this waits until no other run has them.
    pub async fn claim(
        process: &Process,
        container: &Container,
        reporter: &Reporter,
    ) -> Result<Self, Error> {
        let texts = process.words().iter().chain(process.env.values());
        let names: BTreeSet<_> = texts.flat_map(|text| mentioned(text)).collect();
        let mut backend = Backend { ip: Ipv4Addr::LOCALHOST, ports: Default::default() };
        let (mut variables, mut claims) = (Variables::new(), Vec::new());

        for name in &names {
            let Some(port) = name.strip_prefix(PORT).and_then(|port| port.parse().ok()) else {
                continue;
            };
            let claim = Claim::port().doing("find a free port")?;
            backend.ports.insert(port, claim.address.port());
            variables.insert((*name).to_owned(), claim.address.port().to_string());
            claims.push(claim);
        }
        let told_its_ports = !backend.ports.is_empty();
        // Many containers ask for their address only to report it. One that is told its ports
        // may well bind 127.0.0.1, and needs no address of its own.
        if names.contains(POD_IP) || (env::asks_for_pod_ip(container) && !told_its_ports) {
            let claim = Claim::address().doing("find a loopback address of its own")?;
            backend.ip = *claim.address.ip();
            variables.insert(POD_IP.to_owned(), backend.ip.to_string());
            claims.push(claim);
        } else if !told_its_ports {
            // The ports are claimed in rising order, so that two runs cannot deadlock.
            for port in known_ports(process, container) {
                claims.push(claim_when_free(SocketAddrV4::new(backend.ip, port), reporter).await?);
            }
        }
        Ok(Self { backend, variables, _claims: claims })
    }
}

fn known_ports(process: &Process, container: &Container) -> BTreeSet<u16> {
    let declared =
        container.ports.iter().flatten().filter(|port| port.protocol.as_deref() != Some("UDP"));
    let declared = declared.filter_map(|port| port.container_port.try_into().ok());
    let probed = container.readiness_probe.iter().filter_map(|probe| {
        let get = probe.http_get.as_ref().map(|get| &get.port);
        number(get.or(probe.tcp_socket.as_ref().map(|socket| &socket.port))?, container)
    });
    let named = process.readiness.iter().chain(&process.metrics).map(|endpoint| endpoint.port);
    // Only root may claim the lowest ports, and the process could not bind them either.
    declared.chain(probed).chain(named).filter(|&port| port >= 1024).collect()
}

async fn claim_when_free(address: SocketAddrV4, reporter: &Reporter) -> Result<Claim, Error> {
    let mut backoff = Backoff::up_to(Duration::from_millis(200));
    loop {
        match Claim::exactly(address) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => reporter.waiting(format!(
                "another run is using {address}; with `$({POD_IP})` or `$({PORT}{})` in the command, runs need not take turns",
                address.port()
            )),
            claimed => return claimed.doing(format_args!("claim {address}")),
        }
        backoff.pause().await;
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::{Value, from_value, json};

    use super::*;

    /// Returns `None` if the claim has to wait.
    fn claim(argument: &str, container: Value) -> Option<Address> {
        let process = from_value(json!({"name": "p", "command": ["p", argument]})).unwrap();
        let container = from_value(container).unwrap();
        Address::claim(&process, &container, &Reporter::default())
            .now_or_never()
            .map(Result::unwrap)
    }

    #[tokio::test]
    async fn runs_of_a_process_that_can_be_told_where_to_listen_stay_apart() {
        let plain = json!({"name": "c", "ports": [{"containerPort": 9443}]});
        let asking = json!({"name": "c", "env": [{"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}]});
        for (argument, container) in
            [("$(POD_IP)", &plain), ("$(PORT_9443)", &plain), ("", &asking)]
        {
            let [one, other] = [(); 2].map(|()| claim(argument, container.clone()).unwrap());
            let address = one.backend.address(9443);
            assert_ne!(address, other.backend.address(9443), "{argument}");
            let told = |name: &str, default: &str| {
                one.variables.get(name).cloned().unwrap_or(default.into())
            };
            assert_eq!(
                address.to_string(),
                format!("{}:{}", told("POD_IP", "127.0.0.1"), told("PORT_9443", "9443"))
            );
        }
    }

    #[tokio::test]
    async fn a_process_with_fixed_ports_waits_for_the_run_that_has_them() {
        let other_run = Claim::port().unwrap();
        let process = from_value(json!({"name": "p", "command": ["p"]})).unwrap();
        let container =
            json!({"name": "c", "ports": [{"containerPort": other_run.address.port()}]});
        let (container, reporter) = (from_value(container).unwrap(), Reporter::default());
        let mut claiming = std::pin::pin!(Address::claim(&process, &container, &reporter));
        assert!(futures::poll!(&mut claiming).is_pending());
        assert!(reporter.0.borrow().waiting.starts_with("another run is using"));
        drop(other_run);
        assert_eq!(claiming.await.unwrap().backend.ip, Ipv4Addr::LOCALHOST);
    }
}
