//! Tracks the objects that a case creates, and deletes them when it ends.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kube::api::{DeleteParams, PropagationPolicy};
use serde_json::json;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::environment::Environment;
use crate::api::{
    Api, ApiError, DeletionWait, Object, ObjectRef, Reply, Request, Resource, defines_kinds,
};
use crate::support::exec::Reaper;
use crate::support::sync::locked;
use crate::support::timeouts::scaled;

pub(super) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// The objects that one case created, in order.
pub(crate) struct CreatedObjects {
    pub namespace: String,
    created: Mutex<Vec<ObjectRef>>,
    in_flight: TaskTracker,
    /// Whether the namespace may hold objects that the case did not create itself.
    may_have_strays: AtomicBool,
    /// The processes that the case's commands have left running.
    programs: Mutex<Vec<Reaper>>,
}

/// Deletes the objects of one case.
struct Remover<'a> {
    environment: &'a Environment,
    propagation: PropagationPolicy,
}

impl Remover<'_> {
    /// Asks for the object's deletion. Returns whether it is known to be gone.
    async fn delete(&self, object: &ObjectRef) -> Result<bool, ApiError> {
        let api = &self.environment.api;
        let options = DeleteParams {
            propagation_policy: Some(self.propagation.clone()),
            // Nothing is left to judge, so a container need not get its 30 s.
            grace_period_seconds: (object.resource.kind == "Pod").then_some(1),
            ..DeleteParams::default()
        };
        match api.send(&object.deletion(options)).await {
            // A 409 can mean that another object has taken the name.
            Err(error)
                if matches!(error.code(), Some(404 | 409)) && object.find(api).await?.is_none() =>
            {
                Ok(true)
            }
            reply => Ok(reply?.json::<Object>()?.kind() == "Status"),
        }
    }

    /// Removes the finalizers that would only delay cleanup, and returns the object if it remains.
    ///
    /// Simulated nodes mount nothing, so claims and volumes need no protection. Kubernetes removes
    /// that finalizer with one worker, which cannot keep up with a busy run. A control run removes
    /// every finalizer, since the system is not there to remove its own.
    async fn unprotect(
        &self,
        object: &ObjectRef,
        found: Object,
    ) -> Result<Option<Object>, ApiError> {
        let Environment { api, options, .. } = self.environment;
        let protections = ["kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"];
        if !options.without_system && !protections.iter().any(|it| found.finalizers().eq([*it])) {
            return Ok(Some(found));
        }
        let patch = json!({"metadata": {"uid": object.uid, "finalizers": null}});
        match api.send(&Request::merge_patch(object.path(), &patch)).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => object.find(api).await,
        }
    }

    /// Asks for the deletion unless the server has accepted it. Returns the object if it remains.
    async fn try_remove(
        &self,
        object: &ObjectRef,
        is_accepted: &AtomicBool,
    ) -> Result<Option<Object>, ApiError> {
        let environment = self.environment;
        let _permit = environment.writes.acquire().await;
        if !is_accepted.load(Ordering::Relaxed) && self.delete(object).await? {
            return Ok(None);
        }
        is_accepted.store(true, Ordering::Relaxed);
        match object.find(&environment.api).await? {
            Some(found) if environment.cluster.traits().is_host_processes => {
                self.unprotect(object, found).await
            }
            found => Ok(found),
        }
    }

    /// Deletes the object and waits until it has gone. The error says what keeps it.
    async fn remove(&self, object: &ObjectRef, limit: Duration) -> Result<(), String> {
        let is_accepted = AtomicBool::new(false);
        let check = |()| async {
            match self.try_remove(object, &is_accepted).await {
                Ok(found) => Ok(found.as_ref().map(holder)),
                Err(error @ ApiError::Unreachable(_)) => Err(not_deleted(object, &error)),
                // The server may accept the deletion later, as when a webhook comes back.
                Err(error) => Ok(Some(not_deleted(object, &error))),
            }
        };
        let mut wait = DeletionWait::new(limit, Duration::from_millis(200));
        wait.until_gone(vec![()], check).await?.pop().map_or(Ok(()), |((), cause)| Err(cause))
    }

    /// Removes the objects one by one, the newest first, and returns those that did not go quickly.
    /// None is awaited for long, because an older object can keep it, as a pod keeps its claim.
    async fn remove_in_order(&self, objects: &[ObjectRef], deadline: Instant) -> Vec<ObjectRef> {
        let mut slow = Vec::new();
        // Each namespace takes seconds to go, so those that were created in a row go together.
        let is_namespace = |object: &ObjectRef| object.resource.kind == "Namespace";
        for group in objects.chunk_by(|a, b| is_namespace(a) && is_namespace(b)).rev() {
            let limit = match group[0].resource.kind.starts_with("PersistentVolume") {
                true => Duration::ZERO,
                false => {
                    time_until(deadline).min(scaled(self.environment.options.cleanup_timeout) / 6)
                }
            };
            let removals: Vec<_> = group.iter().map(|object| self.remove(object, limit)).collect();
            let removals = group.iter().zip(futures::future::join_all(removals).await);
            slow.extend(removals.filter(|(_, it)| it.is_err()).map(|(object, _)| object.clone()));
        }
        slow
    }

    /// Removes the objects at the same time, and says why each one that remains does so.
    async fn remove_together(&self, objects: &[ObjectRef], deadline: Instant) -> Vec<String> {
        let removals: Vec<_> =
            objects.iter().map(|object| self.remove(object, time_until(deadline))).collect();
        futures::future::join_all(removals).await.into_iter().filter_map(Result::err).collect()
    }
}

