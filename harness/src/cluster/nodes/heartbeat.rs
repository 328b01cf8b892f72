//! Keeps simulated nodes Ready and schedulable, whether or not a node lifecycle controller runs.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::api::core::v1::{Node, NodeSpec, NodeStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, Patch};
use kube::runtime::controller::Action;
use kube::{Api, Client, Resource, ResourceExt};

use super::{healthy_conditions, now, patch_params, unchanged_since};

/// The interval and the duration of a node's Lease are a kubelet's defaults.
const RENEW_EVERY: Duration = Duration::from_secs(10);
const LEASE_SECONDS: i32 = 40;

/// The API server puts this on every new node, and only the lifecycle controller takes it off.
const NOT_READY: &str = "node.kubernetes.io/not-ready";

pub(super) async fn reconcile(node: Arc<Node>, client: Arc<Client>) -> kube::Result<Action> {
    let nodes = Api::<Node>::all((*client).clone());
    let ready = node
        .status
        .iter()
        .flat_map(|status| status.conditions.iter().flatten())
        .find(|condition| condition.type_ == "Ready");
    match ready {
        Some(ready) if ready.status == "True" => untaint(&nodes, &node).await?,
        // The lifecycle controller gives these reasons after a missed heartbeat. Any other reason
        // means that a case made the node unready on purpose, so it stays that way.
        Some(ready)
            if !matches!(
                ready.reason.as_deref(),
                Some("NodeStatusUnknown" | "NodeStatusNeverUpdated")
            ) => {}
        _ => mark_ready(&nodes, &node).await?,
    }
    renew_lease(&client, &node).await?;
    Ok(Action::requeue(RENEW_EVERY))
}

pub(super) async fn untaint(nodes: &Api<Node>, node: &Node) -> kube::Result<()> {
    let mut taints = node.spec.as_ref().and_then(|spec| spec.taints.clone()).unwrap_or_default();
    let before = taints.len();
    taints.retain(|taint| taint.key != NOT_READY);
    if taints.len() < before {
        let patch = Patch::Merge(Node {
            metadata: unchanged_since(&node.metadata),
            spec: Some(NodeSpec { taints: Some(taints), ..NodeSpec::default() }),
            status: None,
        });
        nodes.patch(&node.name_any(), &patch_params(), &patch).await?;
    }
    Ok(())
}

async fn mark_ready(nodes: &Api<Node>, node: &Node) -> kube::Result<()> {
    let patch = Patch::Strategic(Node {
        metadata: unchanged_since(&node.metadata),
        spec: None,
        status: Some(NodeStatus {
            conditions: Some(healthy_conditions()),
            ..NodeStatus::default()
        }),
    });
    nodes.patch_status(&node.name_any(), &patch_params(), &patch).await?;
    Ok(())
}

async fn renew_lease(client: &Client, node: &Node) -> kube::Result<()> {
    let lease = Lease {
        metadata: ObjectMeta {
            name: node.metadata.name.clone(),
            owner_references: node.owner_ref(&()).map(|owner| vec![owner]),
            ..ObjectMeta::default()
        },
        spec: Some(LeaseSpec {
            holder_identity: node.metadata.name.clone(),
            lease_duration_seconds: Some(LEASE_SECONDS),
            renew_time: Some(MicroTime(now().0)),
            ..LeaseSpec::default()
        }),
    };
    Api::<Lease>::namespaced(client.clone(), "kube-node-lease")
        .patch(&node.name_any(), &patch_params().force(), &Patch::Apply(lease))
        .await?;
    Ok(())
}
