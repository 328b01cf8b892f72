//! The providers of clusters, the programs that they run, and the simulation of nodes and storage.

pub(crate) mod backend;
pub(crate) mod binaries;
pub(crate) mod endpoints;
mod etcd;
pub(crate) mod existing;
pub(crate) mod kind;
pub(crate) mod kubeconfig;
mod local;
pub(crate) mod nodes;
pub(crate) mod ports;
mod provider;
pub(crate) mod spec;
mod storage;
pub(crate) mod takeover;
pub(crate) mod tunnel;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::support::error::InputError;
use crate::support::timeouts::{self, Scale};
pub use provider::Provider;
pub(crate) use provider::{Capability, Traits};

/// Which cluster a run uses.
#[derive(Debug, Clone, Default, Hash, Serialize, Deserialize, clap::Args)]
#[non_exhaustive]
pub struct ClusterOptions {
    /// Where the cluster comes from [default: local]
    #[arg(long, env = "SEAWORTHY_PROVIDER")]
    pub provider: Option<Provider>,
    /// Run on the cluster of this kubeconfig
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Run on the cluster of this context
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// Run on a kept cluster
    #[arg(long, value_name = "NAME", env = "SEAWORTHY_CLUSTER")]
    pub cluster: Option<String>,
    /// Keep the cluster, the system and the objects of cases that did not pass
    #[arg(long)]
    pub keep: bool,
    /// How long each wait of a system's deployment may take [default: 3m]
    #[arg(long, value_name = "TIME", env = "SEAWORTHY_DEPLOY_TIMEOUT", value_parser = humantime::parse_duration)]
    pub deploy_timeout: Option<Duration>,
    /// Make every timeout this many times as long, for a slow machine [default: 1]
    #[arg(long, value_name = "FACTOR", env = timeouts::VARIABLE)]
    pub(crate) timeout_scale: Option<Scale>,
    #[command(flatten)]
    pub(crate) local: local::Settings,
    #[command(flatten)]
    pub(crate) kind: kind::KindOptions,
    /// Names the cluster that this process's runs share.
    #[arg(skip)]
    pub(crate) session: Option<u64>,
}

impl ClusterOptions {
    /// Makes all runs with these options share one cluster, which is removed when this process
    /// exits.
    pub fn share_until_exit(&mut self) {
        self.session = Some(fastrand::u64(..));
    }

    pub(crate) fn is_existing(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// Whether the cluster is known to lack a capability, before any is booted or reached.
    pub(crate) fn surely_lacks(&self, capability: Capability) -> bool {
        let is_new = self.cluster.is_none() && !self.is_existing();
        let traits = self.provider.unwrap_or(Provider::Local).traits();
        match capability {
            Capability::Kubelet | Capability::FuseDevice => is_new && !traits.runs_containers,
            Capability::SimulatedNodes | Capability::Proxy => false,
        }
    }

    /// Returns the provider that the options ask for, or an error if they contradict each other.
    /// `None` means that of the kept cluster, or else the default.
    pub(crate) fn chosen_provider(&self) -> Result<Option<Provider>, InputError> {
        let refuse = |why| Err(InputError::new(why));
        let provider = match self.provider {
            provider if !self.is_existing() => provider,
            None | Some(Provider::Existing) if self.cluster.is_none() => Some(Provider::Existing),
            _ => {
                return refuse(
                    "--kubeconfig and --context name a cluster that is already there, so they go \
                     neither with a kept cluster nor with another provider",
                );
            }
        };
        if provider.is_some_and(|provider| provider != Provider::Local)
            && self.local != Default::default()
        {
            return refuse("--kubernetes and --api-server-flag are for the provider `local`");
        }
        Ok(provider)
    }
}

/// What is known about a cluster once it answers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ClusterInfo {
    pub provider: Provider,
    /// The name to give `--cluster` and `down`, if the cluster outlives this run.
    pub kept_as: Option<String>,
    /// Whether other processes may be running cases here at the same time.
    pub shared: bool,
    /// A file that reaches this cluster and no other.
    pub kubeconfig: PathBuf,
    pub capabilities: BTreeSet<Capability>,
    /// Whether it was kept by a release that runs no pods, and installs only the forecast of a chart.
    #[serde(default)]
    pub is_outdated: bool,
}

impl ClusterInfo {
    pub fn traits(&self) -> Traits {
        self.provider.traits()
    }
}
