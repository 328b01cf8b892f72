//! Why a pod is not ready, and whether waiting can help. No I/O.

use std::fmt;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ContainerStateWaiting, ContainerStatus, Pod};
use kube::ResourceExt;

use crate::api::container_statuses;

/// The reasons for which a container will not start however long we wait. A kubelet gives them
/// after two crashes or a failed pull. A missing Secret is not among them, because another part of
/// the system may be about to create it.
const FATAL_REASONS: [&str; 4] =
    ["CrashLoopBackOff", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"];

/// A container that is waiting.
pub(super) struct Stuck {
    pub pod: String,
    pub container: String,
    pub has_run: bool,
    cause: String,
}

impl fmt::Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "container {} of pod {}: {}", self.container, self.pod, self.cause)
    }
}

/// A run of a container that ended badly.
#[derive(PartialEq)]
pub(super) struct Failure {
    pub pod: String,
    pub container: String,
    /// Whether its log is that of the container's previous run.
    pub has_restarted: bool,
    restarts: i32,
    code: i32,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "container {} of pod {} exited with {}", self.container, self.pod, self.code)
    }
}

pub(super) fn failure(pod: &Pod) -> Option<Failure> {
    container_statuses(pod).find_map(|container| {
        let states = [(false, &container.state), (true, &container.last_state)];
        states.into_iter().find_map(|(has_restarted, state)| {
            let code = state.as_ref()?.terminated.as_ref()?.exit_code;
            (code != 0).then(|| Failure {
                pod: pod.name_any(),
                container: container.name.clone(),
                has_restarted,
                restarts: container.restart_count,
                code,
            })
        })
    })
}

/// Returns the labels that tell one template of a workload from another.
pub(crate) fn revision(pod: &Pod) -> [Option<String>; 2] {
    ["pod-template-hash", "controller-revision-hash"].map(|label| pod.labels().get(label).cloned())
}

/// The live pods that have the same template as the newest, since older ones are being replaced.
pub(super) fn newest_revision(mut pods: Vec<Arc<Pod>>) -> Vec<Arc<Pod>> {
    pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
    let newest = pods.iter().max_by_key(|pod| pod.creation_timestamp()).map(|pod| revision(pod));
    pods.retain(|pod| Some(revision(pod)) == newest);
    pods
}

/// A container that will not start however long we wait.
pub(super) fn stuck(pod: &Pod) -> Option<Stuck> {
    waiting(pod)
        .find(|(_, waiting)| {
            waiting.reason.as_deref().is_some_and(|reason| FATAL_REASONS.contains(&reason))
        })
        .map(|(container, waiting)| describe(pod, container, waiting))
}

/// What keeps the pod from being ready.
pub(super) fn waiting_for(pod: &Pod) -> Option<String> {
    if let Some((container, waiting)) = waiting(pod).next() {
        return Some(describe(pod, container, waiting).to_string());
    }
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    let unmet = ["PodScheduled", "Ready"].into_iter().find_map(|type_| {
        conditions.iter().find(|condition| condition.type_ == type_ && condition.status != "True")
    })?;
    let words = [
        Some(format!("pod {} is not {}", pod.name_any(), unmet.type_.trim_start_matches("Pod"))),
        unmet.reason.clone(),
        unmet.message.clone(),
    ];
    Some(words.into_iter().flatten().collect::<Vec<_>>().join(": "))
}

fn waiting(pod: &Pod) -> impl Iterator<Item = (&ContainerStatus, &ContainerStateWaiting)> {
    container_statuses(pod)
        .filter_map(|container| Some((container, container.state.as_ref()?.waiting.as_ref()?)))
}

fn describe(pod: &Pod, container: &ContainerStatus, waiting: &ContainerStateWaiting) -> Stuck {
    let last = container.last_state.as_ref().and_then(|state| state.terminated.as_ref());
    let ended = last.map(|last| {
        format!(
            "it last exited with {} ({})",
            last.exit_code,
            last.reason.as_deref().unwrap_or("no reason")
        )
    });
    let words = [waiting.reason.clone(), waiting.message.clone(), ended];
    Stuck {
        pod: pod.name_any(),
        container: container.name.clone(),
        has_run: last.is_some(),
        cause: words.into_iter().flatten().collect::<Vec<_>>().join(": "),
    }
}
