//! The parts of the API server's OpenAPI documents that Seaworthy reads.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;

/// The OpenAPI v3 document of one group and version, or the v2 document of all.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "Document")]
pub(crate) struct Schemas(HashMap<String, Schema>);

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    components: Components,
    /// This is where v2 has the schemas.
    #[serde(default)]
    definitions: HashMap<String, Schema>,
}

#[derive(Default, Deserialize)]
struct Components {
    schemas: HashMap<String, Schema>,
}

impl From<Document> for Schemas {
    fn from(document: Document) -> Self {
        let mut schemas = document.components.schemas;
        schemas.extend(document.definitions);
        for (name, schema) in &mut schemas {
            super::built_in::annotate(name, schema);
            // A CRD from before structural schemas is published with no fields, and keeps them all.
            schema.open |= !schema.kinds.is_empty() && schema.properties.is_empty();
        }
        Self(schemas)
    }
}

/// The schema of one value. Most fields have the names that OpenAPI gives them.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Schema {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    pub all_of: Vec<Schema>,
    pub one_of: Vec<Schema>,
    pub any_of: Vec<Schema>,
    pub r#type: Option<Type>,
    pub format: Option<Format>,
    pub default: Option<Value>,
    pub pattern: Option<String>,
    pub r#enum: Vec<Value>,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    pub exclusive_minimum: bool,
    pub exclusive_maximum: bool,
    pub multiple_of: Option<f64>,
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
    pub min_items: usize,
    pub max_items: Option<usize>,
    pub min_properties: usize,
    pub required: Vec<String>,
    pub properties: BTreeMap<String, Schema>,
    #[serde(deserialize_with = "schema_or_flag")]
    pub additional_properties: Option<Box<Schema>>,
    pub items: Option<Box<Schema>>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    pub open: bool,
    #[serde(rename = "x-kubernetes-int-or-string")]
    pub int_or_string: bool,
    #[serde(rename = "x-kubernetes-embedded-resource")]
    pub embedded: bool,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    pub list_keys: Vec<String>,
    #[serde(rename = "x-kubernetes-patch-merge-key")]
    pub merge_key: Option<String>,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<GroupVersionKind>,
    /// Whether it is a type of Kubernetes itself, which the server decodes and encodes again.
    #[serde(skip)]
    pub built_in: bool,
    /// Whether the server leaves this field out when it is empty, zero or false.
    #[serde(skip)]
    pub omits_zero: bool,
    /// If the server never returns this field, this says what to test instead.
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

/// The `format` of a string.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Format {
    Byte,
    Cidr,
    Date,
    DateTime,
    /// A CRD may spell `date-time` in this way too.
    #[serde(rename = "datetime")]
    DateTimeAsOneWord,
    Duration,
    Email,
    Hostname,
    IntOrString,
    Ipv4,
    Ipv6,
    Mac,
    Uri,
    #[serde(alias = "uuid4")]
    Uuid,
    #[serde(other)]
    Other,
}

impl Type {
    /// The type of a value. Null has none, and every number is a `Number`.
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

/// Reads `additionalProperties`, which is a schema or a boolean. `true` means the same as an empty
/// schema.
fn schema_or_flag<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Box<Schema>>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Bool(allowed) => Ok(allowed.then(Box::default)),
        schema => Box::deserialize(schema).map(Some).map_err(serde::de::Error::custom),
    }
}

impl Schemas {
    /// The schema of a whole object of that kind.
    pub fn of_kind(&self, api_version: &str, kind: &str) -> Option<&Schema> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let is_it = |it: &GroupVersionKind| {
            (it.group.as_str(), it.version.as_str(), it.kind.as_str()) == (group, version, kind)
        };
        self.0.values().find(|schema| schema.kinds.iter().any(is_it))
    }

    /// The schema that references know by this name.
    pub fn named(&self, name: &str) -> Option<&Schema> {
        self.0.get(name)
    }
}

impl Schema {
    /// The name of the schema that this one refers to. A reference with a description or a default
    /// beside it is wrapped in `allOf`.
    pub fn referenced_name(&self) -> Option<&str> {
        self.all_of.first().unwrap_or(self).reference.as_deref()?.rsplit('/').next()
    }
}
