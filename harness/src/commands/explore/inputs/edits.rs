//! Lists the single changes to an object that its schema allows. It does no I/O.

use std::fmt;

use serde_json::{Value, json};

use super::super::moments::{OWN, shown};
use crate::matching::{Schema, Shape, Type};
use crate::webhooks::plainest;

/// A larger number may ask for more replicas than a machine can hold.
const LARGEST_NUMBER: f64 = 100.0;
const LARGEST_PORT: f64 = 65535.0;
/// The length of a long text whose schema sets no limit. No name in Kubernetes is longer.
pub(super) const LONG_TEXT: usize = 253;
const LONGEST_TEXT: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EditKind {
    LeftOut,
    /// A number at the end of its range, or an empty or very long text, list or map.
    Edge,
    /// The other value of a boolean.
    Switch,
    /// Another of the values that the schema lists.
    Choice,
    /// An ordinary value other than the case's.
    Other,
}

/// A change to one field of an object.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Edit {
    pub kind: EditKind,
    /// The field, as a JSON pointer.
    pub pointer: String,
    /// The field, as a reader knows it.
    path: String,
    old: Option<Value>,
    new: Option<Value>,
}

impl Edit {
    pub fn apply(&self, object: &mut Value) {
        let operation = match &self.new {
            Some(value) => json!({"op": "add", "path": self.pointer, "value": value}),
            None => json!({"op": "remove", "path": self.pointer}),
        };
        let operation = serde_json::from_value(operation).expect("it is well formed");
        json_patch::patch(object, &[operation]).expect("the field's parent is there");
    }

    /// Whether one of the two fields holds the other, or they are the same.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (one, other) = (format!("{}/", self.pointer), format!("{}/", other.pointer));
        one.starts_with(&other) || other.starts_with(&one)
    }

    pub fn adds_field(&self) -> bool {
        self.old.is_none()
    }

    pub fn is_top_level(&self) -> bool {
        self.pointer.rfind('/') == Some(0)
    }

    /// Whether a user might write this to make the system leave the object alone, as with another
    /// class or `enabled: false`.
    pub fn may_opt_out(&self) -> bool {
        match self.kind {
            EditKind::LeftOut => self.old.as_ref().is_some_and(Value::is_boolean),
            EditKind::Edge => self.new.as_ref().is_some_and(Value::is_string),
            EditKind::Switch | EditKind::Choice | EditKind::Other => true,
        }
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHORT: usize = 40;
        let path = shown(&self.path);
        match &self.new {
            None => write!(f, "no {path}"),
            Some(Value::String(text)) if text.len() > SHORT => {
                write!(f, "{} characters in {path}", text.len())
            }
            Some(Value::String(text)) => write!(f, "{path}: {:?}", shown(text)),
            Some(value) => write!(f, "{path}: {value}"),
        }
    }
}

/// Returns the edits of a whole object. Its identity, labels and status stay as they are.
pub(super) fn of(object: &Value, shape: Shape) -> Vec<Edit> {
    let mut walk = Walk { edits: Vec::new(), is_custom: !shape.is_built_in() };
    walk.fields(&Place::default(), object, shape);
    walk.edits
}

#[derive(Default)]
struct Place {
    pointer: String,
    path: String,
}

impl Place {
    fn field(&self, name: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        let escaped = name.replace('~', "~0").replace('/', "~1");
        Self {
            pointer: format!("{}/{escaped}", self.pointer),
            path: format!("{}{dot}{name}", self.path),
        }
    }

    fn item(&self, index: usize) -> Self {
        Self { path: format!("{}[{index}]", self.path), ..self.field(&index.to_string()) }
    }
}

struct Walk {
    edits: Vec<Edit>,
    is_custom: bool,
}

impl Walk {
    fn fields(&mut self, place: &Place, object: &Value, shape: Shape) {
        let (Some(fields), Some(schema)) = (object.as_object(), shape.resolved()) else { return };
        let is_varied = |name: &&String| {
            !place.path.is_empty()
                || !["apiVersion", "kind", "metadata", "status"].contains(&name.as_str())
        };
        let absent = schema.properties.keys().filter(|name| !fields.contains_key(*name));
        for name in fields.keys().chain(absent).filter(is_varied) {
            let (place, shape) = (place.field(name), shape.field(name));
            let old = Some(&object[name]).filter(|it| !it.is_null());
            let mut values = match old {
                Some(old) => other_values(name, old, shape),
                None => self.first_values(shape),
            };
            let is_optional = old.is_some() && !schema.required.contains(name);
            let left_out = is_optional.then_some((EditKind::LeftOut, None));
            values.dedup_by(|(_, one), (_, other)| one == other);
            let values = values.into_iter().map(|(kind, new)| (kind, Some(new)));
            for (kind, new) in left_out.into_iter().chain(values) {
                let (pointer, path) = (place.pointer.clone(), place.path.clone());
                let edit = Edit { kind, pointer, path, old: old.cloned(), new };
                self.edits.extend((edit.old != edit.new).then_some(edit));
            }
            self.fields(&place, &object[name], shape);
            for (index, item) in object[name].as_array().into_iter().flatten().enumerate() {
                self.fields(&place.item(index), item, shape.item());
            }
        }
    }

