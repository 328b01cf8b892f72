//! Takes pods on real nodes out of service, and brings them back.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use k8s_openapi::api::autoscaling::v1::Scale;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use serde_json::{Value, json};

use super::{Pods, has_ended, is_live};
use crate::api::Request;
use crate::cluster::kind::TaskAction;
use crate::format::system::{Disruption, StopSignal};
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::sync::locked;
use crate::system::kubelet::disruption::Disrupted;
use crate::system::ready::{Kind, Workload};

/// It keeps a deleted pod in its place, so that a StatefulSet or a DaemonSet makes no other.
const FINALIZER: &str = "seaworthy.dev/stopped";

/// What must be undone when a disruption ends. It is filled in before each thing is done.
pub(crate) struct Outage {
    pods: Arc<Pods>,
    switched: Option<Disrupted>,
    paused: Vec<Pod>,
    held: Option<Pod>,
    /// How many replicas the workload had, if it has been scaled down, and how many were taken.
    scaled_down: Option<(i32, i32)>,
}

impl Outage {
    pub fn new(pods: Arc<Pods>) -> Self {
        Self { pods, switched: None, paused: Vec::new(), held: None, scaled_down: None }
    }

    /// Takes one pod out of service, or stops them all.
    pub async fn begin(&mut self, replica: Option<&str>, how: Disruption) -> Result<(), Error> {
        let pods = self.pods.clone();
        let mut chosen = pods.live().await?;
        chosen.retain(|pod| replica.is_none_or(|name| name == pod.name_any()));
        match (how, replica, chosen.first()) {
            (_, Some(name), None) => Err(Error::Setup(format!("the pod {name} has gone"))),
            (Disruption::Stop(signal), None, _) => {
                pods.keeping_logs(self.stop_all(chosen, signal)).await
            }
            (Disruption::Stop(signal), _, Some(pod)) => {
                pods.keeping_logs(self.stop_one(pod, signal)).await
            }
            (_, _, pod) => {
                let none = || Error::Setup(format!("{} has no pod", pods.workload()));
                let pod = pod.ok_or_else(none)?;
                self.switched = Some(pods.switches.of(pod).set(how, Vec::new()).await?);
                if how == Disruption::Freeze {
                    self.paused.push(pod.clone());
                    pods.act(pod, TaskAction::Pause).await?;
                }
                Ok(())
            }
        }
    }

    async fn stop_all(&mut self, all: Vec<Pod>, signal: StopSignal) -> Result<(), Error> {
        let workload = self.pods.workload();
        if workload.kind == Kind::DaemonSet {
            return Err(Error::Setup(format!("{workload} can be stopped only a pod at a time")));
        }
        self.pause_before(&all, signal).await;
        self.scale_down(i32::MAX).await?;
        self.await_end(|_| true, signal).await
    }

    async fn stop_one(&mut self, pod: &Pod, signal: StopSignal) -> Result<(), Error> {
        let pods = self.pods.clone();
        if pods.workload().kind != Kind::Deployment {
            self.held = Some(pod.clone());
            pods.patch(pod, json!({"finalizers": [FINALIZER]})).await?;
            self.pause_before(std::slice::from_ref(pod), signal).await;
            pods.delete(pod, DeleteParams::default()).await?;
            return self.await_end(|it| it.uid() == pod.uid(), signal).await;
        }
        // A ReplicaSet deletes its cheapest pod, unless another is further from being Ready.
        let cost = json!({"controller.kubernetes.io/pod-deletion-cost": i32::MIN.to_string()});
        pods.patch(pod, json!({"annotations": cost})).await?;
        self.pause_before(std::slice::from_ref(pod), signal).await;
        let left = self.scale_down(1).await?;
        let mut backoff = Backoff::up_to(Duration::from_millis(50));
        loop {
            match pods.live().await? {
                live if live.iter().all(|it| it.uid() != pod.uid()) => break,
                live if live.len() > left => backoff.pause().await,
                _ => {
                    let name = pod.name_any();
                    return Err(Error::Setup(format!(
                        "cannot stop {name}: its ReplicaSet has removed another pod, which was not Ready"
                    )));
                }
            }
        }
        self.await_end(|it| it.uid() == pod.uid(), signal).await
    }

    async fn pause_before(&mut self, pods: &[Pod], signal: StopSignal) {
        if signal == StopSignal::Kill {
            self.paused.extend_from_slice(pods);
            self.pods.try_to(pods, TaskAction::Pause).await;
        }
    }

    /// Takes up to `most` replicas from the workload, and returns how many it has left.
    async fn scale_down(&mut self, most: i32) -> Result<usize, Error> {
        let _one_at_a_time = self.pods.scaling.lock().await;
        let had = self.pods.scale().await?;
        let taken = had.min(most);
        self.scaled_down = Some((had, taken));
        self.pods.scale_to(had - taken).await?;
        Ok((had - taken).unsigned_abs() as usize)
    }

