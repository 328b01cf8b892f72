//! Reads `system.yaml`, which says how to install and start the system under test.

mod edits;
mod http;
mod install;
mod manifests;
pub(crate) mod process;
mod runtime;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use globset::Glob;
use schemars::{JsonSchema, Schema, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(super) use edits::operations_schema;
pub(crate) use http::{HttpCall, HttpReply, Method};
pub(crate) use install::{Helm, InstallEntry, InstallSource};
pub(crate) use manifests::{Manifest, objects, read_path};
pub(crate) use runtime::{Disruption, LogLine, OldLease, RestartUntil, StopSignal};

use super::fields::{Form, fields, schema};
use crate::expr::{Scope, template};
use crate::support::error::{InputError, Position};
use crate::yaml;
use crate::yaml::{Content, Node, Repeats};
use process::Process;

/// The variable that names the defect which is switched on.
pub(crate) const DEFECT: &str = "SEAWORTHY_DEFECT";

fields! {
    /// The fields of `system.yaml`. A section whose entries are all commented out is null.
    enum Fields {
        /// Reports show this name.
        const NAME: String = "name" => schema::text, required;
        /// Says what the system is.
        const DESCRIPTION: Value = "description";
        /// Objects that name no namespace go into this one. The default is `default`.
        const NAMESPACE: String = "namespace", nullable;
        /// These are the sources of the system's objects, in order.
        const INSTALL: Vec<InstallEntry> = "install", nullable;
        /// These programs run on the host as part of the system.
        const PROCESSES: Vec<Process> = "processes", nullable;
        /// The system's workloads run from these images. Each is an archive, an OCI layout, a name
        /// in Docker, or a registry's reference.
        const IMAGES: Vec<String> = "images", nullable;
        /// This map is bound to `values` in templates, here and in cases.
        const VALUES: Map<String, Value> = "values", nullable;
        /// The system claims these optional features of a suite.
        const FEATURES: Vec<String> = "features", nullable;
        /// `--defect` may switch on one of these. They are a list of names, or a map from each
        /// name to what it does.
        const DEFECTS: BTreeMap<String, String> = "defects" => defects_schema, nullable;
        /// Gives test objects for the system's webhooks, and lists the webhooks that are not to be waited for.
        const WEBHOOKS: crate::webhooks::Settings = "webhooks", nullable;
        /// Maps a pattern of case ids to the checks that are known to fail in those cases.
        const KNOWN_FAILURES: BTreeMap<String, Vec<KnownFailure>> = "knownFailures"
            => known_failures_schema, nullable;
    }
}

pub(super) const SYSTEM_FILE: Form = Form::of(&[Fields::KEYS]);

/// A checked description of a system.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SystemSpec {
    pub name: String,
    /// The absolute path of its `system.yaml`.
    pub file: PathBuf,
    /// The namespace of the objects that name none.
    pub namespace: String,
    pub install: Vec<InstallEntry>,
    pub processes: Vec<Process>,
    /// The images that its workloads run from.
    pub images: Vec<String>,
    pub values: Map<String, Value>,
    pub features: Vec<String>,
    /// The faults that `--defect` can switch on, each with what it does.
    pub defects: BTreeMap<String, String>,
    /// The defect that `--defect` has switched on. The system gets it as `SEAWORTHY_DEFECT`.
    pub defect: Option<String>,
    pub webhooks: crate::webhooks::Settings,
    /// The known failures, each after the pattern of the case ids that it is for.
    known_failures: Vec<(String, KnownFailure)>,
    replaced: process::Replacements,
    /// Remarks on how the file is written, which are shown beside the verdicts of its cases.
    #[serde(skip)]
    pub remarks: Vec<String>,
}

/// A check that is known to fail.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct KnownFailure {
    /// The `name` of the step or invariant.
    #[schemars(pattern(r"\S"))]
    pub at: String,
    /// Says why the check fails.
    #[schemars(pattern(r"\S"))]
    pub reason: String,
}

