//! The protocol between runs and their supervisor. Messages are lines of JSON, and each connection
//! carries one request.
//!
//! Whatever a request acquires is held until the connection ends, or until [`Request::Release`]
//! follows on it. That is answered when the cleanup that it causes has finished.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;

use crate::format::system::{Disruption, HttpCall, LogLine, OldLease, RestartUntil};
use crate::support::error::Error;
use crate::support::json_lines::{Incoming, Outgoing};
use crate::support::progress::Progress;
use crate::support::{json_lines, secrets};
use crate::system::LogCursor;
use crate::system::request::DeployRequest;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Takes a lease on the cluster. It is answered with [`Leased`].
    Lease {
        keep: bool,
    },
    /// Waits for a turn to run a case.
    Turn {
        alone: bool,
    },
    /// Deploys a system, or joins the one that is deployed. It is answered with a `Summary`.
    Deploy(Box<DeployRequest>),
    /// Asks about the deployed system. Only a run that is using the system sends this.
    System(Query),
    /// Waits until the cluster breaks, and is answered with the error.
    Broken,
    Release,
    /// Takes the cluster down, and is answered when it is gone. Every release must understand this
    /// request, so that it can remove the clusters of any other.
    Down,
}

/// The file in the cluster's directory in which the supervisor leaves the system's log before it
/// answers [`Request::Deploy`] with an error. A release that does not know of it is not disturbed by
/// a file, as it would be by a new kind of message.
pub(super) fn failure_log(dir: &Path, request: &DeployRequest) -> PathBuf {
    dir.join(format!("failed-{}.log", request.fingerprint))
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Query {
    /// Waits until a process dies or the cluster breaks, and is answered with the error.
    Died,
    /// Asks whether a process has died. It is answered at once, with the cause if one has.
    Death,
    /// Asks for the end of the log, as each row does first. So that no row starts on what another
    /// has upgraded, this also does what [`Self::Restore`] does.
    LogEnd,
    /// Reads the log. It is answered with an [`Excerpt`].
    Log { from: LogCursor, wait: bool },
    /// Reads a process's metrics. It is answered with a `Scrape` for each replica.
    Scrape { process: String },
    /// Older builds use this in place of `Scrape`. It is answered with the texts of all replicas
    /// joined into one, or with none.
    Metrics { process: String },
    Restart {
        process: String,
        #[serde(default)]
        replica: Option<String>,
        until: RestartUntil,
        /// An older supervisor does not know this, and lets the Lease expire.
        #[serde(default)]
        lease: OldLease,
        timeout: Duration,
    },
    /// Lets a process or one replica exit, for as long as the connection stays open.
    PermitExits {
        process: String,
        #[serde(default)]
        replica: Option<String>,
    },
    /// Waits until a process that may have exited is ready, and its webhooks are proved.
    Recover { process: String, timeout: Duration },
    /// It is answered with each `Replica` of the system.
    Replicas { with_leases: bool },
    /// Takes a replica or a whole process out of service, for as long as the connection stays open.
    Disrupt { process: String, replica: Option<String>, how: Disruption },
    /// Sends a request to a replica that the supervisor runs.
    Http { process: String, replica: String, call: HttpCall },
    /// Installs another system over this one. It is answered with a `Summary`, or with how the
    /// upgrade has failed. From then on, `Died` waits for the restored system.
    Upgrade(Box<DeployRequest>),
    /// Like `Died`, for the upgraded system.
    UpgradeDied,
    /// Removes the system and deploys it anew, if it has been upgraded.
    Restore,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Excerpt {
    pub lines: Vec<LogLine>,
    pub end: LogCursor,
    /// The secrets that the system was given. They must be hidden wherever the lines are shown.
    pub secrets: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Leased {
    pub provider: crate::cluster::Provider,
    pub capabilities: BTreeSet<crate::cluster::Capability>,
    /// This is false if the supervisor is of a release that ran no pods on `local`.
    #[serde(default)]
    pub runs_pods: bool,
}

/// What became of the cluster when a lease ended.
#[derive(Serialize, Deserialize)]
pub(super) struct Released {
    /// Whether the cluster is gone, and the supervisor about to exit.
    pub last: bool,
    /// Why the cluster had stopped, if it had.
    pub broken: Option<Error>,
    pub teardown: Result<(), Error>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply<T> {
    /// A line of progress. Any number of them may come before the answer.
    Stage(String),
    Answer(Result<T, Error>),
}

pub(crate) struct Connection {
    pub incoming: Incoming,
    pub outgoing: Outgoing,
}

impl Connection {
    pub fn new(stream: UnixStream) -> Self {
        let (incoming, outgoing) = json_lines::split(stream);
        Self { incoming, outgoing }
    }

    /// Sends a request and waits for its answer. The outer error means that the supervisor has
    /// gone.
    pub async fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        progress: &Progress,
    ) -> io::Result<Result<T, Error>> {
        self.outgoing.send(request).await?;
        loop {
            match self.incoming.receive().await? {
                Reply::Stage(text) => progress.stage(text),
                Reply::Answer(answer) => return Ok(answer),
            }
        }
    }

    /// Sends the answer. A failure to send is ignored, since a client that has gone needs none.
    pub(super) async fn answer<T: Serialize>(&mut self, answer: Result<T, Error>) {
        // These errors quote logs, and only the supervisor knows the Secrets that the system has
        // mounted.
        let answer = answer.map_err(|error| match error {
            Error::Setup(text) => Error::Setup(secrets::scrub(&text)),
            Error::Unanswered(text) => Error::Unanswered(secrets::scrub(&text)),
            error => error,
        });
        _ = self.outgoing.send(&Reply::Answer(answer)).await;
    }

    /// Waits until the client sends `Release` or disconnects. Returns true for `Release`, which
    /// needs an answer. Cancel-safe.
    pub(super) async fn released(&mut self) -> bool {
        matches!(self.incoming.receive().await, Ok(Request::Release))
    }
}
