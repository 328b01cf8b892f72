//! Looks for the reason why calls failed open, in the webhook's CA bundle, Service and endpoints.

use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::discovery::v1::{Endpoint, EndpointSlice};

use super::failure_cause::FailureCause;
use super::inventory::{Hook, List};
use super::proof::HookStatus;
use crate::api::versions;
use crate::api::{Api, Request};

pub(super) async fn explain(api: &Api, hook: &Hook) -> Option<HookStatus> {
    let failing =
        |cause, why| Some(HookStatus::Failing(cause, format!("calls fail open, and {why}")));
    let config = &hook.spec.client_config;
    let bundle = config.ca_bundle.as_ref().map(|bundle| String::from_utf8_lossy(&bundle.0));
    if bundle.is_some_and(|text| !text.is_empty() && !text.contains("BEGIN CERTIFICATE")) {
        return failing(FailureCause::WrongCa, "its caBundle holds no certificate".to_owned());
    }
    let (service, backend) = (config.service.as_ref()?, hook.backend());
    let (namespace, name) = (&service.namespace, &service.name);
    let found = api.resource("v1", "Service").await.ok()?;
    let Some(found) = api.get(&found, Some(namespace), name).await.ok()? else {
        return failing(FailureCause::NoService, format!("there is no Service {backend}"));
    };
    if serde_json::from_value::<Service>(found.0).ok()?.spec?.external_name.is_some() {
        return None;
    }
    let slices = api.resource("discovery.k8s.io/v1", "EndpointSlice").await.ok()?;
    let slices = Request::get(slices.path(Some(namespace), None))
        .with("labelSelector", format!("kubernetes.io/service-name={name}"));
    let slices: List<EndpointSlice> = api.send(&slices).await.ok()?.json().ok()?;
    let lists = slices.items.into_iter().flatten().map(|slice| slice.endpoints);
    let mut endpoints = lists.filter_map(versions::read::<Vec<Endpoint>>).flatten();
    if endpoints.any(|endpoint| endpoint.conditions.and_then(|c| c.ready) != Some(false)) {
        return None;
    }
    failing(FailureCause::NoEndpoint, format!("the Service {backend} has no ready endpoint"))
}
