//! An entry of `processes` in `system.yaml`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{Container, PodSpec};
use schemars::{JsonSchema, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Manifest, SystemSpec, text};
use crate::api::Object;
use crate::format::fields::schema::described_by;
use crate::support::error::{InputError, Position, suggest};
use crate::yaml::{Content, Node, Period};

/// A program of the system: one that runs on the host, or the container of a workload.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("oneOf" = program_schemas()))]
pub(crate) struct Process {
    /// Steps such as `restart` refer to the process by this name.
    pub name: Name,
    /// A program for the host, and its arguments. It starts in this file's directory, with
    /// `KUBECONFIG` set.
    pub command: Option<CommandLine>,
    /// A program that runs in the pod, in place of the one that the container would start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binary: Option<String>,
    /// The process stands for this Deployment, StatefulSet, DaemonSet or Job, which is written as
    /// `NAMESPACE/NAME`.
    pub replaces: Option<Replaced>,
    /// It stands in for this container. The default is the one with its name, or else the first.
    pub container: Option<String>,
    /// These variables are added to those of the container.
    #[serde(default)]
    #[schemars(extend("additionalProperties" = word_schema()))]
    pub env: BTreeMap<String, String>,
    /// This replaces the container's readiness probe. With no path, the port must only be open.
    pub readiness: Option<Endpoint>,
    /// The process serves Prometheus text here.
    pub metrics: Option<Endpoint>,
    /// Its Services begin to lead to it this long after its pod is Ready.
    pub routing_delay: Option<Period>,
    /// It may exit at any time, and is then started again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_exit: bool,
}

impl Process {
    /// Returns the words of its `command`, or else its `binary`.
    pub fn words(&self) -> &[String] {
        self.command.as_ref().map_or(self.binary.as_slice(), |command| &command.0)
    }

    /// Finds the container that it stands for.
    pub fn container<'a>(&self, pod: &'a PodSpec) -> Result<&'a Container, String> {
        let all = || pod.containers.iter().chain(pod.init_containers.iter().flatten());
        let Some(name) = &self.container else {
            let named = pod.containers.iter().find(|it| it.name == self.name.0);
            return named.or(pod.containers.first()).ok_or("its workload has no container".into());
        };
        all().find(|container| container.name == *name).ok_or_else(|| {
            let hint = suggest(name, all().map(|container| container.name.as_str()));
            format!("its workload has no container `{name}`{hint}")
        })
    }

    /// Returns each word of its command and its `env` as a path from `dir`. Most name no file.
    pub fn named_paths(&self, dir: &Path) -> impl Iterator<Item = PathBuf> {
        let texts = self.words().iter().chain(self.env.values()).map(String::as_str);
        let words = texts
            .clone()
            .flat_map(|text| text.split(|c: char| c.is_whitespace() || "=;'\"".contains(c)));
        texts.chain(words).map(|word| dir.join(word))
    }
}

/// An HTTP endpoint that a process serves.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Endpoint {
    pub port: u16,
    pub path: Option<String>,
    #[serde(default)]
    pub scheme: Scheme,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scheme {
    #[default]
    #[serde(alias = "HTTP")]
    Http,
    #[serde(alias = "HTTPS")]
    Https,
}

described_by!(Scheme, json_schema!({"enum": [Scheme::Http, Scheme::Https, "HTTP", "HTTPS"]}));

/// The name of a process, which is also safe as the name of a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Name(pub String);

described_by!(Name, json_schema!({"type": "string", "pattern": "^[A-Za-z0-9_-]{1,63}$"}));

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        match name.len() {
            1..=63 if name.chars().all(allowed) => Ok(Self(name)),
            _ => Err(format!("{name:?} is no name: use 1 to 63 letters, digits, `-` and `_`")),
        }
    }
}

/// A program and its arguments. There is always a program.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct CommandLine(pub Vec<String>);

described_by!(CommandLine, {
    // YAML reads the word `~` as null.
    let word = json!({"anyOf": [word_schema(), {"type": "null"}]});
    json_schema!({"type": "array", "minItems": 1, "items": word})
});

impl TryFrom<Vec<String>> for CommandLine {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> Result<Self, Self::Error> {
        match words.first() {
            Some(program) if !program.is_empty() => Ok(Self(words)),
            _ => Err("it must begin with a program"),
        }
    }
}

/// A workload that a process replaces. It is written as `NAMESPACE/NAME`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Replaced {
    pub namespace: String,
    pub name: String,
}

described_by!(Replaced, json_schema!({"type": "string", "pattern": "^[^/]+/[^/]+$"}));

impl TryFrom<String> for Replaced {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [namespace, name] if !namespace.is_empty() && !name.is_empty() => {
                Ok(Self { namespace: namespace.to_owned(), name: name.to_owned() })
            }
            _ => Err(format!("{text:?} must name a workload as NAMESPACE/NAME")),
        }
    }
}

