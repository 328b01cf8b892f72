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

use super::{CONCURRENT_REQUESTS, CONTROLLER_TIMEOUT, Foreign, METADATA_ONLY, Manifest};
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

/// Returns when each CRD is Established, and discovery lists every version that it serves.
pub(super) async fn await_served(
    api: &Api,
    manifests: &[&Manifest],
    foreign: Foreign,
) -> Result<(), Error> {
    let waits: Vec<_> =
        manifests.iter().map(|manifest| await_one(api, manifest, foreign)).collect();
    stream::iter(waits).buffer_unordered(CONCURRENT_REQUESTS).try_collect::<()>().await?;
    api.forget_resources().await;
    Ok(())
}

async fn await_one(api: &Api, manifest: &Manifest, foreign: Foreign) -> Result<(), Error> {
    let object = &manifest.object;
    let waiting = format!("wait for the CRD {}", object.name());
    let resource = api.resource(object.api_version(), object.kind()).await.doing(&waiting)?;
    let path = resource.path(None, Some(object.name()));
    let deadline = Instant::now() + CONTROLLER_TIMEOUT;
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
        let lack = match definition.condition("Established", "True") {
            None => "Established",
            Some(_) if !definition.is_discovered(api).await.doing(&waiting)? => {
                "listed in discovery"
            }
            Some(_) => {
                if foreign == Foreign::Update {
                    skip_hold(api, &path, definition).await;
                }
                return Ok(());
            }
        };
        if Instant::now() > deadline {
            return Err(Error::Setup(format!(
                "the CRD {} is not {lack} after {CONTROLLER_TIMEOUT:?}",
                object.name()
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
