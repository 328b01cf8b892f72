//! Reads what a step waits for, which is in its assert and errors files and in its `TestAssert`.

use std::time::Duration;

use super::command::Command;
use super::document;
use crate::expr::{Expression, Scope};
use crate::format::foreign::Fields;
use crate::format::pattern::Pattern;
use crate::support::error::{InputError, Position};
use crate::yaml::Node;

/// What a step waits for. All of it must hold in one look at the cluster.
#[derive(Debug)]
pub(crate) struct Assertion {
    pub at: Position,
    /// How long the step waits for this, and also for its deletions.
    pub timeout: Duration,
    pub asserts: Vec<Pattern>,
    pub errors: Vec<Pattern>,
    pub commands: Vec<Command>,
    /// The objects that expressions see, each under its name.
    pub references: Vec<(String, Pattern)>,
    pub any: Vec<Expression>,
    pub all: Vec<Expression>,
    pub collectors: Vec<Command>,
}

impl Assertion {
    pub(super) fn empty(at: &Position, timeout: Duration) -> Self {
        Self {
            at: at.clone(),
            timeout,
            asserts: Vec::new(),
            errors: Vec::new(),
            commands: Vec::new(),
            references: Vec::new(),
            any: Vec::new(),
            all: Vec::new(),
            collectors: Vec::new(),
        }
    }

    /// Adds what a `TestAssert` says.
    pub(super) fn read(
        &mut self,
        node: &Node,
        ignored: &mut Vec<String>,
    ) -> Result<(), InputError> {
        let known = ["timeout", "commands", "collectors", "resourceRefs", "assertAny", "assertAll"];
        let fields = Fields::of(node, &known, ignored)?;
        for collector in fields.list("collectors")? {
            self.collectors.extend(Command::collector(collector, self.timeout, ignored)?);
        }
        self.at = node.at.clone();
        self.timeout = fields.timeout()?.unwrap_or(self.timeout);
        for command in fields.list("commands")? {
            self.commands.push(Command::asserted(command, self.timeout, ignored)?);
        }
        let mut scope = Scope::default();
        for reference in fields.list("resourceRefs")? {
            let reference = Fields::of(reference, &["name", "namespace", "ref"], ignored)?;
            let (Some(name), Some(_)) = (reference.text("ref")?, reference.text("name")?) else {
                return Err(reference.0.at.error("a resource needs a `name` and a `ref`"));
            };
            scope.declare(&name);
            self.references.push((name, document::reference(&reference)?));
        }
        for (key, tests) in [("assertAny", &mut self.any), ("assertAll", &mut self.all)] {
            for test in fields.list(key)? {
                let source: String = Fields::of(test, &["celExpr"], ignored)?.value("celExpr")?;
                let expression = Expression::compile(&source, &test.at)?;
                expression.check(&scope, &[])?;
                tests.push(expression);
            }
        }
        Ok(())
    }

    /// Returns every pattern that it looks up in the cluster.
    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        let referenced = self.references.iter().map(|(_, pattern)| pattern);
        self.asserts.iter().chain(referenced).chain(&self.errors)
    }

    pub fn is_empty(&self) -> bool {
        self.patterns().next().is_none()
            && self.commands.is_empty()
            && self.any.is_empty()
            && self.all.is_empty()
    }
}
