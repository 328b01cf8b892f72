//! Clusters: where they come from, and a run's lease on one.

pub(crate) mod binaries;
pub(crate) mod nodes;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::api::Api;
use crate::system::{System, spec::SystemSpec};
use crate::{Error, Progress};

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
pub(crate) struct Cluster {}

/// The right to run a case. Dropping it, or dying, gives it back.
pub(crate) struct Turn {}

impl Cluster {
    /// Boots, joins or connects. Cancel-safe.
    pub async fn acquire(options: &ClusterOptions, progress: &Progress) -> Result<Self, Error> {
        todo!()
    }

    pub fn api(&self) -> &Api {
        todo!()
    }

    pub fn info(&self) -> &ClusterInfo {
        todo!()
    }

    /// Waits, first come first served and across processes, until a case may run: beside others, or `alone`.
    /// The engine calls this only where `info().shared`.
    pub async fn turn(&self, alone: bool) -> Result<Turn, Error> {
        todo!()
    }

    /// Installs the system and proves it ready. Cancel-safe.
    pub async fn deploy(&self, spec: &SystemSpec, progress: &Progress) -> Result<System, Error> {
        todo!()
    }

    /// Ends the lease. If it was the last and the cluster is not kept, returns when all is gone.
    pub async fn release(self) -> Result<(), Error> {
        todo!()
    }
}

/// Becomes the supervisor and never returns, if this process was started as one. Call it first in `main`.
pub fn supervise_if_asked() {}
