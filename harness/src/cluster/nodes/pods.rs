//! Plays the kubelet for pods that are bound to simulated nodes.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Namespace, Node, Pod};
use kube::api::{DeleteParams, Patch, Preconditions};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};

use super::status::State;
use super::{POD_NETWORK, POD_OUTCOME, now, patch_params, retry, status, unchanged_since};
use crate::cluster::takeover::Takeover;

/// The exit code of a program that SIGTERM ended.
const TERMINATED: i32 = 143;

struct Kubelet {
    client: Client,
    nodes: Store<Node>,
    takeover: Takeover,
    addresses: AtomicU16,
}

pub(super) async fn run(client: Client, nodes: Store<Node>, takeover: Takeover) {
    let bound = watcher::Config::default().fields("spec.nodeName!=");
    let controller = Controller::new(Api::<Pod>::all(client.clone()), bound);
    let (by_node, by_namespace) = (controller.store(), controller.store());
    let kubelet = Kubelet { client: client.clone(), nodes, takeover, addresses: AtomicU16::new(1) };
    controller
        .watches(Api::<Node>::all(client.clone()), watcher::Config::default(), move |node| {
            select(&by_node, |pod| node_name(pod) == node.name_any())
        })
        .watches(Api::<Namespace>::all(client), watcher::Config::default(), move |namespace| {
            select(&by_namespace, |pod| pod.metadata.namespace == namespace.metadata.name)
        })
        .run(reconcile, retry, Arc::new(kubelet))
        .for_each(|_| async {})
        .await;
}

fn select(pods: &Store<Pod>, wanted: impl Fn(&Pod) -> bool) -> Vec<ObjectRef<Pod>> {
    let pods = pods.state();
    pods.iter().filter(|pod| wanted(pod)).map(|pod| ObjectRef::from_obj(&**pod)).collect()
}

fn node_name(pod: &Pod) -> &str {
    pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref()).unwrap_or_default()
}

async fn reconcile(pod: Arc<Pod>, kubelet: Arc<Kubelet>) -> kube::Result<Action> {
    if kubelet.takeover.takes(&pod) {
        return Ok(Action::await_change());
    }
    let deleted = pod.metadata.deletion_timestamp.is_some();
    match kubelet.simulates(node_name(&pod)).await? {
        // A case's nodes may go before its pods, which would then hold the namespace for a minute.
        Some(true) | None if deleted => kubelet.stop(&pod).await?,
        Some(true) if status::is_simulated(&pod) => {
            let outcome = kubelet.outcome(&pod).await?;
            let state = State::asked(outcome.as_deref(), &pod);
            kubelet.write(&pod, &state).await?;
            if let Some(pause) = status::until_restart(&pod, &state, &now()) {
                return Ok(Action::requeue(pause));
            }
        }
        _ => {}
    }
    Ok(Action::await_change())
}

impl Kubelet {
    fn pods(&self, pod: &Pod) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &pod.namespace().unwrap_or_default())
    }

    /// Whether the node is simulated, or `None` if there is no such node.
    async fn simulates(&self, name: &str) -> kube::Result<Option<bool>> {
        let node = match self.nodes.get(&ObjectRef::new(name)) {
            Some(node) if super::is_simulated(&node) => return Ok(Some(true)),
            // The pod's event may have overtaken the node's.
            _ => Api::<Node>::all(self.client.clone()).get_opt(name).await?,
        };
        Ok(node.as_ref().map(super::is_simulated))
    }

    async fn outcome(&self, pod: &Pod) -> kube::Result<Option<String>> {
        if let Some(outcome) = pod.annotations().get(POD_OUTCOME) {
            return Ok(Some(outcome.clone()));
        }
        // A cache could be stale here, since a case annotates its namespace and creates the pod
        // straight after.
        let namespaces = Api::<Namespace>::all(self.client.clone());
        let namespace = namespaces.get(&pod.namespace().unwrap_or_default()).await?;
        Ok(namespace.annotations().get(POD_OUTCOME).cloned())
    }

    async fn write(&self, pod: &Pod, state: &State) -> kube::Result<()> {
        let status = Some(status::next(pod, state, &now(), || self.address()));
        if status != pod.status {
            let patch =
                Patch::Merge(Pod { metadata: unchanged_since(&pod.metadata), spec: None, status });
            self.pods(pod).patch_status(&pod.name_any(), &patch_params(), &patch).await?;
        }
        Ok(())
    }

    fn address(&self) -> String {
        let [high, low] = self.addresses.fetch_add(1, Ordering::Relaxed).to_be_bytes();
        Ipv4Addr::new(POD_NETWORK[0], POD_NETWORK[1], high, low).to_string()
    }

    async fn stop(&self, pod: &Pod) -> kube::Result<()> {
        // The owner of a finalizer, such as the Job controller, waits for the pod to end.
        if !pod.finalizers().is_empty() && status::is_simulated(pod) {
            self.write(pod, &State::Exited(TERMINATED)).await?;
        }
        if pod.metadata.deletion_grace_period_seconds != Some(0) {
            let this_pod = Preconditions { uid: pod.uid(), resource_version: None };
            let at_once = DeleteParams::default().grace_period(0).preconditions(this_pod);
            self.pods(pod).delete(&pod.name_any(), &at_once).await?;
        }
        Ok(())
    }
}