fn time_until(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}

fn not_deleted(object: &ObjectRef, error: &ApiError) -> String {
    format!("{} {} was not deleted: {error}", object.resource.kind, object.name)
}

/// Says what keeps a deleted object from going.
pub(crate) fn holder(object: &Object) -> String {
    let conditions = object.0["status"]["conditions"].as_array().into_iter().flatten();
    let causes: Vec<&str> = match object.kind() {
        "Namespace" => conditions
            .filter(|it| it["status"] == "True")
            .filter_map(|it| it["message"].as_str())
            .collect(),
        _ => Vec::new(),
    };
    match object.finalizers().collect::<Vec<_>>().join(", ") {
        finalizers if !finalizers.is_empty() => {
            format!("{object} is held by the finalizer {finalizers}")
        }
        _ if causes.is_empty() => format!("{object} is still there"),
        _ => format!("{object} is still there: {}", causes.join("; ")),
    }
}

impl CreatedObjects {
    pub fn new(namespace: String) -> Arc<Self> {
        Arc::new(Self {
            namespace,
            created: Mutex::default(),
            in_flight: TaskTracker::new(),
            may_have_strays: AtomicBool::new(false),
            programs: Mutex::default(),
        })
    }

    /// Returns a second list of the same objects, for another try at deleting them.
    pub fn copy(&self) -> Arc<Self> {
        let copy = Self::new(self.namespace.clone());
        locked(&copy.created).clone_from(&locked(&self.created));
        copy.needs_sweep();
        copy
    }

    /// Sends a write. If it creates an object and `stores` is set, which it is not for a dry run,
    /// the object is noted for cleanup. Both happen even if the caller stops waiting.
    pub async fn send(
        self: &Arc<Self>,
        api: &Api,
        resource: &Arc<Resource>,
        request: Request,
        stores: bool,
    ) -> Result<Reply, ApiError> {
        let (this, api, resource) = (self.clone(), api.clone(), resource.clone());
        let sent = self.in_flight.spawn(async move {
            let reply = api.send(&request).await?;
            if reply.code == 201 && stores {
                this.add(&resource, &reply.json()?);
            }
            Ok(reply)
        });
        sent.await.map_err(ApiError::unreachable)?
    }

    pub fn add(&self, resource: &Arc<Resource>, object: &Object) {
        // A review, such as a TokenReview, is answered and not stored.
        if !object.uid().is_empty() && resource.allows("delete") {
            locked(&self.created).push(ObjectRef::of(resource, object));
        }
    }

    /// Takes an object off the list, since it has gone or is to stay.
    pub fn forget(&self, object: &ObjectRef) {
        locked(&self.created).retain(|it| it.uid != object.uid);
    }

    pub fn has_created(&self, kind: &str, name: &str) -> bool {
        locked(&self.created).iter().any(|it| it.resource.kind == kind && it.name == name)
    }

    /// Whether the case has created the object at this path. It may have gone since.
    pub fn has_created_at(&self, path: &str) -> bool {
        locked(&self.created).iter().rev().any(|it| it.path() == path)
    }

    /// Returns those of these kinds, in the order in which they were created.
    pub fn of_kinds(&self, api_version: &str, kinds: &[&str]) -> Vec<ObjectRef> {
        let is_meant = |it: &Resource| it.api_version == api_version && kinds.contains(&&*it.kind);
        locked(&self.created).iter().filter(|it| is_meant(&it.resource)).cloned().collect()
    }

