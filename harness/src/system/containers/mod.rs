//! A kubelet for the pods on simulated nodes whose images the system lists. Their containers really
//! run, under bubblewrap.

mod binary;
mod container;
mod endpoints;
mod launch;
mod logs;
mod members;
mod network;
pub(crate) mod plan;
mod pod;
mod prepare;
mod probes;
mod replicas;
pub(crate) mod runtime;
pub(crate) mod sandbox;
mod state;
mod volumes;
pub(crate) mod workload;

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use futures::StreamExt;
use futures::future::try_join_all;
use futures::stream::FuturesUnordered;
use k8s_openapi::api::core::v1::{
    DaemonEndpoint, Node, NodeAddress, NodeDaemonEndpoints, NodeStatus, Pod, PodSpec,
};
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use super::kubelet::exits::ExpectedExits;
use super::log::Log;
use super::pods::has_ended;
use crate::cluster::backend::RunningCluster;
use crate::cluster::tunnel::{Route, Routes};
use crate::proxy::{Entrance, Identity};
use crate::support::error::{Doing, Error};
use crate::support::sync::locked;
use logs::{KUBELET_PORT, NODE_ADDRESS};
pub(super) use network::API_NAMES;
use plan::Plan;
use pod::RunningPod;

/// What the kubelet is given.
pub(super) struct Context {
    pub cluster: Arc<RunningCluster>,
    pub proxy: Entrance,
    /// The directory for the files of pods.
    pub files: PathBuf,
    pub defect: Option<String>,
    pub log: Arc<Log>,
    pub expected_exits: ExpectedExits,
    /// The token that is sent to protected metrics.
    pub admin_token: Option<String>,
}

pub(super) struct Kubelet {
    shared: Arc<Shared>,
    task: tokio::sync::Mutex<Option<AbortOnDropHandle<()>>>,
    _logs: Route,
}

/// What the pods share.
struct Shared {
    context: Context,
    plan: Mutex<Plan>,
    bubblewrap: PathBuf,
    routes: Routes,
    addresses: network::Addresses,
    /// The log of the pods that are not the system's.
    other_log: Arc<Log>,
    /// Each pod by its UID. Dropping its guard kills it.
    pods: Mutex<HashMap<String, (Arc<RunningPod>, DropGuard)>>,
    /// The nodes that have been given an address.
    nodes: tokio::sync::Mutex<BTreeSet<String>>,
    /// Whether the system has been proved ready. Until then its containers may exit.
    is_ready: AtomicBool,
    died: watch::Sender<Option<Error>>,
    /// Once the system is being removed, a deleted pod gets no grace period.
    leaving: CancellationToken,
}

impl std::ops::Deref for Shared {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Kubelet {
    /// Takes the pods over from the node simulator.
    pub fn start(plan: Plan, bubblewrap: PathBuf, context: Context) -> Result<Self, Error> {
        let routes = context.cluster.routes.clone().unwrap_or_default();
        let shared = Arc::new(Shared {
            context,
            plan: plan.into(),
            bubblewrap,
            routes: routes.clone(),
            addresses: Default::default(),
            other_log: Arc::default(),
            pods: Mutex::default(),
            nodes: Default::default(),
            is_ready: false.into(),
            died: watch::Sender::new(None),
            leaving: CancellationToken::new(),
        });
        let weak = Arc::downgrade(&shared);
        let acceptor = Identity::self_signed().doing("make the kubelet's certificate")?.acceptor;
        let logs =
            routes.open(NODE_ADDRESS, Arc::new(logs::Server { shared: weak.clone(), acceptor }));
        let takes = move |pod: &Pod| weak.upgrade().is_some_and(|shared| shared.takes(pod));
        shared.cluster.takeover.set(Some(Box::new(takes)));
        let task = AbortOnDropHandle::new(tokio::spawn({
            let shared = shared.clone();
            async move {
                // The check runs beside the first pods, so that it does not delay them.
                let check = async {
                    if let Err(error) = runtime::check(&shared.bubblewrap).await {
                        shared.died.send_modify(|first| _ = first.get_or_insert(error));
                    }
                };
                tokio::join!(check, shared.run());
            }
        }));
        Ok(Self { shared, task: Some(task).into(), _logs: logs })
    }

    pub fn plan(&self) -> MutexGuard<'_, Plan> {
        locked(&self.shared.plan)
    }

    /// Runs later pods by this plan. Containers may exit until the system is marked ready again.
    pub fn upgrade(&self, plan: Plan) {
        self.shared.is_ready.store(false, Ordering::SeqCst);
        *self.plan() = plan;
    }

    /// Ends the grace periods of deleted pods, now and later.
    pub fn hurry(&self) {
        self.shared.leaving.cancel();
    }

    /// Kills all containers, and returns when they are gone. Later pods are left to the simulator.
    pub async fn stop(&self) {
        if let Some(task) = self.task.lock().await.take() {
            task.abort();
            _ = task.await;
            self.shared.cluster.takeover.set(None);
            remove_files(&self.shared.files);
        }
    }

    /// Deletes the pods that it ran, once it has stopped. The simulator has passed over their
    /// changes, so one that was being deleted would stay for ever.
    pub async fn delete_pods(&self) -> Result<(), Error> {
        let pods: Vec<_> = locked(&self.shared.pods).drain().map(|(_, (pod, _))| pod).collect();
        let deleted = try_join_all(pods.iter().map(|pod| pod.delete(&self.shared))).await;
        deleted.map(drop).doing("delete the system's pods")
    }
}

