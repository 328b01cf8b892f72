//! What an unquoted scalar means to kubectl, whose parser follows YAML 1.1.

use serde_json::Value;

/// Resolves an unquoted scalar. Returns `None` for infinity and not-a-number, which JSON cannot
/// hold.
pub(super) fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            false.into()
        }
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") => return None,
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

/// Whether `text` can be recovered from the `value` that it resolves to.
pub(super) fn keeps_spelling(text: &str, value: &Value) -> bool {
    match value {
        Value::Null => text.is_empty(),
        Value::Bool(_) => matches!(text, "true" | "false"),
        Value::Number(number) => number.to_string() == text,
        _ => true,
    }
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let text = text.replace('_', "");
    integer(&text).or_else(|| float(&text))
}

fn integer(text: &str) -> Option<Value> {
    let digits = unsigned(text).to_ascii_lowercase();
    let (radix, digits) = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((radix, digits.strip_prefix(prefix)?)))
        .unwrap_or((10, &digits));
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let size = u64::from_str_radix(digits, radix).ok()?;
    match text.starts_with('-') {
        true => i64::try_from(-i128::from(size)).ok().map(Value::from),
        false => Some(size.into()),
    }
}

fn float(text: &str) -> Option<Value> {
    let value = text.parse::<f64>().ok().filter(|value| value.is_finite())?;
    // kubectl sends `1.0` and `1e3` as whole numbers.
    Some(match value.fract() == 0.0 && value.abs() < 2f64.powi(63) {
        true => (value as i64).into(),
        false => value.into(),
    })
}
