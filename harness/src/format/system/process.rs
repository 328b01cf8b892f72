//! An entry of `processes` in `system.yaml`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use schemars::{JsonSchema, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Manifest, SystemSpec, text};
use crate::format::fields::schema::described_by;
use crate::support::error::{InputError, Position, suggest};
use crate::yaml::{Content, Node, Period};

/// A program that runs on the host as part of the system.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Process {
    /// Steps such as `restart` refer to the process by this name.
    pub name: Name,
    /// The program and its arguments. It starts in this file's directory, with `KUBECONFIG` set.
    pub command: CommandLine,
    /// The process stands in for this Deployment, which is written as `NAMESPACE/NAME`.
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
}

impl Process {
    /// Returns each word of its command and its `env` as a path from `dir`. Most name no file.
    pub fn named_paths(&self, dir: &Path) -> impl Iterator<Item = PathBuf> {
        let texts = self.command.0.iter().chain(self.env.values()).map(String::as_str);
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

/// A Deployment that a process replaces. It is written as `NAMESPACE/NAME`.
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
            _ => Err(format!("{text:?} must name a Deployment as NAMESPACE/NAME")),
        }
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

/// The Deployments that processes replace, each with the line that says so.
pub(super) type Replacements = Vec<(String, Position)>;

impl SystemSpec {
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

/// Checks what the shape of a process cannot say, and returns the Deployments that are replaced.
pub(super) fn check_all(processes: &[Node]) -> Result<Replacements, InputError> {
    let mut names = BTreeSet::new();
    let mut replaced = Vec::new();
    for process in processes {
        if let Some(name) = process.get("name")
            && !names.insert(text(name, "name")?)
        {
            return Err(name.at.error("an earlier process has this name"));
        }
        let program = process.get("command").map_or(Ok(&[][..]), Node::items)?.first();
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

/// Describes a word that [`keep_words_as_typed`] turns into text.
fn word_schema() -> Value {
    json!({"type": ["string", "number", "boolean"]})
}
