//! Guards a cluster that is not ours: it says which objects a case may change, and which refusals
//! come from the cluster's own rules and not from the system.

use std::collections::HashSet;
use std::sync::Mutex;

use k8s_openapi::api::core::v1::Event;
use kube::api::{ListParams, ObjectMeta};
use serde::Deserialize;

use super::context::Context;
use super::refuser::Refuser;
use crate::api::{ApiError, Object};
use crate::support::sync::locked;

/// How far a pod's owners are followed to an object of ours.
const GENERATIONS: usize = 4;

#[derive(Debug)]
pub(crate) struct WriteGuard {
    /// The UIDs of what this run has created.
    made: Mutex<HashSet<String>>,
    namespaces: Mutex<HashSet<String>>,
    /// The objects in the system's manifests, if the user has allowed cases to change them.
    offered: Vec<Identity>,
    /// The webhooks and policies that are known to be the system's.
    admitters: Mutex<HashSet<String>>,
}

#[derive(Debug)]
struct Identity {
    kind: String,
    name: String,
    namespace: Option<String>,
}

impl WriteGuard {
    pub fn new(system: &[Object], may_disturb: bool) -> Self {
        let offered = system.iter().filter(|_| may_disturb).map(|object| Identity {
            kind: object.kind().to_owned(),
            name: object.name().to_owned(),
            namespace: object.namespace().map(str::to_owned),
        });
        let webhooks = system.iter().filter_map(|object| object.0["webhooks"].as_array()).flatten();
        let policies = system.iter().filter(|object| object.kind().ends_with("AdmissionPolicy"));
        let admitters = (webhooks.filter_map(|webhook| webhook["name"].as_str()))
            .chain(policies.map(Object::name));
        Self {
            made: Mutex::default(),
            namespaces: Mutex::default(),
            offered: offered.collect(),
            admitters: Mutex::new(admitters.map(str::to_owned).collect()),
        }
    }

    /// Counts these webhooks and policies as the system's, since a case expects their denial.
    pub fn expect_denials_of(&self, names: impl IntoIterator<Item = String>) {
        locked(&self.admitters).extend(names);
    }

    pub(super) fn created(&self, object: &Object) {
        locked(&self.made).insert(object.uid().to_owned());
        if (object.api_version(), object.kind()) == ("v1", "Namespace") {
            locked(&self.namespaces).insert(object.name().to_owned());
        }
    }

    /// Whether this run made it, itself or through a controller.
    pub(super) async fn made(&self, context: &Context, object: &Object) -> Result<bool, ApiError> {
        if object.namespace().is_some_and(|home| self.has_made_namespace(context, home)) {
            return Ok(true);
        }
        let (api, mut object) = (&context.environment.api, object.clone());
        for _ in 0..GENERATIONS {
            let metadata = ObjectMeta::deserialize(&object.0["metadata"]).unwrap_or_default();
            let owners = metadata.owner_references.unwrap_or_default();
            let is_ours = |uid: &str| locked(&self.made).contains(uid);
            // With another owner beside ours, it may have been there before.
            if is_ours(object.uid())
                || (!owners.is_empty() && owners.iter().all(|it| is_ours(&it.uid)))
            {
                return Ok(true);
            }
            let [owner] = owners.as_slice() else { break };
            let resource = api.resource(&owner.api_version, &owner.kind).await?;
            match api.get(&resource, object.namespace(), &owner.name).await {
                Ok(Some(found)) if found.uid() == owner.uid => object = found,
                Err(error) if error.code() != Some(403) => return Err(error),
                _ => break,
            }
        }
        Ok(false)
    }

    pub(super) fn has_made_namespace(&self, context: &Context, name: &str) -> bool {
        (name == context.namespace && context.environment.options.namespace.is_none())
            || locked(&self.namespaces).contains(name)
    }

    pub(super) fn is_offered(&self, object: &Object) -> bool {
        self.offered.iter().any(|it| {
            (&*it.kind, &*it.name) == (object.kind(), object.name())
                && object.namespace().is_none_or(|home| Some(home) == it.namespace.as_deref())
        })
    }

    /// Names the cluster's own rule that has refused a write, unless the refusal was the system's.
    pub(super) fn house_rule(&self, refuser: Refuser) -> Option<String> {
        let rule = match refuser {
            Refuser::Denied { by, .. } | Refuser::Broken { by } => {
                let is_known = locked(&self.admitters).contains(by);
                return (!is_known)
                    .then(|| format!("{by}, which the system's manifests do not list,"));
            }
            Refuser::PodSecurity { .. } => "the cluster's Pod Security",
            Refuser::Quota => "a ResourceQuota",
            Refuser::LimitRange => "a LimitRange",
            Refuser::Conversion | Refuser::Rights => return None,
        };
        Some(rule.to_owned())
    }

    /// Names the cluster's own rule that has kept a controller from creating an object for the
    /// case.
    pub(super) async fn hidden_refusal(&self, context: &Context) -> Option<String> {
        let events = kube::Api::<Event>::namespaced(
            context.environment.api.client().clone(),
            &context.namespace,
        );
        let events =
            events.list(&ListParams::default().fields("reason=FailedCreate")).await.ok()?;
        events.iter().find_map(|event| self.house_rule(Refuser::of_event(event.message.as_ref()?)?))
    }
}
