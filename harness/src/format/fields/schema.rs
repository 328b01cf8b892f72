//! Builds JSON Schemas from declared fields.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, json_schema};
use serde_json::{Map, Value, json};

use super::{Conflict, Form, Key};

/// Matches a text that holds a template. `$${{` starts none.
const TEMPLATE: &str = r"(^|[^$])\$\{\{";

/// Returns the schema of a type, with no references, so that each use of it can be adapted.
pub(crate) fn of<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
    settings.into_generator().subschema_for::<T>()
}

/// Accepts one value of this schema, or a list of them.
pub(crate) fn one_or_more(one: Schema) -> Schema {
    json_schema!({"anyOf": [one, list(one.clone())]})
}

pub(crate) fn list(item: Schema) -> Schema {
    json_schema!({"type": "array", "items": item})
}

/// Accepts a text that has more than white space.
pub(crate) fn text() -> Schema {
    json_schema!({"type": "string", "pattern": r"\S"})
}

pub(super) fn template() -> Value {
    json!({"type": "string", "pattern": TEMPLATE})
}

impl Key {
    /// Returns the schema of the field's value, with its description.
    pub fn schema(&self) -> Value {
        let mut schema = (self.schema)();
        if let Some((least, most)) = self.bounds {
            schema.insert("minimum".into(), least.into());
            schema.insert("maximum".into(), most.into());
        }
        // What a field means says more to its writer than what its type is.
        schema.remove("description");
        let mut schema = schema.to_value();
        if !self.is_literal {
            allow_templates(&mut schema);
        }
        if self.is_nullable {
            allow(&mut schema, json!({"type": "null"}));
        }
        if schema == true {
            schema = json!({});
        }
        schema["description"] = self.description.trim().into();
        schema
    }
}

impl Form {
    /// Returns the schema of a map of this form.
    pub fn schema(self) -> Schema {
        self.schema_with(&[])
    }

    /// Returns the schema of a map that also has the fields `leading`, such as a step's verb.
    pub fn schema_with(self, leading: &[Key]) -> Schema {
        let keys = Vec::from_iter(leading.iter().copied().chain(self.keys().copied()));
        let properties = Map::from_iter(keys.iter().map(|key| (key.name.into(), key.schema())));
        let mut schema = json_schema!({
            "type": "object",
            "properties": properties,
            "additionalProperties": false,
        });
        let required =
            leading.iter().chain(keys[leading.len()..].iter().filter(|it| it.is_required));
        let required = Vec::from_iter(required.map(|key| key.name));
        if !required.is_empty() {
            schema.insert("required".into(), required.into());
        }
        if !self.conflicts.is_empty() {
            schema.insert("allOf".into(), self.conflicts.iter().map(Conflict::schema).collect());
        }
        schema
    }
}

/// Accepts a map that fits one of the `choices`, each of which may also have the `shared` fields.
pub(crate) fn choice(choices: impl IntoIterator<Item = Schema>, shared: &[Key]) -> Schema {
    let choices = choices.into_iter().map(|choice| {
        let mut choice = choice.to_value();
        shared.iter().for_each(|key| choice["properties"][key.name] = true.into());
        choice
    });
    let properties = Map::from_iter(shared.iter().map(|key| (key.name.into(), key.schema())));
    json_schema!({"type": "object", "properties": properties, "anyOf": Vec::from_iter(choices)})
}

/// Lets a template stand for the value, and for every key and value inside it.
pub(crate) fn allow_templates(schema: &mut Value) {
    allow_templates_inside(schema);
    let is_any_text = schema.as_object().is_some_and(|keywords| {
        keywords.iter().all(|(key, it)| key == "description" || (key == "type" && it == "string"))
    });
    if !is_any_text {
        allow(schema, template());
    }
}

/// Lets a template stand for every key and value inside a value, but not for the whole of it.
pub(crate) fn allow_templates_inside(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(allow_templates),
            ("items" | "additionalProperties", inner) => allow_templates(inner),
            ("anyOf" | "allOf", Value::Array(all)) => {
                all.iter_mut().for_each(allow_templates_inside);
            }
            _ => {}
        }
    }
    if keywords.get("additionalProperties").is_some_and(|it| it == false) {
        keywords.insert("patternProperties".into(), json!({TEMPLATE: true}));
    }
}

/// Widens `schema`, so that it also accepts what `other` does. Its description stays on top.
fn allow(schema: &mut Value, other: Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let description = keywords.remove("description");
    if keywords.len() != 1 || !keywords.contains_key("anyOf") {
        *schema = json!({"anyOf": [schema.take()]});
    }
    if let Some(choices) = schema["anyOf"].as_array_mut().filter(|it| !it.contains(&other)) {
        choices.push(other);
    }
    if let Some(description) = description {
        schema["description"] = description;
    }
}

/// Implements `JsonSchema` for a type that is read by hand. It stands beside the code that reads it.
macro_rules! described_by {
    ($type:ty, $schema:expr) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $schema
            }
        }
    };
}
pub(crate) use described_by;
