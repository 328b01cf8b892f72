//! Makes up objects that an OpenAPI schema accepts.

use std::collections::{BTreeMap, HashMap};

use regex_syntax::hir::{Class, Hir, HirKind};
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// Schemas may refer to themselves, and a CRD's author chooses its minimum sizes.
const MAX_DEPTH: usize = 24;
const MAX_VALUES: usize = 5_000;
const MAX_LENGTH: usize = 4_096;

/// The server's OpenAPI v3 document for one group and version.
#[derive(Debug, Default, Deserialize)]
pub(super) struct Document {
    components: Components,
}

#[derive(Debug, Default, Deserialize)]
struct Components {
    schemas: HashMap<String, Schema>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Schema {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    r#type: String,
    format: String,
    default: Option<Value>,
    r#enum: Vec<Value>,
    pattern: Option<String>,
    min_length: usize,
    max_length: Option<usize>,
    minimum: Option<f64>,
    maximum: Option<f64>,
    exclusive_minimum: bool,
    exclusive_maximum: bool,
    multiple_of: Option<f64>,
    items: Option<Box<Schema>>,
    min_items: usize,
    properties: BTreeMap<String, Schema>,
    additional_properties: Option<Value>,
    min_properties: usize,
    required: Vec<String>,
    all_of: Vec<Schema>,
    one_of: Vec<Schema>,
    any_of: Vec<Schema>,
    #[serde(rename = "x-kubernetes-int-or-string")]
    int_or_string: bool,
    #[serde(rename = "x-kubernetes-embedded-resource")]
    embedded: bool,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<KindName>,
}

#[derive(Debug, Deserialize)]
struct KindName {
    kind: String,
}

/// The plainest object that a CRD's `openAPIV3Schema` accepts, with a `spec` if it can have one.
pub(crate) fn example(schema: &Value) -> serde_json::Result<Value> {
    let mut schema = Schema::deserialize(schema)?;
    if schema.properties.contains_key("spec") {
        schema.required.push("spec".to_owned());
    }
    Ok(Maker { document: &Document::default(), left: MAX_VALUES }.value(&schema, 0, 0))
}

/// From the `schema` of a CRD's version, that of `metadata.name`. The server's document lacks it.
pub(super) fn of_name<'de, D: serde::Deserializer<'de>>(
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
    let fits = (schema.min_length..=schema.max_length.unwrap_or(MAX_LENGTH)).contains(&ours.len())
        && schema.pattern.as_deref().is_none_or(matches);
    match schema.r#enum.first() {
        Some(allowed) => allowed.as_str().map(str::to_owned),
        None => (!fits).then(|| text(&schema, 0)),
    }
}

impl Document {
    /// Objects of the kind, without metadata, plainest first. Validation rules in CEL or Go are
    /// not in the schema, and often want one of several optional fields: so after the required
    /// fields alone come each optional field of `spec` in turn, and then all of them.
    pub(super) fn examples(&self, kind: &str) -> Option<Vec<Value>> {
        let mut schemas = self.components.schemas.values();
        let root = schemas.find(|schema| schema.kinds.iter().any(|k| k.kind == kind))?;
        let make = |schema| Maker { document: self, left: MAX_VALUES }.value(schema, 0, 0);
        let bare = Some(make(root)).filter(Value::is_object).unwrap_or_else(|| json!({}));
        let Some(spec) = root.properties.get("spec").map(|spec| self.resolve(spec)) else {
            return Some(vec![bare]);
        };
        let mut plain = bare.clone();
        plain["spec"] = make(spec);
        let mut examples = vec![plain.clone(), bare];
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

    fn resolve<'a>(&'a self, schema: &'a Schema) -> &'a Schema {
        // A reference with a description or default beside it is wrapped in `allOf`.
        let reference = schema.all_of.first().and_then(|first| first.reference.as_ref());
        let name = reference.or(schema.reference.as_ref()).and_then(|r| r.rsplit('/').next());
        name.and_then(|name| self.components.schemas.get(name)).unwrap_or(schema)
    }
}

struct Maker<'a> {
    document: &'a Document,
    left: usize,
}

