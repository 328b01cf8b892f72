//! Lets an object match the manifest that created it, however the server has stored it.
//!
//! The reply to the create shows what was defaulted, dropped or rewritten. Such a difference counts
//! as a match only where the server must have made it. What a webhook changes is the system's doing,
//! and a check has to see it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::api::ListParams;
use serde_json::Value;

use super::environment::Environment;
use super::fault::Fault;
use super::judge::Judge;
use crate::api::{ApiError, Object, Request, Resource};
use crate::matching::{as_stored, differences, literal_differences};
use crate::support::sync::locked;

const ADMISSION: &str = "admissionregistration.k8s.io";

/// The objects that a case has created and that were not stored just as they were sent.
#[derive(Default)]
pub(crate) struct Rewrites(Mutex<Vec<Arc<Creation>>>);

struct Creation {
    sent: Value,
    reply: Object,
}

impl Rewrites {
    /// Notes how the server has stored an object. `has_own_status` says that its status is written
    /// by a separate request.
    pub fn note(&self, sent: &Object, has_own_status: bool, reply: &Object) {
        let mut sent = sent.0.clone();
        as_stored(&mut sent);
        if let Some(fields) = sent.as_object_mut().filter(|_| has_own_status) {
            fields.remove("status");
        }
        if !literal_differences("", &sent, Some(&reply.0)).is_empty() {
            locked(&self.0).push(Arc::new(Creation { sent, reply: reply.clone() }));
        }
    }

    /// Returns the judge with the rewrites that apply to its pattern, or `None` if it has them all
    /// already.
    pub async fn apply(
        &self,
        environment: &Environment,
        judge: &Judge,
    ) -> Result<Option<Judge>, Fault> {
        let (selector, shape) = (&judge.pattern.selector, judge.shape());
        let source = &selector.source;
        let is_selected = |it: &&Arc<Creation>| {
            judge.pattern.has_body()
                && selector.selects(&it.reply)
                && (it.reply.api_version(), it.reply.kind()) == (&source.api_version, &source.kind)
        };
        let created: Vec<_> = locked(&self.0).iter().filter(is_selected).cloned().collect();
        let mut found = HashMap::new();
        for Creation { sent, reply } in created.iter().map(|it| &**it) {
            let mut shared = judge.differences(&reply.0);
            if !shared.is_empty() {
                let rewritten = differences(sent, &reply.0, shape);
                // In a custom resource, the server only fills in blanks.
                shared.retain(|it| {
                    rewritten.contains(it) && (shape.is_built_in() || !it.loses_value())
                });
                found.insert(reply.uid().to_owned(), shared);
            }
        }
        if found.values().flatten().any(|it| !it.is_servers_own()) {
            let resource = environment.api.resource(&source.api_version, &source.kind).await?;
            if may_be_mutated(environment, &resource).await.unwrap_or(true) {
                found.values_mut().for_each(|all| all.retain(|it| it.is_servers_own()));
            }
        }
        found.retain(|_, all| !all.is_empty());
        Ok((!found.is_empty()).then(|| {
            let mut judge = judge.clone();
            found
                .into_iter()
                .for_each(|(uid, all)| judge.rewrites.entry(uid).or_default().extend(all));
            judge
        }))
    }
}

/// Whether a webhook or a policy may change objects of this kind.
async fn may_be_mutated(environment: &Environment, resource: &Resource) -> Result<bool, ApiError> {
    let _permit = environment.writes.acquire().await;
    let configurations =
        kube::Api::<MutatingWebhookConfiguration>::all(environment.api.client().clone());
    let listed =
        configurations.list(&ListParams::default()).await.map_err(ApiError::unreachable)?;
    let has = |listed: &Option<Vec<String>>, wanted: &str| {
        listed.iter().flatten().any(|it| it == wanted || it.starts_with('*'))
    };
    let webhooks = listed.items.iter().flat_map(|it| it.webhooks.iter().flatten());
    let mut rules = webhooks.flat_map(|it| it.rules.iter().flatten());
    if rules.any(|it| has(&it.api_groups, resource.group()) && has(&it.resources, &resource.plural))
    {
        return Ok(true);
    }
    for version in ["v1", "v1beta1", "v1alpha1"] {
        match environment
            .api
            .resource(&format!("{ADMISSION}/{version}"), "MutatingAdmissionPolicy")
            .await
        {
            Err(ApiError::UnknownKind { .. }) => {}
            policies => {
                let policies = policies?;
                let listing = environment
                    .api
                    .list(&policies, Request::get(policies.path(None, None)))
                    .await?;
                return Ok(!listing.objects.is_empty());
            }
        }
    }
    Ok(false)
}
