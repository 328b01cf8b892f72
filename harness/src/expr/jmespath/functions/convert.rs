//! Functions that turn one type or encoding into another.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use serde_json::Value;

use super::super::value::{as_float, float, json};
use super::super::{Outcome, hard, soft};
use super::{Arguments, Function, function, mismatch};

pub(super) const FUNCTIONS: &[Function] = &[
    function("as_string", 1..=1, |a| Ok(a.any(0).as_str().into())),
    function("base64_decode", 1..=1, base64_decode),
    function("base64_encode", 1..=1, |a| Ok(STANDARD.encode(a.text(0)?).into())),
    function("json_parse", 1..=1, parse_json),
    function("parse_json", 1..=1, parse_json),
    function("parse_yaml", 1..=1, parse_yaml),
    function("to_array", 1..=1, |a| match a.any(0) {
        list @ Value::Array(_) => Ok(list.clone()),
        other => Ok(vec![other.clone()].into()),
    }),
    function("to_boolean", 1..=1, |a| {
        Ok(a.text(0)?.to_lowercase().parse::<bool>().map_err(soft)?.into())
    }),
    function("to_number", 1..=1, |a| match a.any(0) {
        Value::String(text) => parse_number(text),
        other => Ok(other.as_f64().into()),
    }),
    function("to_string", 1..=1, |a| match a.any(0) {
        text @ Value::String(_) => Ok(text.clone()),
        other => Ok(json(other).into()),
    }),
    function("type", 1..=1, |a| match a.any(0) {
        Value::Null => Ok("null".into()),
        Value::Bool(_) => Ok("boolean".into()),
        Value::Number(_) => a.number(0).map(|_| "number".into()),
        Value::String(_) => Ok("string".into()),
        Value::Array(_) => Ok("array".into()),
        Value::Object(_) => Ok("object".into()),
    }),
];

/// A scalar as Kyverno's functions spell it, which is with single precision.
pub(super) fn spell(value: &Value) -> Outcome<String> {
    match (value, as_float(value)) {
        (Value::String(text), _) => Ok(text.clone()),
        (Value::Bool(flag), _) => Ok(flag.to_string()),
        (_, Some(number)) => Ok((number as f32).to_string()),
        _ => Err(mismatch("a string or a number", value)),
    }
}

fn base64_decode(a: &Arguments) -> Outcome {
    let config = PAD.with_decode_allow_trailing_bits(true);
    let engine = GeneralPurpose::new(&base64::alphabet::STANDARD, config);
    let bytes = engine.decode(a.text(0)?.replace(['\r', '\n'], "")).map_err(soft)?;
    // Replacing the bad bytes would make different secrets equal.
    String::from_utf8(bytes).map(Value::from).map_err(|_| hard("the decoded bytes are not UTF-8"))
}

fn parse_number(text: &str) -> Outcome {
    let unsigned = text.trim_start_matches(['+', '-']).to_ascii_lowercase();
    if unsigned.starts_with("0x") && unsigned.contains('p') {
        return Err(hard("hexadecimal floats are not supported"));
    }
    let digit = |c: char| c.is_ascii_digit();
    let mut gaps = text.match_indices('_').map(|(at, _)| (&text[..at], &text[at + 1..]));
    let grouped = gaps.all(|(before, after)| before.ends_with(digit) && after.starts_with(digit));
    match text.replace('_', "").parse::<f64>() {
        // Go gives null for a number that overflows, but reads `inf` and `nan`.
        Ok(number) if grouped && (number.is_finite() || !text.contains(digit)) => float(number),
        _ => Ok(Value::Null),
    }
}

fn parse_json(a: &Arguments) -> Outcome {
    let text = a.text(0)?;
    // Go reads lone surrogates and deeper nesting, both of which pass when values are skipped.
    serde_json::from_str(text).map_err(|error| {
        match serde_json::from_str::<serde::de::IgnoredAny>(text) {
            Ok(_) => hard(error),
            Err(_) => soft(error),
        }
    })
}

/// Go reads the first document as YAML 1.1, and passes it through JSON. Unlike Go, this keeps a
/// key such as `on` as it is written, and skips empty documents at the start.
fn parse_yaml(a: &Arguments) -> Outcome {
    let options = serde_saphyr::options! {
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        with_snippet: false,
    };
    let mut text = a.text(0)?.as_bytes();
    // The two readers may not refuse the same texts, so this error never becomes null.
    let first = serde_saphyr::read_with_options::<_, Value>(&mut text, options).next();
    let document = first.transpose().map_err(hard)?.unwrap_or_default();
    serde_json::from_str(&json(&document)).map_err(hard)
}
