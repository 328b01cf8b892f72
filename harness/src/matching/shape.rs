//! What the server's OpenAPI schema says about a place in an object.

use serde_json::Value;

use super::openapi::{Format, Schema, Schemas, Type};

impl Schemas {
    pub fn shape_of(&self, api_version: &str, kind: &str) -> Option<Shape<'_>> {
        Some(Shape(Some((self, self.of_kind(api_version, kind)?))))
    }
}

/// The schema at one place in an object, or nothing if no schema describes that place.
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
        self.written()?.referenced_name()
    }

    /// The schema as it is written here, which may only refer to another.
    pub(super) fn written(self) -> Option<&'a Schema> {
        self.0.map(|(_, schema)| schema)
    }

    /// The document in which its references are looked up.
    pub fn schemas(self) -> Option<&'a Schemas> {
        self.0.map(|(all, _)| all)
    }

    pub fn resolved(self) -> Option<&'a Schema> {
        let (all, schema) = self.0?;
        self.reference().map_or(Some(schema), |name| all.named(name))
    }

    fn inner(self, pick: impl FnOnce(&'a Schema) -> Option<&'a Schema>) -> Self {
        Self(self.0.map(|(all, _)| all).zip(self.resolved().and_then(pick)))
    }

    pub fn field(self, name: &str) -> Self {
        self.inner(|schema| schema.properties.get(name).or(schema.additional_properties.as_deref()))
    }

    /// The shape of an element of this list, or of a value of this map.
    pub fn item(self) -> Self {
        self.inner(|schema| schema.items.as_deref().or(schema.additional_properties.as_deref()))
    }

    /// Whether the schema declares `name` as a field here, as opposed to allowing it as a key of a
    /// map.
    pub fn declares(self, name: &str) -> bool {
        self.resolved().is_some_and(|schema| schema.properties.contains_key(name))
    }

    /// Returns the path of a field of `value` that the server would drop as unknown.
    pub fn unknown_field(self, value: &Value) -> Option<String> {
        let schema = self.resolved()?;
        let is_closed = !(schema.properties.is_empty() || schema.open || schema.embedded);
        match value {
            Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
                Some(format!("[{index}]{}", self.item().unknown_field(item)?))
            }),
            Value::Object(fields) => {
                fields.iter().find_map(|(name, inner)| match self.field(name) {
                    field if field.is_known() => {
                        Some(format!(".{name}{}", field.unknown_field(inner)?))
                    }
                    _ => is_closed.then(|| format!(".{name}")),
                })
            }
            _ => None,
        }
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

    pub fn is_quantity(self) -> bool {
        // A CRD describes a quantity by a pattern that lists its suffixes.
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
