//! What a check selects, and what it asks of it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::reader::Reader;
use crate::expr::{Expression, Scope};

mod lint;
#[cfg(test)]
mod tests;

use crate::api::{Collection, Selector};
use crate::matching::Shape;
use crate::support::error::{InputError, Position};
use crate::yaml::{Node, Repeats};

#[derive(Debug, Clone)]
pub(crate) struct Pattern {
    pub at: Position,
    pub selector: Selector,
    /// All that does not select.
    pub body: Value,
    pub test: Option<Expression>,
    pub scope: Scope,
}

/// The variables that `where` has beside the case's.
pub(crate) const SUBJECTS: &[&str] = &["object", "objects"];

impl Selector {
    /// Reads the identity of an object or a pattern.
    pub fn read(node: &Node, reader: &Reader) -> Result<Self, InputError> {
        node.entries()?;
        let required = |key| {
            let text = node.field::<String>(key)?.filter(|text| !text.is_empty());
            text.ok_or_else(|| node.at.error(format_args!("this object has no `{key}`")))
        };
        let (api_version, kind) = (required("apiVersion")?, required("kind")?);
        let metadata = node.get("metadata").filter(|metadata| !metadata.is_null());
        let part =
            |key| metadata.and_then(|metadata| metadata.get(key)).filter(|part| !part.is_null());
        let text = |key| part(key).map(|part| quoted(part, key)).transpose();
        if let Some(metadata) =
            metadata.filter(|it| !it.as_str().is_some_and(|text| reader.is_open(text)))
        {
            metadata.entries()?;
        }
        let namespace = match text("namespace")?.filter(|namespace| !namespace.is_empty()) {
            None => reader.scope.text("namespace"),
            Some(namespace) if namespace == "*" || reader.is_open(&namespace) => None,
            named => named,
        };
        let mut labels = BTreeMap::new();
        if let Some(written) =
            part("labels").filter(|it| !it.as_str().is_some_and(|text| reader.is_open(text)))
        {
            for entry in written.entries()?.iter().filter(|entry| !entry.value.is_null()) {
                labels.insert(entry.key.clone(), quoted(&entry.value, &entry.key)?);
            }
        }
        Ok(Self {
            source: Collection { api_version, kind, namespace },
            name: text("name")?,
            labels,
        })
    }

    /// Refuses what no object can have. Such text would also change the meaning of a query.
    pub fn check(&self, at: &Position, reader: &Reader) -> Result<(), InputError> {
        let is_label = |text: &str| {
            reader.is_open(text)
                || text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it))
        };
        match self
            .labels
            .iter()
            .find(|(key, value)| key.is_empty() || !is_label(key) || !is_label(value))
        {
            Some((key, value)) => {
                Err(at.error(format_args!("no object can have the label {key:?}: {value:?}")))
            }
            None if self.name.as_deref() == Some("") => Err(at.error("the name is empty")),
            None => Ok(()),
        }
    }
}

fn quoted(node: &Node, key: &str) -> Result<String, InputError> {
    node.as_str()
        .map(str::to_owned)
        .ok_or_else(|| node.at.error(format_args!("`{key}` must be text; put its value in quotes")))
}

impl Pattern {
    /// The patterns under `key`, each with the `where` beside that key.
    pub fn all_under(key: &str, reader: &Reader) -> Result<Vec<Self>, InputError> {
        let test = reader.expression("where", SUBJECTS)?;
        let nodes = reader.objects(key, Repeats::Refuse)?;
        if nodes.is_empty() {
            return Err(reader.error(
                key,
                "a pattern's kind must be known before the first step, so that its watch can start",
            ));
        }
        nodes.iter().map(|node| Self::read(node, test.clone(), reader)).collect()
    }

    /// `node` has its templates filled already.
    pub fn read(
        node: &Node,
        test: Option<Expression>,
        reader: &Reader,
    ) -> Result<Self, InputError> {
        let selector = Selector::read(node, reader)?;
        selector.check(&node.at, reader)?;
        if reader.is_open(&selector.source.api_version) || reader.is_open(&selector.source.kind) {
            return Err(node.at.error(
                "a pattern's kind must be known before the first step, so that its watch can start",
            ));
        }
        if let Some(name) =
            node.get("metadata").and_then(|it| it.get("name")).filter(|it| it.is_null())
        {
            return Err(name.at.error("`name` has no value; leave it out to select every name"));
        }
        let mut body = node.to_json();
        crate::support::secrets::learn(&body);
        crate::matching::as_stored(&mut body);
        if let Some(metadata) = body["metadata"].as_object_mut() {
            if let Some(labels) = metadata
                .get_mut("labels")
                .and_then(Value::as_object_mut)
                .filter(|labels| !labels.is_empty())
            {
                labels.retain(|_, value| value.is_null());
            }
            metadata.retain(|key, value| match key.as_str() {
                "name" | "namespace" => false,
                "labels" => !is_empty_map(value),
                _ => true,
            });
        }
        if let Some(fields) = body.as_object_mut() {
            let selects_only = |key: &str, value: &Value| {
                key == "metadata" && (value.is_null() || is_empty_map(value))
            };
            fields.retain(|key, value| {
                !matches!(key.as_str(), "apiVersion" | "kind") && !selects_only(key, value)
            });
        }
        let pattern =
            Self { at: node.at.clone(), selector, body, test, scope: reader.scope.clone() };
        // With no cluster there is no schema, but much is wrong under any.
        pattern.lint(Shape::unknown())?;
        Ok(pattern)
    }

    /// A pattern that was read with no scope, in the namespace of this one unless it names its own.
    pub fn placed(&self, scope: &Scope) -> Self {
        let mut placed = Self { scope: scope.clone(), ..self.clone() };
        let namespace = &mut placed.selector.source.namespace;
        *namespace = namespace.take().or_else(|| scope.text("namespace"));
        placed
    }

    /// Whether its test looks at all the selected objects at once.
    pub fn tests_objects(&self) -> bool {
        self.test.as_ref().is_some_and(|test| test.uses("objects"))
    }

    pub fn has_body(&self) -> bool {
        !is_empty_map(&self.body)
    }
}

fn is_empty_map(value: &Value) -> bool {
    value.as_object().is_some_and(serde_json::Map::is_empty)
}
