//! Reads users' YAML as kubectl does, and keeps the line of every value.

mod budget;
mod file;
pub(crate) mod manifest;
mod parse;
mod scalar;
mod size;
mod slip;
#[cfg(test)]
mod tests;
mod write;

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::support::error::{InputError, Position, suggest};
pub(crate) use budget::Budget;
pub(crate) use file::{Parsed, glance, is_yaml, load, load_text, read, read_one, read_text};
pub(crate) use size::{Limit, Size};
pub(crate) use slip::{MAX_REMARKS, Slip, Slips, remark};
pub(crate) use write::{comment, write, write_typed};

/// How strictly a file is read. This decides about a key that is written twice in one map, and
/// about every [`Slip`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeats {
    /// A repeated key is an error, since in our own formats the lost value could be a check.
    Refuse,
    /// A repeated key is an error, and the rest is read as in a manifest. Chainsaw does this.
    RefuseOnlyThem,
    /// The last one wins, as in kubectl. Published manifests rely on this.
    LastWins,
}

/// A value and the place where it was written.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub at: Position,
    pub content: Content,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    /// Null, a boolean, a number or a string.
    Scalar(Value),
    /// Null, a boolean or a number whose spelling its value does not keep, such as `0755` or `no`.
    /// Filling a node's templates turns this into a `Scalar`.
    Spelled(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

/// A key of a map and its value.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub key: String,
    pub at: Position,
    pub value: Node,
}

/// Every document of `text` that is not empty. Errors name `origin` as their file.
pub(crate) fn parse(text: &str, origin: &Path, repeats: Repeats) -> Result<Vec<Node>, InputError> {
    Ok(load_text(text, origin, repeats)?.documents)
}

impl Node {
    /// Builds a node for a computed value. `at` is where the source of that value was written.
    pub fn from_json(value: Value, at: &Position) -> Self {
        let content = match value {
            Value::Array(items) => {
                Content::List(items.into_iter().map(|item| Self::from_json(item, at)).collect())
            }
            Value::Object(map) => Content::Map(
                map.into_iter()
                    .map(|(key, value)| Entry {
                        key,
                        at: at.clone(),
                        value: Self::from_json(value, at),
                    })
                    .collect(),
            ),
            scalar => Content::Scalar(scalar),
        };
        Self { at: at.clone(), content }
    }

    pub fn map(entries: impl IntoIterator<Item = (String, Self)>, at: &Position) -> Self {
        let entries =
            entries.into_iter().map(|(key, value)| Entry { key, at: value.at.clone(), value });
        Self { at: at.clone(), content: Content::Map(entries.collect()) }
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::Spelled(text) => scalar::resolve(text).unwrap_or_default(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(entries) => {
                entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect()
            }
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar(value) => value.as_str(),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        match &self.content {
            Content::Scalar(value) => value.is_null(),
            Content::Spelled(_) => self.to_json().is_null(),
            _ => false,
        }
    }

    /// Returns this scalar, or each scalar in this list, as a string with the text that was typed.
    pub fn as_typed(&self) -> Self {
        let content = match &self.content {
            Content::Spelled(text) => Content::Scalar(text.as_str().into()),
            Content::Scalar(value @ (Value::Bool(_) | Value::Number(_))) => {
                Content::Scalar(value.to_string().into())
            }
            Content::List(items) => Content::List(items.iter().map(Self::as_typed).collect()),
            other => other.clone(),
        };
        Self { at: self.at.clone(), content }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let Content::Map(entries) = &mut self.content else { return None };
        entries.iter_mut().find(|entry| entry.key == key).map(|entry| &mut entry.value)
    }

    fn entry(&self, key: &str) -> Option<&Entry> {
        let Content::Map(entries) = &self.content else { return None };
        entries.iter().find(|entry| entry.key == key)
    }

    pub fn entries(&self) -> Result<&[Entry], InputError> {
        match &self.content {
            Content::Map(entries) => Ok(entries),
            _ => Err(self.at.error("expected a map of `key: value` here")),
        }
    }

    pub fn items(&self) -> Result<&[Node], InputError> {
        match &self.content {
            Content::List(items) => Ok(items),
            _ => Err(self.at.error("expected a list here")),
        }
    }

    /// Refuses a map that has any other key than these.
    pub fn only_keys(&self, known: &[&str]) -> Result<(), InputError> {
        match self.entries()?.iter().find(|entry| !known.contains(&entry.key.as_str())) {
            None => Ok(()),
            Some(Entry { key, at, .. }) => {
                Err(at.error(match suggest(key, known.iter().copied()) {
                    hint if hint.is_empty() => {
                        format!("unknown field `{key}`, expected one of: {}", known.join(", "))
                    }
                    hint => format!("unknown field `{key}`{hint}"),
                }))
            }
        }
    }

    /// Deserializes this value as a `T`. An error carries the line of the part that does not fit.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        serde_path_to_error::deserialize(self.to_json()).map_err(|error| {
            let (mut node, mut at) = (self, &self.at);
            for segment in error.path() {
                let inner = match segment {
                    Segment::Seq { index } => node
                        .items()
                        .ok()
                        .and_then(|items| items.get(*index))
                        .map(|item| (item, &item.at)),
                    Segment::Map { key } | Segment::Enum { variant: key } => {
                        node.entry(key).map(|entry| (&entry.value, &entry.at))
                    }
                    Segment::Unknown => None,
                };
                let Some(inner) = inner else { break };
                (node, at) = inner;
            }
            let message = error.inner().to_string();
            // serde quotes the unknown name first, then the known ones.
            let mut quoted = message.split('`').skip(1).step_by(2);
            match (message.starts_with("unknown "), quoted.next(), error.path().iter().len()) {
                (true, Some(wrong), _) => {
                    at.error(format_args!("{message}{}", suggest(wrong, quoted)))
                }
                (_, _, 0) => at.error(message),
                _ => at.error(format_args!("`{}`: {message}", error.path())),
            }
        })
    }

    /// Like [`Self::parse`], for the value of `key`, which an error names.
    pub fn parse_as<T: DeserializeOwned>(&self, key: &str) -> Result<T, InputError> {
        self.parse()
            .map_err(|error| InputError { message: format!("`{key}`: {}", error.message), ..error })
    }

    /// The value of `key` as a `T`, if the key is there.
    pub fn field<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, InputError> {
        self.get(key).map(|value| value.parse_as(key)).transpose()
    }

    /// The items of a list, or else this value alone.
    pub fn into_list(self) -> Vec<Node> {
        match self.content {
            Content::List(items) => items,
            _ => vec![self],
        }
    }
}

/// A length of time, written as `500ms`, `20s` or `1m30s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Period(pub std::time::Duration);

impl Period {
    pub fn parse(text: &str) -> Result<std::time::Duration, String> {
        match humantime::parse_duration(text) {
            Ok(period) if period.as_secs() <= 24 * 3600 => Ok(period),
            Ok(_) => Err(format!("{text} is longer than the limit of 24h")),
            Err(_) => Err(format!(
                "`{text}` is no length of time; write it with a unit, as in 500ms, 20s or 2m"
            )),
        }
    }
}

impl<'de> serde::Deserialize<'de> for Period {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = Value::deserialize(deserializer)?;
        let text = written.as_str().map_or_else(|| written.to_string(), str::to_owned);
        Self::parse(&text).map(Self).map_err(serde::de::Error::custom)
    }
}

impl serde::Serialize for Period {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(self.0))
    }
}
