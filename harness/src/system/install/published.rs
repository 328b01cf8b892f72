//! Waits until the server describes custom kinds as their changed CRDs do.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::defined_kind;
use crate::api::{Api, DocumentCache, Object};
use crate::matching::{Schema, Schemas};
use crate::support::backoff::Backoff;
use crate::support::timeouts::scaled;

/// The server leaves a few fields out of what it publishes, so the wait must end by itself.
const PATIENCE: Duration = Duration::from_secs(10);

/// Returns when the published schemas have every field of these objects' CRDs. Until then, a check
/// on a new field would be refused as a typo.
pub(crate) async fn await_published(api: &Api, objects: &[Arc<Object>]) {
    let (documents, deadline) =
        (DocumentCache::<Schemas>::default(), Instant::now() + scaled(PATIENCE));
    let mut backoff = Backoff::up_to(Duration::from_millis(200));
    for (crd, (group, kind)) in objects.iter().filter_map(|it| Some((it, defined_kind(it)?))) {
        let versions = crd.0["spec"]["versions"].as_array().into_iter().flatten();
        for version in versions.filter(|version| version["served"] == true) {
            let api_version = format!("{group}/{}", version["name"].as_str().unwrap_or_default());
            let is_current = |schemas: &Schemas| {
                let published = schemas.of_kind(&api_version, kind);
                published.is_some_and(|it| has_fields(it, &version["schema"]["openAPIV3Schema"]))
            };
            let path = match api.has_openapi_v3().await {
                true => format!("/openapi/v3/apis/{api_version}"),
                false => "/openapi/v2".to_owned(),
            };
            while Instant::now() < deadline
                && !documents.get(api, &path, is_current).await.is_ok_and(|it| is_current(&it))
            {
                backoff.pause().await;
            }
        }
    }
}

fn has_fields(published: &Schema, defined: &Value) -> bool {
    // The server describes `metadata` in its own way.
    let fields = defined["properties"].as_object().into_iter().flatten();
    let mut fields = fields.filter(|(name, _)| *name != "metadata");
    fields.all(|(name, it)| published.properties.get(name).is_some_and(|own| has_fields(own, it)))
        && published.items.as_ref().is_none_or(|items| has_fields(items, &defined["items"]))
}
