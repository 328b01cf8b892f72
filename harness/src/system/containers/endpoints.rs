//! Waits for the controllers that write a Service's endpoints, which lag behind a pod's status.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Endpoints, ObjectReference, Pod};
use k8s_openapi::api::discovery::v1::{Endpoint, EndpointSlice};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use crate::api::versions;
use crate::support::backoff::Backoff;

/// Returns when no Service's endpoints say otherwise than that the pod is `ready`, or is not.
pub(super) async fn agree(client: &Client, pod: &Pod, ready: bool) {
    let mut backoff = Backoff::up_to(Duration::from_millis(25));
    while !do_agree(client, pod, ready).await.unwrap_or(false) {
        backoff.pause().await;
    }
}

async fn do_agree(client: &Client, pod: &Pod, ready: bool) -> kube::Result<bool> {
    let namespace = pod.namespace().unwrap_or_default();
    let is_pod =
        |target: &Option<ObjectReference>| target.as_ref().is_some_and(|it| it.uid == pod.uid());
    let slices = Api::<EndpointSlice>::namespaced(client.clone(), &namespace);
    for slice in slices.list(&ListParams::default()).await? {
        let all = versions::read::<Vec<Endpoint>>(slice.endpoints.clone()).unwrap_or_default();
        let own = all.iter().filter(|endpoint| is_pod(&endpoint.target_ref));
        for conditions in own.filter_map(|endpoint| endpoint.conditions.as_ref()) {
            // Kubernetes sets `serving` from 1.22 on.
            if conditions.serving.or(conditions.ready) != Some(ready) {
                return Ok(false);
            }
            // A Service may publish pods that are not ready. For the others, API servers before 1.34
            // read the Endpoints, which another controller writes.
            let service = slice.labels().get("kubernetes.io/service-name");
            let Some(service) = service.filter(|_| conditions.ready == Some(ready)) else {
                continue;
            };
            let endpoints = Api::<Endpoints>::namespaced(client.clone(), &namespace);
            let subsets = endpoints.get_opt(service).await?.and_then(|it| it.subsets);
            let contrary = subsets.into_iter().flatten().flat_map(|subset| match ready {
                true => subset.not_ready_addresses,
                false => subset.addresses,
            });
            if contrary.flatten().any(|address| is_pod(&address.target_ref)) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
