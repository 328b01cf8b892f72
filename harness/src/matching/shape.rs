//! What the server's OpenAPI schema says about a place in an object.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;

/// The OpenAPI v3 document of one group and version.
#[derive(Debug, Deserialize)]
#[serde(from = "Document")]
pub(crate) struct Schemas(HashMap<String, Schema>);

#[derive(Deserialize)]
struct Document {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    schemas: HashMap<String, Schema>,
}

impl From<Document> for Schemas {
    fn from(document: Document) -> Self {
        let mut schemas = document.components.schemas;
        for (name, schema) in &mut schemas {
            super::built_in::annotate(name, schema);
            // A CRD from before structural schemas is published with no fields, and keeps them all.
            schema.open |= !schema.kinds.is_empty() && schema.properties.is_empty();
        }
        Self(schemas)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Schema {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    all_of: Vec<Schema>,
    pub r#type: Option<Type>,
    pub format: Option<Format>,
    pub pattern: Option<String>,
    pub r#enum: Vec<Value>,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
    pub max_items: Option<usize>,
    pub properties: BTreeMap<String, Schema>,
    #[serde(deserialize_with = "schema_or_flag")]
    pub additional_properties: Option<Box<Schema>>,
    items: Option<Box<Schema>>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    pub open: bool,
    #[serde(rename = "x-kubernetes-int-or-string")]
    pub int_or_string: bool,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    list_keys: Vec<String>,
    #[serde(rename = "x-kubernetes-patch-merge-key")]
    merge_key: Option<String>,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<GroupVersionKind>,
    /// Whether it is a type of Kubernetes itself, which the server decodes and encodes again.
    #[serde(skip)]
    pub built_in: bool,
    /// Whether the server leaves this field out when it is empty, zero or false.
    #[serde(skip)]
    pub omits_zero: bool,
    /// For a field that the server never returns, what to use instead.
    #[serde(skip)]
    pub never_returned: Option<&'static str>,
}

#[derive(Debug, Deserialize)]
struct GroupVersionKind {
    group: String,
    version: String,
    kind: String,
}

/// The type of a JSON value, as a schema names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Type {
    Boolean,
    Integer,
    Number,
    String,
    Array,
    Object,
    #[serde(other)]
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Format {
    Byte,
    DateTime,
    IntOrString,
    #[serde(other)]
    Other,
}

impl Type {
    /// `None` for null. Every number is a `Number`.
    pub fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Bool(_) => Self::Boolean,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        })
    }

    /// Whether a value of this type can equal one of the other.
    pub fn can_equal(self, other: Self) -> bool {
        let is_number = |it| matches!(it, Self::Integer | Self::Number);
        self == other || (is_number(self) && is_number(other))
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::String => "string",
            Self::Array => "array",
            Self::Object => "object",
            Self::Other => "unknown",
        }
    }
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
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let is_it = |it: &GroupVersionKind| {
            (it.group.as_str(), it.version.as_str(), it.kind.as_str()) == (group, version, kind)
        };
        let schema = self.0.values().find(|schema| schema.kinds.iter().any(is_it))?;
        Some(Shape(Some((self, schema))))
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

    pub(super) fn reference(self) -> Option<&'a str> {
        let (_, schema) = self.0?;
        schema.all_of.first().unwrap_or(schema).reference.as_deref()?.rsplit('/').next()
    }

    /// The schema as it is written here, which may only refer to another.
    pub(super) fn written(self) -> Option<&'a Schema> {
        self.0.map(|(_, schema)| schema)
    }

    pub(super) fn resolved(self) -> Option<&'a Schema> {
        let (all, schema) = self.0?;
        self.reference().map_or(Some(schema), |name| all.0.get(name))
    }

    fn inner(self, pick: impl FnOnce(&'a Schema) -> Option<&'a Schema>) -> Self {
        Self(self.0.map(|(all, _)| all).zip(self.resolved().and_then(pick)))
    }

    pub fn field(self, name: &str) -> Self {
        self.inner(|schema| schema.properties.get(name).or(schema.additional_properties.as_deref()))
    }

    /// An element of this list, or a value of this map.
    pub fn item(self) -> Self {
        self.inner(|schema| schema.items.as_deref().or(schema.additional_properties.as_deref()))
    }

    /// Whether `name` is a field of its own here, and no mere key of a map.
    pub fn declares(self, name: &str) -> bool {
        self.resolved().is_some_and(|schema| schema.properties.contains_key(name))
    }

    pub fn is_built_in(self) -> bool {
        self.resolved().is_some_and(|schema| schema.built_in)
    }

    /// The one type that the server returns here, if there is only one.
    pub fn stored_type(self) -> Option<Type> {
        match self.resolved()? {
            schema if schema.built_in && self.is_quantity() => Some(Type::String),
            // A Go type that takes any JSON is published as an object with no fields.
            schema if self.reference().is_some() && schema.properties.is_empty() => {
                schema.r#type.filter(|it| !matches!(it, Type::Object | Type::Other))
            }
            schema => schema.r#type.filter(|it| *it != Type::Other),
        }
    }

    pub(super) fn format(self) -> Option<Format> {
        self.resolved()?.format
    }

    /// The field that identifies the elements of this list.
    pub(super) fn list_key(self) -> Option<&'a str> {
        let schema = self.written()?;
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

    /// The values that the schema lists, if it lists any.
    pub fn values(self) -> &'a [Value] {
        self.resolved().map_or(&[], |schema| &schema.r#enum)
    }

    /// The least and the greatest number that the schema allows.
    pub fn range(self) -> (f64, f64) {
        let schema = self.resolved();
        (
            schema.and_then(|it| it.minimum).unwrap_or(f64::NEG_INFINITY),
            schema.and_then(|it| it.maximum).unwrap_or(f64::INFINITY),
        )
    }
}
