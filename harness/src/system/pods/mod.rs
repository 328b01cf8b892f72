//! Reads the log and the metrics of a workload whose containers really run, restarts it, and
//! notices when it dies.

mod death;
mod links;
mod logs;
mod outage;
mod replicas;
mod tail;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::Scrape;
use super::kubelet::exits::ExpectedExits;
use super::log::Log;
use super::ready::{Kind, Workload};
use super::request::DeployRequest;
use crate::api::{Api, Request};
use crate::cluster::kind::KindCluster;
use crate::format::system::process::{Endpoint, Process, Scheme};
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::sync::locked;
use death::Restarts;
pub(super) use links::Switches;
use logs::Logs;
pub(super) use outage::Outage;
pub(super) use replicas::holds_lease;

/// The pods of one workload.
pub(crate) struct Pods {
    source: LogSource,
    metrics: Option<Endpoint>,
    logs: Mutex<Logs>,
    restarts: Arc<Restarts>,
    /// How many replicas we have scaled it to, until they are there.
    wanted: std::sync::Mutex<Option<usize>>,
    /// It is held while the workload is scaled.
    scaling: Mutex<()>,
    switches: Switches,
    kind: Option<Arc<KindCluster>>,
    death: watch::Sender<Option<Error>>,
    _watch: AbortOnDropHandle<()>,
}

/// What the pods of all workloads share.
pub(crate) struct Context<'a> {
    pub api: &'a Api,
    pub log: &'a Arc<Log>,
    pub expected_exits: &'a ExpectedExits,
    pub switches: &'a Switches,
    /// It is set if we can reach into the nodes.
    pub kind: Option<&'a Arc<KindCluster>>,
}

/// Where a workload's pods are found, and what cases call it.
#[derive(Clone)]
struct LogSource {
    name: String,
    api: Api,
    workload: Workload,
    selector: String,
}

impl Pods {
    /// The pods of each of the workloads that no host process replaces. The workloads must exist.
    pub async fn among(
        workloads: Vec<Workload>,
        request: &DeployRequest,
        context: &Context<'_>,
    ) -> Result<Vec<Self>, Error> {
        let start = |(name, workload, process)| Self::start(name, workload, process, context);
        try_join_all(Vec::from_iter(named(workloads, request).into_iter().map(start))).await
    }

    async fn start(
        name: String,
        workload: Workload,
        process: Option<&Process>,
        &Context { api, log, expected_exits, switches, kind }: &Context<'_>,
    ) -> Result<Self, Error> {
        let selector = workload.selector(api).await?.to_string();
        let source = LogSource { name, api: api.clone(), workload, selector };
        let restarts = Arc::new(Restarts::of(&source.list().await?, expected_exits.clone()));
        let (death, watching) =
            (watch::Sender::new(None), restarts.clone().first_death(source.clone()));
        Ok(Self {
            metrics: process.and_then(|process| process.metrics.clone()),
            logs: Mutex::new(Logs::new(source.clone(), log.clone())),
            restarts,
            wanted: Default::default(),
            scaling: Default::default(),
            switches: switches.clone(),
            kind: kind.cloned(),
            death: death.clone(),
            _watch: AbortOnDropHandle::new(tokio::spawn(async move {
                let cause = watching.await;
                death.send_modify(|first| _ = first.get_or_insert(cause));
            })),
            source,
        })
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    pub fn workload(&self) -> &Workload {
        &self.source.workload
    }

    /// Adds to the system's log all that the containers have written so far.
    pub async fn read_logs(&self) -> Result<(), Error> {
        // The pods are listed after the lock is taken, so that no restart can fall between the list
        // and the read.
        let mut logs = self.logs.lock().await;
        logs.read(&self.source.list().await?).await
    }

    /// Returns when a container has exited without being asked to.
    pub async fn died(&self) -> Error {
        _ = self.death.subscribe().wait_for(Option::is_some).await;
        let lost = || Error::Setup(format!("cannot watch {}", self.source.workload));
        self.death.borrow().clone().unwrap_or_else(lost)
    }

    /// The error for a container that has exited, if its kubelet has reported one. This lists the
    /// pods, since the watch may be behind.
    pub async fn death(&self) -> Result<Option<Error>, Error> {
        if !self.is_dead() {
            for pod in self.source.list().await? {
                if let Some(cause) = self.restarts.death_in(&pod, &self.source).await {
                    self.death.send_modify(|first| _ = first.get_or_insert(cause));
                }
            }
        }
        Ok(self.death.borrow().clone())
    }

    pub fn is_dead(&self) -> bool {
        self.death.borrow().is_some()
    }

    /// Fetches the metrics of each replica. They come through the API server, so that we need no
    /// route to the pods.
    pub async fn scrape(&self) -> Result<Vec<Scrape>, Error> {
        let Some(Endpoint { port, path, scheme }) = &self.metrics else { return Ok(Vec::new()) };
        let scheme = if *scheme == Scheme::Https { "https" } else { "http" };
        let path = path.as_deref().unwrap_or("/metrics").trim_start_matches('/');
        let mut scrapes = Vec::new();
        for pod in self.source.list().await?.iter().filter(|pod| is_live(pod)) {
            let name = pod.name_any();
            let url =
                self.source.path(&format!("{scheme}:{name}:{port}"), &format!("proxy/{path}"));
            let reply = self.source.api.send(&Request::get(url).accept("text/plain, */*")).await;
            let reply = reply.doing(format_args!("read the metrics of pod {name}"))?;
            let text = String::from_utf8_lossy(&reply.body).into_owned();
            scrapes.push(Scrape { instance: pod.uid().unwrap_or(name), text });
        }
        if scrapes.is_empty() {
            return Err(Error::Setup(format!("{} has no pod", self.source.workload)));
        }
        Ok(scrapes)
    }

    /// Waits until each pod is Ready.
    pub async fn ready(&self) -> Result<(), Error> {
        let mut backoff = Backoff::up_to(Duration::from_millis(50));
        loop {
            let pods = self.source.list().await?;
            let mut live = pods.iter().filter(|pod| is_live(pod));
            if Some(live.clone().count()) >= *locked(&self.wanted) && live.all(is_ready) {
                locked(&self.wanted).take_if(|wanted| *wanted > 0);
                // This notes the restarts that are expected, while they still are.
                return self.death().await?.map_or(Ok(()), Err);
            }
            backoff.pause().await;
        }
    }

    /// Deletes one pod or all, and returns when they are gone and as many as before are Ready.
    pub async fn restart(&self, replica: Option<&str>, deadline: Instant) -> Result<(), Error> {
        let mut waiting_for = "its pods have not stopped".to_owned();
        let replace = async {
            let mut old = self.source.list().await?;
            let wanted = old.iter().filter(|pod| is_live(pod)).count();
            old.retain(|pod| !has_ended(pod) && replica.is_none_or(|it| it == pod.name_any()));
            if !old.iter().any(is_live) {
                let workload = &self.source.workload;
                return Err(Error::Setup(format!("{workload} has no pod to restart")));
            }
            self.keeping_logs(self.kill(&old)).await?;
            let mut backoff = Backoff::up_to(Duration::from_millis(50));
            loop {
                let now = self.source.list().await?;
                let ready = now.iter().filter(|pod| is_live(pod) && is_ready(pod)).count();
                waiting_for =
                    match now.iter().find(|pod| old.iter().any(|old| old.uid() == pod.uid())) {
                        Some(pod) => format!("its old pod {} is still there", pod.name_any()),
                        None if ready < wanted => format!("{ready} of its {wanted} pods are Ready"),
                        None => return Ok(()),
                    };
                backoff.pause().await;
            }
        };
        let replaced = tokio::time::timeout_at(deadline, replace).await;
        replaced.map_err(|_| {
            Error::Unanswered(format!(
                "`{}` is not back after its restart: {waiting_for}",
                self.name()
            ))
        })?
    }

    /// Does `work`, which may delete pods, and copies the logs of those to their end.
    pub async fn keeping_logs<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let mut logs = self.logs.lock().await;
        let mut following = logs.follow(&self.source.list().await?).await;
        let done = work.await?;
        let mut staying = self.source.list().await?;
        staying.retain(|pod| pod.metadata.deletion_timestamp.is_none());
        following.retain(|(container, _)| !container.is_in(&staying));
        logs.finish(following).await;
        Ok(done)
    }

