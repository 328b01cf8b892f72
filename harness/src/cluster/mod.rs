//! Clusters: where they come from, and a run's lease on one.

mod acquire;
pub(crate) mod backend;
pub(crate) mod binaries;
pub(crate) mod child;
pub(crate) mod existing;
mod kept;
pub(crate) mod kind;
pub(crate) mod kubeconfig;
mod local;
pub(crate) mod nodes;
pub(crate) mod ports;
pub(crate) mod tunnel;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::kept::{down, up};
use crate::api::Api;
use crate::supervisor::client::{self, Exited, Found, Supervisor};
use crate::supervisor::rpc::{Connection, Request};
use crate::supervisor::state::StateDir;
use crate::system::{
    System,
    order::{Deploying, Order, Visit},
    spec::SystemSpec,
};
use crate::{Error, InputError, Progress};

/// Where a cluster comes from.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    /// A real control plane as processes on loopback, with simulated nodes.
    Local,
    /// A kind cluster.
    Kind,
    /// The cluster that `--kubeconfig` or `--context` names.
    Existing,
}

/// Which cluster a run uses.
#[derive(Debug, Clone, Default, Serialize, Deserialize, clap::Args)]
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
    /// How long a system may take to become ready, and again to prove its webhooks [default: 3m]
    #[arg(long, value_name = "TIME", env = "SEAWORTHY_DEPLOY_TIMEOUT", value_parser = humantime::parse_duration)]
    pub deploy_timeout: Option<Duration>,
    #[command(flatten)]
    pub(crate) local: local::Settings,
    #[command(flatten)]
    pub(crate) kind: kind::KindOptions,
    /// Names the cluster that this process's runs share.
    #[arg(skip)]
    pub(crate) session: Option<u64>,
}

impl ClusterOptions {
    /// Runs with these options share one cluster, which goes when this process has ended.
    pub fn share_until_exit(&mut self) {
        self.session = Some(fastrand::u64(..));
    }

    pub(crate) fn is_existing(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// The provider that the options ask for, if they agree. A kept cluster has its own.
    fn chosen_provider(&self) -> Result<Option<Provider>, InputError> {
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

/// Something that a case may `need` and a provider may lack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Capability {
    /// Containers really run.
    Kubelet,
    /// The nodes have `/dev/fuse`.
    FuseDevice,
    SimulatedNodes,
    /// The system's API traffic passes through our proxy.
    Proxy,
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
}

/// A lease on a cluster. Dropping it, or dying, ends the lease.
pub(crate) struct Cluster {
    api: Api,
    info: ClusterInfo,
    deploying: Deploying,
    supervisor: Supervisor,
    lease: Connection,
    exited: Option<Exited>,
}

/// The right to run a case. Dropping it, or dying, gives it back.
pub(crate) struct Turn {
    _held: Connection,
}

impl Cluster {
    /// Boots, joins or connects. Cancel-safe.
    pub async fn acquire(options: &ClusterOptions, progress: &Progress) -> Result<Self, Error> {
        acquire::acquire(options, progress).await
    }

    pub fn api(&self) -> &Api {
        &self.api
    }

    pub fn cap(&mut self, rate: std::num::NonZeroU32) {
        self.api = self.api.capped(rate);
    }

    pub fn info(&self) -> &ClusterInfo {
        &self.info
    }

    /// Waits, first come first served and across processes, until a case may run: beside others, or `alone`.
    /// The engine calls this only where `info().shared`.
    pub async fn turn(&self, alone: bool) -> Result<Turn, Error> {
        let ((), held) = self.supervisor.ask(&Request::Turn { alone }, &Progress::hidden()).await?;
        Ok(Turn { _held: held })
    }

    /// Returns when a part of the control plane, or the supervisor, has stopped.
    pub async fn broken(&self) -> Error {
        self.supervisor.failure(&Request::Broken).await
    }

    /// Installs the system, unless it is only to be visited, and proves it ready. Cancel-safe.
    pub async fn deploy(
        &self,
        spec: &SystemSpec,
        visit: Option<Visit>,
        is_control: bool,
        progress: &Progress,
    ) -> Result<System, Error> {
        let how = Deploying { visit, is_control, ..self.deploying };
        let order = Order::new(spec, &self.api, self.info.provider, how, progress).await?;
        System::deploy(&self.supervisor, order, progress).await
    }

    /// Ends the lease. If it was the last and the cluster is not kept, returns when all is gone.
    pub async fn release(self) -> Result<(), Error> {
        match client::leave(self.lease, &Request::Release, self.exited).await {
            Ok(outcome) => outcome,
            Err(error) => {
                let gone = self.supervisor.gone(&error);
                if self.info.kept_as.is_none() {
                    clear(self.supervisor.dir()).await?;
                }
                Err(gone)
            }
        }
    }
}

/// Removes what a killed supervisor has left.
async fn clear(dir: &StateDir) -> Result<(), Error> {
    match client::find(dir, false).await? {
        Found::Stale(vacancy, _) => vacancy.remove(),
        Found::Running(..) | Found::Nothing => Ok(()),
    }
}
