//! Leads the connections that pods make to the API server's Service to a port of this machine.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Service;

use super::{KindCluster, docker};
use crate::support::error::{Doing, Error};

/// Takes the Service's address, and our address and port. It first sees that the node can reach us.
/// The rules come before kube-proxy's, and pods' addresses mean nothing outside their node.
const START: &str = r#"
    timeout 10 bash -c ': <"/dev/tcp/$0/$1"' "$2" "$3"
    iptables-restore --wait --noflush <<END
*nat
:SEAWORTHY-PRE - [0:0]
:SEAWORTHY-POST - [0:0]
-A SEAWORTHY-PRE -p tcp -d $1 --dport 443 -j DNAT --to-destination $2:$3
-A SEAWORTHY-POST -p tcp -d $2 --dport $3 -j MASQUERADE
-I PREROUTING -j SEAWORTHY-PRE
-I POSTROUTING -j SEAWORTHY-POST
COMMIT
END"#;

const STOP: &str = r#"
    for at in PRE POST; do
        while iptables --wait -t nat -C "${at}ROUTING" -j "SEAWORTHY-$at" 2>/dev/null; do
            iptables --wait -t nat -D "${at}ROUTING" -j "SEAWORTHY-$at"
        done
    done"#;

/// The files of kubeadm with which we can answer pods in the API server's place.
const KEYS: [&str; 4] = ["ca.crt", "ca.key", "front-proxy-client.crt", "front-proxy-client.key"];

impl KindCluster {
    /// Begins to redirect, and copies the [`KEYS`] to `keys`. Returns the listener, and the address
    /// that the pods believe they have dialled. An error leaves nothing redirected.
    pub async fn redirect(&self, keys: &Path) -> Result<(TcpListener, Ipv4Addr), Error> {
        let started = self.start_redirect(keys).await;
        if started.is_err() {
            _ = self.stop_redirect().await;
        }
        started
    }

    async fn start_redirect(&self, keys: &Path) -> Result<(TcpListener, Ipv4Addr), Error> {
        let services = kube::Api::<Service>::namespaced(self.api.client().clone(), "default");
        let service = services.get("kubernetes").await.doing("read the API server's Service")?;
        let service: Option<Ipv4Addr> = service.spec.and_then(|it| it.cluster_ip?.parse().ok());
        let gateway = docker::gateway(&self.nodes[0]).await.doing("find the nodes' network")?;
        let Some((service, gateway)) = service.zip(gateway) else {
            return Err(Error::Setup("the cluster's network is not IPv4".into()));
        };
        // Where Docker runs in a virtual machine or without root, this is no address of ours.
        let what = format!("listen on {gateway}, the gateway of the nodes' network");
        let listener = TcpListener::bind((gateway, 0)).doing(&what)?;
        listener.set_nonblocking(true).doing(&what)?;
        let port = listener.local_addr().doing(&what)?.port();

        // kind names the first control plane so, and numbers the others.
        let first = self.nodes.iter().find(|node| node.ends_with("-control-plane"));
        let first = first.unwrap_or(&self.nodes[0]);
        let copies = KEYS.map(async |file| {
            let what = format!("copy {file} from the node {first}");
            let path = format!("/etc/kubernetes/pki/{file}");
            let text = docker::inside(first, &["cat", &path]).run().await.doing(&what)?;
            std::fs::write(keys.join(file), text).doing(&what)
        });
        try_join_all(copies).await?;
        let [to, ours, port] = [service.to_string(), gateway.to_string(), port.to_string()];
        self.on_each_node(START, &[&to, &ours, &port], "reach this machine").await?;
        Ok((listener, service))
    }

    /// Lets new connections go to the API server again.
    pub async fn stop_redirect(&self) -> Result<(), Error> {
        self.on_each_node(STOP, &[], "remove the way to the API proxy").await
    }

    async fn on_each_node(&self, script: &str, args: &[&str], what: &str) -> Result<(), Error> {
        let command = [&["bash", "-es", "--"], args].concat();
        let runs = self.nodes.iter().map(async |node| {
            let ran = docker::inside(node, &command).stdin(format!("{script}\n")).run().await;
            ran.doing(format_args!("{what} from the node {node}"))
        });
        try_join_all(Vec::from_iter(runs)).await.map(drop)
    }
}
