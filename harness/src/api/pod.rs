//! What several layers read from a pod.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

/// Puts the statuses of a pod's containers in kubelet's order, which is by name. Those of init
/// containers stay in the order of the spec.
pub(crate) fn by_name(mut statuses: Vec<ContainerStatus>) -> Vec<ContainerStatus> {
    statuses.sort_by(|a, b| a.name.cmp(&b.name));
    statuses
}

/// Returns the statuses of its init containers, and then those of the others.
pub(crate) fn container_statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists =
        pod.status.iter().flat_map(|it| [&it.init_container_statuses, &it.container_statuses]);
    lists.flatten().flatten()
}

/// One run of a container, whose log its node has.
pub(crate) struct ContainerRun<'a> {
    pub name: &'a str,
    pub id: &'a str,
    /// Whether its log is asked for as `previous`.
    pub is_previous: bool,
    pub has_ended: bool,
}

/// Returns the run before the present one, and the present one, as far as there are such.
pub(crate) fn container_runs(status: &ContainerStatus) -> impl Iterator<Item = ContainerRun<'_>> {
    let name = status.name.as_str();
    let last = status.last_state.as_ref().and_then(|state| state.terminated.as_ref());
    let previous = last.and_then(|it| it.container_id.as_deref());
    let previous = previous.map(|id| ContainerRun { name, id, is_previous: true, has_ended: true });
    let state = status.state.as_ref().filter(|state| state.waiting.is_none());
    let present = state.zip(status.container_id.as_deref()).map(|(state, id)| ContainerRun {
        name,
        id,
        is_previous: false,
        has_ended: state.terminated.is_some(),
    });
    previous.into_iter().chain(present)
}
