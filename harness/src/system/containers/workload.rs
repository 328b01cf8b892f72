//! The objects of a system that make pods, and which pods each has made. No I/O.

use std::fmt;

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::api::Object;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicaSet,
    Job,
    CronJob,
    Pod,
}

/// Each kind, with its `apiVersion`, its name and the place of its pod's spec.
const KINDS: [(Kind, &str, &str, &str); 7] = [
    (Kind::Deployment, "apps/v1", "Deployment", "/spec/template/spec"),
    (Kind::StatefulSet, "apps/v1", "StatefulSet", "/spec/template/spec"),
    (Kind::DaemonSet, "apps/v1", "DaemonSet", "/spec/template/spec"),
    (Kind::ReplicaSet, "apps/v1", "ReplicaSet", "/spec/template/spec"),
    (Kind::Job, "batch/v1", "Job", "/spec/template/spec"),
    (Kind::CronJob, "batch/v1", "CronJob", "/spec/jobTemplate/spec/template/spec"),
    (Kind::Pod, "v1", "Pod", "/spec"),
];

/// Any object that is a pod or has a pod template.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PodSource {
    kind: Kind,
    pub namespace: String,
    /// Its name, or the `generateName` from which the API server makes one.
    pub name: String,
    is_generated: bool,
    /// Whether its pods are meant to end.
    pub ends: bool,
}

impl PodSource {
    /// Returns the source and its pod's spec. A malformed spec is left for the API server to refuse.
    pub fn of(object: &Object) -> Option<(Self, PodSpec)> {
        let (kind, .., spec) = (KINDS.into_iter()).find(|(_, version, name, _)| {
            (*version, *name) == (object.api_version(), object.kind())
        })?;
        let spec = Outline::deserialize(object.0.pointer(spec)?).ok()?.into_spec();
        let prefix = object.0["metadata"]["generateName"].as_str();
        let prefix = prefix.filter(|_| object.name().is_empty());
        let source = Self {
            kind,
            namespace: object.namespace()?.to_owned(),
            name: prefix.unwrap_or(object.name()).to_owned(),
            is_generated: prefix.is_some(),
            ends: matches!(spec.restart_policy.as_deref(), Some("Never" | "OnFailure")),
        };
        Some((source, spec))
    }

    fn kind_name(kind: Kind) -> &'static str {
        KINDS.into_iter().find(|it| it.0 == kind).map_or("", |it| it.2)
    }

    pub fn has_made(&self, pod: &Pod) -> bool {
        let is_own = |name: &str| match self.is_generated {
            true => name.starts_with(&self.name),
            false => name == self.name,
        };
        let owner = |kind| {
            let mut owners = pod.owner_references().iter();
            owners.find(|owner| owner.kind == Self::kind_name(kind)).map(|owner| &*owner.name)
        };
        // A Deployment and a CronJob name what they make with a suffix that has no dash.
        let maker = |kind| owner(kind).and_then(|name| Some(name.rsplit_once('-')?.0));
        let name = match self.kind {
            Kind::Pod => pod.metadata.name.as_deref(),
            Kind::Deployment => maker(Kind::ReplicaSet),
            Kind::CronJob => maker(Kind::Job),
            kind => owner(kind),
        };
        pod.metadata.namespace.as_ref() == Some(&self.namespace) && name.is_some_and(is_own)
    }
}

impl fmt::Display for PodSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", Self::kind_name(self.kind), self.namespace, self.name)
    }
}

/// The parts of a pod's spec that say what would run. The whole spec is not read, since a manifest
/// may spell a quantity or an empty list in ways that only the API server accepts.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outline {
    containers: Vec<Named>,
    init_containers: Option<Vec<Named>>,
    restart_policy: Option<String>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    image: Option<String>,
}

impl Outline {
    fn into_spec(self) -> PodSpec {
        let all = |containers: Vec<Named>| {
            let full = |Named { name, image }| Container { name, image, ..Default::default() };
            containers.into_iter().map(full).collect()
        };
        PodSpec {
            containers: all(self.containers),
            init_containers: self.init_containers.map(all),
            restart_policy: self.restart_policy,
            ..Default::default()
        }
    }
}

/// Returns the init containers and then the others.
pub(crate) fn all_containers(spec: &PodSpec) -> impl Iterator<Item = &Container> {
    spec.init_containers.iter().flatten().chain(&spec.containers)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn source(version: &str, kind: &str, mut metadata: Value) -> PodSource {
        metadata["namespace"] = "n".into();
        let spec = json!({"containers": [{"name": "c", "resources": {"limits": {"cpu": 1}}}]});
        let object = json!({
            "apiVersion": version, "kind": kind, "metadata": metadata,
            "spec": {"template": {"spec": spec}},
        });
        PodSource::of(&Object(object)).unwrap().0
    }

    fn pod(namespace: &str, kind: &str, owner: &str) -> Pod {
        let owner = json!({"apiVersion": "", "kind": kind, "name": owner, "uid": ""});
        from_value(json!({"metadata": {"namespace": namespace, "ownerReferences": [owner]}}))
            .unwrap()
    }

    #[test]
    fn a_pod_belongs_only_to_the_workload_that_made_it() {
        let manager = source("apps/v1", "Deployment", json!({"name": "op"}));
        assert!(manager.has_made(&pod("n", "ReplicaSet", "op-5d8f")));
        assert!(!manager.has_made(&pod("n", "ReplicaSet", "op-webhook-5d8f")));
        assert!(!manager.has_made(&pod("other", "ReplicaSet", "op-5d8f")));
        assert!(!manager.has_made(&pod("n", "Job", "op-5d8f")));
        let hook = source("batch/v1", "Job", json!({"generateName": "hook-"}));
        assert!(hook.has_made(&pod("n", "Job", "hook-x7k2p")));
        assert!(!hook.has_made(&pod("n", "Job", "other")));
    }
}
