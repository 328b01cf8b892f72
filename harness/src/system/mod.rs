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

use serde::{Deserialize, Serialize};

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
