//! Waits until a new kind cluster can run a system.

use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::core::v1::{Node, ServiceAccount};
use kube::runtime::{WatchStreamExt, reflector, watcher};
use kube::{Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use crate::support::error::Error;
use crate::support::timeouts::scaled;

const READY_TIMEOUT: Duration = Duration::from_secs(300);
const NOT_READY_TAINT: &str = "node.kubernetes.io/not-ready";

/// Waits until pods can be created and, if the cluster has a `pod_network`, until they can run
/// on each of `nodes` and reach Services.
pub(super) async fn wait(
    client: &Client,
    nodes: &[String],
    pod_network: bool,
) -> Result<(), Error> {
    let deadline = Instant::now() + scaled(READY_TIMEOUT);
    let accounts = kube::Api::<ServiceAccount>::namespaced(client.clone(), "default");
    until(accounts, deadline, |accounts| {
        let found = accounts.iter().any(|account| account.name_any() == "default");
        (!found).then(|| "the default ServiceAccount does not exist".into())
    })
    .await?;
    if !pod_network {
        return Ok(());
    }
    until(kube::Api::all(client.clone()), deadline, |all: &[Arc<Node>]| {
        nodes.iter().find_map(|name| match all.iter().find(|node| node.name_any() == *name) {
            Some(node) => node_lacks(node).map(|reason| format!("Node {name} {reason}")),
            None => Some(format!("Node {name} has not registered")),
        })
    })
    .await?;
    let daemons = kube::Api::<DaemonSet>::namespaced(client.clone(), "kube-system");
    until(daemons, deadline, |all| all.iter().find_map(|set| daemon_set_lacks(set))).await?;
    let deployments = kube::Api::<Deployment>::namespaced(client.clone(), "kube-system");
    until(deployments, deadline, |all| {
        let available = |of: &Deployment| of.status.as_ref()?.available_replicas;
        let idle = all.iter().find(|deployment| available(deployment).unwrap_or(0) == 0)?;
        Some(format!("Deployment kube-system/{} has no available pod", idle.name_any()))
    })
    .await
}

fn node_lacks(node: &Node) -> Option<String> {
    let conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let mut taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    match conditions.into_iter().find(|condition| condition.type_ == "Ready") {
        None => Some("reports no readiness".into()),
        Some(ready) if ready.status != "True" => {
            Some(format!("is not Ready: {}", ready.message.as_deref().unwrap_or("no reason given")))
        }
        Some(_) => (taints.any(|taint| taint.key == NOT_READY_TAINT))
            .then(|| format!("still has the taint {NOT_READY_TAINT}")),
    }
}

fn daemon_set_lacks(set: &DaemonSet) -> Option<String> {
    let status = set.status.clone().unwrap_or_default();
    // Until its controller has seen a node, a DaemonSet wants no pods and would seem ready.
    let wanted = status.desired_number_scheduled.max(1);
    (status.number_ready < wanted).then(|| {
        let name = set.name_any();
        format!("DaemonSet kube-system/{name} has {} of {wanted} pods ready", status.number_ready)
    })
}

/// Watches until `lacks` returns `None`. At the deadline, the last reason that it gave becomes the
/// error.
async fn until<K>(
    api: kube::Api<K>,
    deadline: Instant,
    lacks: impl Fn(&[Arc<K>]) -> Option<String>,
) -> Result<(), Error>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    let (store, writer) = reflector::store();
    let mut events = pin!(watcher(api, Default::default()).default_backoff().reflect(writer));
    let mut last = "the API server has not answered".to_owned();
    while let Ok(Some(event)) = timeout_at(deadline, events.next()).await {
        last = match event {
            Ok(watcher::Event::Init | watcher::Event::InitApply(_)) => continue,
            Ok(_) => match lacks(&store.state()) {
                Some(reason) => reason,
                None => return Ok(()),
            },
            Err(error) => error.to_string(),
        };
    }
    let timeout = humantime::format_duration(scaled(READY_TIMEOUT));
    Err(Error::Setup(format!("the kind cluster is not ready after {timeout}: {last}")))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_node_is_ready_only_once_its_taint_has_gone() {
        let node = |status, taints| {
            let ready = json!({"type": "Ready", "status": status, "message": "no network"});
            from_value(json!({"spec": {"taints": taints}, "status": {"conditions": [ready]}}))
                .unwrap()
        };
        let taint = json!([{"key": NOT_READY_TAINT, "effect": "NoSchedule"}]);
        assert_eq!(node_lacks(&node("False", json!([]))).unwrap(), "is not Ready: no network");
        assert!(node_lacks(&node("True", taint)).unwrap().contains("taint"));
        assert_eq!(node_lacks(&node("True", json!([]))), None);
    }

    #[test]
    fn a_daemon_set_that_wants_no_pods_yet_is_not_ready() {
        assert!(daemon_set_lacks(&DaemonSet::default()).unwrap().contains("0 of 1"));
    }
}
