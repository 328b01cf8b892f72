//! The fields of a step or an invariant, with their templates filled.

use serde::de::DeserializeOwned;

use super::expression::{Expression, Scope};
use super::files::Files;
use super::template;
use crate::error::InputError;
use crate::yaml::{Content, Node, Repeats};

/// Reads one map. Before a run, a field that needs a result of the run reads as absent.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub node: &'a Node,
    pub scope: &'a Scope,
    pub files: &'a Files,
}

impl Reader<'_> {
    pub fn has(&self, key: &str) -> bool {
        self.node.get(key).is_some()
    }

    /// An error at the line of `key`.
    pub fn error(&self, key: &str, message: impl std::fmt::Display) -> InputError {
        self.node.get(key).unwrap_or(self.node).at.error(message)
    }

    /// Whether `text` still waits for a result of the run.
    pub fn is_open(&self, text: &str) -> bool {
        self.scope.is_partial() && template::is_open(text)
    }

    pub fn filled(&self, key: &str) -> Result<Option<Node>, InputError> {
        let filled = self.node.get(key).map(|node| template::fill(node, self.scope)).transpose()?;
        if filled.as_ref().is_some_and(Node::is_null) {
            return Err(self.error(key, format_args!("`{key}` has no value")));
        }
        Ok(filled.filter(|node| !node.as_str().is_some_and(|text| self.is_open(text))))
    }

    pub fn value<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, InputError> {
        self.filled(key)?.map(|node| node.parse_as(key)).transpose()
    }

    pub fn flag(&self, key: &str) -> Result<bool, InputError> {
        Ok(self.value(key)?.unwrap_or(false))
    }

    /// A CEL field, which also sees the variables in `also`.
    pub fn expression(&self, key: &str, also: &[&str]) -> Result<Option<Expression>, InputError> {
        let Some(node) = self.filled(key)? else { return Ok(None) };
        let source = match &node.content {
            Content::Scalar(serde_json::Value::Bool(value)) => value.to_string(),
            _ => node.parse_as(key)?,
        };
        let expression = Expression::compile(&source, &node.at)?;
        expression.check(self.scope, also)?;
        Ok(Some(expression))
    }

    /// False if the map has an `if` that is false.
    pub fn applies(&self) -> Result<bool, InputError> {
        let Some(test) = self.expression("if", &[])? else { return Ok(true) };
        match test.settle(self.scope)? {
            None => Ok(true),
            Some(value) => {
                value.as_bool().ok_or_else(|| self.error("if", "`if` gives neither true nor false"))
            }
        }
    }

    /// The objects under `key`: one, a path, or a list of these.
    pub fn objects(&self, key: &str, repeats: Repeats) -> Result<Vec<Node>, InputError> {
        let Some(node) = self.filled(key)? else { return Ok(Vec::new()) };
        if node.items().is_ok_and(<[Node]>::is_empty) {
            return Err(self.error(key, format_args!("`{key}` has no object")));
        }
        let mut objects = Vec::new();
        for member in node.into_list() {
            match member.as_str() {
                Some(path) if self.is_open(path) => {}
                Some(path) => {
                    for document in self.files.documents(path, &member.at, repeats)?.iter() {
                        objects.extend(template::fill(document, self.scope)?.into_list());
                    }
                }
                None => objects.push(member),
            }
        }
        // What `kubectl get -o yaml` saves.
        let unwrap =
            |object: Node| match (object.get("kind").and_then(Node::as_str), object.get("items")) {
                (Some("List"), Some(items)) => items.clone().into_list(),
                _ => vec![object],
            };
        let objects: Vec<Node> = objects.into_iter().flat_map(unwrap).collect();
        if objects.is_empty() && !self.scope.is_partial() {
            return Err(self.error(key, format_args!("`{key}` has no object")));
        }
        Ok(objects)
    }
}
