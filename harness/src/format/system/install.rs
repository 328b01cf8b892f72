//! The entries of `install`.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::manifests::Manifest;
use super::{absolute, manifests, one_or_more, text};
use crate::support::error::{InputError, Position};
use crate::yaml;
use crate::yaml::manifest::has_kustomization;
use crate::yaml::{Content, Node, Repeats};

/// One entry of `install`, and where it was written.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct InstallEntry {
    pub at: Position,
    pub source: InstallSource,
}

/// Where objects come from. Paths are absolute.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum InstallSource {
    Manifests {
        paths: Vec<PathBuf>,
        /// What checking them has read, since a bundle of CRDs is slow to read twice.
        #[serde(skip)]
        read: Option<Arc<[Manifest]>>,
    },
    Kustomize(PathBuf),
    Helm(Helm),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Helm {
    /// A path, an `oci://` address, or a name in `repo`.
    pub chart: PathBuf,
    pub repo: Option<String>,
    pub version: Option<String>,
    /// The system's name by default.
    pub release: Option<String>,
    /// The system's namespace by default.
    pub namespace: Option<String>,
    /// Later ones win.
    pub values: Vec<Value>,
}

impl InstallEntry {
    pub(super) fn load(node: &Node) -> Result<Self, InputError> {
        let one = || {
            node.at.error("an entry of `install` has one of `manifests`, `kustomize` and `helm`")
        };
        let entries = node.entries().map_err(|_| one())?;
        node.only_keys(&["manifests", "kustomize", "helm"])?;
        let [entry] = entries else { return Err(one()) };
        let source = match entry.key.as_str() {
            "manifests" => manifests(&entry.value)?,
            "kustomize" => InstallSource::Kustomize(kustomization(&entry.value)?),
            _ => InstallSource::Helm(helm(&entry.value)?),
        };
        Ok(Self { at: entry.at.clone(), source })
    }

    /// Its objects, if loading has read them.
    pub fn read_already(&self) -> Option<&[Manifest]> {
        match &self.source {
            InstallSource::Manifests { read, .. } => read.as_deref(),
            _ => None,
        }
    }
}

/// The path that `node` names, which must exist.
fn existing(node: &Node, what: &str) -> Result<PathBuf, InputError> {
    let name = text(node, what)?;
    if name.contains("://") {
        return Err(node
            .at
            .error(format_args!("`{what}` takes a path, not an address; download it first")));
    }
    let path = node.at.beside(name);
    match path.metadata() {
        Ok(_) => Ok(path),
        Err(error) => Err(node.at.error(format_args!("cannot read `{}`: {error}", path.display()))),
    }
}

fn manifests(node: &Node) -> Result<InstallSource, InputError> {
    let (mut paths, mut read) = (Vec::new(), Vec::new());
    for name in one_or_more(node) {
        let path = existing(name, "manifests")?;
        let refuse = |fault| Err(name.at.error(format_args!("`{}` {fault}", path.display())));
        if has_kustomization(&path) {
            return refuse("has a kustomization; write `kustomize:` for `manifests:`");
        }
        let objects = manifests::read_path(&path)?;
        if objects.is_empty() {
            return refuse("holds no object");
        }
        read.extend(objects);
        paths.push(absolute(&path, &name.at)?);
    }
    Ok(InstallSource::Manifests { paths, read: Some(read.into()) })
}

fn kustomization(node: &Node) -> Result<PathBuf, InputError> {
    let path = existing(node, "kustomize")?;
    if !has_kustomization(&path) {
        return Err(node.at.error(format_args!(
            "`{}` is not a directory with a kustomization.yaml",
            path.display()
        )));
    }
    absolute(&path, &node.at)
}

fn helm(node: &Node) -> Result<Helm, InputError> {
    node.only_keys(&["chart", "repo", "version", "release", "namespace", "values"])?;
    let optional = |key| node.get(key).map(|value| text(value, key)).transpose();
    let chart = node.get("chart").ok_or_else(|| node.at.error("`helm` needs a `chart`"))?;
    let repo = optional("repo")?;
    let chart = match text(chart, "chart")? {
        remote if repo.is_some() || remote.starts_with("oci://") => remote.into(),
        _ => {
            let path = existing(chart, "chart")?;
            if path.is_dir() && !path.join("Chart.yaml").is_file() {
                return Err(chart.at.error(format_args!("`{}` has no Chart.yaml", path.display())));
            }
            absolute(&path, &chart.at)?
        }
    };
    let mut values = Vec::new();
    for item in node.get("values").filter(|values| !values.is_null()).map_or(&[][..], one_or_more) {
        let maps = match item.content {
            Content::Map(_) => vec![item.clone()],
            _ => yaml::read(&existing(item, "values")?, Repeats::LastWins)?,
        };
        for map in maps {
            map.entries()?;
            values.push(map.to_json());
        }
    }
    Ok(Helm {
        chart,
        repo,
        version: optional("version")?,
        release: optional("release")?,
        namespace: optional("namespace")?,
        values,
    })
}
