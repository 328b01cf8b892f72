//! Remembers the values of Secrets that this process has met, so that no output shows them.

mod forms;
mod index;
#[cfg(test)]
mod tests;

use std::sync::{LazyLock, PoisonError, RwLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use index::Index;

pub(crate) const HIDDEN: &str = "<secret>";

/// The annotation in which kubectl keeps a copy of what it applied.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const VALUE_FIELDS: [&str; 2] = ["data", "stringData"];

static KNOWN: LazyLock<RwLock<Index>> = LazyLock::new(RwLock::default);

/// Takes note of an object's values, if it is a Secret or a ServiceAccount's token.
pub(crate) fn learn(object: &Value) {
    if object["kind"] == "TokenRequest" {
        each_text(&object["status"]["token"], &learn_text);
    }
    if !is_secret(object) {
        return;
    }
    let applied = object["metadata"]["annotations"][LAST_APPLIED].as_str();
    let applied = applied.and_then(|text| serde_json::from_str::<Value>(text).ok());
    for secret in applied.iter().chain([object]) {
        let is_token = secret["type"] == "kubernetes.io/service-account-token";
        for (key, value) in secret["data"].as_object().into_iter().flatten() {
            // Kubernetes copies the name of the namespace there.
            if !(is_token && key == "namespace") {
                each_text(value, &learn_encoded);
            }
        }
        each_text(&secret["stringData"], &learn_text);
    }
}

/// Whether the object is a Secret of the core API group.
pub(crate) fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

/// Calls `learn` for each text in `value`. Numbers, lists and maps are searched too, because the
/// server refuses them in a Secret, and quotes them when it does.
fn each_text(value: &Value, learn: &impl Fn(&str)) {
    match value {
        Value::String(text) => learn(text),
        Value::Number(number) => forms::of_number(number).iter().for_each(|it| learn_text(it)),
        Value::Array(items) => items.iter().for_each(|item| each_text(item, learn)),
        Value::Object(fields) => fields.values().for_each(|field| each_text(field, learn)),
        Value::Null | Value::Bool(_) => {}
    }
}

/// Takes note of a value in base64, and of what it decodes to.
pub(crate) fn learn_encoded(encoded: &str) {
    learn_text(encoded);
    if let Ok(plain) = BASE64_STANDARD.decode(encoded) {
        learn_text(&String::from_utf8_lossy(&plain));
    }
}

/// Takes note of one secret value, in the forms in which it may be printed.
pub(crate) fn learn_text(value: &str) {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).add(value);
}

/// Takes note of the ids of rows, which stay whole whatever a Secret holds.
pub(crate) fn spare<'a>(ids: impl IntoIterator<Item = &'a str>) {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).spare(ids);
}

/// Returns `text` without the value of any Secret that this process has met.
pub fn scrub(text: &str) -> String {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner).scrub(text)
}

/// Whether the field of a Secret at this dotted path holds its values.
pub(crate) fn holds_values(path: &str) -> bool {
    let field = path.split(['.', '[']).next().unwrap_or_default();
    VALUE_FIELDS.contains(&field) || mentions_last_applied(path)
}

/// Whether a text about a Secret may hold kubectl's copy of it.
pub(crate) fn mentions_last_applied(text: &str) -> bool {
    text.contains(LAST_APPLIED)
}

/// Hides the values in an object's texts, numbers and keys. It stays an object of its kind.
pub(crate) fn scrub_object(object: &mut Value) {
    let is_secret = is_secret(object);
    for (key, field) in object.as_object_mut().into_iter().flatten() {
        match (key.as_str(), field) {
            ("apiVersion" | "kind", _) => {}
            ("metadata", Value::Object(metadata)) => {
                let copy = metadata.get_mut("annotations").and_then(|it| it.get_mut(LAST_APPLIED));
                copy.into_iter().filter(|_| is_secret).for_each(|copy| *copy = HIDDEN.into());
                metadata.values_mut().for_each(scrub_value);
            }
            (key, field) => {
                let values = field.as_object_mut().filter(|_| is_secret && holds_values(key));
                values.into_iter().flatten().for_each(|(_, value)| *value = HIDDEN.into());
                scrub_value(field);
            }
        }
    }
}

fn scrub_value(value: &mut Value) {
    match value {
        Value::String(text) => *text = scrub(text),
        Value::Number(number) if scrub(&number.to_string()) == HIDDEN => *value = HIDDEN.into(),
        Value::Array(items) => items.iter_mut().for_each(scrub_value),
        Value::Object(fields) => {
            let mut scrubbed = Map::new();
            for (key, mut field) in std::mem::take(fields) {
                scrub_value(&mut field);
                let mut key = scrub(&key);
                // Two keys that are both hidden stay two keys.
                if scrubbed.contains_key(&key) {
                    key = format!("{key} {}", scrubbed.len() + 1);
                }
                scrubbed.insert(key, field);
            }
            *fields = scrubbed;
        }
        _ => {}
    }
}
