//! Turns the `install` section of a system file into objects. No cluster is needed.

use std::collections::HashSet;
use std::path::Path;

use k8s_openapi::api::core::v1::Namespace;
use kube::api::ObjectMeta;

use super::tools::{Helm, Kustomize, Release};
use super::{Manifest, Rank, rank};
use crate::api::Object;
use crate::cluster::binaries;
use crate::format::system;
use crate::format::system::{InstallEntry, InstallSource, SystemSpec};
use crate::support::error::{Error, Position};
use crate::support::exec::ExecError;
use crate::support::progress::Progress;
use crate::yaml;
use crate::yaml::Repeats;

/// Every object of the system, in the order of its files. Each has a namespace, even if its kind
/// has none.
///
/// `kubernetes` is the version that Helm charts are rendered for. The default is the pinned one.
pub(crate) async fn render(
    spec: &SystemSpec,
    kubernetes: Option<&str>,
    progress: &Progress,
) -> Result<Vec<Manifest>, Error> {
    let mut entries = Vec::new();
    let mut defaults = Vec::new();
    for entry in &spec.install {
        let namespace = match &entry.source {
            InstallSource::Helm(system::Helm { namespace: Some(namespace), .. }) => namespace,
            _ => &spec.namespace,
        };
        let mut manifests = objects(spec, entry, namespace, kubernetes, progress).await?;
        for manifest in
            manifests.iter_mut().filter(|manifest| manifest.object.namespace().is_none())
        {
            manifest.object.0["metadata"]["namespace"] = namespace.as_str().into();
        }
        defaults.push((namespace, &entry.at));
        entries.push(manifests);
    }
    mark_late(&mut entries);

    let mut manifests: Vec<Manifest> = entries.into_iter().flatten().collect();
    for (namespace, at) in defaults {
        let listed = |manifest: &Manifest| {
            rank(manifest) == Rank::Namespace && manifest.object.name() == namespace
        };
        if namespace != "default" && !manifests.iter().any(listed) {
            manifests.push(bare_namespace(namespace, at));
        }
    }
    spec.check_replaced(&manifests)?;
    Ok(manifests)
}

async fn objects(
    spec: &SystemSpec,
    entry: &InstallEntry,
    namespace: &str,
    kubernetes: Option<&str>,
    progress: &Progress,
) -> Result<Vec<Manifest>, Error> {
    match &entry.source {
        InstallSource::Manifests { read: Some(read), .. } => Ok(read.to_vec()),
        InstallSource::Manifests { paths, read: None } => {
            let mut manifests = Vec::new();
            for path in paths {
                manifests.extend(system::read_path(path)?);
            }
            Ok(manifests)
        }
        InstallSource::Kustomize(directory) => {
            printed("kustomize", Kustomize::find(progress).await?.build(directory).await, &entry.at)
        }
        InstallSource::Helm(chart) => {
            let name = chart.release.as_deref().unwrap_or(&spec.name);
            let release = Release {
                name,
                namespace,
                kubernetes: kubernetes.unwrap_or(binaries::release(None)?),
            };
            let output = Helm::find(progress).await?.template(chart, &release).await;
            let mut manifests = printed("helm", output, &entry.at)?;
            manifests.retain(|manifest| is_for_install(&manifest.object));
            Ok(manifests)
        }
    }
}

/// Parses the objects that a program printed. They have no file, so errors point at the entry that
/// ran the program.
fn printed(
    program: &str,
    output: Result<String, ExecError>,
    at: &Position,
) -> Result<Vec<Manifest>, Error> {
    let text = output.map_err(|error| match error {
        ExecError::Failed { .. } => at.error(error).into(),
        ExecError::Start { .. } => Error::Setup(error.to_string()),
    })?;
    let origin = format!("the output of {program}");
    let manifests = yaml::parse(&text, Path::new(&origin), Repeats::LastWins)
        .and_then(system::objects)
        .map_err(|error| at.error(error))?;
    if manifests.is_empty() {
        return Err(at.error(format_args!("{origin} holds no object")).into());
    }
    Ok(manifests.into_iter().map(|manifest| Manifest { at: at.clone(), ..manifest }).collect())
}

/// Whether the object belongs to an installation. `helm template` also prints the hooks for an
/// upgrade or a deletion, which would undo the system.
fn is_for_install(object: &Object) -> bool {
    let hooks = object.0["metadata"]["annotations"]["helm.sh/hook"].as_str();
    hooks.is_none_or(|hooks| {
        hooks.split(',').any(|hook| matches!(hook.trim(), "pre-install" | "post-install"))
    })
}

/// Marks the custom resources in the entries after the operator's own as late. They are meant to
/// pass through its webhooks, so they are installed once those answer.
fn mark_late(entries: &mut [Vec<Manifest>]) {
    let all = || entries.iter().flatten();
    let converts =
        |manifest: &Manifest| manifest.object.0["spec"]["conversion"]["strategy"] == "Webhook";
    if !all().any(|manifest| rank(manifest) == Rank::Admission || converts(manifest)) {
        return;
    }
    let groups: HashSet<String> = all()
        .filter(|manifest| rank(manifest) == Rank::Definition)
        .filter_map(|manifest| Some(manifest.object.0["spec"]["group"].as_str()?.to_owned()))
        .collect();
    let trailing = entries.iter_mut().rev().take_while(|entry| {
        entry.iter().all(|manifest| matches!(rank(manifest), Rank::Namespace | Rank::Plain))
    });
    for manifest in trailing.flatten() {
        manifest.late = manifest
            .object
            .api_version()
            .split_once('/')
            .is_some_and(|(group, _)| groups.contains(group));
    }
}

fn bare_namespace(name: &str, at: &Position) -> Manifest {
    let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
    let object = serde_json::to_value(Namespace { metadata, ..Namespace::default() })
        .expect("a namespace is plain data");
    Manifest { object: Object(object), at: at.clone(), late: false }
}
