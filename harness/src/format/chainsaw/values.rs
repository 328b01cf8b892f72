//! Builds `$values` from a suite's own values, the files of `--values`, and `--set`.

use std::path::Path;

use serde_json::{Map, Value};

use crate::expr::chainsaw::merge;
use crate::format::foreign::{ForeignOptions, with_floats};
use crate::support::error::InputError;
use crate::yaml::{self, Repeats};

pub(super) fn read(
    own: &Map<String, Value>,
    options: &ForeignOptions,
) -> Result<Value, InputError> {
    let mut values = Value::Object(own.clone());
    for file in &options.values {
        merge(&mut values, with_floats(of_file(file)?));
    }
    let typed = options.set.iter().map(|text| (text, true));
    for (text, is_typed) in typed.chain(options.set_string.iter().map(|text| (text, false))) {
        merge(&mut values, assignment(text, is_typed)?);
    }
    Ok(values)
}

fn of_file(file: &Path) -> Result<Value, InputError> {
    match yaml::read(file, Repeats::LastWins)?.as_slice() {
        [] => Ok(Map::new().into()),
        [only] => only.entries().map(|_| only.to_json()),
        [_, second, ..] => Err(second.at.error("Chainsaw reads only the first document of values")),
    }
}

/// Reads assignments such as `a.b=c,d=e`, which are the plain part of Helm's syntax.
fn assignment(text: &str, is_typed: bool) -> Result<Value, InputError> {
    let mut values = Value::Object(Map::new());
    for part in text.split(',') {
        let is_plain = |(path, value): &(&str, &str)| {
            !part.contains('\\')
                && !value.starts_with('{')
                && path.split('.').all(|key| !key.is_empty() && !key.contains('['))
        };
        let (path, value) = part.split_once('=').filter(is_plain).ok_or_else(|| {
            InputError::new(format_args!(
                "`{text}` is not of the form a.b=c; for lists, commas and backslashes use --values"
            ))
        })?;
        let typed = match value.to_ascii_lowercase().parse() {
            Ok(typed @ (Value::Null | Value::Bool(_))) => Some(typed),
            Ok(Value::Number(number)) if number.is_i64() => Some(number.into()),
            _ => None,
        };
        let value = typed.filter(|_| is_typed).unwrap_or_else(|| value.into());
        let nest = |value, key: &str| Value::from_iter([(key, value)]);
        merge(&mut values, path.rsplit('.').fold(value, nest));
    }
    Ok(values)
}
