//! Writes objects as KUTTL does. An apply creates an object or else merge-patches it, and a delete
//! waits until the object has gone.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::DeleteParams;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::Running;
use crate::api::{ApiError, CASE_MANAGER, Collection, Object, ObjectRef, Request, Resource};
use crate::engine::fault::Fault;
use crate::engine::steps::denial::refusal;
use crate::engine::steps::foreign::{await_gone, patch_own};
use crate::engine::steps::store;
use crate::format::pattern::Pattern;
use crate::history::selecting;
use crate::support::backoff::Backoff;
use crate::support::timeouts::scaled;

impl Running<'_> {
    /// Unlike our own `apply`, this writes no status and lets unknown fields pass.
    pub(super) async fn apply(&self, object: &Pattern) -> Result<(), Fault> {
        let (context, selector) = (self.context, &object.selector);
        let deadline = Instant::now() + scaled(self.test.rules.timeout);
        let resource = context.new_resource(&selector.source, &object.at, Instant::now()).await?;
        let what = format!("apply {selector}");
        let mut backoff = Backoff::up_to(Duration::from_millis(100));
        let stored = loop {
            let sent = timeout_at(deadline, self.store(&resource, object)).await;
            match sent.unwrap_or_else(|elapsed| Err(ApiError::unreachable(elapsed))) {
                // Someone else has created it meanwhile.
                Err(error) if error.code() == Some(409) => backoff.pause().await,
                stored => break stored.map_err(|error| refusal(&what, &error))?,
            }
        };
        context.created_objects.touched(&stored);
        if let Some(crd) = (stored.kind() == "CustomResourceDefinition")
            .then(|| CustomResourceDefinition::deserialize(&stored.0).ok())
            .flatten()
        {
            context.environment.forget_kinds().await;
            // KUTTL awaits only the suite's CRDs. A test may assert that one is not accepted.
            let served = crd.spec.versions.iter().filter(|it| it.served && context.row.is_setup);
            for version in served {
                let api_version = format!("{}/{}", crd.spec.group, version.name);
                let kind = crd.spec.names.kind.clone();
                let source = Collection { api_version, kind, namespace: None };
                context.resource(&source, &object.at, deadline).await?;
            }
        }
        Ok(())
    }

    async fn store(&self, resource: &Arc<Resource>, object: &Pattern) -> Result<Object, ApiError> {
        let (api, selector) = (&self.context.environment.api, &object.selector);
        let namespace = selector.source.namespace.as_deref();
        let name = selector.name.as_deref().unwrap_or_default();
        let mut body = object.body.clone();
        if resource.namespaced {
            body["metadata"]["namespace"] = namespace.into();
        }
        let managed = |request: Request| request.with("fieldManager", CASE_MANAGER);
        let (path, mut patch) = (resource.path(namespace, Some(name)), body.clone());
        patch["metadata"].as_object_mut().map(|metadata| metadata.remove("resourceVersion"));
        let patch = managed(Request::merge_patch(path.clone(), &patch));
        if let Some(patched) = patch_own(self.context, &path, &patch).await {
            return patched;
        }
        if api.get(resource, namespace, name).await?.is_none() {
            let create =
                |body: &Value| managed(Request::create(resource.path(namespace, None), body));
            return store::create(self.context, resource, &body, create).await?.json();
        }
        self.context.created_objects.send(api, resource, patch, true).await?.json()
    }

    /// Deletes what the step lists, and waits until it has gone. An entry with neither a name nor
    /// labels means every object of its kind.
    pub(super) async fn delete(&self) -> Result<(), Fault> {
        let (api, limit) = (&self.context.environment.api, scaled(self.step.assertion.timeout));
        let mut objects = Vec::new();
        for entry in &self.step.deletes {
            let selector = entry.placed(self.scope).selector;
            let Collection { api_version, kind, namespace } = &selector.source;
            let known = api.resources_of(api_version).await?;
            let resource = match known.into_iter().find(|it| it.kind.to_lowercase() == *kind) {
                Some(resource) => resource,
                None => self.context.resource(&selector.source, &entry.at, Instant::now()).await?,
            };
            let list = Request::get(resource.path(namespace.as_deref(), None));
            let listing = api.list(&resource, selecting(list, Some(&selector))).await?;
            objects.extend(listing.objects.iter().map(|object| ObjectRef::of(&resource, object)));
        }
        for object in &objects {
            match api.send(&Request::delete(object.path(), &DeleteParams::default())).await {
                Err(error) if error.code() != Some(404) => {
                    return Err(refusal(&format!("delete {object}"), &error));
                }
                _ => {}
            }
        }
        await_gone(self.context, objects.iter().collect(), limit).await
    }
}
