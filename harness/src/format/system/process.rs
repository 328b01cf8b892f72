//! An entry of `processes` in `system.yaml`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::yaml::Period;

/// A program that runs on the host as part of the system.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Process {
    pub name: Name,
    pub command: CommandLine,
    /// The Deployment that it stands in for.
    pub replaces: Option<Replaced>,
    /// Which of that Deployment's containers; by default the one named like the process, or else the first.
    pub container: Option<String>,
    /// Added to the container's own.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// In place of the container's readiness probe. With no path, the port must only be open.
    pub readiness: Option<Endpoint>,
    pub metrics: Option<Endpoint>,
    /// How long after the pod is Ready its Services begin to lead to it.
    pub routing_delay: Option<Period>,
}

impl Process {
    /// Each word of its command and its `env`, as a path from `dir`. Most name no file.
    pub fn named_paths(&self, dir: &Path) -> impl Iterator<Item = PathBuf> {
        let texts = self.command.0.iter().chain(self.env.values()).map(String::as_str);
        let words = texts
            .clone()
            .flat_map(|text| text.split(|c: char| c.is_whitespace() || "=;'\"".contains(c)));
        texts.chain(words).map(|word| dir.join(word))
    }
}

/// Something that a process serves.
#[derive(Debug, Clone, Serialize, Deserialize)]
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

/// Safe as a file's name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Name(pub String);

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

/// A program and its arguments; never empty.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct CommandLine(pub Vec<String>);

impl TryFrom<Vec<String>> for CommandLine {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> Result<Self, Self::Error> {
        match words.first() {
            Some(program) if !program.is_empty() => Ok(Self(words)),
            _ => Err("it must begin with a program"),
        }
    }
}

/// Written `NAMESPACE/NAME`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Replaced {
    pub namespace: String,
    pub name: String,
}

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
