//! Generates objects that an OpenAPI schema accepts.

use regex_syntax::hir::{Class, Hir, HirKind};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::matching::{Format, Schema, Schemas, Shape, Type};

/// These limits are needed because a schema may refer to itself, and a CRD's author chooses its
/// minimum sizes.
const MAX_DEPTH: usize = 24;
const MAX_VALUES: usize = 5_000;
const MAX_LENGTH: usize = 4_096;

/// The plainest object that a CRD's `openAPIV3Schema` accepts, with a `spec` if it can have one.
pub(crate) fn example(schema: &Value) -> serde_json::Result<Value> {
    let mut schema = Schema::deserialize(schema)?;
    if schema.properties.contains_key("spec") {
        schema.required.push("spec".to_owned());
    }
    Ok(Generator::new(&Schemas::default()).value(&schema, 0, 0))
}

/// The plainest value that the schema accepts at one place.
pub(crate) fn plainest(shape: Shape) -> Value {
    let known = shape.schemas().zip(shape.resolved());
    known.map_or(Value::Null, |(schemas, schema)| Generator::new(schemas).value(schema, 0, 0))
}

/// Takes the schema of `metadata.name` from the `schema` of a CRD's version. The server's OpenAPI
/// document leaves it out.
pub(super) fn deserialize_name_schema<'de, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<Option<Value>, D::Error> {
    #[derive(Deserialize)]
    struct Validation {
        #[serde(rename = "openAPIV3Schema")]
        root: Option<Root>,
    }
    #[derive(Deserialize)]
    struct Root {
        properties: Option<Properties>,
    }
    #[derive(Deserialize)]
    struct Properties {
        metadata: Option<Value>,
    }
    let metadata =
        Option::<Validation>::deserialize(from)?.and_then(|it| it.root?.properties?.metadata);
    Ok(metadata.and_then(|metadata| metadata.pointer("/properties/name").cloned()))
}

/// A name that the schema accepts, if it refuses `ours`.
pub(super) fn other_name(schema: &Value, ours: &str) -> Option<String> {
    let schema = Schema::deserialize(schema).ok()?;
    let matches = |pattern| regex::Regex::new(pattern).is_ok_and(|regex| regex.is_match(ours));
    let fits = (schema.min_length.unwrap_or(0)..=schema.max_length.unwrap_or(MAX_LENGTH))
        .contains(&ours.len())
        && schema.pattern.as_deref().is_none_or(matches);
    match schema.r#enum.first() {
        Some(allowed) => allowed.as_str().map(str::to_owned),
        None => (!fits).then(|| text(&schema, 0)),
    }
}

/// Objects of the kind, without metadata, the plainest first.
///
/// Validation rules in CEL or Go are not in the schema, and often want one of several optional
/// fields. So the object with only its required fields is followed by one whose templates have
/// their `spec`, by one for each optional field of `spec`, and then by one with all of those.
pub(super) fn examples(schemas: &Schemas, api_version: &str, kind: &str) -> Option<Vec<Value>> {
    let root = schemas.of_kind(api_version, kind)?;
    let make = |schema| Generator::new(schemas).value(schema, 0, 0);
    let bare = Some(make(root)).filter(Value::is_object).unwrap_or_else(|| json!({}));
    let Some(spec) = root.properties.get("spec").map(|spec| resolve(schemas, spec)) else {
        return Some(vec![bare]);
    };
    let mut plain = bare.clone();
    plain["spec"] = make(spec);
    let mut examples = vec![plain.clone(), bare];
    let filled = Generator { fills_specs: true, ..Generator::new(schemas) }.value(root, 0, 0);
    examples.extend(Some(filled).filter(|it| it.is_object() && *it != plain));
    let mut full = plain.clone();
    for (name, field) in spec.properties.iter().filter(|(n, _)| !spec.required.contains(n)) {
        let mut example = plain.clone();
        example["spec"][name] = make(field);
        full["spec"][name] = make(field);
        examples.push(example);
    }
    examples.push(full);
    examples.dedup();
    Some(examples)
}

fn resolve<'a>(schemas: &'a Schemas, schema: &'a Schema) -> &'a Schema {
    schema.referenced_name().and_then(|name| schemas.named(name)).unwrap_or(schema)
}

struct Generator<'a> {
    schemas: &'a Schemas,
    /// How many more values may be generated.
    left: usize,
    /// Whether each map that may have a `spec` gets one.
    fills_specs: bool,
}

impl<'a> Generator<'a> {
    fn new(schemas: &'a Schemas) -> Self {
        Self { schemas, left: MAX_VALUES, fills_specs: false }
    }

