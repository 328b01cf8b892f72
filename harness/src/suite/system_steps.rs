//! The steps that read the system's log and counters.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;

use regex::Regex;
use serde::Deserialize;

use super::expression::Expression;
use super::reader::Reader;
use crate::error::InputError;
use crate::system::LogLine;
use crate::yaml::Node;

/// Which lines of the log are meant.
#[derive(Debug, Clone)]
pub(crate) struct LogQuery {
    wanted: Wanted,
    pub process: Option<String>,
    pub count: usize,
}

#[derive(Debug, Clone)]
enum Wanted {
    Text(String),
    Matches(Regex),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct LogFields {
    text: Option<String>,
    matches: Option<String>,
    process: Option<String>,
}

impl LogQuery {
    /// `node` has its templates filled already.
    pub fn read(node: &Node, reader: &Reader) -> Result<Self, InputError> {
        let fields = match node.as_str() {
            Some(text) => LogFields { text: Some(text.to_owned()), ..LogFields::default() },
            None => node.parse()?,
        };
        let wanted = match (fields.text, fields.matches) {
            (Some(text), None) if !text.is_empty() => Wanted::Text(text),
            (None, Some(source)) if reader.is_open(&source) => Wanted::Text(source),
            (None, Some(source)) => {
                Wanted::Matches(Regex::new(&source).map_err(|error| node.at.error(error))?)
            }
            _ => return Err(node.at.error("give either a text that is not empty, or `matches`")),
        };
        let count = reader.value("count")?.map_or(1, NonZeroUsize::get);
        Ok(Self { wanted, process: fields.process, count })
    }

    pub fn finds(&self, line: &LogLine) -> bool {
        self.process.as_ref().is_none_or(|process| *process == line.process)
            && match &self.wanted {
                Wanted::Text(text) => line.text.contains(text),
                Wanted::Matches(regex) => regex.is_match(&line.text),
            }
    }
}

impl fmt::Display for LogQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.wanted {
            Wanted::Text(text) => write!(f, "{text:?}"),
            Wanted::Matches(regex) => write!(f, "a match of /{regex}/"),
        }
    }
}

/// Which series are meant.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Series {
    pub name: String,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    pub process: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct MetricQuery {
    pub series: Series,
    pub test: Expression,
}

impl MetricQuery {
    /// `node` has its templates filled already.
    pub fn read(node: &Node, reader: &Reader) -> Result<Self, InputError> {
        let series = match node.as_str() {
            Some(name) => Series { name: name.to_owned(), ..Series::default() },
            None => node.parse()?,
        };
        if series.name.contains('{') && !reader.is_open(&series.name) {
            return Err(node
                .at
                .error("write labels apart from the name: `{name: NAME, labels: {KEY: VALUE}}`"));
        }
        let test = reader.expression("where", &["increase", "value"])?;
        Ok(Self {
            series,
            test: test.map_or_else(|| Expression::compile("increase >= 1", &node.at), Ok)?,
        })
    }
}
