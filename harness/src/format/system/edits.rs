//! The fields `exclude` and `patches`, which change the objects of one entry of `install`.

use std::fmt;

use schemars::{JsonSchema, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::manifests::{self, Manifest};
use crate::api::Object;
use crate::format::fields::schema::{self, described_by};
use crate::format::fields::{Form, fields};
use crate::support::error::{InputError, Position, suggest};
use crate::yaml::Node;

fields! {
    /// The fields that an entry of `install` may have beside its source.
    pub(super) enum EditFields {
        /// These objects of the entry are left out. Each item must match one or more.
        const EXCLUDE: Vec<Target> = "exclude", nullable;
        /// These patches change objects of the entry, in order. Each must match one or more.
        const PATCHES: Vec<Patch> = "patches", nullable;
    }
}

fields! {
    /// The fields of an item of `patches`.
    enum PatchFields {
        /// The patch changes these objects.
        const TARGET: Target = "target", required;
        /// This is a JSON merge patch: maps are merged, null removes a field, and a list replaces
        /// the whole list.
        const MERGE: Map<String, Value> = "merge";
        /// These are the operations of a JSON patch, which can change one item of a list.
        const JSON: Vec<json_patch::PatchOperation> = "json" => operations_schema;
    }
}

const PATCH_FORM: Form = Form::of(&[PatchFields::KEYS]);

described_by!(Patch, {
    let mut patch = PATCH_FORM.schema();
    patch.insert("minProperties".into(), 2.into());
    patch.insert("maxProperties".into(), 2.into());
    patch
});

pub(in crate::format) fn operations_schema() -> schemars::Schema {
    let pointer = json_schema!({"type": "string", "pattern": "^(/|$)"});
    let needs = |operations: &[&str], field: &str| json_schema!({"properties": {"op": {"enum": operations}}, "required": [field]});
    schema::list(json_schema!({
        "type": "object",
        "required": ["op", "path"],
        "properties": {"path": pointer, "from": pointer},
        "anyOf": [
            needs(&["add", "replace", "test"], "value"),
            needs(&["copy", "move"], "from"),
            needs(&["remove"], "path"),
        ],
    }))
}

/// The changes to one entry's objects, in the order in which they are made.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Edits(Vec<Patch>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Patch {
    at: Position,
    target: Target,
    change: Change,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Change {
    Exclude,
    Merge(Value),
    Json(Vec<json_patch::PatchOperation>),
}

/// Selects objects by what they are called.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Target {
    /// The objects are of this kind.
    kind: String,
    /// They have this name. The default is any.
    name: Option<String>,
    /// They are in this namespace. The default is any.
    namespace: Option<String>,
}

impl Edits {
    pub(super) fn load(entry: &Node) -> Result<Self, InputError> {
        let exclusions = EditFields::EXCLUDE.items(entry)?.iter().map(|item| {
            Ok(Patch { at: item.at.clone(), target: item.parse()?, change: Change::Exclude })
        });
        let patches = EditFields::PATCHES.items(entry)?.iter().map(Patch::load);
        exclusions.chain(patches).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Makes every change that can be made, and returns the first fault. `namespace` is that of the
    /// objects which name none.
    pub fn apply(&self, manifests: &mut Vec<Manifest>, namespace: &str) -> Result<(), InputError> {
        let outcomes: Vec<_> = self.0.iter().map(|it| it.apply(manifests, namespace)).collect();
        outcomes.into_iter().collect()
    }
}

impl Patch {
    fn load(item: &Node) -> Result<Self, InputError> {
        PATCH_FORM.check_keys(item)?;
        let incomplete = || item.at.error("a patch has a `target`, and one of `merge` and `json`");
        let change = match (PatchFields::MERGE.parse(item)?, PatchFields::JSON.parse(item)?) {
            (Some(fields), None) => Change::Merge(fields.into()),
            (None, Some(operations)) => Change::Json(operations),
            _ => return Err(incomplete()),
        };
        let target = PatchFields::TARGET.parse(item)?.ok_or_else(incomplete)?;
        Ok(Self { at: item.at.clone(), target, change })
    }

    fn apply(&self, manifests: &mut Vec<Manifest>, namespace: &str) -> Result<(), InputError> {
        let is_target = |manifest: &Manifest| self.target.matches(&manifest.object, namespace);
        if !manifests.iter().any(is_target) {
            let (target, hint) = (&self.target, self.target.hint(manifests));
            return Err(self.at.error(format_args!("this entry has no {target}{hint}")));
        }
        for Manifest { object, .. } in manifests.iter_mut().filter(|it| is_target(it)) {
            let fault = |why: &dyn fmt::Display| {
                self.at.error(format_args!("cannot patch {object}: {why}"))
            };
            let mut patched = object.0.clone();
            match &self.change {
                Change::Exclude => continue,
                Change::Merge(patch) => json_patch::merge(&mut patched, patch),
                Change::Json(operations) => {
                    json_patch::patch(&mut patched, operations).map_err(|error| fault(&error))?
                }
            }
            let checked = manifests::object(Node::from_json(patched, &self.at));
            *object = checked.map_err(|error| fault(&error.message))?.object;
        }
        if matches!(self.change, Change::Exclude) {
            manifests.retain(|manifest| !is_target(manifest));
        }
        Ok(())
    }
}

impl Target {
    fn matches(&self, object: &Object, default: &str) -> bool {
        let namespace = object.namespace().unwrap_or(default);
        self.kind == object.kind()
            && self.name.as_deref().is_none_or(|name| name == object.name())
            && self.namespace.as_deref().is_none_or(|wanted| wanted == namespace)
    }

    /// Says what there is in place of the objects that were asked for.
    fn hint(&self, manifests: &[Manifest]) -> String {
        let objects = || manifests.iter().map(|manifest| &manifest.object);
        let of_kind = objects().filter(|object| object.kind() == self.kind);
        match of_kind.take(10).map(Object::to_string).collect::<Vec<_>>()[..] {
            [] => suggest(&self.kind, objects().map(Object::kind)),
            ref others => format!("; it has {}", others.join(", ")),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        self.name.iter().try_for_each(|name| write!(f, " `{name}`"))?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in `{namespace}`"))
    }
}
