//! What differs between providers, as the supervisor sees it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::Notify;

use super::kind::KindCluster;
use super::local::Local;
use super::spec::ClusterSpec;
use super::takeover::Takeover;
use super::tunnel::Routes;
use super::{Capability, Provider, kubeconfig};
use crate::api::Api;
use crate::support::error::Error;
use crate::support::progress::Progress;

/// What the deployment of a system needs to know about a running cluster.
pub(crate) struct RunningCluster {
    pub provider: Provider,
    pub capabilities: BTreeSet<Capability>,
    /// A private directory that holds the administrator's kubeconfig. It is removed with the
    /// cluster.
    pub dir: PathBuf,
    pub api: Api,
    /// The routes by which the API server reaches host processes, if the provider has any.
    pub routes: Option<Routes>,
    /// The pods on simulated nodes that really run.
    pub takeover: Takeover,
    /// Whether the API proxy must serve streaming lists, since the API server's etcd is too old.
    pub proxy_streams_lists: bool,
    /// The kind cluster into which images are loaded, if the provider is kind.
    pub kind: Option<Arc<KindCluster>>,
    /// Notify this after adding kinds to the cluster, so that its garbage collector learns of them.
    pub new_kinds: Arc<Notify>,
}

/// Owns a running cluster.
pub(crate) enum Backend {
    Local(Box<Local>),
    Kind(Arc<KindCluster>),
    Existing,
}

impl Backend {
    /// Starts the cluster, or connects to an existing one. Dropping the future undoes what it has
    /// done.
    pub async fn boot(
        spec: &ClusterSpec,
        dir: &Path,
        progress: &Progress,
    ) -> Result<(Self, RunningCluster), Error> {
        match spec {
            ClusterSpec::Local(spec) => {
                let (local, cluster) = Local::boot(spec, dir).await?;
                Ok((Self::Local(Box::new(local)), cluster))
            }
            ClusterSpec::Kind(spec) => {
                let (kind, cluster) = KindCluster::boot(spec, dir, progress).await?;
                Ok((Self::Kind(kind), cluster))
            }
            ClusterSpec::Existing(selected) => {
                kubeconfig::write(&dir.join(kubeconfig::FILE), selected)?;
                let mut cluster =
                    RunningCluster::new(Provider::Existing, dir, [Capability::Kubelet]).await?;
                if super::nodes::are_all_simulated(&cluster.api).await {
                    cluster.capabilities.clear();
                }
                Ok((Self::Existing, cluster))
            }
        }
    }

    /// Runs the cluster's background work, and returns when the cluster breaks.
    pub async fn run(&mut self) -> Error {
        match self {
            Self::Local(local) => local.run().await,
            Self::Kind(cluster) => cluster.run().await,
            Self::Existing => std::future::pending().await,
        }
    }

    pub async fn stop(self) -> Result<(), Error> {
        match self {
            Self::Local(local) => drop(local),
            // A kind cluster is deleted when its state directory is removed.
            Self::Kind(_) | Self::Existing => {}
        }
        Ok(())
    }
}

impl RunningCluster {
    /// Connects to the cluster that the kubeconfig in `dir` names.
    pub async fn new(
        provider: Provider,
        dir: &Path,
        capabilities: impl IntoIterator<Item = Capability>,
    ) -> Result<Self, Error> {
        Ok(Self {
            provider,
            capabilities: capabilities.into_iter().collect(),
            dir: dir.to_owned(),
            api: kubeconfig::connect(&dir.join(kubeconfig::FILE), provider).await?,
            routes: None,
            takeover: Takeover::default(),
            proxy_streams_lists: false,
            kind: None,
            new_kinds: Arc::default(),
        })
    }
}
