//! Finds functions by name, and checks the types of their arguments.
//!
//! Kyverno's `items`, `replace`, `split`, `sum` and `trim` take the place of the standard ones.

mod arithmetic;
mod collections;
mod convert;
mod duration;
mod host;
mod layout;
mod patterns;
mod quantity;
mod strings;
mod time;
mod versions;

use std::borrow::Cow;
use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use super::value::as_float;
use super::{Fault, Host, Outcome, soft};
use crate::support::error::suggest;

const TABLES: [&[Function]; 8] = [
    arithmetic::FUNCTIONS,
    collections::FUNCTIONS,
    convert::FUNCTIONS,
    host::FUNCTIONS,
    patterns::FUNCTIONS,
    strings::FUNCTIONS,
    time::FUNCTIONS,
    versions::FUNCTIONS,
];

/// Its result is every field of Go's own certificate type.
const LEFT_OUT: &str = "x509_decode";
const MANY: usize = usize::MAX;

/// What a function reads.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Source {
    Arguments,
    Environment,
    Clock,
    Chance,
    Cluster,
}

#[derive(Debug)]
pub(super) struct Function {
    name: &'static str,
    count: RangeInclusive<usize>,
    /// The position of the argument that is written with `&`.
    pub(super) key: Option<usize>,
    pub(super) source: Source,
    run: fn(&Arguments) -> Outcome,
}

const fn function(
    name: &'static str,
    count: RangeInclusive<usize>,
    run: fn(&Arguments) -> Outcome,
) -> Function {
    Function { name, count, key: None, source: Source::Arguments, run }
}

pub(super) fn find(name: &str) -> Result<&'static Function, String> {
    TABLES.into_iter().flatten().find(|function| function.name == name).ok_or_else(|| match name {
        LEFT_OUT => format!("Chainsaw's function `{name}` is not supported"),
        _ => {
            let known = TABLES.into_iter().flatten().map(|function| function.name);
            format!("unknown function `{name}`{}", suggest(name, known))
        }
    })
}

impl Function {
    const fn keyed(self, position: usize) -> Self {
        Self { key: Some(position), ..self }
    }

    const fn reading(self, source: Source) -> Self {
        Self { source, ..self }
    }

    pub(super) fn check_count(&self, given: usize) -> Result<(), String> {
        let wanted = match (*self.count.start(), *self.count.end()) {
            _ if self.count.contains(&given) => return Ok(()),
            (1, 1) => "1 argument".into(),
            (least, MANY) => format!("{least} or more arguments"),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} to {most} arguments"),
        };
        Err(format!("`{}` takes {wanted}, not {given}", self.name))
    }

    pub(super) fn call(&self, arguments: &Arguments) -> Outcome {
        (self.run)(arguments).map_err(|fault| match fault {
            Fault::Soft(reason) => Fault::Soft(format!("{}: {reason}", self.name)),
            Fault::Hard(reason) => Fault::Hard(format!("{}: {reason}", self.name)),
            Fault::Pending(_) => fault,
        })
    }
}

pub(super) struct Arguments<'a> {
    pub(super) values: Vec<Cow<'a, Value>>,
    /// Evaluates the argument written with `&`, which is not among the values.
    pub(super) key: &'a dyn Fn(&Value) -> Outcome,
    pub(super) host: &'a dyn Host,
}

impl Arguments<'_> {
    fn any(&self, at: usize) -> &Value {
        self.values.get(at).map_or(&Value::Null, |value| value)
    }

    fn text(&self, at: usize) -> Outcome<&str> {
        text(self.any(at))
    }

    fn number(&self, at: usize) -> Outcome<f64> {
        number(self.any(at))
    }

    fn whole(&self, at: usize) -> Outcome<i64> {
        let number = self.number(at)?;
        let whole = (number.fract() == 0.0).then(|| truncate(number));
        whole.ok_or_else(|| mismatch("a whole number", self.any(at)))
    }

    fn list(&self, at: usize) -> Outcome<&Vec<Value>> {
        self.any(at).as_array().ok_or_else(|| mismatch("an array", self.any(at)))
    }

    fn object(&self, at: usize) -> Outcome<&Map<String, Value>> {
        self.any(at).as_object().ok_or_else(|| mismatch("an object", self.any(at)))
    }

    fn optional<'a, T>(
        &'a self,
        at: usize,
        read: fn(&'a Self, usize) -> Outcome<T>,
    ) -> Outcome<Option<T>> {
        (at < self.values.len()).then(|| read(self, at)).transpose()
    }
}

fn text(value: &Value) -> Outcome<&str> {
    value.as_str().ok_or_else(|| mismatch("a string", value))
}

fn number(value: &Value) -> Outcome<f64> {
    as_float(value).ok_or_else(|| mismatch("a number", value))
}

/// Go's conversion on x86-64, which gives the least integer for any float out of range.
fn truncate(number: f64) -> i64 {
    if number < i64::MAX as f64 { number as i64 } else { i64::MIN }
}

fn mismatch(wanted: &str, found: &Value) -> Fault {
    let found = match found {
        Value::Number(number) if !number.is_f64() => {
            format!(
                "the integer {number}, which Chainsaw counts as a number only after to_number()"
            )
        }
        Value::String(_) => "a string".into(),
        Value::Array(_) => "an array".into(),
        Value::Object(_) => "an object".into(),
        _ => found.to_string(),
    };
    soft(format!("expected {wanted}, found {found}"))
}
