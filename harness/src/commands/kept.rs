//! Clusters that stay between commands.

use std::path::PathBuf;
use std::time::Duration;

use crate::api::Request as ApiRequest;
use crate::cluster::ClusterOptions;
use crate::supervisor::client;
use crate::supervisor::client::Found;
use crate::supervisor::cluster_lease::ClusterLease;
use crate::supervisor::rpc::Request;
use crate::supervisor::state::StateDir;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::progress::Progress;
use crate::support::timeouts::scaled;

const CONTROLLERS_TIMEOUT: Duration = Duration::from_secs(180);

/// Makes sure that a working cluster is kept as `name`, and returns the path of its kubeconfig.
///
/// # Errors
/// If the name is not valid, the boot fails, or a cluster of that name was made with other options.
pub async fn up(
    name: &str,
    options: &ClusterOptions,
    progress: &Progress,
) -> Result<PathBuf, Error> {
    let options = ClusterOptions { cluster: Some(name.to_owned()), keep: true, ..options.clone() };
    let cluster = ClusterLease::acquire(&options, progress).await?;
    let kubeconfig = cluster.info().kubeconfig.clone();
    // The next command may be anybody's, and a pod is refused until this account exists.
    let account = ApiRequest::get("/api/v1/namespaces/default/serviceaccounts/default");
    let controllers = async {
        let mut backoff = Backoff::up_to(Duration::from_millis(50));
        while cluster.info().traits().is_ours && cluster.api().send(&account).await.is_err() {
            backoff.pause().await;
        }
    };
    let started = tokio::select! {
        started = tokio::time::timeout(scaled(CONTROLLERS_TIMEOUT), controllers) => started.doing("start the controllers"),
        failure = cluster.broken() => Err(failure),
    };
    let released = cluster.release().await;
    started.and(released).map(|()| kubeconfig)
}

/// Removes the cluster kept as `name`, or what is left of it. Tells whether there was one.
///
/// # Errors
/// If the name is not valid, or something could not be removed.
pub async fn down(name: &str) -> Result<bool, Error> {
    let dir = StateDir::named(name)?;
    let mut found = false;
    loop {
        match client::find(&dir, false).await? {
            Found::Nothing => return Ok(found),
            Found::Stale(vacancy, _) => return vacancy.remove().map(|()| true),
            Found::Running(_, connection) => {
                if let Ok(outcome) = client::leave(connection, &Request::Down, None).await {
                    return outcome.map(|()| true);
                }
            }
        }
        found = true;
    }
}
