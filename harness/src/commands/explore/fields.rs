//! An object as a set of fields that can be compared between runs, and tested in CEL. No I/O.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use super::moments::{OWN, is_time, optional_field};
use crate::api::Object;
use crate::matching::Quantity;
use crate::support::secrets;

/// These count attempts, explain them, or come from a pool, so they may agree by chance in a few
/// runs and still mean nothing.
const IGNORED: [&str; 16] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deployment.kubernetes.io/revision",
    "generation",
    "hostIP",
    "hostIPs",
    "kubectl.kubernetes.io/last-applied-configuration",
    "managedFields",
    "message",
    "nodeName",
    "observedGeneration",
    "podIP",
    "podIPs",
    "resourceVersion",
    "uid",
    "volume.kubernetes.io/selected-node",
];
const OUR_LABELS: &str = "seaworthy.dev/";

/// One step of a path into an object. [`OWN`] stands for the row's namespace in each text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    Field(String),
    /// The element of a list that has this value in this field, wherever it stands.
    Keyed(&'static str, String),
    Index(usize),
    /// A text in a list, wherever it stands.
    Member(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FieldPath(pub Vec<Step>);

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Content {
    Value(Value),
    /// The field is there, and its value is not compared.
    Present,
}

impl Content {
    /// A quantity that a user has written as a number becomes a text once a Go program has stored
    /// its object.
    pub fn means(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Value(one), Self::Value(other)) if one.is_number() != other.is_number() => {
                Quantity::of(one).is_some_and(|it| Some(it) == Quantity::of(other))
            }
            _ => self == other,
        }
    }

    /// Whether such a program may leave it out when it stores the object.
    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Value(it) if *it == false || *it == 0 || *it == "")
    }
}

pub(super) type Fields = BTreeMap<FieldPath, Content>;

/// Returns the fields of an object from a run in the namespace `own`.
pub(super) fn of(object: &Object, own: &str) -> Fields {
    let mut collector = Collector { own, is_secret: object.is_secret(), fields: Fields::new() };
    collector.add(&[], &object.0);
    collector.fields
}

struct Collector<'a> {
    own: &'a str,
    is_secret: bool,
    fields: Fields,
}

impl Collector<'_> {
    fn add(&mut self, path: &[Step], value: &Value) {
        let own = self.own;
        let general = |text: &str| text.replace(own, OWN);
        let longer = |step| [path, &[step]].concat();
        let is_at = |names: &[&str]| {
            path.len() >= names.len()
                && names.iter().zip(path).all(|(name, step)| *step == Step::Field((*name).into()))
        };
        let content = match value {
            Value::Object(fields) => {
                for (name, inner) in fields {
                    if !IGNORED.contains(&&**name) && !name.starts_with(OUR_LABELS) {
                        self.add(&longer(Step::Field(general(name))), inner);
                    }
                }
                return;
            }
            Value::Array(items) => {
                let key = ["type", "name"].into_iter().find(|key| identifies(key, items));
                for (index, item) in items.iter().enumerate() {
                    match (item.as_str(), key.and_then(|key| Some((key, item[key].as_str()?)))) {
                        (Some(text), _) if secrets::scrub(text) != text => {}
                        (Some(text), _) => {
                            let member = FieldPath(longer(Step::Member(general(text))));
                            self.fields.insert(member, Content::Present);
                        }
                        (_, Some((key, id))) => {
                            self.add(&longer(Step::Keyed(key, general(id))), item)
                        }
                        _ => self.add(&longer(Step::Index(index)), item),
                    }
                }
                return;
            }
            Value::Null => return,
            _ if is_at(&["metadata", "deletionTimestamp"]) => Content::Present,
            _ if self.is_secret && is_at(&["data"]) => Content::Present,
            Value::String(text) if is_time(text) => return,
            Value::String(text) if secrets::scrub(text) != *text => Content::Present,
            Value::String(text) => Content::Value(general(text).into()),
            other => Content::Value(other.clone()),
        };
        self.fields.insert(FieldPath(path.to_vec()), content);
    }
}

/// Whether each item has a text in this field, and no two have the same.
fn identifies(key: &str, items: &[Value]) -> bool {
    let ids = items.iter().filter_map(|item| item[key].as_str());
    std::collections::BTreeSet::from_iter(ids).len() == items.len()
}

/// Writes a text as CEL, with the row's namespace filled in.
fn text(general: &str) -> String {
    let parts = general.split(OWN).map(|part| Value::from(part).to_string());
    match Vec::from_iter(parts).as_slice() {
        [only] => only.clone(),
        parts => format!("({})", parts.join(" + namespace + ")),
    }
}

