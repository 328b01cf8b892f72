//! Measures values, and sets the limits that keep input from using up the memory.

use std::ops::{Add, Mul};

use serde_json::Value;

use super::{Content, Node};
use crate::support::error::{InputError, Position};

/// The size of a value. Each key, scalar, list and map in it counts as one of `values`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Size {
    pub values: usize,
    pub bytes: usize,
}

/// The most that something may hold.
pub(crate) struct Limit {
    /// The start of the error message, which goes on with "more than the limit".
    subject: &'static str,
    millions_of_values: usize,
    mebibytes: usize,
}

impl Limit {
    pub(super) const FILE: Self = Self::new("the file holds", 2, 256);
    pub(super) const ALIASES: Self = Self::new("aliases stand for", 1, 128);
    /// The parser keeps a copy of each anchored value.
    pub(super) const ANCHORS: Self = Self::new("anchors mark", 2, 128);
    pub const FILLED: Self = Self::new("with its files and templates, this holds", 2, 256);
    pub(super) const ALL_FILES: Self = Self::new("the files of this run together hold", 6, 512);
    pub(super) const ALL_STEPS: Self =
        Self::new("over all rows and items of `each`, the steps of this run hold", 30, 512);

    const fn new(subject: &'static str, millions_of_values: usize, mebibytes: usize) -> Self {
        Self { subject, millions_of_values, mebibytes }
    }
}

impl Size {
    /// The size of a list or a map without its contents.
    pub(super) const ONE: Self = Self { values: 1, bytes: 0 };

    pub fn of_text(text: &str) -> Self {
        Self { values: 1, bytes: text.len() }
    }

    pub fn of_json(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::of_text(text),
            Value::Array(items) => items.iter().map(Self::of_json).fold(Self::ONE, Add::add),
            Value::Object(map) => (map.iter())
                .fold(Self::ONE, |sum, (key, it)| sum + Self::of_text(key) + Self::of_json(it)),
            _ => Self::ONE,
        }
    }

    pub fn of(node: &Node) -> Self {
        match &node.content {
            Content::Scalar(value) => Self::of_json(value),
            Content::Spelled(text) => Self::of_text(text),
            Content::List(items) => items.iter().map(Self::of).fold(Self::ONE, Add::add),
            Content::Map(entries) => (entries.iter())
                .fold(Self::ONE, |sum, it| sum + Self::of_text(&it.key) + Self::of(&it.value)),
        }
    }

    /// Adds `more`, and refuses a sum that is past the limit.
    pub fn grow(&mut self, more: Self, limit: &Limit, at: &Position) -> Result<(), InputError> {
        *self = *self + more;
        let Limit { subject, millions_of_values, mebibytes } = limit;
        let most = if self.values > millions_of_values * 1_000_000 {
            format!("{millions_of_values},000,000 values")
        } else if self.bytes > mebibytes << 20 {
            format!("{mebibytes} MiB of text")
        } else {
            return Ok(());
        };
        Err(at.error(format_args!("{subject} more than the limit of {most}")))
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            values: self.values.saturating_add(other.values),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }
}

impl Mul<usize> for Size {
    type Output = Self;

    fn mul(self, times: usize) -> Self {
        Self { values: self.values.saturating_mul(times), bytes: self.bytes.saturating_mul(times) }
    }
}