    async fn await_end(
        &self,
        is_meant: impl Fn(&Pod) -> bool,
        signal: StopSignal,
    ) -> Result<(), Error> {
        let (mut backoff, mut killed) = (Backoff::up_to(Duration::from_millis(50)), Vec::new());
        loop {
            let mut left = self.pods.source.list().await?;
            left.retain(|pod| is_meant(pod) && !has_ended(pod));
            if left.is_empty() {
                return Ok(());
            }
            // A pod that is killed before it is deleted would be started again.
            left.retain(|pod| !is_live(pod) && !killed.contains(&pod.uid()));
            if signal == StopSignal::Kill {
                self.pods.kill_paused(&left).await?;
                killed.extend(left.iter().map(ResourceExt::uid));
            }
            backoff.pause().await;
        }
    }

    pub async fn end(self) -> Result<(), Error> {
        let Self { pods, switched, paused, held, scaled_down } = self;
        pods.try_to(&paused, TaskAction::Resume).await;
        drop(switched);
        if let Some(pod) = held {
            let others = pods.live().await?.iter().filter(|it| it.uid() != pod.uid()).count();
            locked(&pods.wanted).replace(others + 1);
            pods.patch(&pod, json!({"$deleteFromPrimitiveList/finalizers": [FINALIZER]})).await?;
        }
        if let Some((had, taken)) = scaled_down {
            let _one_at_a_time = pods.scaling.lock().await;
            // Another replica may have been stopped or started since.
            let now = if taken == had { 0 } else { pods.scale().await? };
            pods.scale_to(now + taken).await?;
        }
        Ok(())
    }
}

impl Pods {
    pub fn is_stopped(&self) -> bool {
        *locked(&self.wanted) == Some(0)
    }

    /// Deletes the pods. On kind they are paused first, so that they never see kubelet's SIGTERM.
    pub(super) async fn kill(&self, pods: &[Pod]) -> Result<(), Error> {
        self.try_to(pods, TaskAction::Pause).await;
        self.kill_paused(pods).await
    }

    async fn kill_paused(&self, pods: &[Pod]) -> Result<(), Error> {
        // With a grace period of zero the object would go at once, while its containers still ran.
        let deletions =
            pods.iter().map(|pod| self.delete(pod, DeleteParams::default().grace_period(1)));
        let deleted = try_join_all(Vec::from_iter(deletions)).await;
        if deleted.is_ok() {
            self.try_to(pods, TaskAction::Kill).await;
        }
        // Under cgroup v1, a paused process does not die until it is resumed.
        self.try_to(pods, TaskAction::Resume).await;
        deleted.map(drop)
    }

    async fn act(&self, pod: &Pod, action: TaskAction) -> Result<(), Error> {
        let beyond = || Error::Setup(format!("the node of {} is not ours", pod.name_any()));
        self.kind.as_ref().ok_or_else(beyond)?.act(pod, action).await
    }

    /// Acts where that can be done. The nodes may not be ours, and a container may have ended.
    async fn try_to(&self, pods: &[Pod], action: TaskAction) {
        join_all(Vec::from_iter(pods.iter().map(|pod| self.act(pod, action)))).await;
    }

    async fn delete(&self, pod: &Pod, options: DeleteParams) -> Result<(), Error> {
        let preconditions = Some(Preconditions { uid: pod.uid(), resource_version: None });
        let options = DeleteParams { preconditions, ..options };
        match self.source.pods().delete(&pod.name_any(), &options).await {
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
            deleted => deleted.map(drop).doing(format_args!("delete the pod {}", pod.name_any())),
        }
    }

    async fn patch(&self, pod: &Pod, metadata: Value) -> Result<(), Error> {
        let (name, patch) = (pod.name_any(), Patch::Strategic(json!({"metadata": metadata})));
        let patched = self.source.pods().patch(&name, &PatchParams::default(), &patch).await;
        patched.map(drop).doing(format_args!("patch the pod {name}"))
    }

    async fn scale(&self) -> Result<i32, Error> {
        let reply = self.source.api.send(&Request::get(self.scale_path())).await;
        let scale = reply.and_then(|it| it.json::<Scale>());
        let scale = scale.doing(format_args!("read {}", self.workload()))?;
        Ok(scale.spec.and_then(|spec| spec.replicas).unwrap_or_default())
    }

    async fn scale_to(&self, replicas: i32) -> Result<(), Error> {
        let patch = json!({"spec": {"replicas": replicas}});
        let scaled = self.source.api.send(&Request::merge_patch(self.scale_path(), &patch)).await;
        scaled.doing(format_args!("scale {}", self.source.workload))?;
        *locked(&self.wanted) = Some(replicas.unsigned_abs() as usize);
        Ok(())
    }

    fn scale_path(&self) -> String {
        let Workload { kind, namespace, name } = &self.source.workload;
        format!("/apis/apps/v1/namespaces/{namespace}/{}/{name}/scale", kind.plural())
    }
}