impl FieldPath {
    pub fn deletion() -> Self {
        Self(["metadata", "deletionTimestamp"].map(|name| Step::Field(name.into())).into())
    }

    pub fn parent(&self) -> &[Step] {
        self.0.split_last().map_or(&[], |(_, parent)| parent)
    }

    pub fn is_status(&self) -> bool {
        self.0.first() == Some(&Step::Field("status".into()))
    }

    pub fn is_spec(&self) -> bool {
        self.0.first() == Some(&Step::Field("spec".into()))
    }

    /// Whether it leads to the truth of one of the status's conditions.
    pub fn is_condition(&self) -> bool {
        matches!(&self.0[..], [_, Step::Field(list), _, Step::Field(last)]
            if list == "conditions" && last == "status")
    }

    pub fn is_phase(&self) -> bool {
        self.0 == ["status", "phase"].map(|name| Step::Field(name.into()))
    }

    pub fn is_annotation(&self) -> bool {
        self.parent().last() == Some(&Step::Field("annotations".into()))
    }

    /// Returns a CEL test that `object` has this content here, or has nothing here.
    pub fn test(&self, content: Option<&Content>) -> String {
        let mut path = "object".to_owned();
        for step in &self.0 {
            match step {
                Step::Field(name) if name.contains(OWN) => path += &format!("[?{}]", text(name)),
                Step::Field(name) => path += &optional_field(name),
                Step::Keyed(key, id) => {
                    path += &format!(r#".orValue([]).filter(it, it["{key}"] == {})[?0]"#, text(id));
                }
                Step::Index(index) => path += &format!("[?{index}]"),
                Step::Member(member) => {
                    let test = format!("{} in {path}.orValue([])", text(member));
                    return if content.is_some() { test } else { format!("!({test})") };
                }
            }
        }
        match content {
            None => format!("{path}.orValue(null) == null"),
            Some(Content::Present) => format!("{path}.orValue(null) != null"),
            Some(Content::Value(Value::String(it))) => {
                format!("{path}.orValue(null) == {}", text(it))
            }
            Some(Content::Value(other)) => format!("{path}.orValue(null) == {other}"),
        }
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.0.iter().map(|step| match step {
            Step::Field(name) => format!(".{name}"),
            Step::Keyed(_, id) | Step::Member(id) => format!("[{id}]"),
            Step::Index(index) => format!("[{index}]"),
        });
        f.write_str(String::from_iter(steps).trim_start_matches('.'))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::expr::{Expression, Scope};
    use crate::support::error::Position;

    fn object(own: &str) -> Object {
        Object(json!({
            "metadata": {"finalizers": ["a", own], "deletionTimestamp": "2026-01-01T00:00:00Z",
                "labels": {format!("of/{own}"): "\"quoted\"\n", "in": "x", "null": "x", "namespace": "x", "if": "x"}},
            "spec": {"url": format!("http://{own}.{own}"), "ports": [{"port": 1}, {"port": 2}], "on": false},
            "status": {"conditions": [{"type": "A", "status": "True"}, {"type": own, "status": "False"}]},
        }))
    }

    #[test]
    fn the_test_of_each_field_holds_in_another_namespace_and_fails_without_the_field() {
        let holds = |test: &str, object: &Value| {
            let test = Expression::compile(test, &Position::whole("c.yaml".as_ref())).unwrap();
            test.test(&Scope::default().with("namespace", &"sw-b".into()).with("object", object))
        };
        let (fields, other) = (of(&object("sw-a"), "sw-a"), object("sw-b"));
        assert_eq!((fields.len(), &fields), (16, &of(&other, "sw-b")));
        for (path, content) in &fields {
            let (has, lacks) = (path.test(Some(content)), path.test(None));
            assert_eq!(
                (holds(&has, &other.0), holds(&has, &json!({}))),
                (Ok(true), Ok(false)),
                "{has}"
            );
            assert_eq!(
                (holds(&lacks, &other.0), holds(&lacks, &json!({}))),
                (Ok(false), Ok(true)),
                "{lacks}"
            );
        }
    }

    #[test]
    fn the_order_of_a_list_and_the_values_of_a_secret_are_not_kept() {
        let mut reversed = object("n");
        for list in ["/metadata/finalizers", "/status/conditions"] {
            reversed.0.pointer_mut(list).unwrap().as_array_mut().unwrap().reverse();
        }
        assert_eq!(of(&reversed, "sw-a"), of(&object("n"), "sw-a"));
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "aHVzaA=="}});
        let fields = format!("{:?}", of(&Object(secret), "sw-a"));
        assert!(fields.contains("\"key\"") && !fields.contains("aHVzaA"), "{fields}");
    }
}
