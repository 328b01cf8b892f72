//! A step: its verb, the fields that every verb has, and what it does once its templates are filled.

use std::time::Duration;

use serde_json::Value;

use super::files::Files;
use super::pattern::Pattern;
use super::proxy_steps::ProxyStep;
use super::reader::Reader;
use super::system::RestartUntil;
use super::system_steps::{LogQuery, MetricQuery};
use super::words;
use super::write::{Write, WriteVerb};
use crate::expr::{Scope, is_built_in, template};
use crate::support::error::{InputError, Position};
use crate::yaml::{Budget, Node, Period, Repeats, Size};

const MAX_EACH: usize = 10_000;
/// What a plan keeps of any step, however small.
const OVERHEAD: Size = Size { values: 10, bytes: 0 };

const COMMON: &[&str] = &["name", "timeout", "if", "each", "with", "as"];
const WRITE: &[&str] =
    &["rejected", "warning", "where", "dryRun", "until", "unless", "propagation"];

/// Each verb, with the fields that only it has.
const VERBS: &[(&str, &[&str])] = &[
    ("apply", WRITE),
    ("create", WRITE),
    ("patch", WRITE),
    ("delete", WRITE),
    ("expect", &["where", "count", "all", "for", "stays"]),
    ("absent", &["where", "for", "stays"]),
    ("seen", &["where", "count"]),
    ("use", &[]),
    ("run", &[]),
    ("logs", &["count"]),
    ("metrics", &["where"]),
    ("restart", &["until"]),
    ("hold", &["where"]),
    ("fail", &["where"]),
    ("kill", &["where"]),
    ("release", &[]),
    ("request", &["where"]),
];

/// Names that `as` cannot take.
const RESERVED: &[&str] = &[
    "row",
    "namespace",
    "nodes",
    "values",
    "features",
    "item",
    "args",
    "object",
    "objects",
    "sent",
    "message",
    "increase",
    "value",
];

/// A step as it is written.
pub(crate) struct Step<'a> {
    node: &'a Node,
    files: &'a Files,
    pub verb: &'static str,
    /// The name under which its result is kept.
    pub keep: Option<String>,
}

/// One run of a step.
pub(crate) struct Resolved {
    pub name: Option<String>,
    pub timeout: Option<Duration>,
    /// The step's scope, with `args`.
    pub scope: Scope,
    pub action: Action,
    /// Whether passing it shows anything about the system.
    pub is_check: bool,
}

pub(crate) enum Action {
    Write(Box<Write>),
    Check(Check),
    Use(Vec<Node>),
    Run(Vec<String>),
    Logs(LogQuery),
    Metrics(MetricQuery),
    Restart { process: String, until: RestartUntil },
    Proxy(ProxyStep),
}

pub(crate) struct Check {
    pub patterns: Vec<Pattern>,
    pub goal: Goal,
    pub span: Span,
}

/// How many of the selected objects must match.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Some,
    /// Every one, and there is one.
    All,
    Exactly(usize),
    None,
    /// Every one, however few there are.
    Always,
}

/// When a goal must be met.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Span {
    /// Now or later.
    Once,
    For(Duration),
    Stays,
    /// At any moment of the case.
    Ever,
}

impl<'a> Step<'a> {
    pub fn read(node: &'a Node, files: &'a Files) -> Result<Self, InputError> {
        let entries = node.entries().map_err(|_| {
            node.at.error("a step is a map with one verb, such as `create:` or `expect:`")
        })?;
        let mut verbs = entries
            .iter()
            .filter_map(|entry| Some((entry, VERBS.iter().find(|(verb, _)| *verb == entry.key)?)));
        let (verb, fields) = match (verbs.next(), verbs.next()) {
            (Some((_, only)), None) => *only,
            (Some((first, _)), Some((second, _))) => {
                return Err(second.at.error(format_args!(
                    "a step has one verb, but this has `{}` and `{}`; start each with `- `",
                    first.key, second.key
                )));
            }
            (None, _) => {
                let names: Vec<&str> = VERBS.iter().map(|(verb, _)| *verb).collect();
                let of_any_verb = VERBS
                    .iter()
                    .flat_map(|(_, fields)| *fields)
                    .filter(|field| node.get(field).is_some());
                node.only_keys(
                    &names.iter().chain(COMMON).chain(of_any_verb).copied().collect::<Vec<_>>(),
                )?;
                return Err(node.at.error(format_args!(
                    "this step has no verb; the verbs are {}",
                    names.join(", ")
                )));
            }
        };
        node.only_keys(&[&[verb], fields, COMMON].concat())?;
        let keep: Option<String> = node.field("as")?;
        if let Some(name) = keep.as_deref() {
            let is_word = !name.starts_with(|first: char| first.is_ascii_digit())
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
            if name.is_empty() || !is_word || RESERVED.contains(&name) || is_built_in(name) {
                let at = &node.get("as").unwrap_or(node).at;
                return Err(at.error(format_args!("`{name}` cannot be a name: use letters, digits and `_`, and none that CEL has already")));
            }
        }
        Ok(Self { node, files, verb, keep })
    }

