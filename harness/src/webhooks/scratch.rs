//! Stores the few objects that a proof needs, and removes them again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;
use std::time::Duration;

use kube::api::DeleteParams;
use serde_json::{Map, Value, json};

use super::conditions::Labels;
use super::inventory::cluster_wide;
use crate::api::{Api, ApiError, DeletionWait, Object, Request, Resource};
use crate::support::backoff::Backoff;
use crate::support::sync::locked;
use crate::support::timeouts::scaled;

/// The label of what a proof stores. Its value tells one proof from another.
pub(super) const PROBE_LABEL: &str = "seaworthy.dev/webhook-probe";

const REMOVAL_TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

#[derive(Clone, PartialEq)]
struct Stored {
    resource: Resource,
    namespace: Option<String>,
    name: String,
}

pub(super) struct Scratch {
    api: Api,
    token: String,
    /// Each object is recorded before its write, since a write that is cut off may still happen.
    stored: Mutex<Vec<Stored>>,
    namespaces: tokio::sync::Mutex<Vec<String>>,
}

impl Scratch {
    pub(super) fn new(api: &Api) -> Self {
        let token = std::iter::repeat_with(fastrand::lowercase).take(8).collect();
        Self { api: api.clone(), token, stored: Mutex::default(), namespaces: Default::default() }
    }

    /// A name that is the same for the same `purpose`, and that nobody else uses.
    pub(super) fn name(&self, purpose: impl Hash) -> String {
        let mut hasher = DefaultHasher::new();
        purpose.hash(&mut hasher);
        format!("seaworthy-probe-{}{:08x}", self.token, hasher.finish() as u32)
    }

    fn record(&self, resource: &Resource, object: &mut Object) {
        object.0["metadata"]["labels"][PROBE_LABEL] = self.token.clone().into();
        let entry = Stored {
            resource: resource.clone(),
            namespace: object.namespace().map(str::to_owned),
            name: object.name().to_owned(),
        };
        let mut stored = locked(&self.stored);
        if !stored.contains(&entry) {
            stored.push(entry);
        }
    }

    /// Creates the object, unless there is one of that name.
    pub(super) async fn store(&self, resource: &Resource, object: Value) -> Result<(), ApiError> {
        let mut object = Object(object);
        self.record(resource, &mut object);
        let create = Request::create(resource.path(object.namespace(), None), &object.0);
        match self.api.send(&create).await {
            Err(ApiError::Refused(status)) if status.reason == "AlreadyExists" => Ok(()),
            reply => reply.map(drop),
        }
    }

    /// Creates or changes a cluster-wide object with one of our names.
    pub(super) async fn apply(&self, resource: &Resource, object: Value) -> Result<(), ApiError> {
        let mut object = Object(object);
        self.record(resource, &mut object);
        let apply =
            Request::apply(resource.path(None, Some(object.name())), &object.0, "seaworthy");
        self.api.send(&apply.with("fieldValidation", "Strict")).await.map(drop)
    }

    /// Creates a scratch namespace with those labels unless there is one, and returns its name.
    pub(super) async fn namespace(&self, labels: &Labels) -> Result<String, ApiError> {
        let name = self.name(labels);
        let mut made = self.namespaces.lock().await;
        if !made.contains(&name) {
            let metadata = json!({"name": name, "labels": labels});
            let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
            self.store(&cluster_wide("v1", "Namespace"), object).await?;
            made.push(name.clone());
        }
        Ok(name)
    }

    /// Deletes one object early. If that fails, [`Self::clear`] tries again.
    pub(super) async fn discard(&self, name: &str) {
        let found = locked(&self.stored).iter().find(|stored| stored.name == name).cloned();
        if let Some(found) = found
            && self.delete(&found).await.is_ok()
        {
            locked(&self.stored).retain(|stored| *stored != found);
        }
    }