/// Removes a directory that containers have written to. One that stays goes with the cluster.
fn remove_files(dir: &Path) {
    if fs::remove_dir_all(dir).is_err() && dir.exists() {
        // A container may have taken our own rights away.
        _ = duct::cmd!("chmod", "-R", "u+rwX", dir).stderr_null().run();
        _ = fs::remove_dir_all(dir);
    }
}

impl Shared {
    /// Whether the pod really runs. The answer must not change once either side has begun on it.
    fn takes(&self, pod: &Pod) -> bool {
        let has_program = locked(&self.plan).runs_pod(pod);
        let was_started = pod.status.as_ref().is_some_and(|status| status.start_time.is_some());
        locked(&self.pods).contains_key(&pod.uid().unwrap_or_default())
            || (has_program && !was_started && !has_ended(pod))
    }

    /// Runs each pod from its binding until its object has gone. They all run in this one task, so that
    /// they are dead when it has been aborted.
    async fn run(&self) {
        let all = kube::Api::<Pod>::all(self.cluster.api.client().clone());
        let bound = watcher::Config::default().fields("spec.nodeName!=");
        let mut events = watcher::watcher(all, bound).default_backoff().boxed();
        let (mut running, mut listed) = (FuturesUnordered::new(), BTreeSet::new());
        loop {
            let event = tokio::select! {
                Some(event) = events.next() => event,
                Some(()) = running.next() => continue,
            };
            match event {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(pod)) => {
                    listed.extend(pod.uid());
                    running.extend(self.apply(pod));
                }
                Ok(Event::InitDone) => locked(&self.pods).retain(|uid, _| listed.contains(uid)),
                Ok(Event::Apply(pod)) => running.extend(self.apply(pod)),
                Ok(Event::Delete(pod)) => {
                    drop(locked(&self.pods).remove(&pod.uid().unwrap_or_default()))
                }
                Err(error) => tracing::warn!("a watch broke and will be resumed: {error}"),
            }
        }
    }

    /// Passes a change on to its pod. For a new pod it returns the future that runs it.
    fn apply(&self, object: Pod) -> Option<impl Future<Output = ()>> {
        if !self.takes(&object) {
            return None;
        }
        let (mut pods, gone) = (locked(&self.pods), CancellationToken::new());
        let uid = object.uid()?;
        let is_new = !pods.contains_key(&uid);
        let new = || (Arc::new(RunningPod::new(object.clone(), self)), gone.clone().drop_guard());
        let pod = pods.entry(uid).or_insert_with(new).0.clone();
        let is_deleted = object.metadata.deletion_timestamp.is_some();
        pod.object.send_replace(Arc::new(object));
        if is_deleted {
            pod.deleted.cancel();
        }
        is_new.then_some(async move {
            gone.run_until_cancelled(pod.run(self)).await;
            pod.forget();
        })
    }

    fn pod(&self, namespace: &str, name: &str) -> Option<Arc<RunningPod>> {
        let is_meant = |pod: &Pod| {
            pod.metadata.namespace.as_deref() == Some(namespace) && pod.name_any() == name
        };
        locked(&self.pods)
            .values()
            .map(|(pod, _)| pod)
            .find(|pod| is_meant(&pod.object.borrow()))
            .cloned()
    }

    /// Tells the API server where to ask for the logs of a pod's node.
    async fn announce_node(&self, pod: &PodSpec) -> Result<(), Error> {
        let (name, mut known) =
            (pod.node_name.clone().unwrap_or_default(), self.nodes.lock().await);
        if !known.contains(&name) {
            let status = NodeStatus {
                addresses: Some(vec![NodeAddress {
                    type_: "InternalIP".to_owned(),
                    address: NODE_ADDRESS.to_string(),
                }]),
                daemon_endpoints: Some(NodeDaemonEndpoints {
                    kubelet_endpoint: Some(DaemonEndpoint { port: KUBELET_PORT.into() }),
                }),
                ..Default::default()
            };
            let patch = Patch::Merge(Node { status: Some(status), ..Default::default() });
            let nodes = kube::Api::<Node>::all(self.cluster.api.client().clone());
            match nodes.patch_status(&name, &PatchParams::default(), &patch).await {
                // A case's node may go before a DaemonSet's pod has started on it.
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                patched => drop(patched.doing(format_args!("give the node {name} an address"))?),
            }
            known.insert(name);
        }
        Ok(())
    }

    /// Decides whether the exit of a container that will be restarted is the system's death.
    fn judge_exit(&self, pod: &RunningPod, exit: &str, is_crash_loop: bool) {
        let Some(member) = pod.member.as_ref().filter(|member| !member.source.ends) else { return };
        let is_expected = !self.is_ready.load(Ordering::SeqCst)
            || self.expected_exits.includes_replica(&member.name, &pod.name());
        if is_crash_loop || !is_expected {
            let again = if is_crash_loop { ", again and again" } else { "" };
            self.fail(pod, format_args!("{exit}{again}; {}", self.log.quote(&member.name)));
        }
    }

    /// Reports the system's death, if the pod is one of the system's.
    fn fail(&self, pod: &RunningPod, cause: impl Display) {
        if let Some(member) = &pod.member {
            let death = Error::Setup(format!("`{}` died: {cause}", member.name));
            self.died.send_modify(|first| _ = first.get_or_insert(death));
        }
    }
}
