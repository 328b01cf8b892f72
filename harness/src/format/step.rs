//! A step: its verb, the fields that every verb has, and what it does once its templates are filled.

use std::time::Duration;

use schemars::{JsonSchema, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::fields::schema::{self, described_by};
use super::fields::{Key, fields};
use super::files::Files;
use super::reader::Reader;
use super::verbs::{Action, AnyVerb, VERBS};
use crate::expr::{Expression, Scope, is_built_in};
use crate::support::error::{InputError, Position};
use crate::yaml::{Budget, Node, Period, Size};

const MAX_EACH: usize = 10_000;
/// Each step counts this much more towards the limits, for what a plan keeps of it.
const OVERHEAD: Size = Size { values: 10, bytes: 0 };

fields! {
    /// The fields that every step may have, whatever its verb.
    pub(super) enum StepFields {
        /// Reports show this name, and a system's `knownFailures` refer to it.
        const NAME: String = "name";
        /// The step may take this long, in place of the case's timeout.
        const TIMEOUT: Period = "timeout";
        /// The step is left out when this CEL test is false.
        const IF: Expression = "if";
        /// The step runs once for each item, all at once, with `item` bound. A count gives the
        /// items 0, 1 and so on.
        const EACH: Each = "each";
        /// The items of `each` run one after another.
        const SERIAL: bool = "serial";
        /// This map is bound to `args` in the file that the step names.
        const WITH: Map<String, Value> = "with";
        /// Later steps see the step's result under this name.
        const AS: String = "as" => || json_schema!({
            "type": "string",
            "pattern": "^[A-Za-z_][A-Za-z0-9_]*$",
            "not": {"enum": RESERVED},
        }), literal;
    }
}

/// The variables that cases have already, whose names `as` cannot take.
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

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Each {
    Count(#[schemars(range(max = MAX_EACH))] u64),
    Items(#[schemars(length(max = MAX_EACH))] Vec<Value>),
}

/// A step as it is written. Its keys have been checked, and its values have not been read.
pub(crate) struct WrittenStep<'a> {
    node: &'a Node,
    files: &'a Files,
    definition: &'static AnyVerb,
    /// The verb as it is spelled, for messages and reports.
    pub verb: &'static str,
    /// The name under which its result is kept.
    pub keep: Option<String>,
}

described_by!(WrittenStep<'_>, {
    let verbs = VERBS.iter().map(|verb| verb.fields.schema_with(&[verb.argument]));
    schema::choice(verbs, StepFields::KEYS)
});

/// One run of a step, with its templates filled.
pub(crate) struct Resolved {
    pub name: Option<String>,
    pub timeout: Option<Duration>,
    /// The scope of the step, in which `args` is bound to its `with`.
    pub scope: Scope,
    pub action: Action,
}

impl<'a> WrittenStep<'a> {
    pub fn read(node: &'a Node, files: &'a Files) -> Result<Self, InputError> {
        let definition = find_verb(node)?;
        let verb = definition.argument.name;
        let fields = definition.fields.names().chain(names(StepFields::KEYS));
        node.only_keys(&Vec::from_iter([verb].into_iter().chain(fields)))?;
        let keep = StepFields::AS.parse(node)?;
        if let Some(name) = keep.as_deref() {
            let is_word = !name.starts_with(|first: char| first.is_ascii_digit())
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
            if name.is_empty() || !is_word || RESERVED.contains(&name) || is_built_in(name) {
                return Err(StepFields::AS.get(node).unwrap_or(node).at.error(format_args!(
                    "`{name}` cannot be a name: use letters, digits and `_`, and none that CEL has already"
                )));
            }
        }
        Ok(Self { node, files, definition, verb, keep })
    }

    pub fn at(&self) -> &'a Position {
        &self.node.at
    }

    fn reader<'b>(&'b self, scope: &'b Scope) -> Reader<'b> {
        Reader { node: self.node, scope, files: self.files }
    }

    /// Returns the scope of each run of a step that has `each`, and `None` for any other step.
    pub fn each(&self, scope: &Scope) -> Result<Option<Vec<Scope>>, InputError> {
        let (reader, field) = (self.reader(scope), StepFields::EACH);
        self.is_serial(scope)?;
        if !reader.has(field) {
            return Ok(None);
        }
        let Some(each) = reader.filled(field)?.filter(|it| !it.has_open_parts()) else {
            // Only the run can tell the items, so one unknown item stands for all of them.
            let mut scope = scope.clone();
            scope.declare("item");
            return Ok(Some(vec![scope]));
        };
        let items = match Each::deserialize(each.node.to_json()) {
            Ok(Each::Count(count)) => (0..count).take(MAX_EACH + 1).map(Value::from).collect(),
            Ok(Each::Items(items)) => items,
            Err(_) => return Err(reader.error(field, "`each` takes a count or a list")),
        };
        if items.len() > MAX_EACH {
            return Err(reader.error(field, format_args!("`each` is past the limit of {MAX_EACH}")));
        }
        let repeated = self.node.entries()?.iter().filter(|entry| entry.key != field.name());
        let size = repeated.fold(OVERHEAD, |sum, entry| sum + Size::of(&entry.value));
        Budget::foresee_steps(size * items.len(), self.at())?;
        Ok(Some(items.iter().map(|item| scope.with("item", item)).collect()))
    }

    /// Whether the items of its `each` run one after another.
    pub fn is_serial(&self, scope: &Scope) -> Result<bool, InputError> {
        self.reader(scope).flag(StepFields::SERIAL)
    }

    /// Reads the step's values in `scope`. Returns `None` if its `if` is false.
    pub fn resolve(&self, scope: &Scope) -> Result<Option<Resolved>, InputError> {
        Budget::spend_on_step(OVERHEAD, self.at())?;
        let outer = self.reader(scope);
        if !outer.applies(StepFields::IF)? {
            return Ok(None);
        }
        let (mut scope, with) = (scope.clone(), StepFields::WITH);
        if let Some(filled) = outer.filled(with)? {
            let args = Value::Object(filled.node.parse_as(with.name())?);
            if filled.has_open_parts() { scope.declare("args") } else { scope.set("args", &args) }
        } else if outer.has(with) {
            scope.declare("args");
        }
        let action = (self.definition.read)(&self.reader(&scope))?;
        let timeout = outer.value(StepFields::TIMEOUT)?.map(|period| period.0);
        Ok(Some(Resolved { name: outer.value(StepFields::NAME)?, timeout, scope, action }))
    }
}

