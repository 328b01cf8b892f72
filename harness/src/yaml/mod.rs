//! Users' YAML, read as kubectl reads it, with the line of every value.

mod parse;
mod scalar;
mod write;

use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

pub(crate) use self::write::{comment, write, write_typed};
use crate::error::{InputError, Position, suggest};

/// The largest file that is read.
const MAX_BYTES: u64 = 128 << 20;

/// What a key written twice in one map means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeats {
    /// An error. In our own formats the lost value could be a check.
    Refuse,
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

/// Every document of a file that is not empty.
pub(crate) fn read(path: &Path, repeats: Repeats) -> Result<Vec<Node>, InputError> {
    let file = Position::whole(path);
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|opened| opened.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| file.error(format_args!("cannot read this file: {error}")))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(file
            .error(format_args!("the file is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
        return Err(
            Position { line, ..file }.error("this line is not UTF-8; save the file as UTF-8")
        );
    }
    parse(&text, path, repeats)
}

/// Every document of `text` that is not empty. Errors name `origin` as their file.
pub(crate) fn parse(text: &str, origin: &Path, repeats: Repeats) -> Result<Vec<Node>, InputError> {
    parse::documents(text, Position::whole(origin), repeats)
}

/// The only document of a file in one of our own formats.
pub(crate) fn read_one(path: &Path) -> Result<Node, InputError> {
    let mut documents = read(path, Repeats::Refuse)?.into_iter();
    match (documents.next(), documents.next()) {
        (Some(only), None) => Ok(only),
        (None, _) => Err(Position::whole(path).error("the file is empty")),
        (_, Some(second)) => {
            Err(second.at.error("a second document starts here, but this file holds only one"))
        }
    }
}

impl Node {
    /// A computed value, placed where its source was written.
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
        matches!(self.content, Content::Scalar(Value::Null))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().ok()?.iter().find(|entry| entry.key == key)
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

    /// This value as a `T`. An error carries the line of the part that does not fit.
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
