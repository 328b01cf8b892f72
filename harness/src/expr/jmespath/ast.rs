//! The tree of an expression, and what can be told from it without data.

use serde_json::Value;

use super::functions::{Function, Source};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Operator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Plus,
    Minus,
    Times,
    Divide,
    FloorDivide,
    Remainder,
}

/// Where a projection takes its elements from.
#[derive(Debug)]
pub(super) enum Elements {
    List,
    Flattened,
    Values,
    Filtered(Box<Node>),
    /// Start, stop and step.
    Slice([Option<i64>; 3]),
}

#[derive(Debug)]
pub(super) enum Node {
    Current,
    Literal(Value),
    Variable(String),
    Field(String),
    Index(i64),
    /// Unlike a pipe, this stops at null.
    Path(Box<Node>, Box<Node>),
    Pipe(Box<Node>, Box<Node>),
    Project(Box<Node>, Elements, Box<Node>),
    Or(Box<Node>, Box<Node>),
    And(Box<Node>, Box<Node>),
    Not(Box<Node>),
    Binary(Operator, Box<Node>, Box<Node>),
    List(Vec<Node>),
    Object(Vec<(String, Node)>),
    Let(Vec<(String, Node)>, Box<Node>),
    /// The last part is the argument written with `&`, which is not among the others.
    Call(&'static Function, Vec<Node>, Option<Box<Node>>),
}

impl Node {
    fn children(&self) -> Vec<&Node> {
        match self {
            Self::Current
            | Self::Literal(_)
            | Self::Variable(_)
            | Self::Field(_)
            | Self::Index(_) => Vec::new(),
            Self::Project(left, Elements::Filtered(test), right) => vec![left, test, right],
            Self::Path(left, right)
            | Self::Pipe(left, right)
            | Self::Project(left, _, right)
            | Self::Or(left, right)
            | Self::And(left, right)
            | Self::Binary(_, left, right) => vec![left, right],
            Self::Not(inner) => vec![inner],
            Self::List(items) => items.iter().collect(),
            Self::Object(pairs) => pairs.iter().map(|(_, node)| node).collect(),
            Self::Let(pairs, body) => pairs.iter().map(|(_, node)| node).chain([&**body]).collect(),
            Self::Call(_, arguments, key) => arguments.iter().chain(key.as_deref()).collect(),
        }
    }

    pub(super) fn height(&self) -> usize {
        1 + self.children().into_iter().map(Self::height).max().unwrap_or(0)
    }

    /// Whether it calls a function that reads one of these sources.
    pub(super) fn draws_on(&self, sources: &[Source]) -> bool {
        matches!(self, Self::Call(function, ..) if sources.contains(&function.source))
            || self.children().into_iter().any(|child| child.draws_on(sources))
    }

    /// Whether it reads the value that it is evaluated on.
    pub(super) fn reads_current(&self) -> bool {
        match self {
            Self::Current | Self::Field(_) | Self::Index(_) => true,
            Self::Path(left, _) | Self::Pipe(left, _) | Self::Project(left, ..) => {
                left.reads_current()
            }
            Self::Call(_, arguments, _) => arguments.iter().any(Self::reads_current),
            _ => self.children().into_iter().any(Self::reads_current),
        }
    }

    /// Whether it reads a variable that neither `local` nor a `let` of its own defines.
    pub(super) fn reads_binding(&self, local: &[&str]) -> bool {
        match self {
            Self::Variable(name) => !local.contains(&name.as_str()),
            Self::Let(pairs, body) => {
                let names = pairs.iter().map(|(name, _)| name.as_str());
                pairs.iter().any(|(_, node)| node.reads_binding(local))
                    || body.reads_binding(&names.chain(local.iter().copied()).collect::<Vec<_>>())
            }
            _ => self.children().into_iter().any(|child| child.reads_binding(local)),
        }
    }
}