    /// Returns values for a field that the object does not have.
    fn first_values(&self, shape: Shape) -> Vec<(EditKind, Value)> {
        let Some(schema) = shape.resolved() else { return Vec::new() };
        let mut values = options(schema);
        let default = schema.default.clone().unwrap_or(false.into());
        values.retain(|(_, value)| *value != default);
        match schema.r#type {
            _ if !values.is_empty() || !self.is_custom => {}
            Some(Type::Integer) => values.extend(numbers("", schema).into_iter().take(1)),
            Some(Type::Array) => values.push((EditKind::Edge, plainest(shape))),
            Some(Type::Object) => {
                let plain = plainest(shape);
                values.push((EditKind::Edge, plain.clone()));
                for (name, inner) in &schema.properties {
                    for (kind, value) in options(inner).into_iter().filter(|it| it.1 != false) {
                        let mut with_option = plain.clone();
                        with_option[name] = value;
                        values.push((kind, with_option));
                    }
                }
            }
            _ => {}
        }
        values
    }
}

fn options(schema: &Schema) -> Vec<(EditKind, Value)> {
    match schema.r#type {
        Some(Type::Boolean) => [true, false].map(|it| (EditKind::Switch, it.into())).into(),
        _ => schema.r#enum.iter().map(|it| (EditKind::Choice, it.clone())).collect(),
    }
}

/// Returns further values for the field `name`, which has the value `old`.
fn other_values(name: &str, old: &Value, shape: Shape) -> Vec<(EditKind, Value)> {
    let unknown = Schema::default();
    let schema = shape.resolved().unwrap_or(&unknown);
    let options = options(schema);
    match old {
        _ if !options.is_empty() => options,
        Value::Bool(old) => vec![(EditKind::Switch, (!old).into())],
        Value::Number(old) => {
            let next = old.as_i64().and_then(|it| it.checked_add(1));
            let next = next.filter(|it| *it as f64 <= shape.range().1);
            let next = next.map(|it| (EditKind::Other, it.into()));
            numbers(name, schema).into_iter().chain(next).collect()
        }
        Value::String(old) if shape.is_quantity() => {
            vec![(EditKind::Edge, "0".into()), (EditKind::Other, other_text(old).into())]
        }
        Value::String(old) if schema.format.is_none() => texts(old, schema),
        Value::Array(_) if schema.min_items == 0 => vec![(EditKind::Edge, json!([]))],
        Value::Object(_) if schema.required.is_empty() && schema.min_properties == 0 => {
            vec![(EditKind::Edge, json!({}))]
        }
        _ => Vec::new(),
    }
}

/// Returns the edges of a number's range, the likeliest first.
fn numbers(name: &str, schema: &Schema) -> Vec<(EditKind, Value)> {
    let step = |is_exclusive| f64::from(u8::from(is_exclusive));
    let least = schema.minimum.map_or(-1.0, |it| it.ceil() + step(schema.exclusive_minimum));
    let most = schema.maximum.map(|it| it.floor() - step(schema.exclusive_maximum));
    let largest = match name.to_lowercase().ends_with("port") {
        true => Some(most.unwrap_or(LARGEST_PORT)),
        false => most.filter(|it| *it <= LARGEST_NUMBER),
    };
    let edges = [0.0, least].into_iter().chain(largest);
    let allowed = edges.filter(|it| (least..=most.unwrap_or(f64::INFINITY)).contains(it));
    allowed.map(|it| (EditKind::Edge, (it as i64).into())).collect()
}

fn texts(old: &str, schema: &Schema) -> Vec<(EditKind, Value)> {
    let (least, most) = (schema.min_length.unwrap_or(0), schema.max_length.unwrap_or(LONG_TEXT));
    let filled = |length: usize| old.chars().chain(std::iter::repeat('x')).take(length).collect();
    let edges = [least, most].into_iter().filter(|it| *it <= LONGEST_TEXT && !old.contains(OWN));
    let pattern = schema.pattern.as_deref().and_then(|it| regex::Regex::new(it).ok());
    let texts = edges.map(|length| (EditKind::Edge, filled(length)));
    (texts.chain([(EditKind::Other, other_text(old))]))
        .filter(|(_, text): &(_, String)| pattern.as_ref().is_none_or(|it| it.is_match(text)))
        .map(|(kind, text)| (kind, text.into()))
        .collect()
}

/// Changes the last digit if there is one, so that a size or a version keeps its form.
fn other_text(old: &str) -> String {
    let Some(place) = old.rfind(|it: char| it.is_ascii_digit()) else { return format!("{old}2") };
    let digit = if &old[place..=place] == "2" { 3 } else { 2 };
    format!("{}{digit}{}", &old[..place], &old[place + 1..])
}
