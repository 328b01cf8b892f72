//! What a case has made, and taking it away again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kube::api::{DeleteParams, Preconditions, PropagationPolicy};
use serde_json::json;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::environment::Environment;
use crate::api::{Api, ApiError, Object, Reply, Request, Resource};
use crate::support::backoff::Backoff;
use crate::support::exec::Reaper;
use crate::support::sync::locked;

pub(super) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// The objects that one case created, in order.
pub(crate) struct CreatedObjects {
    pub namespace: String,
    created: Mutex<Vec<Created>>,
    in_flight: TaskTracker,
    /// Whether its namespace may hold objects that it did not create itself.
    strays: AtomicBool,
    /// What its commands have left running.
    programs: Mutex<Vec<Reaper>>,
}

#[derive(Clone)]
struct Created {
    resource: Arc<Resource>,
    namespace: Option<String>,
    name: String,
    uid: String,
}

impl Created {
    fn of(resource: &Arc<Resource>, object: &Object) -> Self {
        Self {
            resource: resource.clone(),
            namespace: object.namespace().map(str::to_owned),
            name: object.name().to_owned(),
            uid: object.uid().to_owned(),
        }
    }

    /// Asks for its deletion. Returns whether it is known to be gone.
    async fn delete(&self, api: &Api, propagation: PropagationPolicy) -> Result<bool, ApiError> {
        let options = DeleteParams {
            preconditions: Some(Preconditions {
                uid: Some(self.uid.clone()),
                resource_version: None,
            }),
            propagation_policy: Some(propagation),
            // Nothing is left to judge, so a container need not get its 30 s.
            grace_period_seconds: (self.resource.kind == "Pod").then_some(1),
            ..DeleteParams::default()
        };
        match api
            .send(&Request::delete(
                self.resource.path(self.namespace.as_deref(), Some(&self.name)),
                &options,
            ))
            .await
        {
            // 409: the name is now another object's.
            Err(error)
                if matches!(error.code(), Some(404 | 409)) && self.left(api).await?.is_none() =>
            {
                Ok(true)
            }
            reply => Ok(reply?.json::<Object>()?.kind() == "Status"),
        }
    }

    async fn left(&self, api: &Api) -> Result<Option<Object>, ApiError> {
        Ok(api
            .get(&self.resource, self.namespace.as_deref(), &self.name)
            .await?
            .filter(|object| object.uid() == self.uid))
    }

    /// Lets a deleted claim or volume go, and gives what is left. Simulated nodes mount nothing,
    /// and Kubernetes lifts this protection with one worker, which a busy run outpaces for good.
    /// In a control run, `all` finalizers go, since the system is not there to lift its own.
    async fn unprotect(
        &self,
        api: &Api,
        object: Object,
        all: bool,
    ) -> Result<Option<Object>, ApiError> {
        let own = ["kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"];
        if !all && !own.iter().any(|finalizer| object.finalizers().eq([*finalizer])) {
            return Ok(Some(object));
        }
        let path = self.resource.path(self.namespace.as_deref(), Some(&self.name));
        let patch = json!({"metadata": {"uid": self.uid, "finalizers": null}});
        match api.send(&Request::merge_patch(path, &patch)).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => self.left(api).await,
        }
    }

    /// Deletes it and waits until it has gone. The error says what holds it.
    async fn remove(
        &self,
        environment: &Environment,
        propagation: &PropagationPolicy,
        deadline: Instant,
    ) -> Result<(), String> {
        let api = &environment.api;
        let mut pace = Backoff::up_to(Duration::from_millis(200));
        let mut asked = false;
        loop {
            let looked = async {
                let _permit = environment.writes.acquire().await;
                if !asked && self.delete(api, propagation.clone()).await? {
                    return Ok(None);
                }
                asked = true;
                match self.left(api).await? {
                    Some(object) if environment.cluster.traits().is_host_processes => {
                        self.unprotect(api, object, environment.options.without_system).await
                    }
                    left => Ok(left),
                }
            };
            let cause = match looked.await {
                Ok(None) => return Ok(()),
                Ok(Some(object)) => holder(&object),
                Err(error @ ApiError::Unreachable(_)) => {
                    return Err(format!(
                        "{} {} was not deleted: {error}",
                        self.resource.kind, self.name
                    ));
                }
                Err(error) => {
                    format!("{} {} was not deleted: {error}", self.resource.kind, self.name)
                }
            };
            if Instant::now() >= deadline {
                return Err(cause);
            }
            pace.pause().await;
        }
    }
}

