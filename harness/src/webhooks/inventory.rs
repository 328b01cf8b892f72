//! Lists the admission and conversion webhooks that a cluster has.

use std::fmt;

use k8s_openapi::api::admissionregistration::v1::{ValidatingWebhook, WebhookClientConfig};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::scratch::PROBE_LABEL;
use crate::api::{Api, ApiError, Request, Resource};

pub(super) const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum HookType {
    Mutating,
    Validating,
    Conversion,
}

impl HookType {
    /// The kind of object that configures such a webhook.
    pub(super) fn resource(self) -> Resource {
        let (group, kind) = match self {
            Self::Mutating => ("admissionregistration", "MutatingWebhookConfiguration"),
            Self::Validating => ("admissionregistration", "ValidatingWebhookConfiguration"),
            Self::Conversion => ("apiextensions", "CustomResourceDefinition"),
        };
        cluster_wide(&format!("{group}.k8s.io/v1"), kind)
    }
}

/// Describes a cluster-wide built-in kind without asking discovery.
pub(super) fn cluster_wide(api_version: &str, kind: &str) -> Resource {
    Resource {
        api_version: api_version.to_owned(),
        kind: kind.to_owned(),
        plural: format!("{}s", kind.to_lowercase()),
        namespaced: false,
        has_status: false,
        verbs: Vec::new(),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Hook {
    pub hook_type: HookType,
    /// The name of the webhook configuration, or of the CRD.
    pub configuration: String,
    /// A mutating webhook has these fields too. For a conversion webhook only `clientConfig` and
    /// the name are set, and the name is its CRD's.
    pub spec: ValidatingWebhook,
    /// Whether another configuration has a webhook of this name. The API server's errors and
    /// counters give only the name, so they cannot tell the two apart.
    pub has_ambiguous_name: bool,
}

impl Hook {
    pub(super) fn name(&self) -> &str {
        &self.spec.name
    }

    pub(super) fn fails_open(&self) -> bool {
        self.spec.failure_policy.as_deref() == Some("Ignore")
    }

    /// The `NAMESPACE/NAME` of its Service, or the host and port of its URL.
    pub(super) fn backend(&self) -> String {
        match &self.spec.client_config {
            WebhookClientConfig { service: Some(s), .. } => format!("{}/{}", s.namespace, s.name),
            WebhookClientConfig { url, .. } => {
                url.iter().flat_map(|url| url.split('/').nth(2)).collect()
            }
        }
    }

    pub(super) fn object_selector(&self) -> LabelSelector {
        self.spec.object_selector.clone().unwrap_or_default()
    }

    pub(super) fn namespace_selector(&self) -> LabelSelector {
        self.spec.namespace_selector.clone().unwrap_or_default()
    }

    pub(super) fn conditions(&self) -> impl Iterator<Item = &str> {
        self.spec.match_conditions.iter().flatten().map(|condition| condition.expression.as_str())
    }

    pub(super) fn has_name(&self, name: &str) -> bool {
        name == self.name() || name == self.configuration || name == self.backend()
    }
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, configuration) = (self.name(), &self.configuration);
        match self.hook_type {
            HookType::Mutating => write!(f, "mutating webhook {name} ({configuration})"),
            HookType::Validating => write!(f, "validating webhook {name} ({configuration})"),
            HookType::Conversion => write!(f, "conversion webhook of {name}"),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct List<T> {
    pub items: Option<Vec<T>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct Revision {
    pub name: String,
    uid: String,
    generation: Option<i64>,
}

#[derive(Deserialize)]
struct Configuration {
    metadata: Revision,
    #[serde(default)]
    webhooks: Vec<ValidatingWebhook>,
}

#[derive(Deserialize)]
struct MetadataOnly {
    metadata: Revision,
}

/// A CRD without its schemas, which can run to megabytes.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct Crd {
    pub metadata: Revision,
    pub spec: CrdSpec,
    pub status: CrdStatus,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct CrdSpec {
    pub group: String,
    pub names: CrdNames,
    pub versions: Vec<CrdVersion>,
    conversion: Option<Conversion>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct CrdNames {
    pub kind: String,
    pub plural: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct CrdVersion {
    pub name: String,
    pub served: bool,
    pub storage: bool,
    #[serde(
        default,
        rename = "schema",
        deserialize_with = "super::example::deserialize_name_schema"
    )]
    pub name_schema: Option<serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CrdStatus {
    pub stored_versions: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Conversion {
    webhook: Option<ConversionWebhook>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConversionWebhook {
    client_config: WebhookClientConfig,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Inventory {
    pub hooks: Vec<Hook>,
    pub crds: Vec<Crd>,
}

impl Inventory {
    /// Reads the cluster's webhooks again. CRDs are read in full only if they differ from those in
    /// `self`.
    pub(super) async fn reread(&self, api: &Api) -> Result<Self, ApiError> {
        let (mutating, validating, revisions) = futures::try_join!(
            list::<Configuration>(api, HookType::Mutating, "application/json"),
            list::<Configuration>(api, HookType::Validating, "application/json"),
            list::<MetadataOnly>(api, HookType::Conversion, METADATA_ONLY),
        )?;
        let crds =
            if revisions.iter().map(|s| &s.metadata).eq(self.crds.iter().map(|c| &c.metadata)) {
                self.crds.clone()
            } else {
                list(api, HookType::Conversion, "application/json").await?
            };

        let mut hooks = Vec::new();
        for (hook_type, found) in
            [(HookType::Mutating, mutating), (HookType::Validating, validating)]
        {
            let all = || found.iter().flat_map(|c| c.webhooks.iter().map(move |spec| (c, spec)));
            hooks.extend(all().map(|(configuration, spec)| Hook {
                hook_type,
                configuration: configuration.metadata.name.clone(),
                spec: spec.clone(),
                has_ambiguous_name: all().filter(|(_, other)| other.name == spec.name).count() > 1,
            }));
        }
        hooks.extend(crds.iter().filter_map(|crd| {
            let client_config = crd.spec.conversion.clone()?.webhook?.client_config;
            let name = crd.metadata.name.clone();
            Some(Hook {
                hook_type: HookType::Conversion,
                configuration: name.clone(),
                spec: ValidatingWebhook { name, client_config, ..Default::default() },
                has_ambiguous_name: false,
            })
        }));
        Ok(Self { hooks, crds })
    }

    /// The CRD that a conversion webhook belongs to.
    pub(super) fn crd(&self, hook: &Hook) -> Option<&Crd> {
        let mut crds = self.crds.iter().filter(|_| hook.hook_type == HookType::Conversion);
        crds.find(|crd| crd.metadata.name == hook.configuration)
    }
}

async fn list<T: DeserializeOwned>(
    api: &Api,
    hook_type: HookType,
    accept: &'static str,
) -> Result<Vec<T>, ApiError> {
    let request = Request::get(hook_type.resource().path(None, None))
        .with("labelSelector", format!("!{PROBE_LABEL}"))
        .accept(accept);
    Ok(api.send(&request).await?.json::<List<T>>()?.items.unwrap_or_default())
}
