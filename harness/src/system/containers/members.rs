//! What cases ask of the system's workloads: whether they live and are ready, and their metrics.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures::future::{join_all, try_join_all};

use super::plan::Member;
use super::pod::RunningPod;
use super::state::State;
use super::{Kubelet, endpoints};
use crate::format::system::Disruption;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::sync::locked;
use crate::support::timeouts::scaled;
use crate::system::Scrape;
use crate::system::host::EXIT_TIMEOUT;
use crate::system::kubelet::probe::Check;

impl Kubelet {
    /// The names of the workloads that are meant to keep running.
    pub fn names(&self) -> Vec<String> {
        self.plan().members.iter().filter(|it| !it.source.ends).map(|it| it.name.clone()).collect()
    }

    /// Returns the pods of the system that are meant to be running, or only those of one workload.
    pub(super) fn pods(&self, name: Option<&str>) -> Vec<Arc<RunningPod>> {
        let is_meant =
            |member: &Member| !member.source.ends && name.is_none_or(|it| it == member.name);
        let pods = locked(&self.shared.pods);
        let pods = pods.values().map(|(pod, _)| pod).filter(|pod| !pod.deleted.is_cancelled());
        pods.filter(|pod| pod.member.as_ref().is_some_and(is_meant)).cloned().collect()
    }

    /// Waits until no container is between an exit and its readiness. From then on an exit is a fault.
    pub async fn mark_ready(&self) {
        let mut backoff = Backoff::up_to(Duration::from_millis(25));
        loop {
            let is_ready = |pod: &Arc<RunningPod>| {
                let (state, now) = (pod.state.borrow(), Some(Instant::now()));
                let mut lasting = state.containers.values().filter(|it| it.tree.is_some());
                pod.is_ready(&state) && lasting.all(|it| it.trusted_from <= now)
            };
            if self.pods(None).iter().all(is_ready) {
                return self.shared.is_ready.store(true, Ordering::SeqCst);
            }
            backoff.pause().await;
        }
    }

    pub fn is_dead(&self) -> bool {
        self.shared.died.borrow().is_some()
    }

    pub async fn died(&self) -> Error {
        _ = self.shared.died.subscribe().wait_for(Option::is_some).await;
        self.shared.died.borrow().clone().expect("a death is never withdrawn")
    }

    /// Returns the cause if a container has died unexpectedly, or is doing so right now.
    pub async fn death(&self) -> Result<Option<Error>, Error> {
        if !self.is_dead() {
            try_join_all(self.pods(None).iter().map(|pod| pod.judge_exits())).await?;
        }
        Ok(self.shared.died.borrow().clone())
    }

    /// Says why each pod that is not ready is not, with the log of its workload.
    pub fn why_not_ready(&self) -> Vec<String> {
        let mut pods = self.pods(None);
        pods.retain(|pod| !pod.is_ready(&pod.state.borrow()));
        let name =
            |pod: &RunningPod| pod.member.as_ref().map(|it| it.name.clone()).unwrap_or_default();
        pods.sort_by_key(|pod| name(pod));
        pods.dedup_by_key(|pod| name(pod));
        let explain = |pod: &Arc<RunningPod>| {
            let complaint =
                pod.state.borrow().containers.values().find_map(|it| it.complaint.clone());
            let complaint =
                complaint.map(|it| format!(": its probe fails: {it}")).unwrap_or_default();
            format!(
                "`{}` is not ready{complaint}; {}",
                name(pod),
                self.shared.log.quote(&name(pod))
            )
        };
        pods.iter().map(explain).collect()
    }

    /// Waits until each pod of the workload is ready after its last restart, and its Services say so.
    /// A pod that a step has taken out of service is left out.
    pub async fn ready(&self, name: &str) {
        let ready = async |pod: &Arc<RunningPod>| {
            let mut shown = pod.shown.subscribe();
            let is_ready = |shown: &State| pod.is_ready(shown) && pod.is_ready(&pod.state.borrow());
            let is_routed = async {
                _ = shown.wait_for(is_ready).await;
                let object = pod.object.borrow().clone();
                endpoints::agree(self.shared.cluster.api.client(), &object, true).await;
            };
            pod.deleted.run_until_cancelled(is_routed).await;
        };
        let pods = self.pods(Some(name));
        join_all(pods.iter().filter(|pod| pod.switch.get().is_none()).map(ready)).await;
    }

    pub async fn scrape(&self, name: &str) -> Result<Vec<Scrape>, Error> {
        let member = self.plan().members.iter().find(|member| member.name == name).cloned();
        let Some((process, container)) = &member.and_then(|member| member.process) else {
            return Ok(Vec::new());
        };
        let Some(endpoint) = &process.metrics else { return Ok(Vec::new()) };
        let mut scrapes = Vec::new();
        let is_stopped = |pod: &RunningPod| matches!(pod.switch.get(), Some(Disruption::Stop(_)));
        for pod in self.pods(Some(name)).into_iter().filter(|pod| !is_stopped(pod)) {
            let running = || {
                let state = pod.state.borrow();
                let record = state.containers.get(container);
                let record = record.filter(|it| it.tree.is_some() && !state.is_frozen)?;
                state.inside.clone().zip(record.status.container_id.clone())
            };
            let stopped = || Error::Setup(format!("pod {} of `{name}` is not running", pod.name()));
            let (inside, instance) = running().ok_or_else(stopped)?;
            let text =
                Check::metrics(endpoint, inside, self.shared.admin_token.as_deref())?.run().await?;
            running().filter(|(_, now)| *now == instance).ok_or_else(stopped)?;
            scrapes.push(Scrape { instance, text });
        }
        match scrapes.is_empty() {
            true => Err(Error::Setup(format!("`{name}` has no pod"))),
            false => Ok(scrapes),
        }
    }
}

impl RunningPod {
    /// Whether the pod is ready in this state, and no restart that was asked for is still to come.
    fn is_ready(&self, state: &State) -> bool {
        let asked = *self.restarts.borrow();
        let mut records = self.spec.containers.iter().map(|it| &state.containers[&it.name]);
        state.is_ready(&self.spec) && records.all(|it| it.logs.is_empty() || it.asked == asked)
    }

    /// Returns when each exit that has begun by now has been judged.
    async fn judge_exits(&self) -> Result<(), Error> {
        let looking = format!("tell whether pod {} is alive", self.name());
        let records = self.state.borrow().containers.clone();
        for (name, tree) in records.iter().filter_map(|(name, it)| Some((name, it.tree?))) {
            if tokio::task::spawn_blocking(move || tree.is_child_ending()).await.doing(&looking)? {
                let mut states = self.state.subscribe();
                let judged = async {
                    drop(states.wait_for(|it| it.containers[name].tree != Some(tree)).await)
                };
                tokio::time::timeout(scaled(EXIT_TIMEOUT), judged).await.doing(&looking)?;
            }
        }
        Ok(())
    }

    /// Clears up after a pod whose object has gone, and whose containers are dead.
    pub(super) fn forget(&self) {
        self.deleted.cancel();
        self.state.send_modify(|state| state.containers.values_mut().for_each(|it| it.tree = None));
        super::remove_files(&self.dir);
    }
}
