//! Reads the fields of a case, a step or an invariant, and fills their templates.

use serde::de::DeserializeOwned;

use super::fields::Field;
use super::files::Files;
use crate::expr::template::Filled;
use crate::expr::{Expression, Scope};
use crate::support::error::InputError;
use crate::yaml::{Content, Node};

/// Reads one map. Before a run, a field that needs a result of the run reads as absent.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub node: &'a Node,
    pub scope: &'a Scope,
    pub files: &'a Files,
}

impl<'a> Reader<'a> {
    pub fn has(&self, key: impl AsRef<str>) -> bool {
        self.node.get(key.as_ref()).is_some()
    }

    /// Returns the value of `key` as it is written. The map itself stands in for a missing one.
    pub fn written(&self, key: impl AsRef<str>) -> &'a Node {
        self.node.get(key.as_ref()).unwrap_or(self.node)
    }

    /// Returns a reader for the map that is the value of `key`.
    pub fn inside(&self, key: impl AsRef<str>) -> Self {
        Self { node: self.written(key), ..*self }
    }

    /// Returns an error at the line of `key`.
    pub fn error(&self, key: impl AsRef<str>, message: impl std::fmt::Display) -> InputError {
        self.written(key).at.error(message)
    }

    /// Fills the value of a key that is known to be there, even if it is null or stays open.
    pub fn argument(&self, key: impl AsRef<str>) -> Result<Filled, InputError> {
        Filled::of(self.written(key), self.scope)
    }

    /// Fills the value of `key`. Returns `None` if it is left out, or if only the run can tell it.
    pub fn filled(&self, key: impl AsRef<str>) -> Result<Option<Filled>, InputError> {
        self.fill(key.as_ref(), self.node.get(key.as_ref()))
    }

    /// Does the same as [`Self::filled`], with `written` in place of the value of `key`.
    pub(super) fn fill(
        &self,
        key: &str,
        written: Option<&Node>,
    ) -> Result<Option<Filled>, InputError> {
        let filled = written.map(|node| Filled::of(node, self.scope)).transpose()?;
        if filled.as_ref().is_some_and(|it| it.node.is_null()) {
            return Err(self.error(key, format_args!("`{key}` has no value")));
        }
        Ok(filled.filter(|it| !it.is_open()))
    }

    pub fn value<T: DeserializeOwned>(&self, field: Field<T>) -> Result<Option<T>, InputError> {
        self.filled(field)?.map(|it| it.node.parse_as(field.name())).transpose()
    }

    pub fn flag(&self, field: Field<bool>) -> Result<bool, InputError> {
        Ok(self.value(field)?.unwrap_or(false))
    }

    /// Compiles a field in CEL, which may use the variables in `also` beside those of the scope.
    pub fn expression(
        &self,
        field: Field<Expression>,
        also: &[&str],
    ) -> Result<Option<Expression>, InputError> {
        let Some(Filled { node, .. }) = self.filled(field)? else { return Ok(None) };
        let source = match &node.content {
            Content::Scalar(serde_json::Value::Bool(value)) => value.to_string(),
            _ => node.parse_as(field.name())?,
        };
        let expression = Expression::compile(&source, &node.at)?;
        expression.check(self.scope, also)?;
        Ok(Some(expression))
    }

    /// Returns false only if the map has this `if` field and it is known to be false.
    pub fn applies(&self, field: Field<Expression>) -> Result<bool, InputError> {
        let Some(test) = self.expression(field, &[])? else { return Ok(true) };
        let Some(value) = test.settle(self.scope)? else { return Ok(true) };
        value.as_bool().ok_or_else(|| self.error(field, "`if` gives neither true nor false"))
    }
}
