//! The Kubernetes objects that a step or an invariant gives, in place or in files.

use std::collections::BTreeMap;

use schemars::{Schema, json_schema};
use serde_json::{Value, json};

use super::fields::{Field, schema};
use super::reader::Reader;
use crate::api::{Collection, Selector};
use crate::expr::Scope;
use crate::expr::template::Filled;
use crate::support::error::InputError;
use crate::yaml::manifest::{self, Origin};
use crate::yaml::{Entry, Limit, Node, Repeats, Size};

/// The objects of a field whose value is an object, a path, or a list of these.
pub(crate) struct Objects {
    pub known: Vec<Filled>,
    /// Whether the field also gives objects that only the run can tell.
    pub has_open: bool,
}

/// What objects are read for, which decides how strictly they are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// They are manifests, and mean what they mean to kubectl.
    Write,
    /// They are patterns, in which a lost key or an empty part would weaken a check.
    Match,
    /// They are patterns on the whole history, whose watches must start before the first step.
    MatchHistory,
}

impl Objects {
    pub fn read(field: Field<Self>, purpose: Purpose, reader: &Reader) -> Result<Self, InputError> {
        let key = field.name();
        let repeats = if purpose == Purpose::Write { Repeats::LastWins } else { Repeats::Refuse };
        let mut written = field.get(reader.node).cloned();
        written.iter_mut().for_each(|it| manifest::drop_server_metadata(it, Origin::Inline));
        let Some(value) = reader.fill(key, written.as_ref())? else {
            return Ok(Self { known: Vec::new(), has_open: true });
        };
        let (mut known, mut size, mut has_open) = (Vec::new(), Size::of(&value.node), false);
        for member in value.into_list() {
            let (at, before) = (member.node.at.clone(), known.len());
            if member.is_open() && purpose == Purpose::MatchHistory {
                return Err(at.error(format_args!(
                    "a pattern of `{key}` must be known before the first step, so that its watch can start",
                )));
            } else if member.is_open() {
                has_open = true;
                continue;
            } else if let Some(path) = member.node.as_str() {
                let files = reader.files.manifests(path, &at, repeats)?;
                for document in files.iter().flat_map(|it| &**it) {
                    let filled = Filled::of(document, reader.scope)?;
                    size.grow(Size::of(&filled.node), &Limit::FILLED, &at)?;
                    known.extend(filled.into_objects());
                }
            } else {
                known.extend(member.into_objects());
            }
            if known.len() == before && purpose != Purpose::Write {
                return Err(at.error(format_args!("this part of `{key}` has no object")));
            }
        }
        if known.is_empty() && !has_open {
            return Err(reader.error(key, format_args!("`{key}` has no object")));
        }
        if purpose == Purpose::Write {
            known.iter().try_for_each(|object| manifest::check_texts(&object.node))?;
        }
        Ok(Self { known, has_open })
    }

    /// Returns the schema of a field in which each object must fit `object`.
    pub fn schema(object: Schema) -> Schema {
        let list = json!({
            "type": "object",
            "required": ["kind", "items"],
            "properties": {"kind": {"type": "string", "pattern": "List$"}},
        });
        let member = json!({"anyOf": [object, schema::text(), list, {"type": "array"}]});
        json_schema!({"anyOf": [
            object, schema::text(), list, {"type": "array", "minItems": 1, "items": member},
        ]})
    }
}

/// Says which parts of an object's identity only the run can tell.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct OpenIdentity {
    /// Its `apiVersion` or its `kind` is open.
    pub kind: bool,
    pub name: bool,
    /// The whole map of its labels is open.
    pub labels: bool,
    /// The whole of its `metadata` is open.
    pub metadata: bool,
}

impl OpenIdentity {
    pub fn of(object: &Filled) -> Self {
        Self {
            kind: object.is_open_at(&["apiVersion"]) || object.is_open_at(&["kind"]),
            name: object.is_open_at(&["metadata", "name"]),
            labels: object.is_open_at(&["metadata", "labels"]),
            metadata: object.is_open_at(&["metadata"]),
        }
    }
}

