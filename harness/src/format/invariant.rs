//! An invariant says what must hold over every revision during a case.

use schemars::{Schema, json_schema};
use serde_json::json;

use super::fields::schema::{self, described_by};
use super::fields::{Conflict, Field, Form, Key, fields};
use super::objects::{Objects, Purpose};
use super::pattern::{Goal, Pattern, SUBJECTS};
use super::reader::Reader;
use super::requirements::Requirements;
use super::verbs::logs::LogQuery;
use crate::expr::Expression;
use crate::expr::template::Filled;
use crate::support::error::{InputError, Position};
use crate::yaml::{Content, Node};

const NEVER: Field<Objects> =
    Pattern::field("never", "No object matches. With `log`, the system does not log that text.");
const LOG: Field<LogQuery> = Field::new("log", "The system does not log this text.").required();
const NEVER_LOG: Form = Form::of(&[&[LOG.key]]);
const ALWAYS: Field<Objects> = Pattern::field("always", "Every selected object matches.");
const ORDER: Field<Vec<Pattern>> =
    Field::with_schema("order", "Each pattern first matches before the next does.", order_schema)
        .literal();

type ReadRule = fn(&Reader) -> Result<Rule, InputError>;

/// The verbs of invariants, each with the function that reads it.
pub(super) const VERBS: [(Key, ReadRule); 3] =
    [(NEVER.key, never), (ALWAYS.key, always), (ORDER.key, order)];

fields! {
    /// The fields that may stand beside the verb of an invariant.
    pub(super) enum Fields {
        /// A CEL test on `object`, or on all `objects` that are selected.
        const WHERE: Expression = "where";
        /// Reports show this name, and a system's `knownFailures` refer to it.
        const NAME: String = "name";
        /// The invariant is left out when this CEL test is false.
        const IF: Expression = "if";
    }
}

/// Applies to `order` and to `never` with `log`.
const NO_WHERE: Conflict = Conflict {
    field: Fields::WHERE.name(),
    when: &[],
    unless: &[],
    message: "this invariant takes no `where`; in `order`, put it inside a pattern",
};

pub(crate) struct Invariant {
    pub at: Position,
    pub name: Option<String>,
    /// The verb as it is spelled, for messages and reports.
    pub verb: &'static str,
    pub rule: Rule,
}

pub(crate) enum Rule {
    Objects(Vec<Pattern>, Goal),
    Order(Vec<Pattern>),
    NeverLogs(LogQuery),
}

described_by!(Invariant, {
    let (plain, without_where) = (Form::of(&[]), Form { groups: &[], conflicts: &[NO_WHERE] });
    let never_log =
        Field::<LogQuery>::with_schema(NEVER.name(), "The system does not log a text.", || {
            NEVER_LOG.schema()
        });
    let mut always = plain.schema_with(&[ALWAYS.key]);
    always.insert("if".into(), json!({"required": [Fields::WHERE.name()]}));
    always.insert("else".into(), json!({"properties": {ALWAYS.name(): more_than_selectors()}}));
    let verbs = [
        plain.schema_with(&[NEVER.key]),
        without_where.schema_with(&[never_log.literal().key]),
        always,
        without_where.schema_with(&[ORDER.key]),
    ];
    schema::choice(verbs, Fields::KEYS)
});

impl Invariant {
    /// Reads an invariant. Returns `None` if its `if` is false.
    pub fn read(reader: &Reader) -> Result<Option<Self>, InputError> {
        let (node, keys) = (reader.node, VERBS.iter().map(|(verb, _)| verb).chain(Fields::KEYS));
        node.only_keys(&Vec::from_iter(keys.map(|key| key.name)))?;
        let mut verbs = VERBS.into_iter().filter(|(verb, _)| reader.has(verb.name));
        let (Some((verb, read)), None) = (verbs.next(), verbs.next()) else {
            return Err(node
                .at
                .error("an invariant has exactly one of `never`, `always` and `order`"));
        };
        if !reader.applies(Fields::IF)? {
            return Ok(None);
        }
        let (rule, name) = (read(reader)?, reader.value(Fields::NAME)?);
        Ok(Some(Self { at: node.at.clone(), name, verb: verb.name, rule }))
    }

    /// Adds what the invariant needs before its row starts.
    pub(super) fn require(&self, requirements: &mut Requirements) {
        match &self.rule {
            Rule::Objects(patterns, _) | Rule::Order(patterns) => {
                requirements.watch(patterns, true)
            }
            Rule::NeverLogs(query) => query.require_log(requirements, &self.at),
        }
    }
}

fn never(reader: &Reader) -> Result<Rule, InputError> {
    let argument = reader.inside(NEVER);
    // An object may have a field called `log` too.
    if !argument.has(LOG) || argument.has("kind") {
        let patterns = Pattern::read_all(NEVER, Fields::WHERE, Purpose::Match, reader)?;
        return Ok(Rule::Objects(patterns, Goal::None));
    }
    NEVER_LOG.check_keys(argument.node)?;
    let query = LogQuery::read(&argument.argument(LOG)?, reader.scope)?;
    if query.pods.is_some() {
        let message = "a pod's log goes with the pod, so an invariant cannot cover it; test it with `get` and `subresource: log`";
        return Err(argument.error(LOG, message));
    }
    NO_WHERE.check(reader)?;
    Ok(Rule::NeverLogs(query))
}

fn always(reader: &Reader) -> Result<Rule, InputError> {
    let patterns = Pattern::read_all(ALWAYS, Fields::WHERE, Purpose::Match, reader)?;
    if patterns.iter().any(|it| !it.has_body() && it.test.is_none()) {
        return Err(reader.error(
            ALWAYS,
            "this `always` only selects, so nothing could break it; add fields or `where`",
        ));
    }
    Ok(Rule::Objects(patterns, Goal::Always))
}

/// Refuses a pattern that only selects, and a list that has such a pattern.
fn more_than_selectors() -> Schema {
    let labels = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let only_selects = json!({
        "type": "object",
        "additionalProperties": false,
        "properties": {"apiVersion": true, "kind": true, "metadata": {
            "type": ["object", "null"],
            "additionalProperties": false,
            "properties": {"name": true, "namespace": true, "labels": labels},
        }},
    });
    json_schema!({"not": only_selects, "items": {"not": only_selects}})
}

fn order(reader: &Reader) -> Result<Rule, InputError> {
    let members = ORDER.items(reader.node)?.iter();
    let patterns: Vec<_> = members.map(|it| ordered(it, reader)).collect::<Result<_, _>>()?;
    NO_WHERE.check(reader)?;
    if patterns.len() < 2 {
        return Err(reader.error(ORDER, "`order` needs two patterns or more"));
    }
    Ok(Rule::Order(patterns))
}

/// Reads a pattern of `order`, which holds its own `where`.
fn ordered(member: &Node, reader: &Reader) -> Result<Pattern, InputError> {
    let test = Reader { node: member, ..*reader }.expression(Fields::WHERE, SUBJECTS)?;
    let fields = member.entries()?.iter().filter(|entry| entry.key != Fields::WHERE.name());
    let pattern = Node { at: member.at.clone(), content: Content::Map(fields.cloned().collect()) };
    Pattern::read(&Filled::of(&pattern, reader.scope)?, test, reader.scope)
}

fn order_schema() -> Schema {
    let mut pattern = Pattern::schema().to_value();
    schema::allow_templates_inside(&mut pattern);
    pattern["properties"][Fields::WHERE.name()] = Fields::WHERE.key.schema();
    json_schema!({"type": "array", "minItems": 2, "items": pattern})
}
