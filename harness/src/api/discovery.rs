//! Finds the resource that serves a kind. A miss is never cached, since a CRD may arrive at any
//! time.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};

use super::{Api, ApiError, DocumentCache, Request};
use crate::matching::Schemas;
use crate::support::error::suggest;

/// The discovery documents that have been read.
#[derive(Default)]
pub(super) struct Discovered {
    groups: DocumentCache<APIGroupList>,
    resources: DocumentCache<APIResourceList>,
}

/// A kind as the server serves it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub has_status: bool,
    pub verbs: Vec<String>,
}

/// Whether an object of this kind adds kinds to the cluster.
pub(crate) fn defines_kinds(kind: &str) -> bool {
    matches!(kind, "CustomResourceDefinition" | "APIService")
}

impl Resource {
    /// Builds a resource from its `entry` in discovery. `all` are the entries of its `api_version`.
    pub fn of(api_version: &str, entry: &APIResource, all: &[APIResource]) -> Self {
        Self {
            api_version: api_version.to_owned(),
            kind: entry.kind.clone(),
            plural: entry.name.clone(),
            namespaced: entry.namespaced,
            has_status: all.iter().any(|it| it.name.strip_suffix("/status") == Some(&entry.name)),
            verbs: entry.verbs.clone(),
        }
    }

    /// The path of the collection, or of one object. A cluster-wide kind ignores `namespace`.
    pub fn path(&self, namespace: Option<&str>, name: Option<&str>) -> String {
        let mut path = root(&self.api_version);
        if let Some(namespace) = namespace.filter(|_| self.namespaced) {
            path = format!("{path}/namespaces/{}", segment(namespace));
        }
        match name {
            Some(name) => format!("{path}/{}/{}", self.plural, segment(name)),
            None => format!("{path}/{}", self.plural),
        }
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn allows(&self, verb: &str) -> bool {
        self.verbs.iter().any(|allowed| allowed == verb)
    }
}

/// A subresource such as `scale`, with the kind that it takes and gives.
pub(crate) struct Subresource {
    pub name: String,
    pub api_version: String,
    pub kind: String,
}

/// Escapes a user's text so that it is exactly one segment of a path.
pub(crate) fn segment(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

/// The path under which an `apiVersion` is served: `/api/v1` or `/apis/GROUP/VERSION`.
fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
        None => format!("/api/{}", segment(api_version)),
    }
}

fn without_subresources(entries: &[APIResource]) -> impl Iterator<Item = &APIResource> {
    entries.iter().filter(|entry| !entry.name.contains('/'))
}

impl DocumentCache<Schemas> {
    /// The OpenAPI document that describes `resource`. Returns `None` if the one that the server
    /// publishes does not describe it, which is so for a moment after a CRD is created.
    pub async fn describing(
        &self,
        api: &Api,
        resource: &Resource,
    ) -> Result<Option<Arc<Schemas>>, ApiError> {
        let has_kind = |it: &Schemas| it.of_kind(&resource.api_version, &resource.kind).is_some();
        let path = format!("/openapi/v3{}", root(&resource.api_version));
        let mut found = self.get(api, &path, has_kind).await;
        if found.is_err() && !api.has_openapi_v3().await {
            found = self.get(api, "/openapi/v2", has_kind).await;
        }
        match found {
            Err(error) if matches!(error.code(), Some(404 | 503)) => Ok(None),
            schemas => Ok(Some(schemas?).filter(|it| has_kind(it))),
        }
    }
}

impl Api {
    /// Kubernetes publishes OpenAPI v3 from 1.24 on.
    pub async fn has_openapi_v3(&self) -> bool {
        !self.send(&Request::get("/openapi/v3")).await.is_err_and(|it| it.code() == Some(404))
    }