/// Returns the one verb among the keys of a step.
fn find_verb(step: &Node) -> Result<&'static AnyVerb, InputError> {
    let entries = step.entries().map_err(|_| {
        step.at.error("a step is a map with one verb, such as `create:` or `expect:`")
    })?;
    let mut verbs = entries.iter().filter_map(|entry| Some((entry, AnyVerb::named(&entry.key)?)));
    match (verbs.next(), verbs.next()) {
        (Some((_, only)), None) => Ok(only),
        (Some((first, _)), Some((second, _))) => Err(second.at.error(format_args!(
            "a step has one verb, but this has `{}` and `{}`; start each with `- `",
            first.key, second.key
        ))),
        (None, _) => {
            // A key that no step can have is most likely the verb, misspelt.
            let verbs = Vec::from_iter(VERBS.iter().map(|verb| verb.argument.name));
            let of_any_verb = VERBS.iter().flat_map(|verb| verb.fields.names());
            let mut known = verbs.clone();
            known.extend(names(StepFields::KEYS));
            known.extend(of_any_verb.filter(|field| step.get(field).is_some()));
            step.only_keys(&known)?;
            let verbs = verbs.join(", ");
            Err(step.at.error(format_args!("this step has no verb; the verbs are {verbs}")))
        }
    }
}

fn names(keys: &'static [Key]) -> impl Iterator<Item = &'static str> {
    keys.iter().map(|key| key.name)
}
