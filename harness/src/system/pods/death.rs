//! Detects a workload's container that has exited without being asked to.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::ResourceExt;
use kube::runtime::{WatchStreamExt, watcher};

use super::{LogSource, containers};
use crate::support::error::Error;
use crate::system::ready::previous_log;

/// The restart count of each container when the workload became ready, by pod UID and container
/// name.
pub(super) struct Restarts(BTreeMap<(Option<String>, String), i32>);

impl Restarts {
    pub fn of(pods: &[Pod]) -> Self {
        let counts = (pods.iter()).flat_map(|pod| {
            containers(pod).map(|it| ((pod.uid(), it.name.clone()), it.restart_count))
        });
        Self(counts.collect())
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
        let restarted = |it: &&ContainerStatus| {
            it.restart_count > self.0.get(&(pod.uid(), it.name.clone())).copied().unwrap_or(0)
        };
        let container = containers(pod).find(restarted).filter(|_| source.owns(pod))?;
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