impl Replaced {
    /// The kinds that a process can replace. Of two workloads with one name, it replaces that whose
    /// kind comes first here.
    const KINDS: [&str; 4] = ["Deployment", "StatefulSet", "DaemonSet", "Job"];

    pub fn find<'a>(&self, manifests: &'a [Manifest]) -> Option<&'a Object> {
        Self::KINDS.iter().find_map(|kind| {
            let mut objects = manifests.iter().map(|manifest| &manifest.object);
            objects.find(|it| {
                (it.kind(), it.namespace(), it.name()) == (kind, Some(&self.namespace), &self.name)
            })
        })
    }
}

impl From<Replaced> for String {
    fn from(replaced: Replaced) -> Self {
        replaced.to_string()
    }
}

impl fmt::Display for Replaced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A program gets only text, so `0755` or `no` in its command or its `env` is no number or boolean.
pub(super) fn keep_words_as_typed(process: &mut Node) {
    if let Some(command) = process.get_mut("command") {
        *command = command.as_typed();
    }
    if let Some(Content::Map(variables)) = process.get_mut("env").map(|env| &mut env.content) {
        for variable in variables.iter_mut().filter(|variable| !variable.value.is_null()) {
            variable.value = variable.value.as_typed();
        }
    }
}

/// The workloads that processes replace, each with the line that says so.
pub(super) type Replacements = Vec<(String, Position)>;

impl SystemSpec {
    /// Whether anything of the system can run on a provider without containers.
    pub fn has_programs(&self) -> bool {
        !self.processes.is_empty() || !self.images.is_empty()
    }

    /// Refuses a process that replaces a workload which is not among `manifests`.
    pub fn check_replaced<'a>(
        &self,
        manifests: impl IntoIterator<Item = &'a Manifest>,
    ) -> Result<(), InputError> {
        let workloads: Vec<String> = (manifests.into_iter().map(|manifest| &manifest.object))
            .filter(|object| Replaced::KINDS.contains(&object.kind()))
            .map(|object| {
                format!("{}/{}", object.namespace().unwrap_or(&self.namespace), object.name())
            })
            .collect();
        match self.replaced.iter().find(|(name, _)| !workloads.contains(name)) {
            None => Ok(()),
            Some((name, at)) => {
                let hint = match suggest(name, workloads.iter().map(String::as_str)) {
                    hint if hint.is_empty() && !workloads.is_empty() => {
                        format!("; it has {}", workloads.join(", "))
                    }
                    hint => hint,
                };
                Err(at.error(format_args!("`install` has no workload `{name}`{hint}")))
            }
        }
    }
}

/// Checks what the shape of a process cannot say, and returns the workloads that are replaced.
pub(super) fn check_all(processes: &[Node]) -> Result<Replacements, InputError> {
    let mut names = BTreeSet::new();
    let mut replaced = Replacements::new();
    for process in processes {
        if let Some(name) = process.get("name")
            && !names.insert(text(name, "name")?)
        {
            return Err(name.at.error("an earlier process has this name"));
        }
        let given = |field| process.get(field).filter(|node| !node.is_null());
        let program = match (given("command"), given("binary"), given("replaces")) {
            (Some(_), Some(binary), _) => {
                return Err(binary.at.error("a process has a `command` or a `binary`, not both"));
            }
            (None, Some(binary), None) => {
                return Err(binary.at.error("a `binary` runs in a pod, so it needs `replaces`"));
            }
            (None, None, None) => {
                return Err(process
                    .at
                    .error("a process needs a `command`, or a workload in `replaces`"));
            }
            (Some(command), ..) => command.items()?.first(),
            (None, binary, Some(_)) => binary,
        };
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
        if let Some(workload) = given("replaces") {
            let name = text(workload, "replaces")?;
            if let Some((_, earlier)) = replaced.iter().find(|(earlier, _)| *earlier == name) {
                return Err(workload.at.error(format_args!(
                    "the process on line {} replaces `{name}` already; a workload takes only one",
                    earlier.line
                )));
            }
            replaced.push((name, workload.at.clone()));
        }
    }
    Ok(replaced)
}

/// A process has a `command` and no `binary`, or else no `command` and `replaces`.
fn program_schemas() -> Value {
    let (absent, present) = (json!({"type": "null"}), json!({"not": {"type": "null"}}));
    json!([
        {"required": ["command"], "properties": {"command": present, "binary": absent}},
        {"required": ["replaces"], "properties": {"command": absent, "replaces": present}},
    ])
}

/// Describes a word that [`keep_words_as_typed`] turns into text.
fn word_schema() -> Value {
    json!({"type": ["string", "number", "boolean"]})
}
