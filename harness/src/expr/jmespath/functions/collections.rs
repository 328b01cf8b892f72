//! Functions on arrays and objects.

use std::cmp::Ordering;

use serde_json::{Map, Value, json};

use super::super::value::{as_float, float};
use super::super::{Outcome, hard, soft};
use super::{Arguments, Function, MANY, convert, function, mismatch, text, truncate};

pub(super) const FUNCTIONS: &[Function] = &[
    function("at", 2..=2, |a| {
        let (items, at) = (a.list(0)?, truncate(a.number(1)?));
        element(items, at).ok_or_else(|| hard(format!("there is no element {at}")))
    }),
    function("contains", 2..=2, |a| match a.any(0) {
        Value::String(text) => Ok(a.text(1).is_ok_and(|part| text.contains(part)).into()),
        Value::Array(items) => Ok(items.contains(a.any(1)).into()),
        other => Err(mismatch("an array or a string", other)),
    }),
    function("from_items", 1..=1, |a| {
        let pairs = a.list(0)?.iter().map(|pair| match pair.as_array().map(Vec::as_slice) {
            Some([Value::String(key), value]) => Ok((key, value.clone())),
            _ => Err(mismatch("a pair of a string and a value", pair)),
        });
        pairs.collect()
    }),
    function("group_by", 2..=2, group_by).keyed(1),
    function("items", 3..=3, |a| {
        let (key_name, value_name) = (a.text(1)?, a.text(2)?);
        let pair = |key: Value, value: &Value| json!({ key_name: key, value_name: value });
        match a.any(0) {
            Value::Object(fields) => Ok(fields.iter().map(|(k, v)| pair(json!(k), v)).collect()),
            Value::Array(items) => {
                Ok(items.iter().enumerate().map(|(at, v)| pair(json!(at as f64), v)).collect())
            }
            other => Err(mismatch("an object or an array", other)),
        }
    }),
    function("keys", 1..=1, |a| Ok(a.object(0)?.keys().cloned().collect())),
    function("label_match", 2..=2, |a| {
        let (wanted, labels) = (a.object(0)?, a.object(1)?);
        if wanted.values().any(|value| value.is_array() || value.is_object()) {
            return Err(hard("a label cannot be an array or an object"));
        }
        Ok(wanted.iter().all(|(key, value)| labels.get(key) == Some(value)).into())
    }),
    function("length", 1..=1, |a| match a.any(0) {
        Value::String(text) => float(text.chars().count() as f64),
        Value::Array(items) => float(items.len() as f64),
        Value::Object(fields) => float(fields.len() as f64),
        other => Err(mismatch("a string, an array or an object", other)),
    }),
    function("lookup", 2..=2, |a| match a.any(0) {
        Value::Object(fields) => Ok(fields.get(a.text(1)?).cloned().into()),
        Value::Array(items) => Ok(element(items, a.whole(1)?).into()),
        other => Err(mismatch("an object or an array", other)),
    }),
    function("map", 2..=2, |a| a.list(0)?.iter().map(a.key).collect()).keyed(0),
    function("max", 1..=1, |a| extreme(a.list(0)?, a.list(0)?, Ordering::Greater)),
    function("max_by", 2..=2, |a| extreme(a.list(0)?, &keys(a)?, Ordering::Greater)).keyed(1),
    function("merge", 1..=MANY, |a| {
        let objects = (0..a.values.len()).map(|at| a.object(at)).collect::<Outcome<Vec<_>>>()?;
        Ok(objects.into_iter().flat_map(Map::clone).collect())
    }),
    function("min", 1..=1, |a| extreme(a.list(0)?, a.list(0)?, Ordering::Less)),
    function("min_by", 2..=2, |a| extreme(a.list(0)?, &keys(a)?, Ordering::Less)).keyed(1),
    function("not_null", 1..=MANY, |a| {
        Ok(a.values.iter().find(|value| !value.is_null()).map(|value| Value::clone(value)).into())
    }),
    function("object_from_lists", 2..=2, |a| {
        let (keys, values) = (a.list(0)?, a.list(1)?);
        let value = |at: usize| values.get(at).cloned().unwrap_or_default();
        keys.iter().enumerate().map(|(at, key)| Ok((convert::spell(key)?, value(at)))).collect()
    }),
    function("reverse", 1..=1, |a| match a.any(0) {
        Value::String(text) => Ok(text.chars().rev().collect::<String>().into()),
        Value::Array(items) => Ok(items.iter().rev().cloned().collect()),
        other => Err(mismatch("an array or a string", other)),
    }),
    function("sort", 1..=1, |a| sort(a.list(0)?, a.list(0)?)),
    function("sort_by", 2..=2, |a| sort(a.list(0)?, &keys(a)?)).keyed(1),
    function("values", 1..=1, |a| Ok(a.object(0)?.values().cloned().collect())),
    function("zip", 2..=MANY, |a| {
        let lists = (0..a.values.len()).map(|at| a.list(at)).collect::<Outcome<Vec<_>>>()?;
        let row = |at: usize| lists.iter().map(|list| list.get(at).cloned()).collect();
        Ok((0..).map_while::<Value, _>(row).collect())
    }),
];

fn element(items: &[Value], at: i64) -> Option<Value> {
    items.get(usize::try_from(at).ok()?).cloned()
}

fn group_by(a: &Arguments) -> Outcome {
    let mut groups = std::collections::BTreeMap::<String, Vec<Value>>::new();
    for item in a.list(0)? {
        groups.entry(text(&(a.key)(item)?)?.into()).or_default().push(item.clone());
    }
    Ok(if groups.is_empty() { Value::Null } else { groups.into_iter().collect() })
}

/// Go does not evaluate the key of a lone element, so a bad one is no error.
fn keys(a: &Arguments) -> Outcome<Vec<Value>> {
    match a.list(0)?.as_slice() {
        [_] => Ok(vec![json!(0.0)]),
        items => items.iter().map(a.key).collect(),
    }
}

fn check_comparable(keys: &[Value]) -> Outcome<()> {
    match keys.iter().find(|key| !key.is_string() && !key.is_f64()) {
        Some(other) => Err(mismatch("a number or a string", other)),
        None if keys.iter().all(Value::is_string) || keys.iter().all(Value::is_f64) => Ok(()),
        None => Err(soft("numbers and strings cannot be compared")),
    }
}

fn compare(left: &Value, right: &Value) -> Ordering {
    let numbers = as_float(left).partial_cmp(&as_float(right)).unwrap_or(Ordering::Equal);
    numbers.then(left.as_str().cmp(&right.as_str()))
}

fn extreme(items: &[Value], keys: &[Value], better: Ordering) -> Outcome {
    check_comparable(keys)?;
    let pairs = keys.iter().zip(items);
    let best =
        pairs.reduce(|best, next| if compare(next.0, best.0) == better { next } else { best });
    Ok(best.map(|(_, item)| item.clone()).into())
}

fn sort(items: &[Value], keys: &[Value]) -> Outcome {
    check_comparable(keys)?;
    let mut pairs: Vec<_> = keys.iter().zip(items).collect();
    pairs.sort_by(|left, right| compare(left.0, right.0));
    Ok(pairs.into_iter().map(|(_, item)| item.clone()).collect())
}
