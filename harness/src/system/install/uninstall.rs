//! Deletes what an installation created, in an order in which nothing blocks the rest.

use std::convert::Infallible;
use std::time::Duration;

use kube::api::DeleteParams;
use tokio::time::Instant;

use super::installation::Created;
use super::{Installation, LABEL, METADATA_LIST, METADATA_ONLY, Rank};
use crate::api::{Api, ApiError, DeletionWait, Object, Request};
use crate::support::error::{Doing, Error};
use crate::support::sync::locked;

/// Deletes the objects and waits until they are gone. Finalizers are never stripped.
///
/// `stop` ends the system's host processes. It is awaited once nothing needs the operator any more.
pub(crate) async fn uninstall(
    api: &Api,
    installation: &Installation,
    timeout: Duration,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let cert_manager = locked(&installation.cert_manager).take();
    if let Some(task) = cert_manager {
        task.abort();
        _ = task.await;
    }
    let mut all = locked(&installation.created).clone();
    let secrets = labelled_secrets(api, installation).await.map(|secrets| all.extend(secrets));
    let mut remover =
        Remover { api, id: &installation.id, deadline: Instant::now() + timeout, left: Vec::new() };
    let ranked = |rank: Rank| -> Vec<&Created> {
        let newest_first = all.iter().rev();
        newest_first
            .filter(|created| {
                Rank::of(&created.resource.api_version, &created.resource.kind) == rank
            })
            .collect()
    };

    // A webhook whose backend has died would refuse every other deletion.
    remover.remove(ranked(Rank::Admission)).await;
    let (finalized, plain) = remover.split_off_finalized(ranked(Rank::Plain)).await;
    remover.remove(finalized).await;
    // An APIService that is down keeps every namespace from going.
    remover.remove(ranked(Rank::ApiService)).await;
    // Deleting a CRD deletes its objects, whose finalizers and conversions need the operator too.
    remover.remove(ranked(Rank::Definition)).await;
    stop.await;
    for rest in [ranked(Rank::Workload), plain, ranked(Rank::Namespace)] {
        remover.remove(rest).await;
    }
    api.forget_resources().await;

    match remover.left.is_empty() {
        true => secrets.doing("list the system's Secrets"),
        false => Err(Error::Setup(format!(
            "the system was not removed within {timeout:?}:\n  {}",
            remover.left.join("\n  ")
        ))),
    }
}

/// Finds the Secrets that have our label, though the installer did not write them: certificates,
/// and later revisions of a Helm release.
async fn labelled_secrets(
    api: &Api,
    installation: &Installation,
) -> Result<Vec<Created>, ApiError> {
    let namespaces = locked(&installation.secret_namespaces).clone();
    let mut found = Vec::new();
    for namespace in namespaces {
        let resource = api.resource("v1", "Secret").await?;
        let list = Request::get(resource.path(namespace.as_deref(), None))
            .with("labelSelector", format!("{LABEL}={}", installation.id));
        let secrets = api.list(&resource, list.accept(METADATA_LIST)).await?.objects;
        found.extend(secrets.iter().map(|secret| Created {
            resource: (*resource).clone(),
            namespace: secret.namespace().map(str::to_owned),
            name: secret.name().to_owned(),
            uid: Some(secret.uid().to_owned()),
        }));
    }
    Ok(found)
}

struct Remover<'a> {
    api: &'a Api,
    id: &'a str,
    /// After the deadline, the deletion of each object is still requested, but not waited for.
    deadline: Instant,
    /// A line for each object that has not gone, with the reason.
    left: Vec<String>,
}

impl Remover<'_> {
    /// Reads the object's metadata. Returns `None` if it has gone, or another has taken its name.
    async fn find_ours(&self, created: &Created) -> Result<Option<Object>, ApiError> {
        Ok(created.find(self.api).await?.filter(|found| match &created.uid {
            Some(uid) => found.uid() == uid,
            None => found.label(LABEL) == Some(self.id),
        }))
    }

    /// Splits the objects into those with a finalizer that is not Kubernetes' own, and the others.
    /// Objects that have gone are left out.
    async fn split_off_finalized<'c>(
        &self,
        objects: Vec<&'c Created>,
    ) -> (Vec<&'c Created>, Vec<&'c Created>) {
        let (mut finalized, mut others) = (Vec::new(), Vec::new());
        for created in objects {
            match self.find_ours(created).await {
                Ok(None) => {}
                Ok(Some(found))
                    if found.finalizers().any(|name| !name.contains("kubernetes.io/")) =>
                {
                    finalized.push(created)
                }
                _ => others.push(created),
            }
        }
        (finalized, others)
    }

    /// Deletes all the objects before it waits for any, because one object's finalizer may wait
    /// for another object to go.
    async fn remove(&mut self, objects: Vec<&Created>) {
        let limit = self.deadline.saturating_duration_since(Instant::now());
        let mut wait = DeletionWait::new(limit, Duration::from_millis(250)).with_extra_round();
        let Ok(remaining) = wait.until_gone(objects, |created| self.check(created)).await;
        self.left.extend(remaining.into_iter().map(|(created, why)| format!("{created}: {why}")));
    }

    /// An error counts as a reason why the object remains, so that the next round tries again.
    async fn check(&self, created: &Created) -> Result<Option<String>, Infallible> {
        Ok(self.try_remove(created).await.unwrap_or_else(|error| Some(error.to_string())))
    }

    /// Asks for the object's deletion if nobody has. Returns why it may still be there.
    async fn try_remove(&self, created: &Created) -> Result<Option<String>, ApiError> {
        let Some(found) = self.find_ours(created).await? else { return Ok(None) };
        if found.0["metadata"]["deletionTimestamp"].is_null() {
            let delete =
                Request::delete_by_uid(created.path(), found.uid(), DeleteParams::background());
            self.api.send(&delete.accept(METADATA_ONLY)).await?;
        }
        let finalizers: Vec<&str> = found.finalizers().collect();
        Ok(Some(match finalizers.is_empty() {
            true => "it is still being deleted".to_owned(),
            false => format!("it is held by the finalizers {}", finalizers.join(", ")),
        }))
    }
}
