//! The fields by which `http` and `logs` choose pods.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::api::{Collection, Selector};
use crate::expr::Scope;
use crate::expr::template::Filled;
use crate::format::objects::OpenIdentity;
use crate::format::requirements::{Act, Visit};
use crate::support::error::InputError;

/// The name of one pod, or the labels of several.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "the name of a pod, or a map of labels whose values are text")]
pub(super) enum PodChoice {
    Name(#[schemars(length(min = 1))] String),
    Labels(#[schemars(extend("minProperties" = 1))] BTreeMap<String, String>),
}

/// Pods or a Service, which a step reaches through the API server.
#[derive(Debug, Clone)]
pub(crate) struct Reached {
    pub selector: Selector,
    open: OpenIdentity,
}

impl Reached {
    /// Reads the field `key` of `fields`, and the `namespace` beside it.
    pub(super) fn read(
        kind: &str,
        fields: &Filled,
        key: &str,
        scope: &Scope,
    ) -> Result<Option<Self>, InputError> {
        let Some(node) = fields.node.get(key).filter(|node| !node.is_null()) else {
            return Ok(None);
        };
        let (name, labels) = match node.parse_as(key)? {
            PodChoice::Name(name) => (Some(name), BTreeMap::new()),
            PodChoice::Labels(labels) => (None, labels),
        };
        let namespace = match fields.node.field::<Option<String>>("namespace")?.flatten() {
            _ if fields.is_open_at(&["namespace"]) => None,
            named => named.or_else(|| scope.text("namespace")),
        };
        let source = Collection { api_version: "v1".into(), kind: kind.into(), namespace };
        let selector = Selector { source, name, labels };
        if !fields.has_open_parts() {
            selector.check(&Filled::literal(node.clone()))?;
        }
        if selector.name.is_none() && selector.labels.is_empty() {
            return Err(node.at.error("this needs a name or non-empty labels"));
        }
        let open = OpenIdentity { name: fields.is_open_at(&[key]), ..OpenIdentity::default() };
        Ok(Some(Self { selector, open }))
    }

    pub fn namespace(&self) -> &str {
        self.selector.source.namespace.as_deref().unwrap_or_default()
    }

    /// Adds what a step needs to `act` on this subresource.
    pub(super) fn require(&self, subresource: &str, act: Act, step: &mut Visit) {
        let (Self { selector, open }, scope) = (self, &step.scope);
        // The pods of a case's namespace really run only on real nodes.
        step.requirements.needs_kubelet |= selector.source.namespace == scope.text("namespace");
        step.requirements.access(selector, None, *open, scope, Act::Watch);
        step.requirements.access(selector, Some(subresource), *open, scope, act);
        step.requirements.reach(selector, *open, scope, false);
    }
}