    /// Finds a kind, in the cache if it is there.
    pub async fn resource(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>, ApiError> {
        let has_kind = |all: &[APIResource]| without_subresources(all).any(|it| it.kind == kind);
        let list = match self.resource_list(api_version, has_kind).await {
            Err(error) if error.code() == Some(404) => Arc::default(),
            list => list?,
        };
        let entries = || without_subresources(&list.resources);
        let entry = entries().find(|it| it.kind == kind).ok_or_else(|| ApiError::UnknownKind {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            hint: suggest(kind, entries().map(|it| it.kind.as_str())),
        })?;
        Ok(Arc::new(Resource::of(api_version, entry, &list.resources)))
    }

    /// Returns the subresources of a kind.
    pub async fn subresources(&self, resource: &Resource) -> Result<Vec<Subresource>, ApiError> {
        let list = self.resource_list(&resource.api_version, |_| true).await?;
        let found = list.resources.iter().filter_map(|entry| {
            let name = entry.name.strip_prefix(&resource.plural)?.strip_prefix('/')?;
            let api_version = match (entry.group.as_deref(), &entry.version) {
                (_, None) => resource.api_version.clone(),
                (None | Some(""), Some(version)) => version.clone(),
                (Some(group), Some(version)) => format!("{group}/{version}"),
            };
            Some(Subresource { name: name.to_owned(), api_version, kind: entry.kind.clone() })
        });
        Ok(found.collect())
    }

    /// Asks the server for the kind of `resource` in each other version of its group.
    pub async fn other_versions(
        &self,
        resource: &Resource,
    ) -> Result<Vec<Arc<Resource>>, ApiError> {
        let groups: APIGroupList = self.send(&Request::get("/apis")).await?.json()?;
        let groups = groups.groups.iter().filter(|group| group.name == resource.group());
        let mut found = Vec::new();
        for version in groups.flat_map(|group| &group.versions) {
            found.extend(self.resources_of(&version.group_version).await?);
        }
        found.retain(|it| it.plural == resource.plural && it.api_version != resource.api_version);
        Ok(found)
    }

    /// The resources and subresources of one `apiVersion`. The list comes from the cache only if
    /// `has_wanted` accepts the cached entries.
    pub async fn resource_list(
        &self,
        api_version: &str,
        has_wanted: impl Fn(&[APIResource]) -> bool,
    ) -> Result<Arc<APIResourceList>, ApiError> {
        let has_wanted = |list: &APIResourceList| has_wanted(&list.resources);
        self.discovered.resources.get(self, &root(api_version), has_wanted).await
    }

    /// The API groups that the server listed when this cache first asked for them.
    pub async fn cached_groups(&self) -> Result<Arc<APIGroupList>, ApiError> {
        self.discovered.groups.get(self, "/apis", |_| true).await
    }

    /// The same connection with an empty discovery cache of its own.
    pub fn with_empty_cache(&self) -> Self {
        Self { discovered: Arc::default(), ..self.clone() }
    }

    /// Empties the discovery cache. Call it when CRDs have been replaced or deleted.
    pub async fn forget_resources(&self) {
        self.discovered.groups.clear();
        self.discovered.resources.clear();
    }

    /// Asks the server for the resources of one `apiVersion`, without their subresources.
    pub async fn resources_of(&self, api_version: &str) -> Result<Vec<Arc<Resource>>, ApiError> {
        let list: APIResourceList = match self.send(&Request::get(root(api_version))).await {
            Err(error) if error.code() == Some(404) => return Ok(Vec::new()),
            reply => reply?.json()?,
        };
        let all = &list.resources;
        Ok(without_subresources(all)
            .map(|it| Arc::new(Resource::of(api_version, it, all)))
            .collect())
    }

    /// Asks the server for every resource, each at its most preferred version. A group that is down
    /// is left out.
    pub async fn all_resources(&self) -> Result<Vec<Arc<Resource>>, ApiError> {
        let groups: APIGroupList = self.send(&Request::get("/apis")).await?.json()?;
        let versions = groups
            .groups
            .iter()
            .flat_map(|group| &group.versions)
            .map(|version| version.group_version.as_str());
        let found = futures::future::join_all(
            ["v1"].into_iter().chain(versions).map(|version| self.resources_of(version)),
        )
        .await;
        let mut seen = std::collections::HashSet::new();
        let all = found.into_iter().flatten().flatten();
        Ok(all
            .filter(|resource| seen.insert((resource.group().to_owned(), resource.plural.clone())))
            .collect())
    }
}
