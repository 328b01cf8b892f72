//! What differs between providers, as the supervisor sees it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::Notify;

use super::kind::KindCluster;
use super::local::Local;
use super::spec::ClusterSpec;
use super::tunnel::Routes;
use super::{Capability, Provider, kubeconfig};
use crate::api::Api;
use crate::support::error::Error;
use crate::support::progress::Progress;

/// A running cluster, as a system that is deployed on it needs it.
pub(crate) struct RunningCluster {
    pub provider: Provider,
    pub capabilities: BTreeSet<Capability>,
    /// Private, and removed with the cluster. Holds the administrator's kubeconfig.
    pub dir: PathBuf,
    pub api: Api,
    /// Leads the API server to host processes, where that is possible.
    pub routes: Option<Routes>,
    /// Takes images, where the cluster is one of kind.
    pub kind: Option<Arc<KindCluster>>,
    /// To be notified when the cluster has gained kinds.
    pub new_kinds: Arc<Notify>,
}

/// Owns a running cluster.
pub(crate) enum Backend {
    Local(Box<Local>),
    Kind(Arc<KindCluster>),
    Existing,
}

impl Backend {
    /// Dropping the future undoes what it has done.
    pub async fn boot(
        plan: &ClusterSpec,
        dir: &Path,
        progress: &Progress,
    ) -> Result<(Self, RunningCluster), Error> {
        match plan {
            ClusterSpec::Local(plan) => {
                let (local, cluster) = Local::boot(plan, dir).await?;
                Ok((Self::Local(Box::new(local)), cluster))
            }
            ClusterSpec::Kind(plan) => {
                let (kind, cluster) = KindCluster::boot(plan, dir, progress).await?;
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

    /// Tends the cluster until it breaks.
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
            // A kind cluster goes with its directory.
            Self::Kind(_) | Self::Existing => {}
        }
        Ok(())
    }
}

impl RunningCluster {
    /// The cluster of the kubeconfig in `dir`.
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
            kind: None,
            new_kinds: Arc::default(),
        })
    }
}