    /// Deletes all that was stored, and returns a line for each object that stays. Namespaces are
    /// not waited for.
    pub(super) async fn clear(&self) -> Vec<String> {
        let stored = locked(&self.stored).clone();
        let mut leftovers = Vec::new();
        for entry in stored.iter().rev() {
            let removal =
                tokio::time::timeout(scaled(REMOVAL_TIMEOUT), self.remove(entry, &stored)).await;
            let cause = match removal {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => error.to_string(),
                Err(_) => "its deletion did not finish".to_owned(),
            };
            let path = entry.namespace.iter().chain([&entry.name]).cloned().collect::<Vec<_>>();
            leftovers.push(format!("{} {}: {cause}", entry.resource.kind, path.join("/")));
        }
        locked(&self.stored).clear();
        leftovers
    }

    async fn remove(&self, entry: &Stored, all: &[Stored]) -> Result<(), ApiError> {
        if self.delete(entry).await.is_err() {
            self.delete_without_labels(entry, all).await?;
        }
        if entry.resource.kind != "Namespace" {
            // The caller limits the time of the whole removal.
            let mut wait = DeletionWait::new(Duration::MAX, LONGEST_PAUSE);
            wait.until_gone(vec![()], |()| self.ours(entry)).await?;
        }
        Ok(())
    }

    /// The webhook that was probed may be what forbids the deletion. This takes off the labels by
    /// which it selects the object and its namespace, and tries again.
    async fn delete_without_labels(&self, entry: &Stored, all: &[Stored]) -> Result<(), ApiError> {
        let namespace = all.iter().filter(|other| Some(&other.name) == entry.namespace.as_ref());
        for selected in namespace.chain([entry]) {
            self.unlabel(selected).await?;
        }
        // The server reads a namespace's labels from a cache, which may lag behind.
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        for _ in 0..10 {
            if self.delete(entry).await.is_ok() {
                return Ok(());
            }
            backoff.pause().await;
        }
        self.delete(entry).await
    }

    async fn ours(&self, entry: &Stored) -> Result<Option<Object>, ApiError> {
        match self.api.get(&entry.resource, entry.namespace.as_deref(), &entry.name).await {
            // Whoever may not read it could not create it.
            Err(error) if error.code() == Some(403) => Ok(None),
            found => Ok(found?.filter(|object| object.label(PROBE_LABEL) == Some(&self.token))),
        }
    }

    async fn delete(&self, entry: &Stored) -> Result<(), ApiError> {
        let Some(object) = self.ours(entry).await? else { return Ok(()) };
        let delete = Request::delete_by_uid(entry.path(), object.uid(), DeleteParams::background());
        match self.api.send(&delete).await {
            Err(error) if error.code() == Some(404) => Ok(()),
            reply => reply.map(drop),
        }
    }

    async fn unlabel(&self, entry: &Stored) -> Result<(), ApiError> {
        let Some(object) = self.ours(entry).await? else { return Ok(()) };
        let keys = object.0["metadata"]["labels"].as_object().into_iter().flat_map(Map::keys);
        let labels: Map<_, _> =
            keys.filter(|key| *key != PROBE_LABEL).map(|key| (key.clone(), Value::Null)).collect();
        let patch = json!({"metadata": {"labels": labels}});
        self.api.send(&Request::merge_patch(entry.path(), &patch)).await.map(drop)
    }
}

impl Stored {
    fn path(&self) -> String {
        self.resource.path(self.namespace.as_deref(), Some(&self.name))
    }
}

/// A proof that is cancelled cleans up in the background.
impl Drop for Scratch {
    fn drop(&mut self) {
        let stored = std::mem::take(&mut *locked(&self.stored));
        if let (false, Ok(runtime)) = (stored.is_empty(), tokio::runtime::Handle::try_current()) {
            let (api, token) = (self.api.clone(), self.token.clone());
            runtime.spawn(async move {
                let successor =
                    Self { api, token, stored: stored.into(), namespaces: Default::default() };
                successor.clear().await
            });
        }
    }
}