    /// Returns the pods that are meant to be serving.
    pub async fn live(&self) -> Result<Vec<Pod>, Error> {
        Ok(self.source.list().await?.into_iter().filter(is_live).collect())
    }
}

impl LogSource {
    fn pods(&self) -> kube::Api<Pod> {
        kube::Api::namespaced(self.api.client().clone(), &self.workload.namespace)
    }

    fn path(&self, pod: &str, subresource: &str) -> String {
        format!("/api/v1/namespaces/{}/pods/{pod}/{subresource}", self.workload.namespace)
    }

    async fn list(&self) -> Result<Vec<Pod>, Error> {
        let listed = self.pods().list(&ListParams::default().labels(&self.selector)).await;
        let mut pods = listed.doing(format_args!("list the pods of {}", self.workload))?.items;
        pods.retain(|pod| owns(&self.workload, pod));
        Ok(pods)
    }
}

/// Returns the workloads that no host process replaces, each with the name by which cases know it.
fn named(
    workloads: Vec<Workload>,
    request: &DeployRequest,
) -> Vec<(String, Workload, Option<&Process>)> {
    let replaced =
        |process: &Process| Workload::of(process.replaces.as_ref()?.find(&request.manifests)?);
    let on_host = |process: &Process| {
        request.programs.launches.iter().any(|it| it.process.name == process.name)
    };
    let processes = &request.spec.processes;
    let named = (processes.iter().filter(|process| !on_host(process)))
        .filter_map(|process| Some((replaced(process)?, Some(process))))
        .filter(|(workload, _)| workloads.contains(workload));
    let others = (workloads.iter())
        .filter(|&workload| !processes.iter().any(|it| replaced(it).as_ref() == Some(workload)))
        .cloned();
    let mut taken: BTreeSet<_> = processes.iter().map(|it| it.name.0.clone()).collect();
    (named.chain(others.map(|workload| (workload, None))))
        .map(|(workload, process)| {
            let name = match process {
                Some(process) => process.name.0.clone(),
                None if taken.insert(workload.name.clone()) => workload.name.clone(),
                None => workload.to_string(),
            };
            (name, workload, process)
        })
        .collect()
}

/// Whether the pod belongs to the workload. Its selector can also match the pods of a Job, or of
/// another workload.
fn owns(Workload { kind, namespace, name }: &Workload, pod: &Pod) -> bool {
    let (kind, name) = match (kind, pod.labels().get("pod-template-hash")) {
        (Kind::Deployment, Some(hash)) => ("ReplicaSet", format!("{name}-{hash}")),
        _ => (kind.name(), name.clone()),
    };
    pod.metadata.namespace.as_ref() == Some(namespace)
        && pod.owner_references().iter().any(|owner| owner.kind == kind && owner.name == name)
}

/// Whether the pod has ended for good. An evicted pod stays until somebody deletes it, and deleting
/// it brings no replacement.
pub(super) fn has_ended(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    matches!(phase, Some("Failed" | "Succeeded"))
}

pub(super) fn is_live(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_none() && !has_ended(pod)
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}
