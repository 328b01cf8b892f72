//! The entries of `install`.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::{Schema, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::edits::{EditFields, Edits};
use super::manifests::Manifest;
use super::{absolute, manifests, one_or_more, text};
use crate::format::fields::schema::{self, described_by};
use crate::format::fields::{Field, Form, fields};
use crate::support::error::{InputError, Position};
use crate::yaml;
use crate::yaml::manifest::has_kustomization;
use crate::yaml::{Content, Entry, Node, Repeats};

fields! {
    /// The sources of objects. An entry of `install` has one of them.
    enum SourceFields {
        /// The objects are in this file or directory, or in this list of them.
        const MANIFESTS: Vec<PathBuf> = "manifests" => || schema::one_or_more(schema::text());
        /// The objects are built from this directory, which has a kustomization.
        const KUSTOMIZE: PathBuf = "kustomize" => schema::text;
        /// The objects come from this chart, which is installed as `helm install` would.
        const HELM: Helm = "helm" => || HELM_FORM.schema();
    }
}

fields! {
    /// The fields of `helm`.
    enum HelmFields {
        /// The chart is a path, an `oci://` address, or a name in `repo`.
        const CHART: String = "chart" => schema::text, required;
        /// The address of the repository that has the chart.
        const REPO: String = "repo" => schema::text;
        /// The version of the chart.
        const VERSION: String = "version" => schema::text;
        /// The name of the release. The default is the system's name.
        const RELEASE: String = "release" => schema::text;
        /// The namespace of the release. The default is the system's namespace.
        const NAMESPACE: String = "namespace" => schema::text;
        /// The chart's values are a map, a file, or a list of these, in which later ones win.
        const VALUES: Vec<Value> = "values" => values_schema, nullable;
    }
}

const ENTRY_FORM: Form = Form::of(&[SourceFields::KEYS, EditFields::KEYS]);
const HELM_FORM: Form = Form::of(&[HelmFields::KEYS]);

described_by!(InstallEntry, {
    let mut entry = ENTRY_FORM.schema();
    let sources = SourceFields::KEYS.iter().map(|key| json_schema!({"required": [key.name]}));
    entry.insert("oneOf".into(), sources.collect());
    entry
});

fn values_schema() -> Schema {
    schema::one_or_more(json_schema!({"anyOf": [{"type": "object"}, schema::text()]}))
}

/// One entry of `install`, and where it was written.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct InstallEntry {
    pub at: Position,
    pub source: InstallSource,
    #[serde(default, skip_serializing_if = "Edits::is_empty")]
    pub edits: Edits,
}

/// Says where objects come from. Its paths are absolute.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum InstallSource {
    Manifests {
        paths: Vec<PathBuf>,
        /// The objects that were read to check the files, with the entry's edits. They are kept
        /// because CRDs are slow to read.
        #[serde(skip)]
        read: Option<Arc<[Manifest]>>,
    },
    Kustomize(PathBuf),
    Helm(Helm),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Helm {
    /// The chart is a path, an `oci://` address, or a name in `repo`.
    pub chart: PathBuf,
    pub repo: Option<String>,
    pub version: Option<String>,
    /// The default is the system's name.
    pub release: Option<String>,
    /// The default is the system's namespace.
    pub namespace: Option<String>,
    /// These maps are merged, and later ones win.
    pub values: Vec<Value>,
}

impl InstallEntry {
    /// `namespace` is that of the objects which name none.
    pub(super) fn load(node: &Node, namespace: &str) -> Result<Self, InputError> {
        let one = || {
            node.at.error("an entry of `install` has one of `manifests`, `kustomize` and `helm`")
        };
        let entries = node.entries().map_err(|_| one())?;
        ENTRY_FORM.check_keys(node)?;
        let is_source = |entry: &&Entry| SourceFields::KEYS.iter().any(|it| it.name == entry.key);
        let [entry] = entries.iter().filter(is_source).collect::<Vec<_>>()[..] else {
            return Err(one());
        };
        let edits = Edits::load(node)?;
        let source = if let Some(paths) = SourceFields::MANIFESTS.get(node) {
            manifests(paths, &edits, namespace)?
        } else if let Some(directory) = SourceFields::KUSTOMIZE.get(node) {
            InstallSource::Kustomize(kustomization(directory)?)
        } else {
            InstallSource::Helm(helm(SourceFields::HELM.get(node).ok_or_else(one)?)?)
        };
        Ok(Self { at: entry.at.clone(), source, edits })
    }

    /// Returns its objects, if loading the system has read them.
    pub fn read_already(&self) -> Option<&[Manifest]> {
        match &self.source {
            InstallSource::Manifests { read, .. } => read.as_deref(),
            _ => None,
        }
    }
}

/// Returns the path that `node` names, which must exist.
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

fn manifests(node: &Node, edits: &Edits, namespace: &str) -> Result<InstallSource, InputError> {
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
    edits.apply(&mut read, namespace)?;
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
    HELM_FORM.check_keys(node)?;
    let optional =
        |field: Field<String>| field.get(node).map(|it| text(it, field.name())).transpose();
    let chart =
        HelmFields::CHART.get(node).ok_or_else(|| node.at.error("`helm` needs a `chart`"))?;
    let repo = optional(HelmFields::REPO)?;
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
    for item in
        HelmFields::VALUES.get(node).filter(|values| !values.is_null()).map_or(&[][..], one_or_more)
    {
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
        version: optional(HelmFields::VERSION)?,
        release: optional(HelmFields::RELEASE)?,
        namespace: optional(HelmFields::NAMESPACE)?,
        values,
    })
}
