//! Simulated nodes, and the pods on them.

mod heartbeat;
mod pods;
pub(crate) mod status;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{
    Node, NodeCondition, NodeSpec, NodeStatus, NodeSystemInfo, Taint, Toleration,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{ObjectMeta, PatchParams, PostParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::watcher;

use super::takeover::Takeover;
use crate::api::{Api, Object};
use crate::support::error::{Doing, Error};

/// The annotation that says what a simulated node does with a pod. It is read from the pod, or else
/// from its namespace.
pub(crate) const POD_OUTCOME: &str = "seaworthy.dev/pod-outcome";

/// The label that every simulated node has, with the value `true`.
pub(crate) const SIMULATED: &str = "seaworthy.dev/simulated";

/// The label and the taint that reserve a node for the namespace that is their value.
pub(crate) const RESERVED: &str = "seaworthy.dev/namespace";

/// How the ID of a simulated container begins.
pub(crate) const RUNTIME: &str = "seaworthy://";

/// The name of the node that runs the pods of cases with no nodes of their own.
pub(crate) const SHARED: &str = "shared";

pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";

/// The labels that are the same on every simulated node.
const LABELS: [(&str, &str); 3] =
    [(SIMULATED, "true"), ("kubernetes.io/os", "linux"), ("kubernetes.io/arch", "amd64")];

/// The first half of a simulated pod's address. It is on loopback because the system under test may
/// dial it, and any other range could lead to a real host.
const POD_NETWORK: [u8; 2] = [127, 255];

const MANAGER: &str = "seaworthy-nodes";

/// Acts as the kubelet of every simulated node in the cluster, until the future is dropped.
pub(crate) async fn simulate(api: Api, takeover: Takeover) {
    let client = api.client().clone();
    let simulated = watcher::Config::default().labels(&format!("{SIMULATED}=true"));
    let nodes = Controller::new(kube::Api::<Node>::all(client.clone()), simulated);
    let pods = pods::run(client.clone(), nodes.store(), takeover);
    let nodes = nodes.run(heartbeat::reconcile, retry, Arc::new(client)).for_each(|_| async {});
    tokio::join!(nodes, pods);
}

/// Adds a node on which pods can be scheduled at once. With a `namespace`, it is reserved for the
/// pods of that namespace.
pub(crate) async fn add(api: &Api, name: &str, namespace: Option<&str>) -> Result<Object, Error> {
    let nodes = kube::Api::<Node>::all(api.client().clone());
    let add = async {
        let params = PostParams { field_manager: Some(MANAGER.to_owned()), dry_run: false };
        let mut node = nodes.create(&params, &node(name, namespace)).await?;
        // The simulator would do this too, but a case's first pod should not be refused meanwhile.
        loop {
            match heartbeat::untaint(&nodes, &node).await {
                Err(kube::Error::Api(status)) if status.code == 409 => {
                    node = nodes.get(name).await?
                }
                outcome => return outcome.map(|()| node),
            }
        }
    };
    let node = add.await.doing(format_args!("add the node {name}"))?;
    Ok(Object(serde_json::to_value(node).expect("a node is plain data")))
}

/// The annotations that steer a namespace's pods to its own nodes.
///
/// They need the admission plugins PodNodeSelector and PodTolerationRestriction.
pub(crate) fn steering(namespace: &str) -> BTreeMap<String, String> {
    let tolerations = [Toleration {
        key: Some(RESERVED.to_owned()),
        operator: Some("Equal".to_owned()),
        value: Some(namespace.to_owned()),
        effect: Some("NoSchedule".to_owned()),
        ..Toleration::default()
    }];
    let tolerations = serde_json::to_string(&tolerations).expect("a toleration is plain data");
    BTreeMap::from([
        (
            "scheduler.alpha.kubernetes.io/node-selector".to_owned(),
            format!("{RESERVED}={namespace}"),
        ),
        ("scheduler.alpha.kubernetes.io/defaultTolerations".to_owned(), tolerations),
    ])
}

/// Describes a simulated node. It has no address, so that the API server has nothing to dial for
/// logs or `exec`.
fn node(name: &str, namespace: Option<&str>) -> Node {
    let labels = LABELS.into_iter().chain([(HOSTNAME, name)]);
    let labels = labels.chain(namespace.map(|namespace| (RESERVED, namespace)));
    let taint = namespace.map(|namespace| Taint {
        key: RESERVED.to_owned(),
        value: Some(namespace.to_owned()),
        effect: "NoSchedule".to_owned(),
        time_added: None,
    });
    // The capacity is so large that cases which share a node never compete for it.
    let room =
        [("cpu", "1000"), ("memory", "4Ti"), ("ephemeral-storage", "100Ti"), ("pods", "10000")];
    let room =
        BTreeMap::from(room.map(|(name, amount)| (name.to_owned(), Quantity(amount.to_owned()))));
    Node {
        metadata: ObjectMeta {
            name: Some(name.to_owned()),
            labels: Some(labels.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()),
            ..ObjectMeta::default()
        },
        spec: Some(NodeSpec { taints: taint.map(|taint| vec![taint]), ..NodeSpec::default() }),
        status: Some(NodeStatus {
            capacity: Some(room.clone()),
            allocatable: Some(room),
            conditions: Some(healthy_conditions()),
            node_info: Some(NodeSystemInfo {
                architecture: "amd64".to_owned(),
                operating_system: "linux".to_owned(),
                ..NodeSystemInfo::default()
            }),
            ..NodeStatus::default()
        }),
    }
}

fn healthy_conditions() -> Vec<NodeCondition> {
    [
        ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
        ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
        ("PIDPressure", "False", "KubeletHasSufficientPID"),
        ("Ready", "True", "KubeletReady"),
    ]
    .map(|(type_, status, reason)| NodeCondition {
        type_: type_.to_owned(),
        status: status.to_owned(),
        reason: Some(reason.to_owned()),
        message: Some("simulated".to_owned()),
        last_heartbeat_time: Some(now()),
        last_transition_time: Some(now()),
    })
    .into()
}

/// Whether every simulated node has a label with this key.
pub(crate) fn is_label(key: &str) -> bool {
    key == HOSTNAME || LABELS.iter().any(|(known, _)| *known == key)
}

/// Whether this is an address that simulated pods get.
pub(crate) fn is_simulated_address(address: &str) -> bool {
    address.parse::<std::net::Ipv4Addr>().is_ok_and(|ip| ip.octets().starts_with(&POD_NETWORK))
}

fn is_simulated(node: &Node) -> bool {
    node.labels().get(SIMULATED).is_some_and(|value| value == "true")
}

/// Returns the current time in whole seconds, as the server stores it.
pub(crate) fn now() -> Time {
    Time(Timestamp::from_second(Timestamp::now().as_second()).expect("the present is in range"))
}

/// Metadata that makes a patch fail if anyone has written the object since it was read.
pub(super) fn unchanged_since(read: &ObjectMeta) -> ObjectMeta {
    ObjectMeta { resource_version: read.resource_version.clone(), ..ObjectMeta::default() }
}

fn patch_params() -> PatchParams {
    PatchParams::apply(MANAGER)
}

pub(super) fn retry<K, C>(_: Arc<K>, error: &impl std::fmt::Display, _: Arc<C>) -> Action {
    tracing::debug!(%error, "the simulation will try again");
    Action::requeue(Duration::from_millis(250))
}

/// Whether the cluster has nodes and all of them are simulated, which means that it is a `local`
/// cluster reached through its kubeconfig. A cluster with no nodes does not count, since an
/// autoscaler may add real ones. Nor does one whose nodes we may not list.
pub(crate) async fn are_all_simulated(api: &Api) -> bool {
    let nodes = kube::Api::<Node>::all(api.client().clone());
    let any = async |selector: &str| {
        let one = kube::api::ListParams::default().labels(selector).limit(1);
        nodes.list_metadata(&one).await.ok().map(|found| !found.items.is_empty())
    };
    any(SIMULATED).await == Some(true) && any(&format!("!{SIMULATED}")).await == Some(false)
}
