//! The writes of a case as they were sent, without its checks, which need not hold of other inputs.
//! It does no I/O.

use std::sync::Arc;
use std::time::Duration;

use humantime::format_duration;
use serde_json::{Value, json};

use super::super::end_state::{KindInNamespace, ObjectKey};
use super::super::moments::OWN;
use crate::api::Resource;
use crate::engine::OwnWrite;
use crate::expr::template::literal;
use crate::format::row::Row;
use crate::format::verbs::write::WriteVerb;
use crate::support::error::InputError;
use crate::support::secrets;
use crate::yaml::{Content, Node};

/// One write. [`OWN`] stands for the row's namespace in each of its texts.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Write {
    pub verb: WriteVerb,
    pub resource: Arc<Resource>,
    pub object: Value,
    /// The index of the write that has made its object, which may be its own.
    pub origin: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct Script {
    pub writes: Vec<Write>,
    /// The length of the row's namespace.
    pub own_length: usize,
    /// Says why it has fewer writes than the case, if it has.
    pub cut: Option<String>,
    /// Each secret among the suite's `values`, with the template that gives it.
    secrets: Vec<(String, String)>,
}

impl Write {
    pub fn name(&self) -> Option<&str> {
        self.object["metadata"]["name"].as_str()
    }

    pub fn key(&self) -> ObjectKey {
        let Resource { api_version, kind, namespaced, .. } = (*self.resource).clone();
        let namespace = self.object["metadata"]["namespace"].as_str().unwrap_or(OWN);
        let namespace = if namespaced { namespace } else { "" }.to_owned();
        let place = KindInNamespace { api_version, kind, namespace };
        ObjectKey { place, name: self.name().unwrap_or_default().to_owned() }
    }

    /// Returns the object with only what selects it.
    pub fn selector(&self) -> Value {
        let (mut selector, metadata) = (json!({}), &self.object["metadata"]);
        let identity = json!({
            "apiVersion": self.resource.api_version,
            "kind": self.resource.kind,
            "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
        });
        json_patch::merge(&mut selector, &identity);
        selector
    }
}

impl Script {
    /// Takes the writes on which two runs agree. Each run comes with its namespace.
    pub fn of(case: &Row, [first, second]: [(&[OwnWrite], &str); 2]) -> Self {
        let (mut writes, mut cut) = (Vec::<Write>::new(), None);
        let general = |write: &OwnWrite, own: &str| {
            write.sent.as_ref().map(|(verb, object)| (*verb, replaced(object, own, OWN)))
        };
        for (index, write) in first.0.iter().enumerate() {
            let is_same = |it: &_| {
                second.0.get(index).and_then(|other| general(other, second.1)).as_ref() == Some(it)
            };
            let Some((verb, object)) = general(write, first.1).filter(is_same) else {
                let what = format!("{} {}", write.resource.kind, write.name.replace(first.1, OWN));
                cut = Some(super::super::moments::shown(&what));
                break;
            };
            let mut write = Write { verb, resource: write.resource.clone(), object, origin: index };
            let earlier = writes.iter().find(|it| it.name().is_some() && it.key() == write.key());
            write.origin = earlier.map_or(index, |it| it.origin);
            writes.push(write);
        }
        let mut secrets = Vec::new();
        collect_secrets("values", &case.suite.values.clone().into(), &mut secrets);
        Self { writes, own_length: first.1.len(), cut, secrets }
    }

    /// Returns the writes that make an object, each with its index.
    pub fn creations(&self) -> impl Iterator<Item = (usize, &Write)> {
        self.writes.iter().enumerate().filter(|(index, write)| write.origin == *index)
    }

    pub fn step(&self, write: &Write) -> Value {
        self.templated(json!({write.verb.name(): write.object}))
    }

    /// Writes a value for a case file. A secret among the `values` stays a template.
    pub fn templated(&self, value: Value) -> Value {
        let value = replaced(&literal(value), OWN, "${{ namespace }}");
        self.secrets.iter().fold(value, |value, (secret, path)| replaced(&value, secret, path))
    }

    /// Makes a row like `case` that has only these steps. The system comes to rest after each.
    pub fn row(case: &Row, steps: Vec<Value>, rest: Duration) -> Result<Row, InputError> {
        let quiet = json!({"request": {"quiet": format_duration(rest).to_string()}});
        let steps = steps.into_iter().flat_map(|step| {
            let waits = step.get("delete").is_none();
            [step].into_iter().chain(waits.then(|| quiet.clone()))
        });
        let no_panic = super::super::added_check::AddedCheck::NoPanic.written("");
        let fields = [("steps", steps.collect()), ("invariants", json!([no_panic]))];
        let mut file =
            case.with_fields(fields.map(|(key, it)| (key, Node::from_json(it, &case.at))).into());
        if let Content::Map(entries) = &mut file.content {
            entries.retain(|it| !["onFailure", "finally", "directory"].contains(&&*it.key));
        }
        case.variant(case.id.clone(), file)
    }
}

/// Replaces a text in every key and string.
fn replaced(value: &Value, old: &str, new: &str) -> Value {
    match value {
        Value::String(text) => text.replace(old, new).into(),
        Value::Array(items) => items.iter().map(|item| replaced(item, old, new)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key.replace(old, new), replaced(it, old, new))).collect()
        }
        scalar => scalar.clone(),
    }
}

fn collect_secrets(path: &str, value: &Value, found: &mut Vec<(String, String)>) {
    match value {
        Value::String(text) if secrets::scrub(text) != *text => {
            found.push((text.clone(), format!("${{{{ {path} }}}}")));
        }
        Value::Array(items) => (items.iter().enumerate())
            .for_each(|(index, it)| collect_secrets(&format!("{path}[{index}]"), it, found)),
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, it)| collect_secrets(&format!("{path}[{}]", json!(key)), it, found)),
        _ => {}
    }
}
