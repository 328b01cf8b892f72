//! Detects a workload's container that has exited without being asked to.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::ResourceExt;
use kube::runtime::{WatchStreamExt, watcher};

use super::{LogSource, owns};
use crate::api::container_statuses;
use crate::support::error::Error;
use crate::support::sync::locked;
use crate::system::kubelet::exits::ExpectedExits;
use crate::system::ready::previous_log;

pub(super) struct Restarts {
    /// The restart count of each container that is no fault, by pod UID and container name.
    known: Mutex<BTreeMap<(Option<String>, String), i32>>,
    expected: ExpectedExits,
}

impl Restarts {
    /// The pods' restarts so far are no fault, since the workload has only just become ready.
    pub fn of(pods: &[Pod], expected: ExpectedExits) -> Self {
        let restarts = Self { known: Mutex::default(), expected };
        pods.iter().for_each(|pod| restarts.excuse(pod));
        restarts
    }

    fn excuse(&self, pod: &Pod) {
        let mut known = locked(&self.known);
        for container in container_statuses(pod) {
            let count = known.entry((pod.uid(), container.name.clone())).or_default();
            *count = container.restart_count.max(*count);
        }
    }

    /// Watches the pods until a container restarts, and returns the error that describes it.
    pub async fn first_death(self: Arc<Self>, source: LogSource) -> Error {
        let selected = watcher::Config::default().labels(&source.selector);
        let mut pods = pin!(watcher(source.pods(), selected).default_backoff().applied_objects());
        loop {
            if let Some(Ok(pod)) = pods.next().await
                && let Some(death) = self.death_in(&pod, &source).await
            {
                return death;
            }
        }
    }

    pub async fn death_in(&self, pod: &Pod, source: &LogSource) -> Option<Error> {
        if self.expected.includes_replica(&source.name, &pod.name_any()) {
            self.excuse(pod);
        }
        let restarted = |it: &&ContainerStatus| {
            it.restart_count
                > locked(&self.known).get(&(pod.uid(), it.name.clone())).copied().unwrap_or(0)
        };
        let container =
            container_statuses(pod).find(restarted).filter(|_| owns(&source.workload, pod))?;
        let last = container.last_state.as_ref().and_then(|state| state.terminated.as_ref());
        let code = last.map(|last| format!(" with {}", last.exit_code)).unwrap_or_default();
        let log = previous_log(&source.pods(), &pod.name_any(), &container.name).await;
        Some(Error::Setup(format!(
            "`{}` died: container {} of pod {} exited{code}{log}",
            source.name,
            container.name,
            pod.name_any(),
        )))
    }
}
