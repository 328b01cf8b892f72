//! The system under test: installed, started and proved ready.

pub(crate) mod containers;
pub(crate) mod control;
pub(crate) mod deploy;
mod host;
pub(crate) mod install;
mod kubelet;
pub(crate) mod log;
mod pods;
pub(crate) mod programs;
pub(crate) mod ready;
pub(crate) mod request;
mod spread;

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::format::system::Disruption;

/// A position in the system's log, which continues across restarts. The default is its start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LogCursor(pub usize);

/// What one replica of a process serves as Prometheus text.
#[derive(Serialize, Deserialize)]
pub(crate) struct Scrape {
    /// An identifier that differs between replicas, and changes when a replica restarts.
    pub instance: String,
    pub text: String,
}

/// One replica of a process of the system.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Replica {
    pub process: String,
    /// The name of its pod. A host process has its own name.
    pub name: String,
    /// The namespace of its pod, if that is on a real node. It is `None` if we run the replica.
    pub remote_namespace: Option<String>,
    /// When its program started, if that is running.
    pub since: Option<SystemTime>,
    pub disruption: Option<Disruption>,
    /// The Leases that this run of its program holds, if they were asked for.
    pub leases: Vec<HeldLease>,
}

impl Replica {
    fn local(
        process: &str,
        name: &str,
        since: Option<SystemTime>,
        disruption: Option<Disruption>,
    ) -> Self {
        let (process, name) = (process.to_owned(), name.to_owned());
        Self { process, name, remote_namespace: None, since, disruption, leases: Vec::new() }
    }

    pub fn is_in_service(&self) -> bool {
        self.since.is_some() && self.disruption.is_none()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HeldLease {
    pub namespace: String,
    pub name: String,
    /// How long the others wait for its renewal before they take it.
    pub duration: Duration,
}
