//! A pattern says which objects a check selects, and what it asks of them.

mod lint;
#[cfg(test)]
mod tests;

use schemars::Schema;
use serde_json::{Value, json};

use super::fields::Field;
use super::objects::{Objects, OpenIdentity, Purpose, learn_secrets};
use super::reader::Reader;
use crate::api::Selector;
use crate::expr::template::Filled;
use crate::expr::{Expression, Scope};
use crate::matching::Shape;
use crate::support::error::{InputError, Position};

const OPEN_KIND: &str =
    "a pattern's kind must be known before the first step, so that its watch can start";

/// The variables that a pattern's `where` has beside those of the case.
pub(crate) const SUBJECTS: &[&str] = &["object", "objects"];

#[derive(Debug, Clone)]
pub(crate) struct Pattern {
    pub at: Position,
    pub selector: Selector,
    pub open: OpenIdentity,
    /// The fields that a selected object must match, which are all but those of the selector.
    pub body: Value,
    pub test: Option<Expression>,
    pub scope: Scope,
}

/// Says how many of the selected objects must match.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Some,
    /// Every one matches, and there is one.
    All,
    Exactly(usize),
    None,
    /// Every one matches, however few there are.
    Always,
}

impl Pattern {
    /// Declares a field that takes a pattern, a path, or a list of these.
    pub const fn field(name: &'static str, description: &'static str) -> Field<Objects> {
        Field::with_schema(name, description, || Objects::schema(Self::schema())).names_files()
    }

    /// Returns the schema of one pattern that is written in place.
    pub fn schema() -> Schema {
        let name = json!({"type": "string", "minLength": 1});
        Selector::schema(&json!({"properties": {"metadata": {"properties": {"name": name}}}}))
    }

    /// Reads the patterns of `field`, and gives each the `test` that stands beside that field.
    pub fn read_all(
        field: Field<Objects>,
        test: Field<Expression>,
        purpose: Purpose,
        reader: &Reader,
    ) -> Result<Vec<Self>, InputError> {
        let test = reader.expression(test, SUBJECTS)?;
        let patterns = Objects::read(field, purpose, reader)?.known;
        if patterns.is_empty() {
            return Err(reader.error(field, OPEN_KIND));
        }
        patterns.iter().map(|pattern| Self::read(pattern, test.clone(), reader.scope)).collect()
    }

    /// Reads the patterns under any `key`, with the `where` beside it.
    #[cfg(test)]
    pub fn all_under(key: &'static str, reader: &Reader) -> Result<Vec<Self>, InputError> {
        Self::read_all(Self::field(key, ""), Field::new("where", ""), Purpose::Match, reader)
    }

    pub fn read(
        filled: &Filled,
        test: Option<Expression>,
        scope: &Scope,
    ) -> Result<Self, InputError> {
        let (selector, open) = (Selector::read(filled, scope)?, OpenIdentity::of(filled));
        selector.check(filled)?;
        let node = &filled.node;
        if open.kind {
            return Err(node.at.error(OPEN_KIND));
        }
        if let Some(name) =
            node.get("metadata").and_then(|it| it.get("name")).filter(|it| it.is_null())
        {
            return Err(name.at.error("`name` has no value; leave it out to select every name"));
        }
        let whole = node.to_json();
        learn_secrets(filled, &whole);
        let (at, body) = (node.at.clone(), body(whole));
        let pattern = Self { at, selector, open, body, test, scope: scope.clone() };
        if filled.has_open_parts() {
            // The text of an open template is not what will be compared, so only the rest is linted.
            Self::read(&filled.known_parts(), pattern.test.clone(), scope)?;
        } else {
            // With no cluster there is no schema, but much is wrong under any.
            pattern.lint(Shape::unknown())?;
        }
        Ok(pattern)
    }

    /// Gives a scope to a pattern that was read without one, and with it a default namespace.
    pub fn placed(&self, scope: &Scope) -> Self {
        let mut placed = Self { scope: scope.clone(), ..self.clone() };
        let namespace = &mut placed.selector.source.namespace;
        *namespace = namespace.take().or_else(|| scope.text("namespace"));
        placed
    }

    /// Whether its test looks at all the selected objects at once.
    pub fn tests_objects(&self) -> bool {
        self.test.as_ref().is_some_and(|test| test.uses("objects"))
    }

    pub fn has_body(&self) -> bool {
        !is_empty_map(&self.body)
    }
}

/// Returns a pattern without the fields that select. A label that is null stays, because it asks
/// that the label is absent.
fn body(mut pattern: Value) -> Value {
    crate::matching::as_stored(&mut pattern);
    if let Some(metadata) = pattern["metadata"].as_object_mut() {
        if let Some(labels) = metadata.get_mut("labels").and_then(Value::as_object_mut) {
            labels.retain(|_, value| value.is_null());
        }
        metadata.retain(|key, value| match key.as_str() {
            "name" | "namespace" => false,
            "labels" => !is_empty_map(value),
            _ => true,
        });
    }
    if let Some(fields) = pattern.as_object_mut() {
        fields.retain(|key, value| match key.as_str() {
            "apiVersion" | "kind" => false,
            "metadata" => !value.is_null() && !is_empty_map(value),
            _ => true,
        });
    }
    pattern
}

fn is_empty_map(value: &Value) -> bool {
    value.as_object().is_some_and(serde_json::Map::is_empty)
}
