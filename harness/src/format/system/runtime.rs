//! What steps read from a running system, and ask of it.

use serde::{Deserialize, Serialize};

/// One line that a process or container of the system wrote.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LogLine {
    /// The name of the process or workload.
    pub process: String,
    /// When we read it.
    pub time: std::time::SystemTime,
    pub text: String,
}

/// How far a restart waits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RestartUntil {
    /// Ready, and its webhooks proved.
    #[default]
    Proved,
    /// Only its own readiness probe.
    PodReady,
}
