//! Removing what killed or kept runs have left.

use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Namespace, Node};
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, Preconditions};
use tokio::time::Instant;

use crate::cluster::{Cluster, ClusterOptions, nodes};
use crate::error::Doing;
use crate::pace::Pace;
use crate::run::namespace::RUN_LABEL;
use crate::supervisor::client::{self, Found};
use crate::supervisor::state::StateDir;
use crate::{Error, InputError, Progress};

/// What to remove.
#[derive(Debug, Clone, clap::Args)]
#[command(group = clap::ArgGroup::new("target").multiple(true).requires("run"))]
#[non_exhaustive]
pub struct CleanOptions {
    /// The id of a run whose namespaces are to go from a cluster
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
    /// How long the namespaces may take to go
    #[arg(long, default_value = "2m", value_parser = humantime::parse_duration)]
    pub timeout: Duration,
}

/// With a run's id, deletes that run's namespaces and simulated nodes. Without one, removes every
/// cluster of this user's whose supervisor has gone, and its containers.
///
/// # Errors
/// If something could not be removed. Finalizers are never stripped.
pub async fn clean(options: &CleanOptions, progress: &Progress) -> Result<(), Error> {
    let Some(run) = &options.run else { return dead_clusters(progress).await };
    // It goes into a label selector, where `,` or `!` would select other runs.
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
    let cluster = Cluster::acquire(&target, progress).await?;
    let cleaned = one_run(cluster.api().client(), run, options.timeout, progress).await;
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
    progress.above(|| eprintln!("clusters removed: {removed}"));
    Ok(())
}

async fn one_run(
    client: &kube::Client,
    run: &str,
    timeout: Duration,
    progress: &Progress,
) -> Result<(), Error> {
    let namespaces = kube::Api::<Namespace>::all(client.clone());
    let of_run = ListParams::default().labels(&format!("{RUN_LABEL}={run}"));
    let list = async || namespaces.list(&of_run).await.doing("list the run's namespaces");
    let found = list().await?.items;
    for namespace in &found {
        let name = namespace.name_any();
        progress.stage(format_args!("deleting the namespace {name}"));
        // Its nodes first, while the namespace is still there to lead another try to them.
        if nodes::steering(&name)
            .iter()
            .all(|(key, to)| namespace.annotations().get(key) == Some(to))
        {
            let own = ListParams::default().labels(&format!("{}={name}", nodes::RESERVED));
            let all = kube::Api::<Node>::all(client.clone());
            let deleted = all.delete_collection(&DeleteParams::default(), &own).await;
            deleted.doing(format_args!("delete the simulated nodes of {name}"))?;
        }
        let preconditions = Some(Preconditions { uid: namespace.uid(), resource_version: None });
        match namespaces.delete(&name, &DeleteParams { preconditions, ..Default::default() }).await
        {
            // It has gone, or the name is now another's.
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {}
            deleted => drop(deleted.doing(format_args!("delete the namespace {name}"))?),
        }
    }

    let (started, mut pace) = (Instant::now(), Pace::up_to(Duration::from_millis(500)));
    loop {
        let left = list().await?.items;
        if left.is_empty() {
            progress.above(|| eprintln!("namespaces removed: {}", found.len()));
            return Ok(());
        }
        if started.elapsed() >= timeout {
            return Err(Error::Setup(left.iter().map(holders).collect::<Vec<_>>().join("\n")));
        }
        pace.pause().await;
    }
}

fn holders(namespace: &Namespace) -> String {
    let conditions = namespace.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let causes = conditions.filter(|it| it.status == "True").filter_map(|it| it.message.clone());
    let head = format!("the namespace {} is still there", namespace.name_any());
    std::iter::once(head).chain(causes).collect::<Vec<_>>().join(": ")
}
