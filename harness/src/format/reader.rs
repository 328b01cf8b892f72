//! The fields of a step or an invariant, with their templates filled.

use serde::de::DeserializeOwned;

use super::files::Files;
use crate::expr::{Expression, Scope, template};
use crate::support::error::InputError;
use crate::yaml::manifest::Origin;
use crate::yaml::{Content, Limit, Node, Repeats, Size, manifest};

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
        self.fill(key, self.node.get(key))
    }

    fn fill(&self, key: &str, written: Option<&Node>) -> Result<Option<Node>, InputError> {
        let filled = written.map(|node| template::fill(node, self.scope)).transpose()?;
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

    /// The objects under `key`: one, a path, or a list of these. `repeats` are refused in patterns.
    pub fn objects(&self, key: &str, repeats: Repeats) -> Result<Vec<Node>, InputError> {
        let mut written = self.node.get(key).cloned();
        written.iter_mut().for_each(|it| manifest::drop_server_metadata(it, Origin::Inline));
        let Some(node) = self.fill(key, written.as_ref())? else { return Ok(Vec::new()) };
        let (mut objects, mut size, mut is_open) = (Vec::new(), Size::of(&node), false);
        for member in node.into_list() {
            let (at, before) = (member.at.clone(), objects.len());
            match member.as_str() {
                Some(path) if self.is_open(path) && key == "seen" => {
                    return Err(at.error(
                        "a pattern of `seen` must be known before the first step, so that its watch can start",
                    ));
                }
                Some(path) if self.is_open(path) => {
                    is_open = true;
                    continue;
                }
                Some(path) => {
                    for document in
                        self.files.manifests(path, &at, repeats)?.iter().flat_map(|it| &**it)
                    {
                        let filled = template::fill(document, self.scope)?;
                        size.grow(Size::of(&filled), &Limit::FILLED, &at)?;
                        objects.extend(manifest::objects(filled));
                    }
                }
                None => objects.extend(manifest::objects(member)),
            }
            if objects.len() == before && repeats == Repeats::Refuse {
                return Err(at.error(format_args!("this part of `{key}` has no object")));
            }
        }
        if objects.is_empty() && !is_open {
            return Err(self.error(key, format_args!("`{key}` has no object")));
        }
        if repeats == Repeats::LastWins {
            objects.iter().try_for_each(manifest::check_texts)?;
        }
        Ok(objects)
    }
}
