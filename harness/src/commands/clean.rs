//! Removes what killed or kept runs have left behind.

use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::api::{DeleteParams, ListParams};
use serde_json::Value;

use crate::api::marks::RUN_LABEL;
use crate::api::{
    Api, ApiError, CASE_MANAGER, DeletionWait, Object, ObjectRef, Request, Resource, marks,
};
use crate::cluster::{ClusterOptions, nodes};
use crate::supervisor::client;
use crate::supervisor::client::Found;
use crate::supervisor::cluster_lease::ClusterLease;
use crate::supervisor::state::StateDir;
use crate::support::error::{Doing, Error, InputError};
use crate::support::progress::Progress;

/// What to remove.
#[derive(Debug, Clone, clap::Args)]
#[command(group = clap::ArgGroup::new("target").multiple(true).requires("run"))]
#[non_exhaustive]
pub struct CleanOptions {
    /// The id of a run whose namespaces and objects are to go from a cluster
    #[arg(requires = "target")]
    pub run: Option<String>,
    /// The run was on the cluster of this kubeconfig
    #[arg(long, value_name = "FILE", group = "target")]
    pub kubeconfig: Option<PathBuf>,
    /// The run was on the cluster of this context
    #[arg(long, value_name = "NAME", group = "target")]
    pub context: Option<String>,
    /// The run was on this kept cluster
    #[arg(long, value_name = "NAME", group = "target")]
    pub cluster: Option<String>,
    /// Where to look if your rights are not cluster-wide; may be repeated
    #[arg(long, value_name = "NAME", requires = "run")]
    pub namespace: Vec<String>,
    /// How long the objects may take to go
    #[arg(long, default_value = "2m", value_parser = humantime::parse_duration)]
    pub timeout: Duration,
}

/// With a run's id, deletes the objects that have that run's label, and its simulated nodes.
/// Without one, removes each of this user's clusters whose supervisor has gone, and its containers.
///
/// # Errors
/// If something could not be removed. Finalizers are never stripped.
pub async fn clean(options: &CleanOptions, progress: &Progress) -> Result<(), Error> {
    let Some(run) = &options.run else { return dead_clusters(progress).await };
    // The id goes into a label selector, where `,` or `!` would select other runs.
    if run.is_empty() || !run.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err(InputError::new(format_args!("{run:?} is not the id of a run")).into());
    }
    let target = ClusterOptions {
        kubeconfig: options.kubeconfig.clone(),
        context: options.context.clone(),
        cluster: options.cluster.clone(),
        ..ClusterOptions::default()
    };
    if (&target.kubeconfig, &target.context, &target.cluster) == (&None, &None, &None) {
        return Err(InputError::new("name the cluster that the run was on").into());
    }
    let cluster = ClusterLease::acquire(&target, progress).await?;
    let cleaned = one_run(cluster.api(), run, options, progress).await;
    cleaned.and(cluster.release().await)
}

async fn dead_clusters(progress: &Progress) -> Result<(), Error> {
    let (mut removed, mut faults) = (0, Vec::new());
    for dir in StateDir::all()? {
        let outcome = match client::find(&dir, false).await {
            Ok(Found::Stale(vacancy, _)) => {
                progress.stage(format_args!("removing {}", dir.path().display()));
                vacancy.remove().map(|()| removed += 1)
            }
            other => other.map(drop),
        };
        faults.extend(outcome.err().map(|error| error.to_string()));
    }
    if !faults.is_empty() {
        return Err(Error::Setup(faults.join("\n")));
    }
    progress.say(format_args!("clusters removed: {removed}"));
    Ok(())
}

