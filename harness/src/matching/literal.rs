//! Matches as KUTTL does. A map matches as a subset, a list matches whole and in order, and any
//! other value must be equal.

use serde_json::Value;

use super::subset::child;

/// Each path at which `actual` differs, with the pattern's value and the object's, if it has one.
pub(crate) fn literal_differences<'a>(
    path: &str,
    pattern: &'a Value,
    actual: Option<&'a Value>,
) -> Vec<(String, &'a Value, Option<&'a Value>)> {
    match (pattern, actual) {
        (Value::Object(wanted), Some(Value::Object(fields))) => (wanted.iter())
            .flat_map(|(key, it)| literal_differences(&child(path, key), it, fields.get(key)))
            .collect(),
        (Value::Array(wanted), Some(Value::Array(items))) if wanted.len() == items.len() => {
            (wanted.iter().zip(items).enumerate())
                .flat_map(|(index, (it, item))| {
                    literal_differences(&format!("{path}[{index}]"), it, Some(item))
                })
                .collect()
        }
        _ if actual == Some(pattern) => Vec::new(),
        _ => vec![(path.to_owned(), pattern, actual)],
    }
}
