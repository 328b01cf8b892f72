//! Waits until the kinds that CRDs define can be used.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinitionCondition as Condition, CustomResourceDefinitionNames,
    CustomResourceDefinitionStatus,
};
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{CONCURRENT_REQUESTS, Foreign, Installer, METADATA_ONLY, Manifest};
use crate::api::{Api, ApiError, Request};
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};

/// For this long after a CRD is Established, the server holds each create of its kind for as long
/// again.
const HOLD: Duration = Duration::from_secs(2);

/// A CRD without its schemas.
#[derive(Deserialize)]
struct Definition {
    metadata: ObjectMeta,
    spec: Spec,
    #[serde(default)]
    status: CustomResourceDefinitionStatus,
}

#[derive(Deserialize)]
struct Spec {
    group: String,
    names: CustomResourceDefinitionNames,
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    name: String,
    served: bool,
}

#[derive(Serialize)]
struct StatusPatch {
    metadata: ObjectMeta,
    status: CustomResourceDefinitionStatus,
}

/// What to do about a CRD whose conversion webhook has no valid CA bundle. The server does not
/// establish such a CRD, and it may be the system itself that writes the bundle.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WithoutCa {
    Skip,
    Wait,
}

/// Waits until each CRD is Established, and discovery lists every version that it serves. Returns
/// those that were skipped.
pub(super) async fn await_served(
    installer: &Installer<'_>,
    manifests: &[&Manifest],
    without_ca: WithoutCa,
) -> Result<Vec<Manifest>, Error> {
    if manifests.is_empty() {
        return Ok(Vec::new());
    }
    let deadline = Instant::now() + installer.timeout;
    let waits: Vec<_> =
        manifests.iter().map(|it| await_one(installer, it, without_ca, deadline)).collect();
    let skipped: Vec<_> =
        stream::iter(waits).buffer_unordered(CONCURRENT_REQUESTS).try_collect().await?;
    installer.api.forget_resources().await;
    Ok(skipped.into_iter().flatten().collect())
}

async fn await_one(
    &Installer { api, foreign, timeout, .. }: &Installer<'_>,
    manifest: &Manifest,
    without_ca: WithoutCa,
    deadline: Instant,
) -> Result<Option<Manifest>, Error> {
    let object = &manifest.object;
    let waiting = format!("wait for the CRD {}", object.name());
    let resource = api.resource(object.api_version(), object.kind()).await.doing(&waiting)?;
    let path = resource.path(None, Some(object.name()));
    // Discovery cannot be watched.
    let mut backoff = Backoff::up_to(Duration::from_millis(200));
    loop {
        let reply = api.send(&Request::get(&path)).await;
        let definition: Definition = reply.and_then(|reply| reply.json()).doing(&waiting)?;
        if let Some(conflict) = definition.condition("NamesAccepted", "False") {
            let cause = conflict.message.as_deref().unwrap_or_default();
            return Err(manifest
                .at
                .error(format_args!("the names of the CRD {} are taken: {cause}", object.name()))
                .into());
        }
        let unmet = definition.condition("Established", "False");
        if without_ca == WithoutCa::Skip
            && unmet.is_some_and(|it| it.reason.as_deref() == Some("InvalidCABundle"))
        {
            return Ok(Some(manifest.clone()));
        }
        let cause = unmet.and_then(|it| Some(format!(": {}", it.message.as_ref()?)));
        let lack = match definition.condition("Established", "True") {
            None => "Established",
            Some(_) if !definition.is_discovered(api).await.doing(&waiting)? => {
                "listed in discovery"
            }
            Some(_) => {
                if foreign == Foreign::Update {
                    skip_hold(api, &path, definition).await;
                }
                return Ok(None);
            }
        };
        if Instant::now() > deadline {
            return Err(Error::Setup(format!(
                "the CRD {} is not {lack} after {timeout:?}{}",
                object.name(),
                cause.unwrap_or_default()
            )));
        }
        backoff.pause().await;
    }
}

impl Definition {
    fn condition(&self, type_: &str, status: &str) -> Option<&Condition> {
        self.status
            .conditions
            .iter()
            .flatten()
            .find(|condition| condition.type_ == type_ && condition.status == status)
    }

    async fn is_discovered(&self, api: &Api) -> Result<bool, ApiError> {
        for version in self.spec.versions.iter().filter(|version| version.served) {
            let listed = api.resources_of(&format!("{}/{}", self.spec.group, version.name)).await?;
            if !listed.iter().any(|resource| resource.plural == self.spec.names.plural) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Moves the time of the Established condition back, so that the server holds no create. The hold
/// lets other API servers catch up, and our own clusters have only one server.
async fn skip_hold(api: &Api, path: &str, definition: Definition) {
    let mut conditions = definition.status.conditions.unwrap_or_default();
    let established = conditions.iter_mut().find(|condition| condition.type_ == "Established");
    let long_enough = Timestamp::now() - HOLD;
    let Some(time) = established
        .and_then(|condition| condition.last_transition_time.as_mut())
        .filter(|time| time.0 > long_enough)
    else {
        return;
    };
    time.0 = long_enough;
    let patch = StatusPatch {
        metadata: ObjectMeta {
            resource_version: definition.metadata.resource_version,
            ..ObjectMeta::default()
        },
        status: CustomResourceDefinitionStatus {
            conditions: Some(conditions),
            ..Default::default()
        },
    };
    let patch = serde_json::to_value(patch).expect("a status is plain data");
    if let Err(error) = api
        .send(&Request::merge_patch(format!("{path}/status"), &patch).accept(METADATA_ONLY))
        .await
    {
        tracing::debug!(%error, path, "the first creates will be held");
    }
}