async fn one_run(
    api: &Api,
    run: &str,
    options: &CleanOptions,
    progress: &Progress,
) -> Result<(), Error> {
    let mut resources = api.all_resources().await.doing("list the cluster's kinds")?;
    resources.retain(|it| it.allows("list") && it.allows("delete") && it.plural != "events");
    let mut found = Vec::new();
    let mut forbidden = 0;
    for resource in &resources {
        let objects = labelled(api, resource, run, &options.namespace).await?;
        forbidden += usize::from(objects.is_none());
        found.extend(objects.into_iter().flatten().map(|it| (ObjectRef::of(resource, &it), it)));
    }
    if forbidden == resources.len() {
        return Err(Error::Setup("we may list nothing here; name the run's --namespace".into()));
    }
    for (reference, object) in &found {
        progress.stage(format_args!("deleting {object}"));
        delete(api, reference, object).await?;
    }

    let found: Vec<&ObjectRef> = found.iter().map(|(reference, _)| reference).collect();
    let mut wait = DeletionWait::new(options.timeout, Duration::from_millis(500));
    let remaining = wait.until_gone(found.clone(), |object| find(api, object)).await?;
    if !remaining.is_empty() {
        let causes: Vec<_> = remaining.iter().map(|(_, it)| crate::engine::holder(it)).collect();
        return Err(Error::Setup(causes.join("\n")));
    }
    let namespaces = found.iter().filter(|it| it.resource.kind == "Namespace").count();
    let others = found.len() - namespaces;
    progress.say(format_args!("namespaces removed: {namespaces}; other objects: {others}"));
    if forbidden > 0 {
        progress.say(format_args!("kinds that we may not list: {forbidden}"));
    }
    Ok(())
}

/// Asks for the deletion of an object. A namespace's simulated nodes go first, because another
/// `clean` after a failure could find them only through the namespace.
async fn delete(api: &Api, reference: &ObjectRef, object: &Object) -> Result<(), Error> {
    let (name, annotations) = (object.name(), &object.0["metadata"]["annotations"]);
    if reference.resource.kind == "Namespace"
        && nodes::steering(name).iter().all(|(key, to)| annotations[key] == **to)
    {
        let own = ListParams::default().labels(&format!("{}={name}", nodes::RESERVED));
        let all = kube::Api::<Node>::all(api.client().clone());
        let deleted = all.delete_collection(&DeleteParams::default(), &own).await;
        deleted.doing(format_args!("delete the simulated nodes of {name}"))?;
    }
    match api.send(&reference.deletion(DeleteParams::background())).await {
        // The object has gone, or another one has taken its name.
        Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(()),
        deleted => deleted.map(drop).doing(format_args!("delete {object}")),
    }
}

async fn find(api: &Api, object: &ObjectRef) -> Result<Option<Object>, Error> {
    object.find(api).await.doing(format_args!("read {object}"))
}

/// Lists the objects of one kind that the run has labelled. Returns `None` if we may not list the
/// kind in any namespace.
async fn labelled(
    api: &Api,
    resource: &Resource,
    run: &str,
    namespaces: &[String],
) -> Result<Option<Vec<Object>>, Error> {
    let mut found: Option<Vec<Object>> = None;
    let narrower = namespaces.iter().filter(|_| resource.namespaced).map(|it| Some(it.as_str()));
    for place in [None].into_iter().chain(narrower) {
        match list(api, resource, place, run).await {
            Err(error) if matches!(error.code(), Some(403..=405)) => continue,
            listing => found
                .get_or_insert_default()
                .extend(listing.doing(format_args!("list {}", resource.plural))?),
        }
        if place.is_none() {
            break;
        }
    }
    Ok(found)
}

/// Lists the run's objects in one namespace, or in all. Candidates are read again as they are
/// stored, since an [`Object`] does not show its marks.
async fn list(
    api: &Api,
    resource: &Resource,
    namespace: Option<&str>,
    run: &str,
) -> Result<Vec<Object>, ApiError> {
    let all = Request::get(resource.path(namespace, None));
    let request = all.clone().with("labelSelector", format!("{RUN_LABEL}={run}"));
    let mut candidates = api.list(resource, request).await?.objects;
    if marks::inherits_labels(resource) {
        let others = api.list(resource, all.with("labelSelector", format!("!{RUN_LABEL}"))).await?;
        candidates.extend(others.objects.into_iter().filter(is_written_by_a_case));
    }
    let mut ours = Vec::new();
    for object in candidates {
        let path = resource.path(object.namespace(), Some(object.name()));
        // A row's namespace has the run's label without the object's, and so has what `certify`
        // creates. Such a label is not hidden.
        let is_ours = object.label(RUN_LABEL) == Some(run)
            || match api.send(&Request::get(path)).await {
                Err(error) if error.code() == Some(404) => false,
                reply => marks::is_of(&reply?.json::<Value>()?, resource, run),
            };
        ours.extend(is_ours.then_some(object));
    }
    Ok(ours)
}

fn is_written_by_a_case(object: &Object) -> bool {
    let mut writers = object.0["metadata"]["managedFields"].as_array().into_iter().flatten();
    writers.any(|entry| entry["manager"] == CASE_MANAGER)
}
