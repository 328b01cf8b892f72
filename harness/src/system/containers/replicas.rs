//! What steps do to single pods of the system's workloads.

use std::sync::Arc;

use super::pod::RunningPod;
use super::state::State;
use super::{Kubelet, endpoints};
use crate::format::system::{Disruption, HttpCall, HttpReply};
use crate::support::error::Error;
use crate::system::Replica;
use crate::system::kubelet::disruption::Disrupted;
use crate::system::kubelet::probe;

impl Kubelet {
    pub fn replicas(&self) -> Vec<Replica> {
        let describe = |pod: Arc<RunningPod>| {
            let state = pod.state.borrow();
            // A container that has never run is only simulated, or is yet to start.
            let records = pod.spec.containers.iter().map(|it| &state.containers[&it.name]);
            let starts = records.filter(|it| it.began.is_some()).map(|it| it.tree.and(it.began));
            let since = starts.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
            Some(Replica::local(&pod.member.as_ref()?.name, &pod.name(), since, pod.switch.get()))
        };
        self.pods(None).into_iter().filter_map(describe).collect()
    }

    fn replica(&self, process: &str, name: &str) -> Result<Arc<RunningPod>, Error> {
        let found = self.pods(Some(process)).into_iter().find(|pod| pod.name() == name);
        found.ok_or_else(|| Error::Setup(format!("the pod {name} of `{process}` has gone")))
    }

    /// Kills the containers of one of the workload's pods, or of all. [`Self::ready`] then waits
    /// for them.
    pub fn restart(&self, process: &str, replica: Option<&str>) -> Result<(), Error> {
        let pods = match replica {
            Some(name) => vec![self.replica(process, name)?],
            None => self.pods(Some(process)),
        };
        pods.iter().for_each(|pod| pod.restarts.send_modify(|restarts| *restarts += 1));
        let none = || Error::Setup(format!("`{process}` has no pod to restart"));
        pods.first().map(drop).ok_or_else(none)
    }

    /// Takes a pod out of service. A stopped or frozen one has left its Services when this returns.
    pub async fn disrupt(
        &self,
        process: &str,
        replica: &str,
        how: Disruption,
    ) -> Result<Disrupted, Error> {
        let pod = self.replica(process, replica)?;
        let running = pod.state.borrow().containers.values().filter_map(|it| it.tree).collect();
        let disrupted = pod.switch.set(how, running).await?;
        let has_effect = |shown: &State| match how {
            Disruption::Stop(_) => {
                pod.spec.containers.iter().all(|it| shown.containers[&it.name].tree.is_none())
            }
            Disruption::Freeze | Disruption::Disconnect => shown.is_frozen,
        };
        let is_out = async {
            _ = pod.shown.subscribe().wait_for(has_effect).await;
            let object = pod.object.borrow().clone();
            endpoints::agree(self.shared.cluster.api.client(), &object, false).await;
        };
        if how != Disruption::Disconnect {
            pod.deleted.run_until_cancelled(is_out).await;
        }
        Ok(disrupted)
    }

    pub async fn send(
        &self,
        process: &str,
        replica: &str,
        call: &HttpCall,
    ) -> Result<HttpReply, Error> {
        let inside = self.replica(process, replica)?.state.borrow().inside.clone();
        let unstarted = || Error::Unanswered(format!("the pod {replica} has no network yet"));
        probe::send(call, &*inside.ok_or_else(unstarted)?).await
    }
}
