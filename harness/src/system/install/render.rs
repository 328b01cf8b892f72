//! Turns the `install` section of a system file into objects. No cluster is needed.

use std::collections::BTreeSet;
use std::path::Path;

use k8s_openapi::api::core::v1::Namespace;
use kube::api::ObjectMeta;

use super::helm::Chart;
use super::{Manifest, Rank, cert_manager, default_namespace, defined_kind, group, rank};
use crate::api::{Api, Object};
use crate::cluster::binaries::{self, Tool};
use crate::format::system;
use crate::format::system::{InstallEntry, InstallSource, SystemSpec};
use crate::support::error::{Doing, Error, Position};
use crate::support::exec::{Command, ExecError};
use crate::support::progress::Progress;
use crate::yaml;
use crate::yaml::Repeats;

#[derive(Default)]
pub(crate) struct Rendered {
    /// Every object of the system, in the order of its files. Each has a namespace, even if its
    /// kind has none.
    pub manifests: Vec<Manifest>,
    pub charts: Vec<Chart>,
    /// Why a chart could not be rendered, so that its objects are not listed. It may yet be rendered
    /// against the cluster, where `lookup` finds things.
    pub gap: Option<Error>,
}

/// What a chart is told about the cluster when it is rendered without one.
pub(crate) struct Served {
    pub kubernetes: String,
    /// Each is a group and version, which may be followed by a kind.
    pub api_versions: BTreeSet<String>,
}

impl Served {
    /// Asks the cluster. Its kinds take many requests, so they are optional.
    pub async fn read(api: &Api, with_kinds: bool) -> Result<Self, Error> {
        let version = api.client().apiserver_version().await.doing("read the cluster's version")?;
        let kubernetes = version.git_version.trim_start_matches('v').to_owned();
        let mut served = Self { kubernetes, api_versions: BTreeSet::new() };
        if with_kinds {
            for resource in api.all_resources().await.doing("read the cluster's kinds")? {
                served.add(&resource.api_version, &resource.kind);
            }
        }
        Ok(served)
    }

    fn add(&mut self, api_version: &str, kind: &str) {
        self.api_versions.extend([api_version.to_owned(), format!("{api_version}/{kind}")]);
    }

    fn add_defined(&mut self, object: &Object) {
        let Some((group, kind)) = defined_kind(object) else { return };
        let versions = object.0["spec"]["versions"].as_array().into_iter().flatten();
        for version in versions.filter_map(|it| it["name"].as_str()) {
            self.add(&format!("{group}/{version}"), kind);
        }
    }
}

/// Returns every object of the system, as far as that is known without a cluster.
///
/// `kubernetes` is the version that Helm charts are rendered for. The default is the pinned one.
pub(crate) async fn render(
    spec: &SystemSpec,
    kubernetes: Option<&str>,
    progress: &Progress,
) -> Result<Vec<Manifest>, Error> {
    let kubernetes = kubernetes.unwrap_or(binaries::release(None)?).to_owned();
    let served = Served { kubernetes, api_versions: BTreeSet::new() };
    Ok(render_for(spec, served, progress).await?.manifests)
}

