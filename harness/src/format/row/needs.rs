//! What a case says that it `needs`, and why a row is skipped without it.

use std::collections::BTreeSet;

use schemars::json_schema;

use super::Row;
use crate::cluster::Capability;
use crate::format::fields::schema::{self, described_by};
use crate::format::suite::Features;
use crate::support::error::{InputError, suggest};
use crate::support::minor_version::minor_version;
use crate::yaml::Node;

/// One entry of `needs`.
pub(in crate::format) enum Need {
    Capability(Capability),
    /// The cluster must have this major and minor version, or a later one.
    Kubernetes((u32, u32)),
    Feature(String),
}

described_by!(
    Need,
    json_schema!({"anyOf": [
        schema::of::<Capability>(),
        {"type": "string", "pattern": r"^kubernetes/v?[0-9]+\.[0-9]+$", "examples": ["kubernetes/1.34"]},
        {"type": "string", "pattern": "^feature/", "examples": ["feature/NAME"]},
    ]})
);

impl Need {
    /// Reads an entry. If the suite has `declared` any features, a feature must be one of those.
    pub(super) fn read(node: &Node, declared: &Features) -> Result<Self, InputError> {
        let after = |prefix| node.as_str().and_then(|text: &str| text.strip_prefix(prefix));
        if let Some(version) = after("kubernetes/") {
            let exact = minor_version(version).filter(|_| version.split('.').count() == 2);
            let fault = || node.at.error("name a minor version, as in `kubernetes/1.34`");
            return exact.map(Self::Kubernetes).ok_or_else(fault);
        }
        let Some(feature) = after("feature/") else {
            return node.parse().map(Self::Capability).map_err(|error| {
                node.at.error(format_args!("{}; a feature is `feature/NAME`", error.message))
            });
        };
        if declared.names().next().is_some() && !declared.names().any(|name| name == feature) {
            let hint = suggest(feature, declared.names());
            return Err(node.at.error(format_args!("suite.yaml has no feature `{feature}`{hint}")));
        }
        Ok(Self::Feature(feature.to_owned()))
    }
}

impl Row {
    /// Returns a feature that the row needs and the system does not claim.
    pub fn unclaimed(&self) -> Option<&str> {
        self.settings
            .features
            .iter()
            .map(String::as_str)
            .find(|needed| !self.suite.claimed().any(|claimed| claimed == *needed))
    }

    /// Says why the row cannot run on a cluster with these capabilities. `lent` means that its
    /// namespace is given by `--namespace`.
    pub fn skip_reason(&self, capabilities: &BTreeSet<Capability>, lent: bool) -> Option<String> {
        let settings = &self.settings;
        if let Some(feature) = self.unclaimed() {
            return Some(match self.suite.features.given.contains_key(feature) {
                true => format!("the system does not give `values.{feature}`"),
                false => format!("the system does not claim feature/{feature}"),
            });
        }
        if let Some(reason) = &settings.skip {
            return Some(reason.clone());
        }
        if let Some(lacking) = settings.capabilities.iter().find(|it| !capabilities.contains(it)) {
            let name = serde_json::to_value(lacking).ok()?;
            return Some(format!("needs {}, which this provider lacks", name.as_str()?));
        }
        let shapes_namespace = settings.capabilities.contains(&Capability::SimulatedNodes)
            || !settings.namespace_labels.is_empty();
        (shapes_namespace && lent)
            .then(|| "needs a namespace of its own, and --namespace is given".to_owned())
    }

    /// Says why the row cannot run on a server that reports this `version`.
    pub fn too_new_for(&self, version: &str) -> Option<String> {
        let needed @ (major, minor) = self.settings.kubernetes?;
        (minor_version(version)? < needed)
            .then(|| format!("needs Kubernetes {major}.{minor}, and the cluster has {version}"))
    }
}