impl SystemSpec {
    /// Reads and checks the file, offline. `path` may be the directory that holds `system.yaml`.
    pub fn load(path: &Path) -> Result<Self, InputError> {
        let path = if path.is_dir() { &path.join("system.yaml") } else { path };
        let parsed = yaml::load(path, Repeats::Refuse)?;
        let remarks = parsed.slips.remarks().collect();
        let (root, values) = fill(parsed.only(path)?)?;
        Fields::DESCRIPTION.parse(&root)?;
        let name =
            Fields::NAME.get(&root).ok_or_else(|| root.at.error("a system needs a `name`"))?;
        let processes = Fields::PROCESSES.items(&root)?;
        let namespace = Fields::NAMESPACE.parse(&root)?.unwrap_or_else(|| "default".to_owned());
        let spec = Self {
            name: text(name, Fields::NAME.name())?,
            file: absolute(path, &root.at)?,
            install: (Fields::INSTALL.items(&root)?.iter())
                .map(|entry| InstallEntry::load(entry, &namespace))
                .collect::<Result<_, _>>()?,
            namespace,
            processes: Fields::PROCESSES.parse(&root)?.unwrap_or_default(),
            images: Fields::IMAGES.parse(&root)?.unwrap_or_default(),
            values,
            features: Fields::FEATURES.parse(&root)?.unwrap_or_default(),
            defects: Fields::DEFECTS.get(&root).map(defects).transpose()?.unwrap_or_default(),
            defect: None,
            webhooks: Fields::WEBHOOKS.parse(&root)?.unwrap_or_default(),
            known_failures: (Fields::KNOWN_FAILURES.get(&root).map(known_failures))
                .transpose()?
                .unwrap_or_default(),
            replaced: process::check_all(processes)?,
            remarks,
        };
        // What Helm and kustomize make is known only once they have run.
        let read: Option<Vec<_>> = spec.install.iter().map(InstallEntry::read_already).collect();
        if let Some(read) = read {
            spec.check_replaced(read.into_iter().flatten())?;
        }
        Ok(spec)
    }

    /// Returns the same system, with this defect switched on in place of its own.
    pub fn with_defect(&self, defect: Option<String>) -> Self {
        Self { defect, ..self.clone() }
    }

    /// Whether both have been read from one file.
    pub fn is_same_file(&self, other: &Self) -> bool {
        self.file.canonicalize().ok() == other.file.canonicalize().ok()
    }

    /// Returns the directory that holds the file.
    pub fn dir(&self) -> &Path {
        self.file.parent().expect("the path is absolute and names a file")
    }

    /// Returns the known failures of the case with this id.
    pub fn known_failures(&self, id: &str) -> Vec<KnownFailure> {
        let matches = |pattern: &str| {
            pattern == id
                || Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(id))
        };
        self.known_failures
            .iter()
            .filter(|(pattern, _)| matches(pattern))
            .map(|(_, failure)| failure.clone())
            .collect()
    }
}

/// Checks the keys of a system file, and returns it with its templates filled, and its `values`.
fn fill(mut root: Node) -> Result<(Node, Map<String, Value>), InputError> {
    SYSTEM_FILE.check_keys(&root)?;
    if let Content::Map(entries) = &mut root.content {
        entries.retain(|entry| !entry.value.is_null());
    }
    let processes = root.get_mut(Fields::PROCESSES.name()).map(|it| &mut it.content);
    if let Some(Content::List(processes)) = processes {
        processes.iter_mut().for_each(process::keep_words_as_typed);
    }
    let mut scope = Scope::default();
    scope.set("env", &environment());
    let values = Fields::VALUES.get(&root).map(|values| template::fill(values, &scope)?.parse());
    let values: Map<String, Value> = values.transpose()?.unwrap_or_default();
    scope.set("values", &Value::Object(values.clone()));
    Ok((template::fill(&root, &scope)?, values))
}

fn environment() -> Value {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

fn absolute(path: &Path, at: &Position) -> Result<PathBuf, InputError> {
    std::path::absolute(path)
        .map_err(|error| at.error(format_args!("cannot find `{}`: {error}", path.display())))
}

/// Returns the items of a list, or else the value itself.
fn one_or_more(node: &Node) -> &[Node] {
    node.items().unwrap_or(std::slice::from_ref(node))
}

fn text(node: &Node, what: &str) -> Result<String, InputError> {
    match node.as_str() {
        Some(text) if !text.trim().is_empty() => Ok(text.to_owned()),
        _ => Err(node.at.error(format_args!(
            "`{what}` must be text that is not empty; quote it if it reads as a number or a boolean"
        ))),
    }
}

fn defects(node: &Node) -> Result<BTreeMap<String, String>, InputError> {
    match node.items() {
        Ok(names) => names
            .iter()
            .map(|name| Ok((text(name, Fields::DEFECTS.name())?, String::new())))
            .collect(),
        Err(_) => node.parse(),
    }
}

fn defects_schema() -> Schema {
    json_schema!({"anyOf": [schema::list(schema::text()), schema::of::<BTreeMap<String, String>>()]})
}

fn known_failures_schema() -> Schema {
    let failures = schema::one_or_more(schema::of::<KnownFailure>());
    json_schema!({"type": "object", "additionalProperties": failures})
}

fn known_failures(node: &Node) -> Result<Vec<(String, KnownFailure)>, InputError> {
    let mut failures = Vec::new();
    for entry in node.entries()? {
        Glob::new(&entry.key).map_err(|error| entry.at.error(error))?;
        for item in one_or_more(&entry.value) {
            let failure: KnownFailure = item.parse()?;
            if failure.at.trim().is_empty() || failure.reason.trim().is_empty() {
                return Err(item
                    .at
                    .error("a known failure needs the name of a check in `at`, and a `reason`"));
            }
            failures.push((entry.key.clone(), failure));
        }
    }
    Ok(failures)
}