impl Maker<'_> {
    /// `nth` keeps the elements of a list apart, since many lists are sets.
    fn value(&mut self, schema: &Schema, depth: usize, nth: usize) -> Value {
        let schema = self.document.resolve(schema);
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
        match schema.r#type.as_str() {
            "string" => text(schema, nth).into(),
            "boolean" => false.into(),
            "integer" => (number(schema, nth) as i64).into(),
            "number" => number(schema, nth).into(),
            "array" => {
                let any = Schema::default();
                let items = schema.items.as_deref().unwrap_or(&any);
                let count = schema.min_items.clamp(1, MAX_VALUES);
                (0..count).map(|nth| self.value(items, depth + 1, nth)).collect()
            }
            "" if schema.int_or_string || schema.one_of.iter().any(|s| s.r#type == "string") => {
                1.into()
            }
            _ => self.object(schema, depth, nth).into(),
        }
    }

    fn object(&mut self, schema: &Schema, depth: usize, nth: usize) -> Map<String, Value> {
        let choices = schema.one_of.first().into_iter().chain(schema.any_of.first());
        let branches = choices.chain(&schema.all_of).chain([schema]);
        let mut names: Vec<&String> = branches.flat_map(|branch| &branch.required).collect();
        // An optional list that may not be empty is, as a rule, wanted all the same.
        let lists = schema.properties.iter().filter(|(_, field)| field.min_items > 0);
        names.extend(lists.map(|(name, _)| name).filter(|_| schema.one_of.is_empty()));
        names.sort();
        names.dedup();
        let short = schema.min_properties.saturating_sub(names.len());
        let more: Vec<_> = schema.properties.keys().filter(|n| !names.contains(n)).collect();
        names.extend(more.into_iter().take(short));

        let other = schema.additional_properties.as_ref();
        let other = other.and_then(|other| Schema::deserialize(other).ok()).unwrap_or_default();
        let mut object = Map::new();
        for name in names {
            let field = schema.properties.get(name).unwrap_or(&other);
            object.insert(name.clone(), self.value(field, depth + 1, nth));
        }
        for key in object.len()..schema.min_properties.min(MAX_VALUES) {
            object.insert(format!("probe{key}"), self.value(&other, depth + 1, nth));
        }
        if schema.embedded {
            object.insert("apiVersion".into(), "v1".into());
            object.insert("kind".into(), "ConfigMap".into());
        }
        object
    }
}

fn number(schema: &Schema, nth: usize) -> f64 {
    let gap = match (schema.r#type.as_str(), schema.minimum, schema.maximum) {
        ("number", Some(low), Some(high)) => (high - low) / 2.0,
        _ => 1.0,
    };
    let low = schema.minimum.map(|low| if schema.exclusive_minimum { low + gap } else { low });
    let high = schema.maximum.map(|high| if schema.exclusive_maximum { high - gap } else { high });
    let number = (low.unwrap_or(1.0).max(1.0) + nth as f64).min(high.unwrap_or(f64::MAX));
    schema.multiple_of.map_or(number, |step| (number / step).ceil() * step)
}

fn text(schema: &Schema, nth: usize) -> String {
    let formatted = match schema.format.as_str() {
        "date-time" | "datetime" => "2030-01-01T00:00:00Z",
        "date" => "2030-01-01",
        "duration" => "1s",
        "byte" => "cHJvYmU=",
        "uri" => "https://probe.invalid/",
        "email" => "probe@probe.invalid",
        "hostname" => "probe.invalid",
        "ipv4" => "192.0.2.1",
        "ipv6" => "2001:db8::1",
        "cidr" => "192.0.2.0/24",
        "mac" => "02:00:00:00:00:01",
        "uuid" | "uuid4" => "00000000-0000-4000-8000-000000000000",
        _ => "",
    };
    if !formatted.is_empty() {
        return formatted.to_owned();
    }
    let word = if nth == 0 { "probe".to_owned() } else { format!("{nth}probe") };
    let lengths = schema.min_length.min(MAX_LENGTH)..=schema.max_length.unwrap_or(MAX_LENGTH);
    let mut word = format!("{word:e<0$}", *lengths.start());
    word.truncate(*lengths.end());
    let Some(pattern) = schema.pattern.as_deref() else { return word };
    if regex::Regex::new(pattern).is_ok_and(|regex| regex.is_match(&word)) {
        return word;
    }
    let Ok(pattern) = regex_syntax::parse(pattern) else { return word };
    let mut spelled = String::new();
    spell(&pattern, nth, *lengths.start(), &mut spelled);
    spelled
}

/// Appends text that matches, repeating what may be repeated until it has `length` characters.
fn spell(pattern: &Hir, nth: usize, length: usize, text: &mut String) {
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
                spell(&repeat.sub, nth, length, text);
                if text.len() == before {
                    break;
                }
            }
        }
        HirKind::Capture(group) => spell(&group.sub, nth, length, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| spell(part, nth, length, text)),
        HirKind::Alternation(choices) => spell(&choices[nth % choices.len()], nth, length, text),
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
            "Thing": {"x-kubernetes-group-version-kind": [{"kind": "Thing"}],
                      "properties": {"spec": spec}},
        }}});
        Document::deserialize(document).unwrap().examples("Thing").unwrap()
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
            let schema = Schema { pattern: Some(pattern.into()), min_length, ..Schema::default() };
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
    fn a_schema_that_requires_itself_ends() {
        let examples = examples(json!({"$ref": "#/components/schemas/Loop"}));
        assert!(examples[0].to_string().len() < 200_000);
    }
}
