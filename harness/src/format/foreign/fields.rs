//! Reads the files of a tool that is written in Go.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::error::{InputError, Position};
use crate::yaml::Node;

/// A map of one of the tool's kinds. As in Go, a field that is null or absent has its zero value.
#[derive(Clone, Copy)]
pub(in crate::format) struct Fields<'a>(pub &'a Node);

impl<'a> Fields<'a> {
    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.0.get(key).filter(|node| !node.is_null())
    }

    pub fn value<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, InputError> {
        self.get(key).map_or_else(|| Ok(T::default()), |node| node.parse_as(key))
    }

    /// Reads a text. An empty one counts as absent.
    pub fn text(&self, key: &str) -> Result<Option<String>, InputError> {
        Ok(Some(self.value::<String>(key)?).filter(|text| !text.is_empty()))
    }

    pub fn list(&self, key: &str) -> Result<&'a [Node], InputError> {
        self.get(key).map_or(Ok(&[]), Node::items)
    }

    pub fn error(&self, key: &str, message: impl std::fmt::Display) -> InputError {
        self.get(key).unwrap_or(self.0).at.error(message)
    }
}

/// Returns the entries of a directory, sorted by name.
pub(in crate::format) fn entries(dir: &Path) -> Result<Vec<PathBuf>, InputError> {
    let mut paths: Vec<PathBuf> = (dir.read_dir())
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .map_err(|error| {
            Position::whole(dir).error(format_args!("cannot read this directory: {error}"))
        })?;
    paths.sort();
    Ok(paths)
}

pub(in crate::format) fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Refuses a path that is a URL.
pub(in crate::format) fn refuse_url(path: &str, at: &Position) -> Result<(), InputError> {
    match path.contains("://") {
        true => Err(at.error(format_args!("a URL is not supported; download {path} first"))),
        false => Ok(()),
    }
}

/// Makes each number a float, as Go's JSON reader does. Expressions and templates can tell.
pub(in crate::format) fn with_floats(value: Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.into_iter().map(with_floats).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, it)| (key, with_floats(it))).collect()
        }
        other => other,
    }
}
