//! What differs between providers, as the supervisor sees it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::kind::{self, KindCluster};
use super::local::{self, Local};
use super::tunnel::Routes;
use super::{Capability, Provider, kubeconfig};
use crate::api::Api;
use crate::error::Doing;
use crate::{Error, Progress};

/// All that a supervisor needs to make its cluster. Programs are found and fetched beforehand, by
/// the run, which can show progress.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Plan {
    Local(local::Plan),
    Kind(Box<kind::Plan>),
    Existing(Box<kube::config::Kubeconfig>),
}

impl Plan {
    pub fn provider(&self) -> Provider {
        match self {
            Self::Local(_) => Provider::Local,
            Self::Kind(_) => Provider::Kind,
            Self::Existing(_) => Provider::Existing,
        }
    }
}

/// A running cluster, as a system that is deployed on it needs it.
pub(crate) struct Site {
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
    pub async fn boot(plan: &Plan, dir: &Path, progress: &Progress) -> Result<(Self, Site), Error> {
        match plan {
            Plan::Local(plan) => {
                let (local, site) = Local::boot(plan, dir).await?;
                Ok((Self::Local(Box::new(local)), site))
            }
            Plan::Kind(plan) => {
                let (cluster, site) = KindCluster::boot(plan, dir, progress).await?;
                Ok((Self::Kind(cluster), site))
            }
            Plan::Existing(selected) => {
                kubeconfig::write(&dir.join(kubeconfig::FILE), selected)?;
                let mut site = Site::new(Provider::Existing, dir, [Capability::Kubelet]).await?;
                if super::nodes::are_all_simulated(&site.api).await {
                    site.capabilities.clear();
                }
                Ok((Self::Existing, site))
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

impl Site {
    /// The cluster of the kubeconfig in `dir`.
    pub async fn new(
        provider: Provider,
        dir: &Path,
        capabilities: impl IntoIterator<Item = Capability>,
    ) -> Result<Self, Error> {
        let settings = kubeconfig::settings(&dir.join(kubeconfig::FILE), provider).await?;
        Ok(Self {
            provider,
            capabilities: capabilities.into_iter().collect(),
            dir: dir.to_owned(),
            api: Api::new(settings, provider).doing("make a client for the cluster")?,
            routes: None,
            kind: None,
            new_kinds: Arc::default(),
        })
    }
}
