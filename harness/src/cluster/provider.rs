//! The providers, and what each declares of its clusters.
//!
//! Code outside `cluster` asks for a trait and never compares providers, so that a new provider
//! has to answer each question here.

use serde::{Deserialize, Serialize};

use crate::api::Server;

/// Where a cluster comes from.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    schemars::JsonSchema,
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

/// What is true of every cluster of a provider.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Traits {
    /// We created the cluster, so nobody else's objects or traffic are in it.
    pub is_ours: bool,
    /// One etcd stores all kinds, so the revisions of two kinds can be ordered.
    pub has_one_etcd: bool,
    /// Its nodes can run containers. Otherwise they are all simulated.
    pub runs_containers: bool,
    /// We can load a system's images into its nodes.
    pub loads_images: bool,
    /// The control plane is our own processes on loopback. Its credentials are worth nothing
    /// elsewhere, and no real volume stands behind a claim.
    pub is_host_processes: bool,
    /// What a run on it cannot show, in the words of a certificate.
    pub limits: &'static str,
}

impl Provider {
    pub(crate) fn traits(self) -> Traits {
        match self {
            Self::Local => Traits {
                is_ours: true,
                has_one_etcd: true,
                runs_containers: false,
                loads_images: false,
                is_host_processes: true,
                limits: "local: nodes were simulated and only the system's own workloads could run, so nothing is shown of kubelet, kube-proxy, the pod network or storage",
            },
            Self::Kind => Traits {
                is_ours: true,
                has_one_etcd: true,
                runs_containers: true,
                loads_images: true,
                is_host_processes: false,
                limits: "kind: nothing is shown of a cloud's network, storage or several API servers",
            },
            Self::Existing => Traits {
                is_ours: false,
                has_one_etcd: false,
                runs_containers: true,
                loads_images: false,
                is_host_processes: false,
                limits: "existing: no race was forced, no node was simulated, and revisions of two kinds were not ordered",
            },
        }
    }

    /// Whether its API server also works for others.
    pub(super) fn server(self) -> Server {
        if self.traits().is_ours { Server::Own } else { Server::Shared }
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
