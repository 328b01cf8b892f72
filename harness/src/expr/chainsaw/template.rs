//! Templates, in which each text in parentheses is replaced by its value. Keys stay as they are.

use serde_json::Value;

use super::program::{Program, unwrap};
use super::{Compiler, Evaluator};
use crate::expr::jmespath::{Error, Invalid};

impl Evaluator<'_> {
    /// Fills a template. Each expression reads the part of `input` that has the same path as itself.
    pub fn fill(self, template: &Value, input: &Value, compiler: Compiler) -> Result<Value, Error> {
        match template {
            Value::Object(fields) => (fields.iter())
                .map(|(key, field)| Ok((key.clone(), self.fill(field, &input[key], compiler)?)))
                .collect(),
            Value::Array(_) if !input.is_null() && !input.is_array() => {
                Err(Error::Failed("a list in this template meets a value that is none".to_owned()))
            }
            Value::Array(items) => (items.iter().enumerate())
                .map(|(index, item)| self.fill(item, &input[index], compiler))
                .collect(),
            Value::String(text) => match unwrap(text, compiler) {
                (Some(compiler), statement) => {
                    Program::compile(statement, compiler)?.run(input, self)
                }
                // Chainsaw keeps the backslashes of an escaped text here.
                (None, _) => Ok(template.clone()),
            },
            scalar => Ok(scalar.clone()),
        }
    }

    /// Evaluates a field such as `file` or `name`, which is a text or an expression that gives one.
    pub fn text(self, text: &str, compiler: Compiler) -> Result<String, Error> {
        match unwrap(text, compiler) {
            (None, literal) => Ok(literal.to_owned()),
            (Some(compiler), statement) => {
                match Program::compile(statement, compiler)?.run(&Value::Null, self)? {
                    Value::String(text) => Ok(text),
                    _ => Err(Error::Failed(format!("`{text}` does not give a text"))),
                }
            }
        }
    }
}

impl Compiler {
    /// Returns what a field such as `file` stands for, unless only a run can tell.
    pub fn literal(self, text: &str) -> Option<&str> {
        let (compiler, literal) = unwrap(text, self);
        compiler.is_none().then_some(literal)
    }
}

/// Compiles each expression of a template.
pub(crate) fn check_template(template: &Value, compiler: Compiler) -> Result<(), Invalid> {
    match template {
        Value::Object(fields) => fields.values().try_for_each(|it| check_template(it, compiler)),
        Value::Array(items) => items.iter().try_for_each(|it| check_template(it, compiler)),
        Value::String(text) => match unwrap(text, compiler) {
            (Some(compiler), statement) => Program::compile(statement, compiler).map(drop),
            (None, _) => Ok(()),
        },
        _ => Ok(()),
    }
}

/// Merges maps key by key. Any other value of `over` replaces that of `base`, and so does null.
pub(crate) fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(key, it)| merge(base.entry(key).or_insert(Value::Null), it))
        }
        (base, over) => *base = over,
    }
}