    /// Generates a value. `nth` makes the elements of a list differ, since many lists are sets.
    fn value(&mut self, schema: &Schema, depth: usize, nth: usize) -> Value {
        let schema = resolve(self.schemas, schema);
        if depth > MAX_DEPTH || self.left == 0 {
            return Value::Null;
        }
        self.left -= 1;
        if !schema.r#enum.is_empty() {
            return schema.r#enum[nth % schema.r#enum.len()].clone();
        }
        // Built-in kinds give Go's zero values as defaults, and those are seldom valid.
        let zero = [json!(""), json!(0), json!({}), json!([])];
        if let Some(default) = schema.default.as_ref().filter(|d| nth == 0 && !zero.contains(d)) {
            return default.clone();
        }
        let is_string = |it: &Schema| it.r#type == Some(Type::String);
        match schema.r#type {
            Some(Type::String) => text(schema, nth).into(),
            Some(Type::Boolean) => false.into(),
            Some(Type::Integer) => (number(schema, nth) as i64).into(),
            Some(Type::Number) => number(schema, nth).into(),
            Some(Type::Array) => {
                let any = Schema::default();
                let items = schema.items.as_deref().unwrap_or(&any);
                let count = schema.min_items.clamp(1, MAX_VALUES);
                (0..count).map(|nth| self.value(items, depth + 1, nth)).collect()
            }
            None | Some(Type::Other)
                if schema.int_or_string || schema.one_of.iter().any(is_string) =>
            {
                1.into()
            }
            _ => self.object(schema, depth, nth).into(),
        }
    }

    fn object(&mut self, schema: &Schema, depth: usize, nth: usize) -> Map<String, Value> {
        let choices = schema.one_of.first().into_iter().chain(schema.any_of.first());
        let branches = choices.chain(&schema.all_of).chain([schema]);
        let mut names: Vec<&String> = branches.flat_map(|branch| &branch.required).collect();
        // An optional list that may not be empty is usually required by some other rule, so it is
        // included.
        let lists = schema.properties.iter().filter(|(_, field)| field.min_items > 0);
        names.extend(lists.map(|(name, _)| name).filter(|_| schema.one_of.is_empty()));
        names.extend(schema.properties.keys().filter(|name| self.fills_specs && *name == "spec"));
        names.sort();
        names.dedup();
        let short = schema.min_properties.saturating_sub(names.len());
        let more: Vec<_> = schema.properties.keys().filter(|n| !names.contains(n)).collect();
        names.extend(more.into_iter().take(short));

        let any = Schema::default();
        let other = schema.additional_properties.as_deref().unwrap_or(&any);
        let mut object = Map::new();
        for name in names {
            let field = schema.properties.get(name).unwrap_or(other);
            object.insert(name.clone(), self.value(field, depth + 1, nth));
        }
        for key in object.len()..schema.min_properties.min(MAX_VALUES) {
            object.insert(format!("probe{key}"), self.value(other, depth + 1, nth));
        }
        if schema.embedded {
            object.insert("apiVersion".into(), "v1".into());
            object.insert("kind".into(), "ConfigMap".into());
        }
        object
    }
}

fn number(schema: &Schema, nth: usize) -> f64 {
    let gap = match (schema.r#type, schema.minimum, schema.maximum) {
        (Some(Type::Number), Some(low), Some(high)) => (high - low) / 2.0,
        _ => 1.0,
    };
    let low = schema.minimum.map(|low| if schema.exclusive_minimum { low + gap } else { low });
    let high = schema.maximum.map(|high| if schema.exclusive_maximum { high - gap } else { high });
    let number = (low.unwrap_or(1.0).max(1.0) + nth as f64).min(high.unwrap_or(f64::MAX));
    schema.multiple_of.map_or(number, |step| (number / step).ceil() * step)
}

fn text_in_format(format: Format) -> Option<&'static str> {
    Some(match format {
        Format::DateTime | Format::DateTimeAsOneWord => "2030-01-01T00:00:00Z",
        Format::Date => "2030-01-01",
        Format::Duration => "1s",
        Format::Byte => "cHJvYmU=",
        Format::Uri => "https://probe.invalid/",
        Format::Email => "probe@probe.invalid",
        Format::Hostname => "probe.invalid",
        Format::Ipv4 => "192.0.2.1",
        Format::Ipv6 => "2001:db8::1",
        Format::Cidr => "192.0.2.0/24",
        Format::Mac => "02:00:00:00:00:01",
        Format::Uuid => "00000000-0000-4000-8000-000000000000",
        Format::IntOrString | Format::Other => return None,
    })
}

