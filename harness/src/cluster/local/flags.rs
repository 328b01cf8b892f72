//! The command lines of the control plane. Files are named relative to the cluster's directory,
//! where every program starts.

use std::path::Path;

use serde::Serialize;

use super::pki::FRONT_PROXY;
use crate::support::minor_version::MinorVersion;

/// etcd listens on a socket in our private directory, because on a port any local user could
/// rewrite the cluster. etcd wants a host and a port here, and makes the file's name of both.
pub(super) const ETCD_SOCKET: &str = "etcd.sock:0";
pub(super) const TUNNEL_SOCKET: &str = "tunnel.sock";
pub(super) const EGRESS_FILE: &str = "egress.yaml";
pub(super) const TOKEN_FILE: &str = "tokens.csv";

fn owned(flags: &[&str]) -> Vec<String> {
    flags.iter().map(|&flag| flag.to_owned()).collect()
}

pub(super) fn etcd() -> Vec<String> {
    owned(&[
        "--data-dir=etcd",
        &format!("--listen-client-urls=unix://{ETCD_SOCKET}"),
        &format!("--advertise-client-urls=unix://{ETCD_SOCKET}"),
        "--listen-peer-urls=unix://peer.sock:0",
        "--initial-advertise-peer-urls=unix://peer.sock:0",
        "--initial-cluster=default=unix://peer.sock:0",
        "--unsafe-no-fsync",
        // Even a single member waits for an election before it serves, so elections are made short.
        "--heartbeat-interval=10",
        "--election-timeout=50",
        "--enable-grpc-gateway=false",
        "--logger=zap",
        "--log-level=warn",
    ])
}

pub(super) fn api_server(port: u16) -> Vec<String> {
    owned(&[
        &format!("--etcd-servers=unix://{ETCD_SOCKET}"),
        "--bind-address=127.0.0.1",
        &format!("--secure-port={port}"),
        // Endpoints may not hold a loopback address, so the `kubernetes` Service gets none.
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--client-ca-file=ca.crt",
        &format!("--token-auth-file={TOKEN_FILE}"),
        "--authorization-mode=Node,RBAC",
        "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
        "--service-account-key-file=accounts.pub",
        "--service-account-signing-key-file=accounts.key",
        "--allow-privileged=true",
        // These two steer a namespace's pods to the nodes of its case.
        "--enable-admission-plugins=NodeRestriction,PodNodeSelector,PodTolerationRestriction",
        // Services are resolved to their ready endpoints, and those are dialled through the tunnel.
        "--enable-aggregator-routing=true",
        &format!("--egress-selector-config-file={EGRESS_FILE}"),
        // Without these an aggregated API stays unavailable, which blocks every namespace's
        // deletion.
        "--proxy-client-cert-file=front-proxy.crt",
        "--proxy-client-key-file=front-proxy.key",
        "--requestheader-client-ca-file=front-proxy-ca.crt",
        &format!("--requestheader-allowed-names={FRONT_PROXY}"),
        "--requestheader-username-headers=X-Remote-User",
        "--requestheader-group-headers=X-Remote-Group",
        "--requestheader-extra-headers-prefix=X-Remote-Extra-",
    ])
}

fn client(user: &str, version: MinorVersion, flags: &[&str]) -> Vec<String> {
    let kubeconfig = format!("--kubeconfig={user}.kubeconfig");
    let common = [
        &kubeconfig,
        "--secure-port=0",
        "--leader-elect=false",
        "--kube-api-qps=2000",
        "--kube-api-burst=4000",
    ];
    // Older ones also serve plain HTTP, on a fixed port of every interface.
    let no_plain_port: &[&str] = if version < (1, 23) { &["--port=0"] } else { &[] };
    owned(&[&common, no_plain_port, flags].concat())
}

pub(super) const CONTROLLER_MANAGER: &str = "kube-controller-manager";
pub(super) const SCHEDULER: &str = "kube-scheduler";

/// Each controller signs in with a ServiceAccount of its own, as under kubeadm.
const OWN_ACCOUNTS: &str = "--use-service-account-credentials";

/// Returns the names of the node lifecycle controller and of the garbage collector.
fn controller_names(version: MinorVersion) -> (&'static str, &'static str) {
    match version < (1, 28) {
        true => ("nodelifecycle", "garbagecollector"),
        false => ("node-lifecycle-controller", "garbage-collector-controller"),
    }
}

pub(super) fn controller_manager(version: MinorVersion) -> Vec<String> {
    let (node_lifecycle, collector) = controller_names(version);
    client(
        CONTROLLER_MANAGER,
        version,
        &[
            // The node lifecycle controller is off, so that it never evicts pods from simulated
            // nodes. The garbage collector runs as a process of its own.
            &format!("--controllers=*,-{node_lifecycle},-{collector}"),
            OWN_ACCOUNTS,
            "--service-account-private-key-file=accounts.key",
            "--root-ca-file=ca.crt",
            "--cluster-signing-cert-file=ca.crt",
            "--cluster-signing-key-file=ca.key",
            // At the default of 15 s, binding a claim often stalls for that long.
            "--pvclaimbinder-sync-period=1s",
            // The controller manager creates this directory, and the default is under /usr.
            "--flex-volume-plugin-dir=flex",
        ],
    )
}

pub(super) fn garbage_collector(version: MinorVersion) -> Vec<String> {
    let (_, collector) = controller_names(version);
    client(CONTROLLER_MANAGER, version, &[&format!("--controllers={collector}"), OWN_ACCOUNTS])
}

pub(super) fn scheduler(version: MinorVersion) -> Vec<String> {
    client(SCHEDULER, version, &[])
}

/// Sends all that the API server dials inside the cluster to the tunnel.
pub(super) fn egress(dir: &Path) -> impl Serialize {
    serde_json::json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{
            "name": "cluster",
            "connection": {
                "proxyProtocol": "HTTPConnect",
                "transport": {"uds": {"udsName": dir.join(TUNNEL_SOCKET).to_string_lossy()}},
            },
        }],
    })
}
