//! Finds the pods that `http` and `logs` reach through the API server.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::ResourceExt;
use kube::api::ListParams;

use crate::api::{ApiError, container_statuses};
use crate::cluster::nodes::RUNTIME;
use crate::engine::context::Context;
use crate::engine::fault::Fault;

/// Lists the pods that have this name, if there is one, and these labels.
pub(super) async fn list(
    context: &Context,
    namespace: &str,
    name: Option<&str>,
    labels: &BTreeMap<String, String>,
) -> Result<Vec<Pod>, Fault> {
    let pods = kube::Api::<Pod>::namespaced(context.environment.api.client().clone(), namespace);
    let mut choice = ListParams::default().labels_from(&labels.clone().into_iter().collect());
    choice.field_selector = name.map(|name| format!("metadata.name={name}"));
    Ok(pods.list(&choice).await.map_err(ApiError::unreachable)?.items)
}

pub(super) fn is_simulated(container: &ContainerStatus) -> bool {
    container.container_id.as_deref().is_some_and(|id| id.starts_with(RUNTIME))
}

/// Gives a fault if all of these pods are simulated, since their silence says nothing.
pub(super) fn require_real(pods: &[Pod]) -> Result<(), Fault> {
    let mut all = pods.iter().flat_map(container_statuses).peekable();
    match pods.first().filter(|_| all.peek().is_some() && all.all(is_simulated)) {
        Some(pod) => Err(Fault::inconclusive(format_args!(
            "the pod {} is only simulated, so no program runs in it",
            pod.name_any()
        ))),
        None => Ok(()),
    }
}