fn text(schema: &Schema, nth: usize) -> String {
    if let Some(text) = schema.format.and_then(text_in_format) {
        return text.to_owned();
    }
    let word = if nth == 0 { "probe".to_owned() } else { format!("{nth}probe") };
    let lengths =
        schema.min_length.unwrap_or(0).min(MAX_LENGTH)..=schema.max_length.unwrap_or(MAX_LENGTH);
    let mut word = format!("{word:e<0$}", *lengths.start());
    word.truncate(*lengths.end());
    let Some(pattern) = schema.pattern.as_deref() else { return word };
    if regex::Regex::new(pattern).is_ok_and(|regex| regex.is_match(&word)) {
        return word;
    }
    let Ok(pattern) = regex_syntax::parse(pattern) else { return word };
    let mut matching = String::new();
    append_match(&pattern, nth, *lengths.start(), &mut matching);
    matching
}

/// Appends text that matches, repeating what may be repeated until it has `length` characters.
fn append_match(pattern: &Hir, nth: usize, length: usize, text: &mut String) {
    match pattern.kind() {
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let has =
                |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            let mut plain = ('a'..='z').chain('1'..='9').chain('A'..='Z').filter(has);
            text.extend(plain.nth(nth).or(class.iter().next().map(|range| range.start())));
        }
        HirKind::Repetition(repeat) => {
            for done in 0..repeat.max.unwrap_or(u32::MAX).min(MAX_LENGTH as u32) {
                let before = text.len();
                if before > MAX_LENGTH || (done >= repeat.min && before >= length) {
                    break;
                }
                append_match(&repeat.sub, nth, length, text);
                if text.len() == before {
                    break;
                }
            }
        }
        HirKind::Capture(group) => append_match(&group.sub, nth, length, text),
        HirKind::Concat(parts) => {
            parts.iter().for_each(|part| append_match(part, nth, length, text))
        }
        HirKind::Alternation(choices) => {
            append_match(&choices[nth % choices.len()], nth, length, text)
        }
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn examples(spec: Value) -> Vec<Value> {
        let document = json!({"components": {"schemas": {
            "Loop": {"required": ["a", "b"], "properties": {
                "a": {"$ref": "#/components/schemas/Loop"},
                "b": {"$ref": "#/components/schemas/Loop"}}},
            "Thing": {"x-kubernetes-group-version-kind": [{"group": "a", "version": "v1", "kind": "Thing"}],
                      "properties": {"spec": spec}},
        }}});
        super::examples(&Schemas::deserialize(document).unwrap(), "a/v1", "Thing").unwrap()
    }

    #[test]
    fn text_matches_its_pattern_and_length() {
        for (pattern, min_length) in [
            (r"^v\d+\.\d+\.\d+(-rc\d)?$", 0),
            (r"^[A-Z]{2}-[0-9]{4}$", 0),
            (r"^(https?|s3)://[^/]+/.*$", 20),
            (r"^([0-9]+(ms|s|m))+$", 0),
            (r"^[a-z]*$", 12),
        ] {
            let schema =
                Schema::deserialize(json!({"pattern": pattern, "minLength": min_length})).unwrap();
            let text = text(&schema, 0);
            assert!(regex::Regex::new(pattern).unwrap().is_match(&text), "{pattern}: {text}");
            assert!(text.len() >= min_length, "{pattern}: {text}");
        }
    }

    #[test]
    fn optional_fields_come_after_the_required_ones() {
        let examples = examples(json!({"required": ["size"], "properties": {
            "size": {"type": "integer", "minimum": 3, "exclusiveMinimum": true},
            "mode": {"type": "string", "enum": ["On", "Off"]},
        }}));
        assert_eq!(examples[0], json!({"spec": {"size": 4}}));
        assert!(examples.contains(&json!({"spec": {"size": 4, "mode": "On"}})));
    }

    #[test]
    fn a_template_gets_its_spec() {
        let pod = json!({"required": ["host"], "properties": {"host": {"type": "string"}}});
        let template = json!({"properties": {"spec": pod}});
        let examples =
            examples(json!({"required": ["worker"], "properties": {"worker": template}}));
        assert_eq!(examples[0], json!({"spec": {"worker": {}}}));
        assert!(examples.contains(&json!({"spec": {"worker": {"spec": {"host": "probe"}}}})));
    }

    #[test]
    fn a_schema_that_requires_itself_ends() {
        let examples = examples(json!({"$ref": "#/components/schemas/Loop"}));
        assert!(examples[0].to_string().len() < 200_000);
    }
}
