//! Writes one object at a time, and never over somebody else's on a cluster that is not ours.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::api::{DeleteParams, ObjectMeta};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::installation::Created;
use super::{Installation, LABEL, METADATA_ONLY, Manifest, Rank, helm, queue, rank};
use crate::api::{Api, ApiError, DeletionWait, Object, Request};
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::progress::Progress;

/// What to do about an object that is there already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Foreign {
    /// The installation fails, since the cluster is somebody else's.
    Refuse,
    /// The cluster is ours. The object is changed, and stays when the system goes.
    Update,
}

#[derive(Clone, Copy)]
pub(crate) struct Installer<'a> {
    pub api: &'a Api,
    pub foreign: Foreign,
    /// Whether an earlier release of the system is installed.
    pub is_upgrade: bool,
    pub installation: &'a Installation,
    /// How long each wait may take.
    pub timeout: Duration,
    pub progress: &'a Progress,
    /// Says whether the containers of a workload, Job or Pod really run.
    pub runs: &'a (dyn Fn(&Object) -> bool + Sync),
}

/// The metadata of an object as it was written, or else the server's reason for refusing it.
pub(super) type Answer = Result<Object, ApiError>;

impl Installer<'_> {
    /// Refuses the installation if somebody else's object has one of its names. This runs before
    /// anything is created, so that a refusal leaves the cluster as it was.
    pub async fn refuse_taken_names(&self, manifests: &[Manifest]) -> Result<(), Error> {
        let mut taken = Vec::new();
        for manifest in manifests {
            let target = match self.target(&manifest.object).await {
                // Its CRD is yet to come, so it cannot exist.
                Err(ApiError::UnknownKind { .. }) => continue,
                target => target.doing("read the cluster's kinds")?,
            };
            if let Some(found) =
                target.find(self.api).await.doing(format_args!("look for {target}"))?
                && !self.installation.owns(&found)
                && !is_sufficient_namespace(manifest, &found)
            {
                taken.push(target.to_string());
            }
        }
        if taken.is_empty() { Ok(()) } else { Err(refusal(&taken)) }
    }

    async fn target(&self, object: &Object) -> Result<Created, ApiError> {
        let resource = self.api.resource(object.api_version(), object.kind()).await?;
        let namespace = object.namespace().filter(|_| resource.namespaced).map(str::to_owned);
        Ok(Created {
            resource: (*resource).clone(),
            namespace,
            name: object.name().to_owned(),
            uid: None,
        })
    }

    /// Creates the object, or updates it where that is allowed. Cancel-safe: the installation notes
    /// the object before it is sent.
    pub(super) async fn write(&self, manifest: &Manifest, manager: &str) -> Result<Answer, Error> {
        let mut target = match self.target(&manifest.object).await {
            Ok(target) => target,
            Err(error) => return Ok(Err(error)),
        };
        let mut body = manifest.object.0.clone();
        if let Some(metadata) = body["metadata"].as_object_mut() {
            // A manifest saved from a cluster has these, and a create would be refused for them.
            for stale in ["resourceVersion", "uid", "managedFields"] {
                metadata.remove(stale);
            }
            if target.namespace.is_none() {
                metadata.remove("namespace");
            }
        }
        body["metadata"]["labels"][LABEL] = self.installation.id.as_str().into();
        if self.is_upgrade
            && let Some(answer) = self.update(&target, &body, manager).await.transpose()
        {
            return Ok(answer);
        }
        self.installation.note_created(&target);

        // Unlike an apply, a create cannot touch an object that somebody has made since we looked.
        let collection = target.resource.path(target.namespace.as_deref(), None);
        let refused = match self.send(Request::create(collection, &body), manager).await {
            Ok(created) => {
                target.uid = Some(created.uid().to_owned());
                self.installation.note_created(&target);
                return Ok(Ok(created));
            }
            Err(error) if error.code() == Some(409) => error,
            Err(error) => return Ok(Err(error)),
        };
        let found = target.find(self.api).await.and_then(|found| found.ok_or(refused));
        let found = found.map_err(|error| failure(manifest, error))?;
        if !found.0["metadata"]["deletionTimestamp"].is_null() {
            // Whatever was written to it would go with it.
            self.progress
                .say(format_args!("waiting for an earlier {target} to go{}", holder(&found)));
            self.await_gone(&target, &found).await?;
            return Box::pin(self.write(manifest, manager)).await;
        }
        if self.installation.owns(&found) {
            target.uid = Some(found.uid().to_owned());
            self.installation.note_created(&target);
        } else if is_sufficient_namespace(manifest, &found) {
            return Ok(Ok(found));
        } else {
            self.check_may_change(&target).await?;
            body["metadata"]["labels"].as_object_mut().map(|labels| labels.remove(LABEL));
        }
        Ok(self.send(Request::apply(target.path(), &body, manager), manager).await)
    }

    /// Applies `body` to an object that we have created, and so removes the fields that only its
    /// earlier manifest had. Returns `None` if there is no such object.
    async fn update(
        &self,
        target: &Created,
        body: &Value,
        manager: &str,
    ) -> Result<Option<Object>, ApiError> {
        while let Some(found) = target.find(self.api).await?.filter(|it| self.installation.owns(it))
        {
            // An apply removes only what an apply has set, so the create must count as one.
            let request = match as_applied(&found, manager) {
                Some(patch) => Request::merge_patch(target.path(), &patch),
                None => {
                    let apply = Request::apply(target.path(), body, manager);
                    return self.send(apply, manager).await.map(Some);
                }
            };
            match self.send(request, manager).await {
                Err(error) if error.code() != Some(409) => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Deletes whichever object has this one's name, and waits until it has gone.
    pub(super) async fn delete(&self, object: &Object) -> Result<(), Error> {
        let deleting = format!("delete {object}");
        let target = match self.target(object).await {
            Err(ApiError::UnknownKind { .. }) => return Ok(()),
            target => target.doing(&deleting)?,
        };
        self.installation.remove(object);
        let Some(found) = target.find(self.api).await.doing(&deleting)? else { return Ok(()) };
        if !self.installation.owns(&found) {
            self.check_may_change(&target).await?;
        }
        let delete = Request::delete_by_uid(target.path(), found.uid(), DeleteParams::background());
        match self.api.send(&delete.accept(METADATA_ONLY)).await {
            Err(error) if error.code() == Some(404) => return Ok(()),
            reply => reply.doing(&deleting)?,
        };
        self.await_gone(&target, &found).await
    }

    async fn await_gone(&self, target: &Created, found: &Object) -> Result<(), Error> {
        let remains = |uid| {
            let now = target.find(self.api);
            async move { now.await.map(|now| now.filter(|it| it.uid() == uid)) }
        };
        let mut wait = DeletionWait::new(self.timeout, Duration::from_millis(250));
        let left = wait.until_gone(vec![found.uid()], remains).await;
        match &left.doing(format_args!("wait for {target} to go"))?[..] {
            [] => Ok(()),
            [(_, now), ..] => Err(Error::Setup(format!(
                "{target} has not gone after {:?}{}",
                self.timeout,
                holder(now)
            ))),
        }
    }

    /// Fails unless we may change this object, which we did not create.
    async fn check_may_change(&self, target: &Created) -> Result<(), Error> {
        match self.foreign == Foreign::Update || self.is_in_our_namespace(target).await? {
            true => Ok(()),
            false => Err(refusal(&[target.to_string()])),
        }
    }

    /// Whether the object is in a namespace that we created. What the cluster puts there, such as
    /// the default ServiceAccount, is ours to change.
    async fn is_in_our_namespace(&self, target: &Created) -> Result<bool, Error> {
        let Some(namespace) = &target.namespace else { return Ok(false) };
        let read = async {
            self.api.get(&*self.api.resource("v1", "Namespace").await?, None, namespace).await
        };
        let found = read.await.doing(format_args!("read the namespace {namespace}"))?;
        Ok(found.is_some_and(|found| self.installation.owns(&found)))
    }

    async fn send(&self, request: Request, manager: &str) -> Result<Object, ApiError> {
        let request = request
            .with("fieldManager", manager)
            .with("fieldValidation", "Strict")
            .accept(METADATA_ONLY);
        let deadline = Instant::now() + self.timeout;
        let mut backoff = Backoff::up_to(Duration::from_millis(200));
        loop {
            match self.api.send(&request).await {
                // A Pod is refused until a controller has given its namespace this account.
                Err(ApiError::Refused(status))
                    if status.message.ends_with(r#"serviceaccount "default" not found"#)
                        && Instant::now() < deadline =>
                {
                    backoff.pause().await
                }
                reply => return reply?.json(),
            }
        }
    }
}

/// Says what keeps a deleted object from going, as the end of a sentence.
fn holder(found: &Object) -> String {
    let finalizers = Vec::from_iter(found.finalizers()).join(", ");
    match finalizers.as_str() {
        "" => String::new(),
        "customresourcecleanup.apiextensions.k8s.io" => {
            "; it goes once the objects of its kind have lost their finalizers".into()
        }
        _ => format!("; it is held by the finalizers {finalizers}"),
    }
}

/// Returns the patch that makes `manager` the applier of the fields with which we created an object,
/// unless it is an applier already.
fn as_applied(found: &Object, manager: &str) -> Option<Value> {
    let stored = ObjectMeta::deserialize(&found.0["metadata"]).ok()?;
    let mut entries = stored.managed_fields?;
    let is = |entry: &ManagedFieldsEntry, managers: &[&str], operation: &str| {
        entry.subresource.is_none()
            && entry.operation.as_deref() == Some(operation)
            && managers.contains(&entry.manager.as_deref().unwrap_or_default())
    };
    if entries.iter().any(|entry| is(entry, &[manager], "Apply")) {
        return None;
    }
    let created =
        entries.iter_mut().find(|it| is(it, &[queue::MANAGER, helm::MANAGER], "Update"))?;
    (created.manager, created.operation) = (Some(manager.to_owned()), Some("Apply".to_owned()));
    let (resource_version, managed_fields) = (stored.resource_version, Some(entries));
    Some(json!({"metadata": ObjectMeta { resource_version, managed_fields, ..Default::default() }}))
}

/// Whether `found` is a Namespace that has all that the manifest asks for, and so needs no write.
fn is_sufficient_namespace(manifest: &Manifest, found: &Object) -> bool {
    let has = |field: &str| {
        let mut asked = manifest.object.0["metadata"][field].as_object().into_iter().flatten();
        asked.all(|(key, value)| found.0["metadata"][field][key] == *value)
    };
    rank(manifest) == Rank::Namespace && has("labels") && has("annotations")
}

pub(super) fn refusal(taken: &[String]) -> Error {
    Error::Setup(format!(
        "the cluster already has objects that this run did not create and will not overwrite:\n  {}\nto test a system that is installed already, leave `install` out of its file",
        taken.join("\n  ")
    ))
}

/// Classifies a failed write. A refusal of the manifest's content is bad input, and anything else
/// is a broken setup.
pub(super) fn failure(manifest: &Manifest, error: ApiError) -> Error {
    let object = &manifest.object;
    let message = format!("cannot install {} {}: {error}", object.kind(), object.name());
    match error {
        ApiError::UnknownKind { .. } => manifest.at.error(message).into(),
        _ if matches!(error.code(), Some(400 | 404 | 413 | 422)) => {
            manifest.at.error(message).into()
        }
        _ => Error::Setup(format!("{}: {message}", manifest.at)),
    }
}
