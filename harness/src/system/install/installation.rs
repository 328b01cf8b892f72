//! What the installation of one system has done so far, and so what its removal must undo.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use tokio_util::task::AbortOnDropHandle;

use super::{LABEL, METADATA_ONLY, is_same_object};
use crate::api::{Api, ApiError, Object, Request, Resource};
use crate::support::sync::locked;

pub(crate) struct Installation {
    /// The value of [`LABEL`] on the objects that it creates.
    pub(super) id: String,
    /// What it has asked the server to create, in order.
    pub(super) created: Mutex<Vec<Created>>,
    /// The namespaces in which others make Secrets with our label, which go when the system does.
    /// `None` stands for all namespaces.
    pub(super) secret_namespaces: Mutex<BTreeSet<Option<String>>>,
    /// The task that stands in for cert-manager, if one does.
    pub(super) cert_manager: Mutex<Option<AbortOnDropHandle<()>>>,
    /// The Helm releases that it has stored, each as its namespace and its name.
    pub(super) releases: Mutex<BTreeSet<(String, String)>>,
    objects: Mutex<Vec<Arc<Object>>>,
    simulated: Mutex<BTreeSet<String>>,
}

impl Default for Installation {
    fn default() -> Self {
        Self {
            id: format!("{:016x}", fastrand::u64(..)),
            created: Mutex::default(),
            secret_namespaces: Mutex::default(),
            cert_manager: Mutex::default(),
            releases: Mutex::default(),
            objects: Mutex::default(),
            simulated: Mutex::default(),
        }
    }
}

impl Installation {
    /// The system's objects that are in the cluster, as they were written.
    pub fn objects(&self) -> Vec<Arc<Object>> {
        locked(&self.objects).clone()
    }

    /// Names each part of the installation that does not really run, with the reason.
    pub fn simulated(&self) -> Vec<String> {
        locked(&self.simulated).iter().cloned().collect()
    }

    /// Counts the object as one of the system's, whoever has installed it.
    pub fn add(&self, object: Object) {
        self.remove(&object);
        locked(&self.objects).push(Arc::new(object));
    }

    pub(super) fn remove(&self, object: &Object) {
        locked(&self.objects).retain(|it| !is_same_object(it, object));
    }

    pub(super) fn note_simulated(&self, line: String) {
        locked(&self.simulated).insert(line);
    }

    /// Notes an object that is about to be created, and again once its UID is known.
    pub(super) fn note_created(&self, target: &Created) {
        let mut created = locked(&self.created);
        created.retain(|it| it.name != target.name || it.path() != target.path());
        created.push(target.clone());
    }

    pub(super) fn owns(&self, found: &Object) -> bool {
        found.label(LABEL) == Some(&self.id)
    }
}

/// An object that we asked the server to create.
#[derive(Debug, Clone)]
pub(super) struct Created {
    pub resource: Resource,
    pub namespace: Option<String>,
    pub name: String,
    /// `None` if no answer came, or the object was there already. It is then ours if it has our
    /// label.
    pub uid: Option<String>,
}

impl Created {
    pub fn path(&self) -> String {
        self.resource.path(self.namespace.as_deref(), Some(&self.name))
    }

    /// Reads the metadata of whichever object has this name.
    pub async fn find(&self, api: &Api) -> Result<Option<Object>, ApiError> {
        match api.send(&Request::get(self.path()).accept(METADATA_ONLY)).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            reply => reply?.json().map(Some),
        }
    }
}

impl std::fmt::Display for Created {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.resource.kind, self.name),
            None => write!(f, "{} {}", self.resource.kind, self.name),
        }
    }
}
