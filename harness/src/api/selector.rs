//! Which objects a request or a check is about.

use std::collections::BTreeMap;
use std::fmt;

use super::Object;

/// The objects of one kind, in one namespace or in all of them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Collection {
    pub api_version: String,
    pub kind: String,
    /// `None` stands for all namespaces. A cluster-wide kind ignores this field.
    pub namespace: Option<String>,
}

impl Collection {
    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.rsplit_once('/').map_or("", |(group, _)| group)
    }
}

/// Picks objects of one kind by their name and labels.
#[derive(Debug, Clone)]
pub(crate) struct Selector {
    pub source: Collection,
    pub name: Option<String>,
    pub labels: BTreeMap<String, String>,
}

impl Selector {
    pub fn selects(&self, object: &Object) -> bool {
        self.name.as_ref().is_none_or(|name| name == object.name())
            && self
                .source
                .namespace
                .as_deref()
                .zip(object.namespace())
                .is_none_or(|(wanted, found)| wanted == found)
            && self.labels.iter().all(|(key, value)| object.label(key) == Some(value))
    }

    pub fn label_query(&self) -> String {
        self.labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect::<Vec<_>>()
            .join(",")
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source.kind)?;
        if let Some(name) = &self.name {
            write!(f, " {name}")?;
        }
        if !self.labels.is_empty() {
            write!(f, " labelled {}", self.label_query())?;
        }
        Ok(())
    }
}