pub(crate) async fn render_for(
    spec: &SystemSpec,
    mut served: Served,
    progress: &Progress,
) -> Result<Rendered, Error> {
    let mut rendered = Rendered::default();
    let mut defaults = Vec::new();
    for (index, entry) in spec.install.iter().enumerate() {
        let (mut manifests, namespace) = match &entry.source {
            InstallSource::Manifests { read: Some(read), .. } => (read.to_vec(), &spec.namespace),
            InstallSource::Manifests { paths, read: None } => {
                let read = paths.iter().map(|path| system::read_path(path));
                (
                    edited(read.collect::<Result<Vec<_>, _>>()?.concat(), entry, spec)?,
                    &spec.namespace,
                )
            }
            InstallSource::Kustomize(directory) => {
                let built = kustomize(directory, &entry.at, progress).await?;
                (edited(built, entry, spec)?, &spec.namespace)
            }
            InstallSource::Helm(source) => {
                let mut chart = Chart::new(spec, index, source, progress).await?;
                let manifests = chart.forecast(&served).await.unwrap_or_else(|error| {
                    rendered.gap.get_or_insert(error);
                    Vec::new()
                });
                rendered.charts.push(chart);
                (manifests, source.namespace.as_ref().unwrap_or(&spec.namespace))
            }
        };
        for manifest in &mut manifests {
            manifest.entry = index;
            default_namespace(&mut manifest.object, namespace);
            served.add_defined(&manifest.object);
        }
        defaults.push((namespace, &entry.at));
        rendered.manifests.extend(manifests);
    }
    rendered.mark_late();

    for (namespace, at) in defaults {
        let listed = |manifest: &Manifest| {
            rank(manifest) == Rank::Namespace && manifest.object.name() == namespace
        };
        if namespace != "default" && !rendered.manifests.iter().any(listed) {
            rendered.manifests.push(bare_namespace(namespace, at));
        }
    }
    let replaced = spec.check_replaced(&rendered.manifests);
    replaced.map_err(|error| rendered.gap.clone().unwrap_or(error.into()))?;
    Ok(rendered)
}

fn edited(
    mut manifests: Vec<Manifest>,
    entry: &InstallEntry,
    spec: &SystemSpec,
) -> Result<Vec<Manifest>, Error> {
    entry.edits.apply(&mut manifests, &spec.namespace)?;
    Ok(manifests)
}

/// Builds a kustomization. Its objects have no file, so errors point at the entry.
async fn kustomize(
    directory: &Path,
    at: &Position,
    progress: &Progress,
) -> Result<Vec<Manifest>, Error> {
    let program = binaries::tool(Tool::Kustomize, progress).await?;
    let output = Command::new(program, [Path::new("build"), directory]).run().await;
    let text = output.map_err(|error| tool_failure(error, at))?;
    let manifests = yaml::parse(&text, Path::new("the output of kustomize"), Repeats::LastWins)
        .and_then(system::objects)
        .map_err(|error| at.error(error))?;
    if manifests.is_empty() {
        return Err(at.error("the output of kustomize holds no object").into());
    }
    Ok(manifests.into_iter().map(|manifest| Manifest::new(manifest.object, at)).collect())
}

/// Blames the entry if its tool ran and failed, and otherwise this machine.
pub(super) fn tool_failure(error: ExecError, at: &Position) -> Error {
    match error {
        ExecError::Failed { .. } => at.error(error).into(),
        ExecError::Start { .. } => Error::Setup(error.to_string()),
    }
}

impl Rendered {
    /// Marks the custom resources in the entries after the operator's own as late. They are meant
    /// to pass through its webhooks, so they are installed once those answer. Certificates and
    /// their issuers are never late, since webhooks need them.
    fn mark_late(&mut self) {
        let all = || self.manifests.iter();
        let converts =
            |manifest: &Manifest| manifest.object.0["spec"]["conversion"]["strategy"] == "Webhook";
        if !all().any(|manifest| rank(manifest) == Rank::Admission || converts(manifest)) {
            return;
        }
        let groups: BTreeSet<String> = all()
            .filter_map(|manifest| Some(defined_kind(&manifest.object)?.0.to_owned()))
            .filter(|group| group != cert_manager::GROUP)
            .collect();
        let operators = all().filter(|it| !matches!(rank(it), Rank::Namespace | Rank::Plain));
        let last = operators.map(|manifest| manifest.entry).max();
        for manifest in self.manifests.iter_mut().filter(|it| Some(it.entry) > last) {
            manifest.late = groups.contains(group(manifest.object.api_version()));
        }
        for chart in self.charts.iter_mut().filter(|it| Some(it.index) > last) {
            chart.late_groups = groups.clone();
        }
    }
}

pub(super) fn bare_namespace(name: &str, at: &Position) -> Manifest {
    let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
    let object = serde_json::to_value(Namespace { metadata, ..Namespace::default() })
        .expect("a namespace is plain data");
    Manifest::new(Object(object), at)
}
