//! Finds what an object has lost on its way through a conversion.

use serde_json::Value;

use super::{Difference, Quantity, Shape, differences};

/// Returns each path at which `after` lacks what `before` has, or says something else.
///
/// A converter decodes and encodes each value, so it may drop an empty one, and spell a quantity or
/// a length of time in another way. That is no loss.
pub(crate) fn losses(before: &Value, after: &Value, shape: Shape) -> Vec<Difference> {
    let mut found = differences(before, after, shape);
    found.retain(|Difference { expected, actual, .. }| !means_the_same(expected, actual));
    found
}

fn means_the_same(before: &Value, after: &Value) -> bool {
    let time = |value: &Value| humantime::parse_duration(value.as_str()?).ok();
    // `1.10` and `1.1` are as likely to be versions, and the schema tells where they are quantities.
    let has_unit = |it: &Value| it.as_str().is_some_and(|it| it.ends_with(char::is_alphabetic));
    before.is_null()
        || (after.is_null() && is_empty(before))
        || time(before).is_some_and(|it| Some(it) == time(after))
        || ((has_unit(before) || has_unit(after))
            && Quantity::of(before).is_some_and(|it| Some(it) == Quantity::of(after)))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Array(items) => items.is_empty(),
        _ => value.is_null() || *value == false || *value == 0 || *value == "",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_change_of_meaning_is_a_loss() {
        for (before, after, is_lost) in [
            (json!({"a": 1}), json!({"a": 1, "b": 2}), false),
            (json!({"a": false, "b": {"c": ""}, "d": []}), json!({}), false),
            (json!({"a": "60m"}), json!({"a": "1h0m0s"}), false),
            (json!({"a": "0.5"}), json!({"a": "500m"}), false),
            (json!({"a": null}), json!({"a": "default"}), false),
            (json!({"a": 1}), json!({}), true),
            (json!({"a": false}), json!({"a": true}), true),
            (json!({"a": "1.10"}), json!({"a": "1.1"}), true),
            (json!({"a": [0]}), json!({}), true),
            (json!({"a": [1, 2]}), json!({"a": [1]}), true),
        ] {
            let lost = losses(&json!({"spec": before}), &json!({"spec": after}), Shape::unknown());
            assert_eq!(!lost.is_empty(), is_lost, "{before} and {after}");
        }
    }
}
