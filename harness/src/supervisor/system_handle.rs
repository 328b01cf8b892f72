//! A run's handle on the system that a supervisor has deployed.

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::client::Supervisor;
use super::rpc::{Connection, Excerpt, Query, Request, failure_log};
use crate::format::system::{LogLine, RestartUntil};
use crate::support::error::Error;
use crate::support::progress::Progress;
use crate::support::secrets;
use crate::system::deploy::Summary;
use crate::system::request::DeployRequest;
use crate::system::{LogCursor, Scrape};

/// A run's lease on a deployed system. Every method is cancel-safe, and may be called by many cases
/// at once.
pub(crate) struct SystemHandle {
    supervisor: Supervisor,
    connection: Connection,
    summary: Summary,
}

/// Why a system did not come up.
pub(crate) struct DeployFailure {
    pub error: Error,
    /// All that it logged, with secrets hidden.
    pub log: String,
}

impl From<Error> for DeployFailure {
    fn from(error: Error) -> Self {
        Self { error, log: String::new() }
    }
}

/// While this is kept, a process of the system may exit.
pub(crate) struct ExitPermit<'a> {
    system: &'a SystemHandle,
    process: String,
    connection: Connection,
}

impl ExitPermit<'_> {
    /// Waits until the process is back, if it has exited. When this returns, an exit is a fault again.
    pub async fn end(mut self, timeout: Duration) -> Result<(), Error> {
        self.system.ask::<()>(Query::Recover { process: self.process, timeout }).await?;
        let ended = self.connection.ask(&Request::Release, &Progress::hidden()).await;
        ended.map_err(|error| self.system.supervisor.gone(&error))?
    }
}

impl SystemHandle {
    pub async fn deploy(
        supervisor: &Supervisor,
        request: DeployRequest,
        progress: &Progress,
    ) -> Result<Self, DeployFailure> {
        let log = failure_log(supervisor.dir().path(), &request);
        let answer = supervisor.ask(&Request::Deploy(Box::new(request)), progress).await;
        let (summary, connection): (Summary, _) = answer.map_err(|error| DeployFailure {
            error,
            log: std::fs::read_to_string(log).unwrap_or_default(),
        })?;
        Ok(Self { supervisor: supervisor.clone(), connection, summary })
    }

    async fn ask<T: DeserializeOwned>(&self, query: Query) -> Result<T, Error> {
        Ok(self.supervisor.ask(&Request::System(query), &Progress::hidden()).await?.0)
    }

    /// The names of its processes and workloads, as `restart`, `logs` and `metrics` take them.
    pub fn processes(&self) -> &[String] {
        &self.summary.processes
    }

    /// The webhooks that were not proved, each with the reason. There are any only if the system is
    /// merely observed.
    pub fn unproved(&self) -> &[String] {
        &self.summary.unproved
    }

    /// Its parts that do not really run, each with the reason.
    pub fn simulated(&self) -> &[String] {
        &self.summary.simulated
    }

    /// The control socket of its API proxy, or `None` if its traffic does not pass through one.
    pub fn proxy(&self) -> Option<&std::path::Path> {
        self.summary.proxy.as_deref()
    }

    /// Waits until a process, or the supervisor, has died unexpectedly. The error quotes the end of
    /// its log.
    pub async fn died(&self) -> Error {
        self.supervisor.failure(&Request::System(Query::Died)).await
    }

    /// Returns the cause if a process has died unexpectedly by now.
    pub async fn death(&self) -> Result<Option<String>, Error> {
        match self.summary.is_current && !self.summary.processes.is_empty() {
            true => self.ask(Query::Death).await,
            false => Ok(None),
        }
    }

    /// The end of the log, counting all that was written before this call.
    pub async fn log_end(&self) -> Result<LogCursor, Error> {
        self.ask(Query::LogEnd).await
    }

    /// Returns every line from `from` on that was written before this call, and the position after
    /// them. With `wait`, it first waits until there is a line. It fails if lines may have been
    /// lost.
    pub async fn log(
        &self,
        from: LogCursor,
        wait: bool,
    ) -> Result<(Vec<LogLine>, LogCursor), Error> {
        let Excerpt { lines, end, secrets } = self.ask(Query::Log { from, wait }).await?;
        secrets.iter().for_each(|secret| secrets::learn_text(secret));
        Ok((lines, end))
    }

    /// Returns the metrics that each replica of the process serves now. A process with no metrics
    /// endpoint gives none.
    pub async fn scrape(&self, process: &str) -> Result<Vec<Scrape>, Error> {
        let process = process.to_owned();
        if self.summary.is_current {
            return self.ask(Query::Scrape { process }).await;
        }
        let text: Option<String> = self.ask(Query::Metrics { process }).await?;
        Ok(Vec::from_iter(text.map(|text| Scrape { instance: String::new(), text })))
    }

    /// Kills the process and waits until it is back. If that takes longer than `timeout`, the error
    /// is `Error::Unanswered`, which fails the case.
    pub async fn restart(
        &self,
        process: &str,
        until: RestartUntil,
        timeout: Duration,
    ) -> Result<(), Error> {
        self.ask(Query::Restart { process: process.to_owned(), until, timeout }).await
    }

    /// Lets a process exit, until the permit is ended or dropped.
    pub async fn permit_exits(&self, process: &str) -> Result<ExitPermit<'_>, Error> {
        let (process, hidden) = (process.to_owned(), Progress::hidden());
        if !self.summary.permits_exits {
            let why = "this kept cluster was started by an earlier release, which lacks `mayExit`";
            return Err(Error::Setup(why.to_owned()));
        }
        let request = Request::System(Query::PermitExits { process: process.clone() });
        let ((), connection) = self.supervisor.ask(&request, &hidden).await?;
        Ok(ExitPermit { system: self, process, connection })
    }

    /// Ends the lease. For the last user this returns when the system has been removed, unless
    /// `--keep` leaves it or it is about to go with its cluster. An error means that cleanup was
    /// blocked.
    pub async fn release(mut self) -> Result<(), Error> {
        let released = self.connection.ask(&Request::Release, &Progress::hidden()).await;
        released.map_err(|error| self.supervisor.gone(&error))?
    }
}
