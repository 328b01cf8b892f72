//! A run's handle on the system that a supervisor has deployed.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::client::Supervisor;
use super::rpc::{Connection, Excerpt, Query, Request, failure_log};
use crate::format::system::{Disruption, HttpCall, HttpReply, LogLine, OldLease, RestartUntil};
use crate::support::error::Error;
use crate::support::progress::Progress;
use crate::support::secrets;
use crate::support::sync::locked;
use crate::system::deploy::Summary;
use crate::system::request::{DeployOptions, DeployRequest};
use crate::system::{LogCursor, Replica, Scrape};

/// A run's lease on a deployed system. Every method is cancel-safe, and may be called by many cases
/// at once.
pub(crate) struct SystemHandle {
    supervisor: Supervisor,
    connection: Connection,
    summary: Summary,
    /// The options with which it was deployed.
    pub options: DeployOptions,
    /// The names of the processes that it has now.
    processes: Mutex<Vec<String>>,
    is_upgraded: AtomicBool,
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

/// A request whose effect lasts until this is ended or dropped.
pub(crate) struct Lasting {
    supervisor: Supervisor,
    connection: Connection,
}

impl Lasting {
    /// Returns when the effect is over.
    pub async fn end(mut self) -> Result<(), Error> {
        let ended = self.connection.ask(&Request::Release, &Progress::hidden()).await;
        ended.map_err(|error| self.supervisor.gone(&error))?
    }
}

impl SystemHandle {
    pub async fn deploy(
        supervisor: &Supervisor,
        request: DeployRequest,
        progress: &Progress,
    ) -> Result<Self, DeployFailure> {
        let (log, options) = (failure_log(supervisor.dir().path(), &request), request.options);
        let answer = supervisor.ask(&Request::Deploy(Box::new(request)), progress).await;
        let (summary, connection): (Summary, _) = answer.map_err(|error| DeployFailure {
            error,
            log: std::fs::read_to_string(log).unwrap_or_default(),
        })?;
        Ok(Self {
            supervisor: supervisor.clone(),
            connection,
            options,
            processes: summary.processes.clone().into(),
            is_upgraded: false.into(),
            summary,
        })
    }

    async fn ask<T: DeserializeOwned>(&self, query: Query) -> Result<T, Error> {
        Ok(self.supervisor.ask(&Request::System(query), &Progress::hidden()).await?.0)
    }

    async fn begin(&self, query: Query) -> Result<Lasting, Error> {
        let request = Request::System(query);
        let ((), connection) = self.supervisor.ask(&request, &Progress::hidden()).await?;
        Ok(Lasting { supervisor: self.supervisor.clone(), connection })
    }

    /// Fails unless the supervisor is of a release that `knows` what a case asks for.
    fn require(knows: bool, what: &str) -> Result<(), Error> {
        knows.then_some(()).ok_or_else(|| {
            let cluster = "this kept cluster was started by an earlier release";
            Error::Setup(format!("{cluster}, which lacks {what}"))
        })
    }

    pub fn require_stale_lists(&self) -> Result<(), Error> {
        Self::require(self.summary.serves_stale_lists, "`staleRestart`")
    }

    /// The names of its processes and workloads, as `restart`, `logs` and `metrics` take them.
    pub fn processes(&self) -> Vec<String> {
        locked(&self.processes).clone()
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
        match self.summary.is_current && !self.processes().is_empty() {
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

    /// Kills a process or one replica of it, and waits until it is back. If that takes longer than
    /// `timeout`, the error is `Error::Unanswered`, which fails the case.
    pub async fn restart(
        &self,
        process: &str,
        replica: Option<&str>,
        until: RestartUntil,
        lease: OldLease,
        timeout: Duration,
    ) -> Result<(), Error> {
        let (process, replica) = (process.to_owned(), replica.map(str::to_owned));
        self.ask(Query::Restart { process, replica, until, lease, timeout }).await
    }

    /// Lets a process or one replica of it exit.
    pub async fn permit_exits(
        &self,
        process: &str,
        replica: Option<&str>,
    ) -> Result<Lasting, Error> {
        Self::require(self.summary.permits_exits, "`mayExit`")?;
        let (process, replica) = (process.to_owned(), replica.map(str::to_owned));
        self.begin(Query::PermitExits { process, replica }).await
    }

    /// Waits until a process that may have exited or been stopped is back.
    pub async fn recover(&self, process: &str, timeout: Duration) -> Result<(), Error> {
        self.ask(Query::Recover { process: process.to_owned(), timeout }).await
    }

    /// Returns the replicas of every process, in the order of their names.
    pub async fn replicas(&self, with_leases: bool) -> Result<Vec<Replica>, Error> {
        Self::require(self.summary.knows_replicas, "the steps on replicas")?;
        self.ask(Query::Replicas { with_leases }).await
    }

    /// Takes one replica that the supervisor runs out of service, or a workload on real nodes.
    pub async fn disrupt(
        &self,
        process: &str,
        replica: Option<&str>,
        how: Disruption,
    ) -> Result<Lasting, Error> {
        let (process, replica) = (process.to_owned(), replica.map(str::to_owned));
        self.begin(Query::Disrupt { process, replica, how }).await
    }

    /// Sends a request to a replica that the supervisor runs. If that gives no reply, the error is
    /// `Error::Unanswered`.
    pub async fn send(&self, to: &Replica, call: &HttpCall) -> Result<HttpReply, Error> {
        let (process, replica) = (to.process.clone(), to.name.clone());
        self.ask(Query::Http { process, replica, call: call.clone() }).await
    }

    /// Installs another system over this one, until [`Self::restore`]. Returns its parts that do
    /// not really run, or says how the upgrade has failed.
    pub async fn upgrade(&self, next: DeployRequest) -> Result<Result<Vec<String>, String>, Error> {
        Self::require(self.summary.knows_replicas, "`upgrade`")?;
        self.is_upgraded.store(true, Ordering::SeqCst);
        let outcome: Result<Summary, String> = self.ask(Query::Upgrade(Box::new(next))).await?;
        Ok(outcome.map(|Summary { processes, simulated, .. }| {
            *locked(&self.processes) = processes;
            simulated
        }))
    }

    pub fn is_upgraded(&self) -> bool {
        self.is_upgraded.load(Ordering::SeqCst)
    }

    /// Like [`Self::died`], for the upgraded system.
    pub async fn upgrade_died(&self) -> Error {
        self.supervisor.failure(&Request::System(Query::UpgradeDied)).await
    }

    /// Removes the upgraded system, and deploys the first one anew.
    pub async fn restore(&self) -> Result<(), Error> {
        self.ask::<()>(Query::Restore).await?;
        *locked(&self.processes) = self.summary.processes.clone();
        self.is_upgraded.store(false, Ordering::SeqCst);
        Ok(())
    }

    /// Ends the lease. For the last user this returns when the system has been removed, unless
    /// `--keep` leaves it or it is about to go with its cluster. An error means that cleanup was
    /// blocked.
    pub async fn release(mut self) -> Result<(), Error> {
        let released = self.connection.ask(&Request::Release, &Progress::hidden()).await;
        released.map_err(|error| self.supervisor.gone(&error))?
    }
}
