//! Finds the fields and values that a schema rules out. A check that names one could never fail.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::jiff::Timestamp;
use regex::Regex;
use serde_json::Value;

use super::openapi::{Format, Schema};
use super::subset::child;
use super::{Quantity, Shape, Type};
use crate::support::error::suggest;

/// A field or a value in a check that no object can have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Flaw {
    pub message: String,
    /// Whether it may be intended for another version of the schema, since it does not look like a
    /// typo.
    pub may_be_meant: bool,
}

impl Flaw {
    pub fn certain(message: impl std::fmt::Display) -> Self {
        Self { message: message.to_string(), may_be_meant: false }
    }

    fn unless_near<'a>(cause: String, wrong: &str, known: impl Iterator<Item = &'a str>) -> Self {
        let hint = suggest(wrong, known);
        Self { may_be_meant: hint.is_empty(), message: cause + &hint }
    }
}

impl Shape<'_> {
    /// Refuses a pattern that no object of this shape could ever match, or differ from.
    pub fn check(self, pattern: &Value, path: &str) -> Result<(), Flaw> {
        self.check_value(pattern, path)?;
        for item in pattern.as_array().into_iter().flatten() {
            self.item().check(item, &format!("{path}[]"))?;
        }
        for (name, value) in pattern.as_object().into_iter().flatten() {
            let path = child(path, name);
            // Old saved manifests hold `selfLink: ""`, which is as good as absent.
            if !(self.declares(name) && value == "") {
                self.check_field(name, &path)?;
            }
            self.field(name).check(value, &path)?;
        }
        Ok(())
    }

    /// Refuses a field that the server never returns here. `path` is the path of that field.
    pub fn check_field(self, name: &str, path: &str) -> Result<(), Flaw> {
        if let Some(instead) = self.field(name).written().and_then(|it| it.never_returned) {
            return Err(Flaw::certain(format_args!(
                "the server never returns `{path}`; test {instead}"
            )));
        }
        let Some(schema) = self.resolved() else { return Ok(()) };
        if self.field(name).is_known() || schema.open || self.stored_type().is_none() {
            return Ok(());
        }
        let fields = schema.properties.keys().map(String::as_str);
        Err(Flaw::unless_near(format!("there is no field `{path}`"), name, fields))
    }

    /// Refuses a value that CEL could never find equal to the one that the server returns here.
    pub fn check_equality(self, value: &Value, path: &str) -> Result<(), Flaw> {
        let is_rewritten = self.is_built_in() && self.is_quantity();
        if is_rewritten && !value.is_null() && !value.as_str().is_some_and(Quantity::is_canonical) {
            return Err(Flaw::certain(format_args!(
                "the server never writes `{path}` as {value}; compare with quantity() on both sides"
            )));
        }
        self.check(value, path)
    }

    fn check_value(self, value: &Value, path: &str) -> Result<(), Flaw> {
        let (Some(schema), Some(written)) = (self.resolved(), Type::of(value)) else {
            return Ok(());
        };
        let refuse = |cause: &str| Err(Flaw::certain(format_args!("`{path}` {cause}")));
        if self.is_quantity() {
            return match Quantity::of(value) {
                Some(_) => Ok(()),
                None => refuse("is a quantity, such as 500m, 2 or 1Gi, and this value is none"),
            };
        }
        let either = schema.int_or_string || schema.format == Some(Format::IntOrString);
        match (self.stored_type().filter(|_| !either), written) {
            (None, Type::Boolean | Type::Array | Type::Object) if either => {
                return refuse("is an integer or a string");
            }
            (Some(Type::String), Type::Boolean | Type::Number) => {
                return refuse("is a string, so its value needs quotes");
            }
            (Some(wanted), _) if !wanted.can_equal(written) => {
                return refuse(&format!("has type {}, not {}", wanted.word(), written.word()));
            }
            _ => {}
        }
        // Go clients leave out what is zero, and a pattern may say so whatever the limits are.
        if super::subset::is_zero(value) {
            return Ok(());
        }
        check_enum(schema, value, path)?;
        self.broken_limit(schema, value).map_or(Ok(()), |cause| refuse(&cause))
    }

    fn broken_limit(self, schema: &Schema, value: &Value) -> Option<String> {
        match value {
            Value::Number(number) => {
                let (number, (least, most)) = (number.as_f64()?, self.range());
                if schema.r#type == Some(Type::Integer) && number.fract() != 0.0 {
                    return Some(format!("is an integer, so it cannot be {number}"));
                }
                (number < least || number > most)
                    .then(|| format!("lies between {least} and {most}, so it cannot be {number}"))
            }
            Value::String(text) => broken_text_limit(schema, text),
            Value::Array(items) => (schema.max_items.filter(|most| items.len() > *most))
                .map(|most| format!("has at most {most} element(s)")),
            _ => None,
        }
    }
}

fn check_enum(schema: &Schema, value: &Value, path: &str) -> Result<(), Flaw> {
    let is_it = |it: &Value| it == value || (it.is_number() && it.as_f64() == value.as_f64());
    if schema.r#enum.is_empty() || schema.r#enum.iter().any(is_it) {
        return Ok(());
    }
    let listed: Vec<String> = schema.r#enum.iter().map(Value::to_string).collect();
    let cause = format!("`{path}` cannot be {value}, only {}", listed.join(", "));
    let names = schema.r#enum.iter().filter_map(Value::as_str);
    Err(Flaw::unless_near(cause, value.as_str().unwrap_or_default(), names))
}

fn broken_text_limit(schema: &Schema, text: &str) -> Option<String> {
    let length = text.chars().count();
    if let Some(least) = schema.min_length.filter(|least| length < *least) {
        return Some(format!("has at least {least} characters"));
    }
    if let Some(most) = schema.max_length.filter(|most| length > *most) {
        return Some(format!("has at most {most} characters"));
    }
    let pattern = schema.pattern.as_deref().and_then(|it| Regex::new(it).ok());
    if let Some(pattern) = pattern.filter(|it| !it.is_match(text)) {
        return Some(format!("always matches /{pattern}/, and {text:?} does not"));
    }
    match schema.format? {
        Format::Byte if decoded(text).is_none() => Some("is base64, and this value is not".into()),
        Format::DateTime if text.parse::<Timestamp>().is_err() => {
            Some(format!("is a time, such as 2024-01-31T12:00:00Z, and {text:?} is none"))
        }
        _ => None,
    }
}

/// Decodes base64. Like Go's decoder, this ignores line breaks.
pub(super) fn decoded(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()
}