    /// Returns those that are cluster-wide or in another namespace.
    pub fn outside_namespace(&self) -> Vec<ObjectRef> {
        let is_outside = |it: &&ObjectRef| it.namespace.as_ref() != Some(&self.namespace);
        locked(&self.created).iter().filter(is_outside).cloned().collect()
    }

    /// Notes that the case has written to an object. If the case did not create that object, the
    /// write may have given it a finalizer, so cleanup must search the namespace.
    pub fn touched(&self, object: &Object) {
        if !self.includes(object) {
            self.needs_sweep();
        }
    }

    pub fn includes(&self, object: &Object) -> bool {
        locked(&self.created).iter().rev().any(|created| created.uid == object.uid())
    }

    /// Keeps the processes running until this value is dropped, which is after cleanup.
    pub fn keep_running(&self, programs: Reaper) {
        locked(&self.programs).push(programs);
    }

    pub fn needs_sweep(&self) {
        self.may_have_strays.store(true, Ordering::Relaxed);
    }

    /// Asks for the deletion of all but the namespace, and does not wait. A refusal is left for
    /// [`Self::clear`] to report.
    pub async fn begin_deleting(&self, api: &Api) {
        let created = locked(&self.created).clone();
        for object in created.iter().rev().filter(|it| it.resource.kind != "Namespace") {
            _ = api.send(&object.deletion(DeleteParams::background())).await;
        }
    }

    /// Deletes all that the case created, the newest first. Returns a line for each object that
    /// would not go.
    pub async fn clear(&self, environment: &Environment, awaits_namespace: bool) -> Vec<String> {
        self.in_flight.close();
        self.in_flight.wait().await;
        let limit = scaled(environment.options.cleanup_timeout);
        let deadline = Instant::now() + limit;
        let mut created = std::mem::take(&mut *locked(&self.created));
        let is_own = |it: &ObjectRef| it.resource.kind == "Namespace" && it.name == self.namespace;
        let namespace = created.iter().position(is_own).map(|index| created.remove(index));
        // In a namespace that is not ours, the next case must not meet this one's dependents.
        let propagation = match namespace {
            Some(_) => PropagationPolicy::Background,
            None => PropagationPolicy::Foreground,
        };
        let remover = Remover { environment, propagation };
        let mut slow = remover.remove_in_order(&created, deadline).await;
        let mut blocked = Vec::new();
        if let Some(namespace) = namespace.as_ref().filter(|_| !environment.is_throwaway()) {
            blocked.extend(
                remover.delete(namespace).await.err().map(|it| not_deleted(namespace, &it)),
            );
        }
        // The namespace controller starts after a fixed 5 s and is costly, so on a cluster of our
        // own we empty the namespace ourselves and do not wait for it.
        let may_have_strays = environment.system.is_some()
            || !slow.is_empty()
            || self.may_have_strays.load(Ordering::Relaxed);
        if namespace.is_some() && environment.is_own_cluster() && may_have_strays {
            let is_new = |stray: &ObjectRef| !created.iter().any(|it| it.uid == stray.uid);
            match self.strays(environment).await {
                Ok(strays) => slow.extend(strays.into_iter().filter(is_new)),
                Err(error) => {
                    blocked.push(format!(
                        "cannot look into the namespace {}: {error}",
                        self.namespace
                    ));
                }
            }
        }
        blocked.extend(remover.remove_together(&slow, deadline).await);
        if let Some(namespace) = namespace
            .filter(|_| awaits_namespace && blocked.is_empty() && !environment.is_own_cluster())
        {
            // The namespace gets a longer limit, since its controller takes one after another.
            blocked.extend(remover.remove(&namespace, 4 * limit).await.err());
        }
        if created.iter().any(|it| defines_kinds(&it.resource.kind)) {
            environment.forget_kinds().await;
        }
        blocked
    }

    /// Lists the objects in the namespace, except those that Kubernetes puts into every namespace.
    async fn strays(&self, environment: &Environment) -> Result<Vec<ObjectRef>, ApiError> {
        let mut strays = Vec::new();
        for resource in environment.namespaced_resources().await? {
            let request =
                Request::get(resource.path(Some(&self.namespace), None)).accept(METADATA_LIST);
            let objects = match environment.api.list(&resource, request).await {
                // The kind has gone, as when another case has deleted its CRD.
                Err(error) if matches!(error.code(), Some(404 | 405)) => continue,
                listing => listing?.objects,
            };
            let standard = |it: &&Object| {
                matches!(
                    (it.kind(), it.name()),
                    ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt")
                )
            };
            strays.extend(
                objects
                    .iter()
                    .filter(|it| !standard(it))
                    .map(|object| ObjectRef::of(&resource, object)),
            );
        }
        Ok(strays)
    }
}
