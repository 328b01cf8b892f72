//! A user's object as loose JSON, with accessors for the fields that identify it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Resource;

/// An object of any kind. A text field that it lacks reads as empty.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Object(#[serde(deserialize_with = "unmarked")] pub Value);

/// Hides the marks that are added for `clean`, since what a case sees must not depend on whether
/// its cluster outlasts the run.
fn unmarked<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Value, D::Error> {
    let mut object = Value::deserialize(from)?;
    super::marks::hide(&mut object);
    Ok(object)
}

impl Object {
    fn meta(&self, field: &str) -> &str {
        self.0["metadata"][field].as_str().unwrap_or_default()
    }

    pub fn api_version(&self) -> &str {
        self.0["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.0["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.meta("name")
    }

    pub fn namespace(&self) -> Option<&str> {
        Some(self.meta("namespace")).filter(|namespace| !namespace.is_empty())
    }

    pub fn uid(&self) -> &str {
        self.meta("uid")
    }

    pub fn resource_version(&self) -> &str {
        self.meta("resourceVersion")
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["labels"][key].as_str()
    }

    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.0["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn is_secret(&self) -> bool {
        crate::support::secrets::is_secret(&self.0)
    }

    /// Sets `apiVersion` and `kind`, which the server leaves out of the items of a built-in kind's
    /// list.
    pub(super) fn typed_as(mut self, resource: &Resource) -> Self {
        if let Some(fields) = self.0.as_object_mut() {
            fields.insert("apiVersion".into(), resource.api_version.clone().into());
            fields.insert("kind".into(), resource.kind.clone().into());
        }
        self
    }
}

/// Displays as `Kind name`, or as `Kind namespace/name`.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.name().is_empty() { self.meta("generateName") } else { self.name() };
        match self.namespace() {
            Some(namespace) => write!(f, "{} {namespace}/{name}", self.kind()),
            None => write!(f, "{} {name}", self.kind()),
        }
    }
}
