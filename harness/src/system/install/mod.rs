//! Puts a system's objects into a cluster, and takes them out again.

pub(super) mod cert_manager;
mod crds;
pub(super) mod helm;
mod installation;
mod installer;
mod patience;
mod published;
mod queue;
mod render;
mod services;
mod uninstall;

pub(crate) use installation::Installation;
pub(super) use installer::{Foreign, Installer};
pub(super) use published::await_published;
pub(super) use queue::Queue;
pub(crate) use render::render;
pub(super) use render::{Rendered, Served, render_for};
pub(super) use services::webhook_backends;
pub(super) use uninstall::uninstall;

use crate::api::Object;
use crate::format::system::Manifest;

/// The label on every object that an installation creates. Its value is that installation's id.
pub(crate) const LABEL: &str = "seaworthy.dev/install";

/// Asks for an answer without the object's content, which for a CRD can be a megabyte.
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// Asks for a list without the content of its objects.
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// How many requests are under way at once, where order does not matter.
const CONCURRENT_REQUESTS: usize = 8;

/// The order of installation. Within one rank, objects keep the order of their files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Definition,
    Namespace,
    Plain,
    /// Workloads come after the service accounts and Secrets that their pods need.
    Workload,
    /// This rank and the next send requests to the system, which is not running yet, so they would
    /// refuse whatever came after them.
    ApiService,
    Admission,
}

impl Rank {
    fn of(api_version: &str, kind: &str) -> Self {
        match (group(api_version), kind) {
            ("apiextensions.k8s.io", _) => Self::Definition,
            ("", "Namespace") => Self::Namespace,
            ("apps" | "batch", _) | ("", "Pod" | "ReplicationController") => Self::Workload,
            ("apiregistration.k8s.io", _) => Self::ApiService,
            ("admissionregistration.k8s.io", _) => Self::Admission,
            _ => Self::Plain,
        }
    }
}

fn rank(manifest: &Manifest) -> Rank {
    Rank::of(manifest.object.api_version(), manifest.object.kind())
}

fn is_workload(object: &Object) -> bool {
    Rank::of(object.api_version(), object.kind()) == Rank::Workload
}

/// Whether the object runs a program, or has requests served or judged on the system's behalf.
pub(crate) fn acts(manifest: &Manifest) -> bool {
    matches!(rank(manifest), Rank::Workload | Rank::ApiService | Rank::Admission)
}

/// Removes from an object what only a running controller could serve: its finalizers, and the
/// conversion webhook of a CRD.
pub(super) fn drop_dependence(Manifest { object, .. }: &mut Manifest) {
    let is_definition = object.kind() == "CustomResourceDefinition";
    let mut remove = |parent: &str, field: &str| {
        object.0.get_mut(parent).and_then(|it| it.as_object_mut()?.remove(field));
    };
    remove("metadata", "finalizers");
    if is_definition {
        remove("spec", "conversion");
    }
}

fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Whether two manifests are for one object, which may be in two versions.
fn is_same_object(a: &Object, b: &Object) -> bool {
    (a.name(), a.kind(), a.namespace()) == (b.name(), b.kind(), b.namespace())
        && group(a.api_version()) == group(b.api_version())
}

/// Returns the group and the kind that the object defines, if it is a CRD.
fn defined_kind(object: &Object) -> Option<(&str, &str)> {
    let spec = (object.kind() == "CustomResourceDefinition").then(|| &object.0["spec"])?;
    spec["group"].as_str().zip(spec["names"]["kind"].as_str())
}

/// Puts the object into `namespace`, unless it names one.
fn default_namespace(object: &mut Object, namespace: &str) {
    if object.namespace().is_none() {
        object.0["metadata"]["namespace"] = namespace.into();
    }
}