    pub fn at(&self) -> &'a Position {
        &self.node.at
    }

    fn reader<'b>(&'b self, scope: &'b Scope) -> Reader<'b> {
        Reader { node: self.node, scope, files: self.files }
    }

    /// With `each`, the scope of each run.
    pub fn each(&self, scope: &Scope) -> Result<Option<Vec<Scope>>, InputError> {
        let reader = self.reader(scope);
        if !reader.has("each") {
            return Ok(None);
        }
        let items: Vec<Value> = match reader.filled("each")?.as_ref().map(Node::to_json) {
            Some(items) if !reader.is_open(&items.to_string()) => match (items.as_u64(), items) {
                (Some(count), _) => (0..count).take(MAX_EACH + 1).map(Value::from).collect(),
                (_, Value::Array(items)) => items,
                _ => return Err(reader.error("each", "`each` takes a count or a list")),
            },
            _ => {
                let mut scope = scope.clone();
                scope.declare("item");
                return Ok(Some(vec![scope]));
            }
        };
        if items.len() > MAX_EACH {
            return Err(
                reader.error("each", format_args!("`each` is past the limit of {MAX_EACH}"))
            );
        }
        let repeated = self.node.entries()?.iter().filter(|entry| entry.key != "each");
        let size = repeated.fold(OVERHEAD, |sum, entry| sum + Size::of(&entry.value));
        Budget::foresee_steps(size * items.len(), self.at())?;
        Ok(Some(items.iter().map(|item| scope.with("item", item)).collect()))
    }

    /// `None` where its `if` is false.
    pub fn resolve(&self, scope: &Scope) -> Result<Option<Resolved>, InputError> {
        Budget::spend_on_step(OVERHEAD, self.at())?;
        let outer = self.reader(scope);
        if !outer.applies()? {
            return Ok(None);
        }
        let mut scope = scope.clone();
        match outer.value::<serde_json::Map<String, Value>>("with")?.map(Value::Object) {
            Some(args) if !outer.is_open(&args.to_string()) => scope.set("args", &args),
            _ if outer.has("with") => scope.declare("args"),
            _ => {}
        }
        let action = self.action(&self.reader(&scope))?;
        let is_check = match &action {
            Action::Proxy(step) => step.is_check(),
            Action::Write(_) => {
                ["rejected", "warning", "where", "until"].iter().any(|key| outer.has(key))
            }
            Action::Use(_) => false,
            _ => true,
        };
        let timeout = outer.value::<Period>("timeout")?.map(|period| period.0);
        Ok(Some(Resolved { name: outer.value("name")?, timeout, scope, action, is_check }))
    }

    fn action(&self, reader: &Reader) -> Result<Action, InputError> {
        let verb = self.verb;
        let write =
            |kind| Write::read(kind, verb, reader).map(|write| Action::Write(Box::new(write)));
        let written = self.node.get(verb).unwrap_or(self.node);
        let argument = || template::fill(written, reader.scope);
        match verb {
            "apply" => write(WriteVerb::Apply),
            "create" => write(WriteVerb::Create),
            "patch" => write(WriteVerb::Patch),
            "delete" => write(WriteVerb::Delete),
            "use" => used_steps(reader).map(Action::Use),
            "run" => words::command(written, reader.scope).map(Action::Run),
            "logs" => LogQuery::read(&argument()?, reader).map(Action::Logs),
            "metrics" => MetricQuery::read(&argument()?, reader).map(Action::Metrics),
            "hold" | "fail" | "kill" | "release" | "request" => {
                ProxyStep::read(verb, reader).map(Action::Proxy)
            }
            "restart" => Ok(Action::Restart {
                process: argument()?.parse_as(verb)?,
                until: reader.value("until")?.unwrap_or_default(),
            }),
            _ => check(verb, reader).map(Action::Check),
        }
    }
}

fn check(verb: &str, reader: &Reader) -> Result<Check, InputError> {
    let goal = match (verb, reader.value("count")?, reader.flag("all")?) {
        (_, Some(_), true) => return Err(reader.error("all", "give `count` or `all`, not both")),
        ("absent", ..) | (_, Some(0), _) => Goal::None,
        (_, Some(count), _) => Goal::Exactly(count),
        (_, None, true) => Goal::All,
        (_, None, false) => Goal::Some,
    };
    let span = match (verb, reader.value::<Period>("for")?, reader.flag("stays")?) {
        ("seen", ..) => Span::Ever,
        (_, Some(_), true) => return Err(reader.error("stays", "give `for` or `stays`, not both")),
        (_, Some(period), _) => Span::For(period.0),
        (_, None, true) => Span::Stays,
        (_, None, false) => Span::Once,
    };
    Ok(Check { patterns: Pattern::all_under(verb, reader)?, goal, span })
}

fn used_steps(reader: &Reader) -> Result<Vec<Node>, InputError> {
    let path: String = (reader.value("use")?)
        .ok_or_else(|| reader.error("use", "this path must be known before the first step"))?;
    let documents = reader.files.documents(&path, &reader.node.at, Repeats::Refuse)?;
    if let Some(second) = documents.get(1) {
        return Err(second
            .at
            .error("a second document starts here, but a file of steps holds only one"));
    }
    let file = &documents[0];
    Budget::spend_on_step(Size::of(file), &reader.node.at)?;
    if let Ok(steps) = file.items() {
        return Ok(steps.to_vec());
    }
    file.only_keys(&["description", "steps"])?;
    Ok(file
        .get("steps")
        .ok_or_else(|| file.at.error("this file has no `steps`"))?
        .items()?
        .to_vec())
}
