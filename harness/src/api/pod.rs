//! What several layers read from a pod.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

/// Returns the statuses of its init containers, and then those of the others.
pub(crate) fn container_statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists =
        pod.status.iter().flat_map(|it| [&it.init_container_statuses, &it.container_statuses]);
    lists.flatten().flatten()
}
