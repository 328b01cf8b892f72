//! What must hold over every revision of a case.

use super::pattern::{Pattern, SUBJECTS};
use super::reader::Reader;
use super::step::Goal;
use super::system_steps::LogQuery;
use crate::expr::template;
use crate::support::error::{InputError, Position};
use crate::yaml::{Content, Node};

pub(crate) struct Invariant {
    pub at: Position,
    pub name: Option<String>,
    pub verb: &'static str,
    pub rule: Rule,
}

pub(crate) enum Rule {
    Objects(Vec<Pattern>, Goal),
    Order(Vec<Pattern>),
    NeverLogs(LogQuery),
}

impl Invariant {
    /// `None` where its `if` is false.
    pub fn read(reader: &Reader) -> Result<Option<Self>, InputError> {
        let node = reader.node;
        node.only_keys(&["never", "always", "order", "where", "name", "if"])?;
        let mut verbs = ["never", "always", "order"]
            .into_iter()
            .filter_map(|verb| Some((verb, node.get(verb)?)));
        let (Some((verb, argument)), None) = (verbs.next(), verbs.next()) else {
            return Err(node
                .at
                .error("an invariant has exactly one of `never`, `always` and `order`"));
        };
        if !reader.applies()? {
            return Ok(None);
        }
        let rule = match (verb, argument.get("log").filter(|_| argument.get("kind").is_none())) {
            ("never", Some(log)) => {
                argument.only_keys(&["log"])?;
                Rule::NeverLogs(LogQuery::read(&template::fill(log, reader.scope)?, reader)?)
            }
            ("never", None) => Rule::Objects(Pattern::all_under(verb, reader)?, Goal::None),
            ("always", _) => Rule::Objects(Pattern::all_under(verb, reader)?, Goal::Always),
            _ => Rule::Order(
                argument
                    .items()?
                    .iter()
                    .map(|member| ordered(member, reader))
                    .collect::<Result<_, _>>()?,
            ),
        };
        match &rule {
            Rule::Order(_) | Rule::NeverLogs(_) if reader.has("where") => Err(reader.error(
                "where",
                "this invariant takes no `where`; in `order`, put it inside a pattern",
            )),
            Rule::Order(patterns) if patterns.len() < 2 => {
                Err(reader.error(verb, "`order` needs two patterns or more"))
            }
            Rule::Objects(patterns, Goal::Always)
                if patterns.iter().any(|it| !it.has_body() && it.test.is_none()) =>
            {
                Err(reader.error(
                    verb,
                    "this `always` only selects, so nothing could break it; add fields or `where`",
                ))
            }
            _ => Ok(Some(Self { at: node.at.clone(), name: reader.value("name")?, verb, rule })),
        }
    }
}

fn ordered(member: &Node, reader: &Reader) -> Result<Pattern, InputError> {
    let test = Reader { node: member, ..*reader }.expression("where", SUBJECTS)?;
    let fields = member.entries()?.iter().filter(|entry| entry.key != "where").cloned().collect();
    let pattern = Node { at: member.at.clone(), content: Content::Map(fields) };
    Pattern::read(&template::fill(&pattern, reader.scope)?, test, reader)
}
