//! Proves that aggregated APIs answer through the API server.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::ResourceExt;
use kube::api::ListParams;

use super::Settings;
use crate::api::{Api, Object, Request};
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::progress::Progress;

/// Proves the APIServices among `objects`, and any others that lead to one of `services`. Each must
/// answer a request for its kinds, which the API server passes on to the backend.
pub(super) async fn prove(
    api: &Api,
    settings: &Settings,
    objects: &[&Object],
    services: &[String],
    timeout: Duration,
    progress: &Progress,
) -> Result<(), Error> {
    let registry = kube::Api::<APIService>::all(api.client().clone());
    let own = objects.iter().filter(|it| it.kind() == "APIService");
    let own = own.filter(|it| !it.0["spec"]["service"].is_null());
    let mut names: BTreeSet<String> = own.map(|it| it.name().to_owned()).collect();
    if !services.is_empty() {
        // The server labels those that it registers for its own kinds.
        let others = ListParams::default().labels("!kube-aggregator.kubernetes.io/automanaged");
        let listed = match registry.list(&others).await {
            Err(kube::Error::Api(status)) if status.code == 403 => Vec::new(),
            listed => listed.doing("list the APIServices")?.items,
        };
        let is_ours = |it: &&APIService| backend(it).is_some_and(|it| services.contains(&it));
        names.extend(listed.iter().filter(is_ours).map(ResourceExt::name_any));
    }
    names.retain(|name| !settings.excused.contains_key(name));
    if names.is_empty() {
        return Ok(());
    }
    progress.live("proving APIServices");
    let mut down = String::new();
    let answers = join_all(names.iter().map(|name| await_answer(api, name, timeout))).await;
    for (name, answer) in names.iter().zip(answers) {
        let Err(error) = answer else { continue };
        let found = registry.get(name).await.ok().and_then(|it| it.status?.conditions);
        let unmet = found.into_iter().flatten().find(|it| it.status != "True");
        down +=
            &format!("\n  APIService {name}: {}", unmet.and_then(|it| it.message).unwrap_or(error));
    }
    if !down.is_empty() {
        return Err(Error::Unanswered(format!("not ready after {timeout:?}:{down}")));
    }
    api.forget_resources().await;
    progress.stage(format_args!("APIServices answered: {}", Vec::from_iter(names).join(", ")));
    Ok(())
}

/// Returns the `NAMESPACE/NAME` of its Service.
fn backend(api_service: &APIService) -> Option<String> {
    let service = api_service.spec.as_ref()?.service.as_ref()?;
    Some(format!("{}/{}", service.namespace.as_ref()?, service.name.as_ref()?))
}

/// The name of an APIService is its version and its group. Returns the last error at the timeout.
async fn await_answer(api: &Api, name: &str, timeout: Duration) -> Result<(), String> {
    let (version, group) = name.split_once('.').unwrap_or((name, ""));
    let kinds = Request::get(format!("/apis/{group}/{version}"));
    let mut last = "it does not answer".to_owned();
    let answered = tokio::time::timeout(timeout, async {
        let mut backoff = Backoff::up_to(Duration::from_millis(100));
        while let Err(error) = api.send(&kinds).await {
            last = error.to_string();
            backoff.pause().await;
        }
    });
    answered.await.map_err(|_| last)
}
