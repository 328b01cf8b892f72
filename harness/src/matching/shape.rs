//! What the server's OpenAPI schema says about a place in an object.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;

use crate::error::suggest;

/// The OpenAPI v3 document of one group and version.
#[derive(Debug, Deserialize)]
pub(crate) struct Schemas {
    components: Components,
}

#[derive(Debug, Deserialize)]
struct Components {
    schemas: HashMap<String, Schema>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Schema {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    all_of: Vec<Schema>,
    r#type: Option<String>,
    pattern: Option<String>,
    properties: BTreeMap<String, Schema>,
    #[serde(deserialize_with = "schema_or_flag")]
    additional_properties: Option<Box<Schema>>,
    items: Option<Box<Schema>>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    open: bool,
    #[serde(rename = "x-kubernetes-int-or-string")]
    int_or_string: bool,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    list_keys: Vec<String>,
    #[serde(rename = "x-kubernetes-patch-merge-key")]
    merge_key: Option<String>,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<kube::core::GroupVersionKind>,
}

/// `additionalProperties: true` says as little as an empty schema.
fn schema_or_flag<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Box<Schema>>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Bool(allowed) => Ok(allowed.then(Box::default)),
        schema => Box::deserialize(schema).map(Some).map_err(serde::de::Error::custom),
    }
}

impl Schemas {
    pub fn shape_of(&self, api_version: &str, kind: &str) -> Option<Shape<'_>> {
        let is_it = |schema: &&Schema| {
            schema.kinds.iter().any(|it| it.kind == kind && it.api_version() == api_version)
        };
        self.components.schemas.values().find(is_it).map(|schema| Shape(Some((self, schema))))
    }
}

/// The schema at one place, where there is one.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a>(Option<(&'a Schemas, &'a Schema)>);

impl<'a> Shape<'a> {
    pub fn unknown() -> Self {
        Self(None)
    }

    pub(super) fn is_known(self) -> bool {
        self.0.is_some()
    }

    fn reference(self) -> Option<&'a str> {
        let (_, schema) = self.0?;
        schema.all_of.first().unwrap_or(schema).reference.as_deref()?.rsplit('/').next()
    }

    fn resolved(self) -> Option<&'a Schema> {
        let (all, schema) = self.0?;
        self.reference().map_or(Some(schema), |name| all.components.schemas.get(name))
    }

    fn inner(self, pick: impl FnOnce(&'a Schema) -> Option<&'a Schema>) -> Self {
        Self(self.0.map(|(all, _)| all).zip(self.resolved().and_then(pick)))
    }

    pub(super) fn field(self, name: &str) -> Self {
        self.inner(|schema| schema.properties.get(name).or(schema.additional_properties.as_deref()))
    }

    pub(super) fn item(self) -> Self {
        self.inner(|schema| schema.items.as_deref())
    }

    /// Whether `name` is a field of its own here, and no mere key of a map.
    pub(super) fn declares(self, name: &str) -> bool {
        self.resolved().is_some_and(|schema| schema.properties.contains_key(name))
    }

    /// The field that identifies the elements of this list.
    pub(super) fn list_key(self) -> Option<&'a str> {
        let (_, schema) = self.0?;
        schema.merge_key.as_ref().or(schema.list_keys.first()).map(String::as_str)
    }

    pub(super) fn is_quantity(self) -> bool {
        // A CRD spells a quantity out as a pattern of its suffixes.
        let spelt_out = |schema: &Schema| {
            schema.int_or_string && schema.pattern.as_ref().is_some_and(|it| it.contains("KMGTPE"))
        };
        self.reference().is_some_and(|name| name.ends_with("resource.Quantity"))
            || self.resolved().is_some_and(spelt_out)
    }

    /// Refuses a pattern that no object of this shape could ever match, or differ from.
    pub fn check(self, pattern: &Value, path: &str) -> Result<(), String> {
        let Some(schema) = self.resolved() else { return Ok(()) };
        let written = match pattern {
            Value::Null => return Ok(()),
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        match schema.r#type.as_deref().filter(|_| !self.is_quantity() && !schema.int_or_string) {
            Some("integer") if written == "number" => {}
            // A built-in type that takes any JSON is published as an object with no fields.
            Some("object")
                if schema.properties.is_empty() && schema.additional_properties.is_none() => {}
            Some("string") if matches!(written, "boolean" | "number") => {
                return Err(format!("`{path}` is a string, so its value needs quotes"));
            }
            Some(wanted) if wanted != written => {
                return Err(format!("`{path}` has type {wanted}, not {written}"));
            }
            _ => {}
        }
        for item in pattern.as_array().into_iter().flatten() {
            self.item().check(item, &format!("{path}[]"))?;
        }
        for (name, value) in pattern.as_object().into_iter().flatten() {
            let path = super::subset::child(path, name);
            if !self.field(name).is_known() && !schema.open && !schema.properties.is_empty() {
                return Err(format!(
                    "there is no field `{path}`{}",
                    suggest(name, schema.properties.keys().map(String::as_str))
                ));
            }
            self.field(name).check(value, &path)?;
        }
        Ok(())
    }
}
