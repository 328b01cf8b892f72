//! Tells a pod that says Ready too early from a Service that has yet to lead to it.
//!
//! The endpoints and kube-proxy follow a pod's readiness some time later, and calls fail meanwhile
//! just as if the pod were not listening. So the pod is first asked directly.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, Service};
use kube::ResourceExt;
use kube::core::Status;

use super::failure_cause::FailureCause;
use super::inventory::Inventory;
use super::{Options, Settings, prove_until};
use crate::api::{Api, ApiError, Request};
use crate::cluster::endpoints::target_port;
use crate::support::error::{Doing, Error};

/// Fails unless each of the Ready `pods` answers on the ports of its webhooks at the first try.
/// Then waits until the API server's calls reach them, and fails if one that does goes wrong.
pub(crate) async fn await_routes(
    api: &Api,
    settings: &Settings,
    pods: &[Pod],
    has_limited_rights: bool,
    timeout: Duration,
) -> Result<(), Error> {
    let inventory = match Inventory::default().reread(api).await {
        // A system that was installed with rights to one namespace has no webhook to look for.
        Err(error) if error.code() == Some(403) => return Ok(()),
        listed => listed.doing("list the webhooks")?,
    };
    let hooks = inventory.hooks.iter().filter(|it| !settings.excused.contains_key(it.name()));
    let called = hooks.filter_map(|hook| hook.spec.client_config.service.as_ref());
    let called =
        BTreeSet::from_iter(called.map(|it| (&it.namespace, &it.name, it.port.unwrap_or(443))));
    let mut backends = BTreeSet::new();
    for (namespace, name, port) in called {
        let near = Vec::from_iter(
            pods.iter().filter(|it| it.metadata.namespace.as_ref() == Some(namespace)),
        );
        if near.is_empty() {
            continue;
        }
        let services = kube::Api::<Service>::namespaced(api.client().clone(), namespace);
        let service =
            services.get_opt(name).await.doing(format_args!("read the Service {name}"))?;
        for pod in near {
            if let Some(port) = service.as_ref().and_then(|it| target_port(it, port, pod)) {
                require_serving(api, pod, port).await?;
                backends.insert(format!("{namespace}/{name}"));
            }
        }
    }
    if backends.is_empty() {
        return Ok(());
    }
    let options = Options {
        settings: settings.clone(),
        timeout,
        scratch: !has_limited_rights,
        only: Some(backends),
        expects_webhooks: false,
        has_limited_rights,
        awaits_only_routes: true,
    };
    prove_until(api, &options, std::future::pending()).await.map(drop)
}

/// Asks the pod through the API server's pod proxy, which needs no Service. Any answer will do.
async fn require_serving(api: &Api, pod: &Pod, port: i32) -> Result<(), Error> {
    let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name_any());
    let path = format!("/api/v1/namespaces/{namespace}/pods/https:{name}:{port}/proxy/");
    let what = format!("ask the pod {name} on its port {port}");
    let ask = async || match api.send(&Request::get(&path).accept("*/*")).await {
        Err(ApiError::Refused(status))
            if status.reason == "Forbidden" && status.details.is_some() =>
        {
            Err(ApiError::Refused(status)).doing(&what)
        }
        Err(ApiError::Refused(status)) => Ok(outage(&status)),
        answered => answered.map(|_| None).doing(&what),
    };
    let Some((cause, message)) = ask().await? else { return Ok(()) };
    // A server may also hang up on every request that is no admission review.
    if cause == FailureCause::HungUp && ask().await?.is_some_and(|(again, _)| again == cause) {
        return Err(Error::Setup(format!("cannot {what}, since it hangs up on a GET: {message}")));
    }
    Err(Error::Unanswered(format!(
        "the pod {name} says Ready, but does not serve its webhooks on port {port}: {message}"
    )))
}

/// Returns how the API server has failed to reach a pod, if that is what the status says. A pod that
/// wants a client certificate has been reached.
fn outage(status: &Status) -> Option<(FailureCause, String)> {
    let cause = FailureCause::of(&status.message);
    let is_outage =
        matches!(cause, FailureCause::Refused | FailureCause::Hang | FailureCause::HungUp);
    (status.reason == "ServiceUnavailable" && is_outage).then(|| (cause, status.message.clone()))
}
