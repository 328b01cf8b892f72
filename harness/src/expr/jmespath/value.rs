//! What Go's implementation makes of a JSON value.

use serde_json::{Number, Value};

use super::{Outcome, hard};

/// A few pipes can double a value until memory runs out, so what they build is bounded.
const MAX_BYTES: usize = 1 << 28;
/// Copying and dropping a value recurse, so this bounds their use of the stack.
const MAX_DEPTH: usize = 256;

pub(super) fn truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(_) => true,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

/// A float as a value. Go goes on with infinities and NaN, which JSON cannot hold.
pub(super) fn float(number: f64) -> Outcome {
    let finite = Number::from_f64(number).map(Value::Number);
    finite.ok_or_else(|| hard(format!("the result is {number}, which is not a finite number")))
}

/// The number, unless it is held as an integer.
pub(super) fn as_float(value: &Value) -> Option<f64> {
    value.as_f64().filter(|_| value.is_f64())
}

pub(super) fn map_numbers(value: &mut Value, change: &dyn Fn(f64) -> Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| map_numbers(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|item| map_numbers(item, change)),
        _ => {
            if let Some(number) = value.as_f64() {
                *value = change(number);
            }
        }
    }
}

pub(super) fn check_size(bytes: usize) -> Outcome<()> {
    if bytes > MAX_BYTES { Err(hard("the result is larger than 256 MiB")) } else { Ok(()) }
}

pub(super) fn bounded(value: Value) -> Outcome {
    let bytes = size(&value, MAX_DEPTH).ok_or_else(|| hard("the result is nested too deeply"))?;
    check_size(bytes).map(|()| value)
}

/// The bytes that a value takes, or nothing if it has more levels than those given.
fn size(value: &Value, levels: usize) -> Option<usize> {
    let below = levels.checked_sub(1)?;
    let content = match value {
        Value::String(text) => Some(text.len()),
        Value::Array(items) => items.iter().map(|item| size(item, below)).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(key, item)| Some(key.len() + size(item, below)?)).sum()
        }
        _ => Some(0),
    };
    Some(size_of::<Value>() + content?)
}

/// JSON as Go writes it: keys in order, whole floats without a fraction, and HTML escaped.
pub(super) fn json(value: &Value) -> String {
    match value {
        Value::String(_) => ['<', '>', '&', '\u{2028}', '\u{2029}']
            .into_iter()
            .fold(value.to_string(), |text, c| text.replace(c, &format!("\\u{:04x}", c as u32))),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(json).collect::<Vec<_>>().join(","))
        }
        Value::Object(fields) => {
            let pair = |(key, item): (&String, _)| json(&key.as_str().into()) + ":" + &json(item);
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| *key);
            format!("{{{}}}", fields.into_iter().map(pair).collect::<Vec<_>>().join(","))
        }
        _ => match as_float(value) {
            Some(number) if number.abs() >= 1e21 => format!("{number:e}").replace('e', "e+"),
            Some(number) if number != 0.0 && number.abs() < 1e-6 => format!("{number:e}"),
            Some(number) => number.to_string(),
            None => value.to_string(),
        },
    }
}

/// The elements that a slice selects, or nothing if its step is zero.
pub(super) fn slice<T>(items: &[T], [start, stop, step]: [Option<i64>; 3]) -> Option<Vec<&T>> {
    let (length, step) = (items.len() as i64, step.unwrap_or(1));
    let stride = usize::try_from(step.unsigned_abs()).ok().filter(|stride| *stride > 0)?;
    // Going backwards, a bound names the element before the cut and not the one after it.
    let cut = |bound: Option<i64>, default: i64| {
        let from_start = bound.map(|at| if at < 0 { at + length } else { at });
        from_start.map_or(default, |at| at.saturating_add(i64::from(step < 0)).clamp(0, length))
            as usize
    };
    Some(if step > 0 {
        let range = items.get(cut(start, 0)..cut(stop, length)).unwrap_or_default();
        range.iter().step_by(stride).collect()
    } else {
        let range = items.get(cut(stop, 0)..cut(start, length)).unwrap_or_default();
        range.iter().rev().step_by(stride).collect()
    })
}
