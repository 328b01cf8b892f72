//! The system under test: installed, started and proved ready.

pub(crate) mod install;
pub(crate) mod process;
pub(crate) mod ready;
pub(crate) mod spec;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Error;

/// One line that a process or container of the system wrote.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LogLine {
    /// The name of the process or workload.
    pub process: String,
    /// When we read it.
    pub time: std::time::SystemTime,
    pub text: String,
}

/// A place in the system's log, which runs on across restarts. The default is its start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LogCursor(pub usize);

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

/// A run's hold on a deployed system. Every method is cancel-safe and may be called by many cases at once.
pub(crate) struct System {}

impl System {
    /// The names of its processes and workloads, as `restart`, `logs` and `metrics` take them.
    pub fn processes(&self) -> &[String] {
        todo!()
    }

    /// Returns when a process has died unasked (or the supervisor has), with the end of its log.
    pub async fn died(&self) -> Error {
        todo!()
    }

    /// The end of the log, counting all that was written before this call.
    pub async fn log_end(&self) -> Result<LogCursor, Error> {
        todo!()
    }

    /// Every line from `from` on that was written before this call, and the place after them.
    /// With `wait`, it first waits until there is one. Lines that may have been lost are an error.
    pub async fn log(
        &self,
        from: LogCursor,
        wait: bool,
    ) -> Result<(Vec<LogLine>, LogCursor), Error> {
        todo!()
    }

    /// What the process serves as Prometheus text now; `None` if it has no metrics endpoint.
    pub async fn metrics(&self, process: &str) -> Result<Option<String>, Error> {
        todo!()
    }

    /// Kills the process and waits for it. `Error::Unanswered` if it is not back within `timeout`, which fails the case.
    pub async fn restart(
        &self,
        process: &str,
        until: RestartUntil,
        timeout: Duration,
    ) -> Result<(), Error> {
        todo!()
    }

    /// Lets go. The last user's call returns when the system is gone, unless `--keep` leaves it
    /// (or it is about to go with its cluster). An error means that cleanup was blocked.
    pub async fn release(self) -> Result<(), Error> {
        todo!()
    }
}
