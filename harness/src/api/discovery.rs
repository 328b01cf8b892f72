//! From a kind to its place in the API. A miss is never cached: a CRD may arrive at any time.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use tokio::sync::Mutex;

use super::{Api, ApiError, Request};
use crate::support::error::suggest;

/// The resources of each `apiVersion` that has been asked for.
#[derive(Default)]
pub(super) struct Discovered(Mutex<HashMap<String, Vec<Arc<Resource>>>>);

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

impl Resource {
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

/// A user's text as exactly one segment of a path.
fn segment(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

/// `/api/v1` or `/apis/GROUP/VERSION`.
pub(crate) fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
        None => format!("/api/{}", segment(api_version)),
    }
}

impl Api {
    pub async fn resource(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>, ApiError> {
        let find = |resources: &[Arc<Resource>]| {
            resources.iter().find(|resource| resource.kind == kind).cloned()
        };
        // Held across the request, so that cases which start together ask once.
        let mut known = self.discovered.0.lock().await;
        if let Some(resource) = known.get(api_version).and_then(|resources| find(resources)) {
            return Ok(resource);
        }
        let resources = self.resources_of(api_version).await?;
        let found = find(&resources).ok_or_else(|| ApiError::UnknownKind {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            hint: suggest(kind, resources.iter().map(|resource| resource.kind.as_str())),
        });
        known.insert(api_version.to_owned(), resources);
        found
    }

    /// Drops what discovery has found, for when CRDs have been replaced.
    pub async fn forget_resources(&self) {
        self.discovered.0.lock().await.clear();
    }

    /// What the server has under one `apiVersion` now, without subresources.
    pub async fn resources_of(&self, api_version: &str) -> Result<Vec<Arc<Resource>>, ApiError> {
        let list: APIResourceList = match self.send(&Request::get(root(api_version))).await {
            Err(error) if error.code() == Some(404) => return Ok(Vec::new()),
            reply => reply?.json()?,
        };
        let resources =
            list.resources.iter().filter(|resource| !resource.name.contains('/')).map(|resource| {
                Arc::new(Resource {
                    api_version: api_version.to_owned(),
                    kind: resource.kind.clone(),
                    plural: resource.name.clone(),
                    namespaced: resource.namespaced,
                    has_status: list
                        .resources
                        .iter()
                        .any(|sub| sub.name.strip_suffix("/status") == Some(&resource.name)),
                    verbs: resource.verbs.clone(),
                })
            });
        Ok(resources.collect())
    }

    /// Every resource once, at its most preferred version. A group that is down is left out.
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
