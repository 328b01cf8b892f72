//! The verb `logs` waits for lines in the system's log, or in that of any pod.

use std::fmt;
use std::num::NonZeroUsize;

use regex::Regex;
use regex_syntax::hir::{Hir, HirKind};
use schemars::{JsonSchema, json_schema};
use serde::Deserialize;
use serde_json::json;

use super::pod_choice::{PodChoice, Reached};
use super::{Definition, Verb};
use crate::expr::Scope;
use crate::expr::template::{Filled, check_foreign};
use crate::format::fields::schema::{self, described_by};
use crate::format::fields::{Field, Form, fields};
use crate::format::reader::Reader;
use crate::format::requirements::{Act, Requirements, SystemUse, Visit};
use crate::format::system::LogLine;
use crate::matching::nearly_contains;
use crate::support::error::{InputError, Position};

const LOGS: Field<LogQuery> =
    Field::new("logs", "The system has logged this text since the case began.");

fields! {
    /// The fields that may stand beside `logs`.
    enum Fields {
        /// Waits for at least this many lines.
        const COUNT: NonZeroUsize = "count";
    }
}

/// Selects lines of the system's log.
#[derive(Debug, Clone)]
pub(crate) struct LogQuery {
    wanted: Wanted,
    pub process: Option<String>,
    /// Whether only the run can tell the process.
    has_open_process: bool,
    pub count: usize,
    /// The pods whose logs are read, in place of the system's.
    pub pods: Option<Reached>,
    pub container: Option<String>,
}

#[derive(Debug, Clone)]
enum Wanted {
    Text(String),
    Matches(Regex),
}

/// The long form of a query, which has either `text` or `matches`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LogFields {
    /// A line holds this text.
    text: Option<String>,
    /// A line matches this regular expression.
    matches: Option<String>,
    /// Only the lines of this process or workload count.
    process: Option<String>,
    /// The log of this pod is read, or of the pods with these labels, in place of the system's.
    pod: Option<PodChoice>,
    /// The namespace of those pods. The default is the case's.
    namespace: Option<String>,
    /// Only this container of those pods counts.
    container: Option<String>,
}

described_by!(LogQuery, {
    let (line, unset) =
        (json!({"type": "string", "pattern": r"^[^\n]+$"}), json!({"type": "null"}));
    let mut long_form = schema::of::<LogFields>();
    let either = json!([
        {"required": ["text"], "properties": {"text": line, "matches": unset}},
        {"required": ["matches"], "properties": {"matches": {"type": "string"}, "text": unset}},
    ]);
    long_form.insert("anyOf".into(), either);
    json_schema!({"anyOf": [line, long_form]})
});

impl Definition for LogQuery {
    const VERBS: &[Verb<Self>] =
        &[Verb { argument: LOGS.key, fields: Form::of(&[Fields::KEYS]), read }];

    fn is_check(&self) -> bool {
        true
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        match &self.pods {
            Some(pods) => pods.require("log", Act::Read, step),
            None => self.require_log(step.requirements, step.at),
        }
        Ok(())
    }
}

fn read(step: &Reader) -> Result<LogQuery, InputError> {
    let query = LogQuery::read(&step.argument(LOGS)?, step.scope)?;
    Ok(LogQuery { count: step.value(Fields::COUNT)?.map_or(1, NonZeroUsize::get), ..query })
}

impl Wanted {
    /// Refuses what no line can hold, since `never` would always pass on it.
    fn check(&self, scope: &Scope, at: &Position) -> Result<(), InputError> {
        let cause = match self {
            Self::Text(text) if text.contains('\n') => {
                "this text has a line break; after `|` or `>`, write `-` to drop the last one"
            }
            Self::Matches(regex)
                if regex_syntax::parse(regex.as_str()).is_ok_and(|it| needs_break(&it)) =>
            {
                "every match of this expression has a line break; after `|` or `>`, write `-` to drop the last one"
            }
            Self::Text(_) | Self::Matches(_) => return check_foreign(self.source(), scope, at),
        };
        Err(at.error(format_args!("the log is searched line by line, and {cause}")))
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
    /// Reads a query for one line, from a text or from the long form.
    pub fn read(query: &Filled, scope: &Scope) -> Result<Self, InputError> {
        let at = &query.node.at;
        let fields = match query.node.as_str() {
            Some(text) => LogFields { text: Some(text.to_owned()), ..LogFields::default() },
            None => query.node.parse()?,
        };
        let is_open =
            query.is_open() || query.is_open_at(&["text"]) || query.is_open_at(&["matches"]);
        let wanted = match (fields.text, fields.matches) {
            (Some(text), None) if !text.is_empty() => Wanted::Text(text),
            (None, Some(source)) if is_open => Wanted::Text(source),
            (None, Some(source)) => {
                Wanted::Matches(Regex::new(&source).map_err(|error| at.error(error))?)
            }
            _ => return Err(at.error("give either a text that is not empty, or `matches`")),
        };
        if !is_open {
            wanted.check(scope, at)?;
        }
        let has_open_process = query.is_open_at(&["process"]);
        let LogFields { process, pod, namespace, container, .. } = fields;
        match pod {
            Some(_) if process.is_some() => Err(at.error("give `process` or `pod`, not both")),
            None if namespace.is_some() || container.is_some() => {
                Err(at.error("`namespace` and `container` go with `pod`"))
            }
            _ => {
                let pods = Reached::read("Pod", query, "pod", scope)?;
                Ok(Self { wanted, process, has_open_process, count: 1, pods, container })
            }
        }
    }

    /// Adds what a step or an invariant needs to run this query.
    pub fn require_log(&self, requirements: &mut Requirements, at: &Position) {
        let process = self.process.as_deref().filter(|_| !self.has_open_process);
        requirements.use_system(SystemUse::Logs, at, process);
    }

    /// Returns a test for the lines that the query would find after a small correction.
    pub fn near_misses(&self) -> impl Fn(&LogLine) -> bool {
        let source = self.wanted.source();
        // A text may have been meant as a regular expression, and either as a glob.
        let meant = [Regex::new(source), Regex::new(&regex::escape(source).replace(r"\*", ".*"))];
        move |line| {
            self.is_from(line)
                && as_shown(&line.text, |text| {
                    nearly_contains(text, source)
                        || meant.iter().flatten().any(|it| it.is_match(text))
                })
        }
    }

    pub fn finds(&self, line: &LogLine) -> bool {
        self.is_from(line) && self.finds_in(&line.text)
    }

    pub fn finds_in(&self, line: &str) -> bool {
        as_shown(line, |text| match &self.wanted {
            Wanted::Text(wanted) => text.contains(wanted),
            Wanted::Matches(regex) => regex.is_match(text),
        })
    }

    fn is_from(&self, line: &LogLine) -> bool {
        self.process.as_ref().is_none_or(|process| *process == line.process)
    }
}

/// Tests a line as it was written, and as a terminal shows it.
fn as_shown(text: &str, test: impl Fn(&str) -> bool) -> bool {
    test(text) || (text.contains('\x1b') && test(&strip_ansi_escapes::strip_str(text)))
}

impl fmt::Display for LogQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.wanted {
            Wanted::Text(text) => write!(f, "{text:?}"),
            Wanted::Matches(regex) => write!(f, "a match of /{regex}/"),
        }
    }
}
