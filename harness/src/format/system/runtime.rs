//! What steps read from a running system, and ask of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One line that a process or container of the system wrote.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LogLine {
    /// The name of the process or workload.
    pub process: String,
    /// The time at which we read the line.
    pub time: std::time::SystemTime,
    pub text: String,
}

impl LogLine {
    /// The line as a file of evidence has it.
    pub fn stamped(&self) -> String {
        let Self { process, time, text } = self;
        format!("{} {process}: {text}\n", humantime::format_rfc3339_millis(*time))
    }
}

/// Says how far a restart waits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RestartUntil {
    /// It waits until the process is ready and its webhooks are proved.
    #[default]
    Proved,
    /// It waits only for the readiness probe of the process.
    PodReady,
}

/// Says what becomes of the Lease of a leader that is killed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum OldLease {
    #[default]
    Expires,
    Released,
}

/// What a step does to a replica, until a later step or the end of the case undoes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Disruption {
    Stop(StopSignal),
    Freeze,
    /// It is cut off from the API server.
    Disconnect,
}

/// Says how a replica is stopped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum StopSignal {
    /// It is asked to stop, and gets its grace period.
    #[default]
    Term,
    /// It is killed at once.
    Kill,
}
