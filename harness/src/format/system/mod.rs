//! `system.yaml`.

mod install;
mod manifests;
pub(crate) mod process;
mod runtime;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use globset::Glob;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use install::{Helm, InstallEntry, InstallSource};
pub(crate) use manifests::{Manifest, objects, read_path};
pub(crate) use runtime::{LogLine, RestartUntil};

use crate::expr::{Scope, template};
use crate::support::error::{InputError, Position, suggest};
use crate::yaml;
use crate::yaml::{Content, Node, Repeats};
use process::Process;

/// The variable that names the defect which is switched on.
pub(crate) const DEFECT: &str = "SEAWORTHY_DEFECT";

const FIELDS: [&str; 11] = [
    "name",
    "description",
    "namespace",
    "install",
    "processes",
    "images",
    "values",
    "features",
    "defects",
    "webhooks",
    "knownFailures",
];

/// A checked description of a system.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SystemSpec {
    pub name: String,
    /// Absolute.
    pub file: PathBuf,
    /// For objects that name none.
    pub namespace: String,
    pub install: Vec<InstallEntry>,
    pub processes: Vec<Process>,
    /// Loaded into kind.
    pub images: Vec<String>,
    pub values: Map<String, Value>,
    pub features: Vec<String>,
    /// The faults that `--defect` can switch on, each with what it does.
    pub defects: BTreeMap<String, String>,
    /// The one that is switched on; the engine sets it. It reaches the system as `SEAWORTHY_DEFECT`.
    pub defect: Option<String>,
    pub webhooks: crate::webhooks::Settings,
    /// Each with the pattern of the case ids that it is for.
    known_failures: Vec<(String, KnownFailure)>,
    /// What each process `replaces`, and where it says so.
    replaced: Vec<(String, Position)>,
    /// On how the file is written, for the verdicts of its cases.
    #[serde(skip)]
    pub remarks: Vec<String>,
}

/// A check that is known to fail.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KnownFailure {
    /// The `name` of the step or invariant.
    pub at: String,
    pub reason: String,
}

impl SystemSpec {
    /// Reads and checks the file, offline. `path` may be the directory that holds `system.yaml`.
    pub fn load(path: &Path) -> Result<Self, InputError> {
        let path = if path.is_dir() { &path.join("system.yaml") } else { path };
        let parsed = yaml::load(path, Repeats::Refuse)?;
        let remarks = parsed.slips.remarks().collect();
        let mut root = parsed.only(path)?;
        root.only_keys(&FIELDS)?;
        // A section whose entries are all commented out is null.
        if let Content::Map(entries) = &mut root.content {
            entries.retain(|entry| !entry.value.is_null());
        }

        if let Some(Content::List(processes)) = root.get_mut("processes").map(|it| &mut it.content)
        {
            processes.iter_mut().for_each(keep_words_as_typed);
        }

        let mut scope = Scope::default();
        scope.set("env", &environment());
        let values =
            root.get("values").map(|values| template::fill(values, &scope)?.parse()).transpose()?;
        let values: Map<String, Value> = values.unwrap_or_default();
        scope.set("values", &Value::Object(values.clone()));
        let root = template::fill(&root, &scope)?;

        let name = root.get("name").ok_or_else(|| root.at.error("a system needs a `name`"))?;
        let processes = list(&root, "processes")?;
        let spec = Self {
            name: text(name, "name")?,
            file: absolute(path, &root.at)?,
            namespace: root.field("namespace")?.unwrap_or_else(|| "default".to_owned()),
            install: list(&root, "install")?
                .iter()
                .map(InstallEntry::load)
                .collect::<Result<_, _>>()?,
            processes: root.field("processes")?.unwrap_or_default(),
            images: root.field("images")?.unwrap_or_default(),
            values,
            features: root.field("features")?.unwrap_or_default(),
            defects: root.get("defects").map(defects).transpose()?.unwrap_or_default(),
            defect: None,
            webhooks: root.field("webhooks")?.unwrap_or_default(),
            known_failures: root
                .get("knownFailures")
                .map(known_failures)
                .transpose()?
                .unwrap_or_default(),
            replaced: check_processes(processes)?,
            remarks,
        };
        // What Helm and kustomize make is known only once they have run.
        let read: Option<Vec<_>> = spec.install.iter().map(InstallEntry::read_already).collect();
        if let Some(read) = read {
            spec.check_replaced(read.into_iter().flatten())?;
        }
        Ok(spec)
    }

    /// The directory that holds the file.
    pub fn dir(&self) -> &Path {
        self.file.parent().expect("the path is absolute and names a file")
    }

    /// The known failures of the case with this id.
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

    /// Refuses a process that replaces a Deployment which is not among `manifests`.
    pub fn check_replaced<'a>(
        &self,
        manifests: impl IntoIterator<Item = &'a Manifest>,
    ) -> Result<(), InputError> {
        let deployments: Vec<String> = (manifests.into_iter().map(|manifest| &manifest.object))
            .filter(|object| object.kind() == "Deployment")
            .map(|object| {
                format!("{}/{}", object.namespace().unwrap_or(&self.namespace), object.name())
            })
            .collect();
        match self.replaced.iter().find(|(name, _)| !deployments.contains(name)) {
            None => Ok(()),
            Some((name, at)) => {
                let hint = match suggest(name, deployments.iter().map(String::as_str)) {
                    hint if hint.is_empty() && !deployments.is_empty() => {
                        format!("; it has {}", deployments.join(", "))
                    }
                    hint => hint,
                };
                Err(at.error(format_args!("`install` has no Deployment `{name}`{hint}")))
            }
        }
    }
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

fn list<'a>(root: &'a Node, key: &str) -> Result<&'a [Node], InputError> {
    root.get(key).map_or(Ok(&[]), Node::items)
}

/// The items of a list, or else the value itself.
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
        Ok(names) => names.iter().map(|name| Ok((text(name, "defects")?, String::new()))).collect(),
        Err(_) => node.parse(),
    }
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

/// A program gets only text, so `0755` or `no` in its command or its `env` is no number or boolean.
fn keep_words_as_typed(process: &mut Node) {
    if let Some(command) = process.get_mut("command") {
        *command = command.as_typed();
    }
    if let Some(Content::Map(variables)) = process.get_mut("env").map(|env| &mut env.content) {
        for variable in variables.iter_mut().filter(|variable| !variable.value.is_null()) {
            variable.value = variable.value.as_typed();
        }
    }
}

/// Checks what the shape of a process cannot say, and returns the Deployments that are replaced.
fn check_processes(processes: &[Node]) -> Result<Vec<(String, Position)>, InputError> {
    let mut names = BTreeSet::new();
    let mut replaced = Vec::new();
    for process in processes {
        if let Some(name) = process.get("name")
            && !names.insert(text(name, "name")?)
        {
            return Err(name.at.error("an earlier process has this name"));
        }
        let program = list(process, "command")?.first();
        if let Some(blank) = program.filter(|it| it.as_str().is_some_and(|it| it.trim().is_empty()))
        {
            return Err(blank.at.error("the command must begin with a program"));
        }
        if let Some(program) = program
            && let Some(path) =
                program.as_str().filter(|path| path.contains('/') && !path.contains("$("))
            && let path = program.at.beside(path)
            && !path.is_file()
        {
            return Err(program.at.error(format_args!(
                "there is no program `{}`; has it been built?",
                path.display()
            )));
        }
        if let Some(deployment) = process.get("replaces").filter(|node| !node.is_null()) {
            replaced.push((text(deployment, "replaces")?, deployment.at.clone()));
        }
    }
    Ok(replaced)
}