/// What keeps an object from going.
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
            strays: AtomicBool::new(false),
            programs: Mutex::default(),
        })
    }

    /// Sends a write, and notes the object if that `stores` a new one. Both happen even if the caller stops waiting.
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
            locked(&self.created).push(Created::of(resource, object));
        }
    }

    pub fn has_created(&self, kind: &str, name: &str) -> bool {
        locked(&self.created).iter().any(|it| it.resource.kind == kind && it.name == name)
    }

    /// Notes a write. One to another's object may have given it a finalizer.
    pub fn touched(&self, object: &Object) {
        if !locked(&self.created).iter().rev().any(|created| created.uid == object.uid()) {
            self.needs_sweep();
        }
    }

    /// The programs end when this value goes, after cleanup.
    pub fn keep_running(&self, programs: Reaper) {
        locked(&self.programs).push(programs);
    }

    pub fn needs_sweep(&self) {
        self.strays.store(true, Ordering::Relaxed);
    }

    /// Deletes it all, the newest first. Returns what would not go.
    pub async fn clear(&self, environment: &Environment) -> Vec<String> {
        self.in_flight.close();
        self.in_flight.wait().await;
        let (api, limit) = (&environment.api, environment.options.cleanup_timeout);
        let deadline = Instant::now() + limit;
        let mut created = std::mem::take(&mut *locked(&self.created));
        let is_home = |it: &Created| it.resource.kind == "Namespace" && it.name == self.namespace;
        let home = created.iter().position(is_home).map(|index| created.remove(index));
        // In a namespace that is not ours, the next case must not meet this one's dependents.
        let propagation = if home.is_some() {
            PropagationPolicy::Background
        } else {
            PropagationPolicy::Foreground
        };
        let mut slow = Vec::new();
        for object in created.iter().rev() {
            // An object can be held by an older one, as a claim is by its pod, so none is awaited for long.
            let patience = deadline.min(
                Instant::now()
                    + if object.resource.kind.starts_with("PersistentVolume") {
                        Duration::ZERO
                    } else {
                        limit / 6
                    },
            );
            if object.remove(environment, &propagation, patience).await.is_err() {
                slow.push(object.clone());
            }
        }
        let mut blocked = Vec::new();
        if let Some(home) = &home {
            // The namespace controller starts after a fixed 5 s and is costly, so on a cluster of
            // our own we empty the namespace ourselves and do not wait for it.
            if !environment.is_throwaway() {
                blocked.extend(
                    home.delete(api, propagation.clone())
                        .await
                        .err()
                        .map(|error| format!("Namespace {} was not deleted: {error}", home.name)),
                );
            }
            if environment.is_own_cluster()
                && (environment.system.is_some()
                    || !slow.is_empty()
                    || self.strays.load(Ordering::Relaxed))
            {
                match self.strays(environment).await {
                    Ok(strays) => slow.extend(
                        strays
                            .into_iter()
                            .filter(|stray| !created.iter().any(|it| it.uid == stray.uid)),
                    ),
                    Err(error) => blocked
                        .push(format!("cannot look into the namespace {}: {error}", home.name)),
                }
            }
        }
        let removing: Vec<_> =
            slow.iter().map(|object| object.remove(environment, &propagation, deadline)).collect();
        blocked
            .extend(futures::future::join_all(removing).await.into_iter().filter_map(Result::err));
        if let Some(home) = home.filter(|_| blocked.is_empty() && !environment.is_own_cluster()) {
            // Its own time: the controller takes one namespace after another.
            blocked.extend(
                home.remove(environment, &propagation, Instant::now() + 4 * limit).await.err(),
            );
        }
        if created.iter().any(|it| {
            matches!(it.resource.kind.as_str(), "CustomResourceDefinition" | "APIService")
        }) {
            environment.forget_kinds().await;
        }
        blocked
    }

    /// What is in the namespace, but for what Kubernetes itself puts into each.
    async fn strays(&self, environment: &Environment) -> Result<Vec<Created>, ApiError> {
        let mut strays = Vec::new();
        for resource in environment.namespaced_resources().await? {
            let request =
                Request::get(resource.path(Some(&self.namespace), None)).accept(METADATA_LIST);
            let objects = match environment.api.list(&resource, request).await {
                // Another case's CRD has gone.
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
                    .map(|object| Created::of(&resource, object)),
            );
        }
        Ok(strays)
    }
}