impl Selector {
    /// Reads the identity of an object or a pattern. Its namespace is the scope's by default.
    pub fn read(object: &Filled, scope: &Scope) -> Result<Self, InputError> {
        let (node, open) = (&object.node, OpenIdentity::of(object));
        node.entries()?;
        let required = |key| {
            let text = node.field::<String>(key)?.filter(|text| !text.is_empty());
            text.ok_or_else(|| node.at.error(format_args!("this object has no `{key}`")))
        };
        let (api_version, kind) = (required("apiVersion")?, required("kind")?);
        let metadata = node.get("metadata").filter(|it| !it.is_null() && !open.metadata);
        metadata.map(Node::entries).transpose()?;
        let part = |key| metadata.and_then(|it| it.get(key)).filter(|part| !part.is_null());
        let text = |key| part(key).map(|part| quoted(part, key)).transpose();
        let namespace = match text("namespace")?.filter(|namespace| !namespace.is_empty()) {
            None => scope.text("namespace"),
            // A namespace that only the run can tell may turn out to be any.
            Some(name) if name == "*" || object.is_open_at(&["metadata", "namespace"]) => None,
            named => named,
        };
        let mut labels = BTreeMap::new();
        if let Some(written) = part("labels").filter(|_| !open.labels) {
            for entry in written.entries()?.iter().filter(|entry| !entry.value.is_null()) {
                labels.insert(entry.key.clone(), quoted(&entry.value, &entry.key)?);
            }
        }
        let source = Collection { api_version, kind, namespace };
        Ok(Self { source, name: text("name")?, labels })
    }

    /// Returns the schema of what [`Self::read`] accepts, narrowed by the merge patch `stricter`.
    pub fn schema(stricter: &Value) -> Schema {
        let (word, text) = (json!({"type": "string", "minLength": 1}), json!(["string", "null"]));
        let mut object = json!({
            "required": ["apiVersion", "kind"],
            "properties": {
                "apiVersion": word,
                "kind": word,
                "metadata": {"type": ["object", "null"], "properties": {
                    "name": {"type": text},
                    "namespace": {"type": text},
                    "labels": {"type": ["object", "null"], "additionalProperties": {"type": text}},
                }},
                "spec": true,
                "status": true,
            },
        });
        json_patch::merge(&mut object, stricter);
        let mut schema = json_schema!({"type": "object"});
        schema.ensure_object().extend(object.as_object().cloned().unwrap_or_default());
        schema
    }

    /// Refuses a name or a label that no object can have. Such text would also change the meaning
    /// of a query. The selector must have been read from `object`.
    pub fn check(&self, object: &Filled) -> Result<(), InputError> {
        let is_label =
            |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it));
        let is_valid = |key: &str, value: &str| {
            let path = ["metadata", "labels", key];
            (object.is_open_key(&path) || (!key.is_empty() && is_label(key)))
                && (object.is_open_at(&path) || is_label(value))
        };
        let at = &object.node.at;
        match self.labels.iter().find(|(key, value)| !is_valid(key, value)) {
            Some((key, value)) => {
                Err(at.error(format_args!("no object can have the label {key:?}: {value:?}")))
            }
            None if self.name.as_deref() == Some("") => Err(at.error("the name is empty")),
            None => Ok(()),
        }
    }
}

/// Refuses an object that says more than which objects are meant, since the rest would be ignored.
pub(super) fn only_selects(
    object: &Filled,
    selector: &Selector,
    what: &str,
) -> Result<(), InputError> {
    let (node, by) = (&object.node, if selector.name.is_some() { "name" } else { "labels" });
    let metadata = node.get("metadata").and_then(|it| it.entries().ok()).unwrap_or_default();
    let outer = node.entries()?.iter();
    let extra = (outer.filter(|it| !["apiVersion", "kind", "metadata"].contains(&&*it.key)))
        .chain(metadata.iter().filter(|it| ![by, "namespace"].contains(&&*it.key)))
        .next();
    extra.map_or(Ok(()), |Entry { key, at, .. }| {
        Err(at.error(format_args!("{what} only selects, so `{key}` would be ignored")))
    })
}

fn quoted(node: &Node, key: &str) -> Result<String, InputError> {
    node.as_str()
        .map(str::to_owned)
        .ok_or_else(|| node.at.error(format_args!("`{key}` must be text; put its value in quotes")))
}

/// Takes note of the values of a Secret, so that no output shows them. An open template is not
/// one of its values, and stays readable in messages.
pub(super) fn learn_secrets(object: &Filled, json: &Value) {
    if crate::support::secrets::is_secret(json) {
        crate::support::secrets::learn(&object.known_parts().node.to_json());
    }
}
