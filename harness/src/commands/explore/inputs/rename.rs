//! Gives an object another name wherever a case's objects mention it. It does no I/O.

use serde_json::Value;

use super::super::moments::OWN;

/// Replaces `old` where it is a whole text, or a part of one such as in `old-fuse` or `/mnt/old`.
pub(super) fn renamed(value: &Value, old: &str, new: &str) -> Value {
    let field = |(key, inner): (&String, &Value)| {
        let is_type = ["apiVersion", "apiGroup", "kind"].contains(&key.as_str());
        // Only a key that a template has made can be about an object of the case.
        let key = if key.contains(OWN) { in_text(key, old, new) } else { key.clone() };
        (key, if is_type { inner.clone() } else { renamed(inner, old, new) })
    };
    match value {
        Value::String(text) => in_text(text, old, new).into(),
        Value::Array(items) => items.iter().map(|item| renamed(item, old, new)).collect(),
        Value::Object(fields) => fields.iter().map(field).collect(),
        scalar => scalar.clone(),
    }
}

fn in_text(text: &str, old: &str, new: &str) -> String {
    let is_word = |it: char| it.is_alphanumeric() || it == '.';
    let (mut result, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(old) {
        let end = start + old.len();
        if !text[..start].ends_with(is_word) && !text[end..].starts_with(is_word) {
            result.extend([&text[done..start], new]);
            done = end;
        }
    }
    result + &text[done..]
}
