//! Combinations of fields that make no sense. The loader and the schemas both refuse them.

use serde_json::{Value, json};

use super::Field;
use super::schema::template;
use crate::format::reader::Reader;
use crate::support::error::InputError;

/// Refuses a map that has `field`, if all of `when` hold and none of `unless` does.
pub(crate) struct Conflict {
    /// The error points at this field's line.
    pub field: &'static str,
    pub when: &'static [Condition],
    pub unless: &'static [Condition],
    pub message: &'static str,
}

/// A statement about one field of a map.
pub(crate) enum Condition {
    Present(&'static str),
    /// The field is present, and its value does not wait for the run.
    Known(&'static str),
    True(&'static str),
    /// The field's value is this text.
    Is(&'static str, &'static str),
    /// The field's value is a map with this key.
    Holds(&'static str, &'static str),
}

impl<T> Field<T> {
    pub const fn is_present(self) -> Condition {
        Condition::Present(self.name())
    }

    pub const fn is_known(self) -> Condition {
        Condition::Known(self.name())
    }

    pub const fn is(self, text: &'static str) -> Condition {
        Condition::Is(self.name(), text)
    }

    pub const fn holds<U>(self, inner: Field<U>) -> Condition {
        Condition::Holds(self.name(), inner.name())
    }
}

impl Field<bool> {
    pub const fn is_true(self) -> Condition {
        Condition::True(self.name())
    }
}

impl Conflict {
    /// Returns the error if the map has this conflict.
    pub fn check(&self, reader: &Reader) -> Result<(), InputError> {
        let mut applies = reader.has(self.field);
        for condition in self.when {
            applies = applies && condition.holds(reader)?;
        }
        for condition in self.unless {
            applies = applies && !condition.holds(reader)?;
        }
        if applies { Err(reader.error(self.field, self.message)) } else { Ok(()) }
    }

    /// Returns a schema that refuses the maps which have this conflict whatever their templates give.
    pub(super) fn schema(&self) -> Value {
        let mut all = vec![json!({"required": [self.field]})];
        all.extend(self.when.iter().map(Condition::surely));
        all.extend(self.unless.iter().map(|it| json!({"not": it.possibly()})));
        // Editors that build on VS Code's JSON service show `errorMessage`.
        json!({"not": {"allOf": all}, "errorMessage": self.message})
    }
}

impl Condition {
    fn holds(&self, reader: &Reader) -> Result<bool, InputError> {
        let value = |key| Ok::<_, InputError>(reader.filled(key)?.map(|it| it.node.to_json()));
        Ok(match *self {
            Self::Present(key) => reader.has(key),
            Self::Known(key) => value(key)?.is_some(),
            Self::True(key) => value(key)?.is_some_and(|it| it == true),
            Self::Is(key, text) => value(key)?.is_some_and(|it| it == text),
            Self::Holds(key, inner) => {
                reader.node.get(key).is_some_and(|it| it.get(inner).is_some())
            }
        })
    }

    /// Matches the maps of which the statement is true as they are written.
    fn surely(&self) -> Value {
        match *self {
            Self::Present(key) => json!({"required": [key]}),
            Self::Known(key) => has(key, json!({"not": template()})),
            Self::True(key) => has(key, json!({"const": true})),
            Self::Is(key, text) => has(key, json!({"const": text})),
            Self::Holds(key, inner) => has(key, json!({"type": "object", "required": [inner]})),
        }
    }

    /// Also matches the maps in which a template could make the statement true.
    fn possibly(&self) -> Value {
        match *self {
            Self::Present(_) | Self::Holds(..) => self.surely(),
            Self::Known(key) | Self::True(key) | Self::Is(key, _) => {
                json!({"anyOf": [self.surely(), has(key, template())]})
            }
        }
    }
}

fn has(key: &str, value: Value) -> Value {
    json!({"required": [key], "properties": {key: value}})
}
