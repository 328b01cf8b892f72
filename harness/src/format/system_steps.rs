//! The steps that read the system's log and counters.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;

use regex::Regex;
use regex_syntax::hir::{Hir, HirKind};
use serde::Deserialize;

use super::reader::Reader;
use super::system::LogLine;
use crate::expr::Expression;
use crate::expr::template::check_foreign;
use crate::matching::nearly_contains;
use crate::support::error::InputError;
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

impl Wanted {
    /// Refuses what no line can hold, since `never` would always pass on it.
    fn check(&self, node: &Node, reader: &Reader) -> Result<(), InputError> {
        let cause = match self {
            Self::Text(text) if reader.is_open(text) => return Ok(()),
            Self::Text(text) if text.contains('\n') => {
                "this text has a line break; after `|` or `>`, write `-` to drop the last one"
            }
            Self::Matches(regex)
                if regex_syntax::parse(regex.as_str()).is_ok_and(|it| needs_break(&it)) =>
            {
                "every match of this expression has a line break; after `|` or `>`, write `-` to drop the last one"
            }
            _ => return check_foreign(self.source(), reader.scope, &node.at),
        };
        Err(node.at.error(format_args!("the log is searched line by line, and {cause}")))
    }

    fn source(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Matches(regex) => regex.as_str(),
        }
    }
}

/// Whether a regular expression cannot match without a line break.
fn needs_break(tree: &Hir) -> bool {
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.contains(&b'\n'),
        HirKind::Repetition(repeated) => repeated.min > 0 && needs_break(&repeated.sub),
        HirKind::Capture(group) => needs_break(&group.sub),
        HirKind::Concat(parts) => parts.iter().any(needs_break),
        HirKind::Alternation(choices) => choices.iter().all(needs_break),
        HirKind::Empty | HirKind::Class(_) | HirKind::Look(_) => false,
    }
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
        wanted.check(node, reader)?;
        let count = reader.value("count")?.map_or(1, NonZeroUsize::get);
        Ok(Self { wanted, process: fields.process, count })
    }

    /// A test for the lines that it does not find, but would after a small correction.
    pub fn near_misses(&self) -> impl Fn(&LogLine) -> bool {
        let source = self.wanted.source();
        // A text may have been meant as a regular expression, and either as a glob.
        let meant = [Regex::new(source), Regex::new(&regex::escape(source).replace(r"\*", ".*"))];
        move |line| {
            self.holds_for(line, |text| {
                nearly_contains(text, source) || meant.iter().flatten().any(|it| it.is_match(text))
            })
        }
    }

    pub fn finds(&self, line: &LogLine) -> bool {
        self.holds_for(line, |text| match &self.wanted {
            Wanted::Text(wanted) => text.contains(wanted),
            Wanted::Matches(regex) => regex.is_match(text),
        })
    }

    /// Tests a line of the right process as it was written, and as a terminal shows it.
    fn holds_for(&self, line: &LogLine, test: impl Fn(&str) -> bool) -> bool {
        let text = &line.text;
        self.process.as_ref().is_none_or(|process| *process == line.process)
            && (test(text) || (text.contains('\x1b') && test(&strip_ansi_escapes::strip_str(text))))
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
