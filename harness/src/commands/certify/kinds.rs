//! From a kind to the name that RBAC knows it by, with or without a cluster.

use std::collections::HashMap;

use kube::core::{ApiResource, GroupVersionKind};

use crate::api::{Api, Collection, Object};

const BUILT_IN_GROUPS: &str = "admissionregistration apiextensions apiregistration authentication \
    authorization certificates coordination discovery events flowcontrol.apiserver networking node \
    rbac.authorization resource scheduling storage";

const CLUSTER_WIDE: &str = "APIService CSIDriver CSINode CertificateSigningRequest ClusterRole \
    ClusterRoleBinding ClusterTrustBundle CustomResourceDefinition DeviceClass FlowSchema IPAddress \
    IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration \
    Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice \
    RuntimeClass SelfSubjectAccessReview SelfSubjectReview SelfSubjectRulesReview ServiceCIDR \
    StorageClass SubjectAccessReview TokenReview ValidatingAdmissionPolicy \
    ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment \
    VolumeAttributesClass";

#[derive(Clone)]
pub(super) struct Kind {
    pub group: String,
    pub plural: String,
    pub namespaced: bool,
    pub has_status: bool,
    /// Whether all this is assumed, because neither Kubernetes nor the system's manifests define
    /// the kind.
    pub guessed: bool,
}

/// The kinds that are known, by their group and name.
pub(super) struct Kinds(HashMap<(String, String), Kind>);

pub(super) fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl Kinds {
    /// Returns the kinds that the CRDs among `objects` define.
    pub fn defined_by(objects: &[Object]) -> Self {
        let crds = objects.iter().filter(|object| object.kind() == "CustomResourceDefinition");
        let kinds = crds.filter_map(|crd| {
            let spec = &crd.0["spec"];
            let mut versions = spec["versions"].as_array()?.iter();
            let kind = Kind {
                group: spec["group"].as_str()?.to_owned(),
                plural: spec["names"]["plural"].as_str()?.to_owned(),
                namespaced: spec["scope"] == "Namespaced",
                has_status: versions.any(|version| version["subresources"]["status"].is_object()),
                guessed: false,
            };
            Some(((kind.group.clone(), spec["names"]["kind"].as_str()?.to_owned()), kind))
        });
        Self(kinds.collect())
    }

    /// Asks the server about a kind, and keeps its answer if it has the kind.
    pub async fn discover(&mut self, api: &Api, source: &Collection) {
        if let Ok(resource) = api.resource(&source.api_version, &source.kind).await {
            let kind = Kind {
                group: resource.group().to_owned(),
                plural: resource.plural.clone(),
                namespaced: resource.namespaced,
                has_status: resource.has_status,
                guessed: false,
            };
            self.0.insert((kind.group.clone(), source.kind.clone()), kind);
        }
    }

    pub fn find(&self, Collection { api_version, kind, .. }: &Collection) -> Kind {
        let group = group(api_version);
        if let Some(known) = self.0.get(&(group.to_owned(), kind.clone())) {
            return known.clone();
        }
        let is_listed = |list: &str, word: &str| list.split_whitespace().any(|it| it == word);
        let built_in = !group.contains('.')
            || group.strip_suffix(".k8s.io").is_some_and(|stem| is_listed(BUILT_IN_GROUPS, stem));
        Kind {
            group: group.to_owned(),
            plural: ApiResource::from_gvk(&GroupVersionKind::gvk(group, "", kind)).plural,
            namespaced: !(built_in && is_listed(CLUSTER_WIDE, kind)),
            has_status: true,
            guessed: !built_in,
        }
    }
}
