//! What runs and their supervisor say to each other: lines of JSON, one request a connection.
//!
//! A request that takes hold of something holds it until the connection ends, or until
//! [`Request::Release`] follows, whose answer comes when all that it set off is done.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;

use crate::format::system::{LogLine, RestartUntil};
use crate::support::error::Error;
use crate::support::json_lines::{Incoming, Outgoing};
use crate::support::progress::Progress;
use crate::support::{json_lines, secrets};
use crate::system::LogCursor;
use crate::system::request::DeployRequest;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Holds the cluster. Answered with [`Leased`].
    Lease {
        keep: bool,
    },
    /// Holds the right to run a case.
    Turn {
        alone: bool,
    },
    /// Holds a system. Answered with its `Summary`.
    Deploy(Box<DeployRequest>),
    /// About the system, from a run that holds it.
    System(Query),
    /// Answered, with the error, only when the cluster breaks.
    Broken,
    Release,
    /// Answered when the cluster is gone. Every version must understand this one.
    Down,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Query {
    /// Answered, with the error, only when a process dies or the cluster breaks.
    Died,
    /// Answered at once, with how a process has died if one has.
    Death,
    LogEnd,
    /// Answered with an [`Excerpt`].
    Log {
        from: LogCursor,
        wait: bool,
    },
    /// Answered with a `Scrape` for each replica.
    Scrape {
        process: String,
    },
    /// What older builds have in place of `Scrape`. It is answered with one text, or none.
    Metrics {
        process: String,
    },
    Restart {
        process: String,
        until: RestartUntil,
        timeout: Duration,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Excerpt {
    pub lines: Vec<LogLine>,
    pub end: LogCursor,
    /// What must be hidden wherever the lines are shown.
    pub secrets: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Leased {
    pub provider: crate::cluster::Provider,
    pub capabilities: BTreeSet<crate::cluster::Capability>,
}

/// What became of the cluster when a lease ended.
#[derive(Serialize, Deserialize)]
pub(super) struct Left {
    /// It is gone, and the supervisor is about to exit.
    pub last: bool,
    /// Why the cluster had stopped, if it had.
    pub broken: Option<Error>,
    pub teardown: Result<(), Error>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply<T> {
    /// Progress, ahead of the answer.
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

    /// The outer error means that the supervisor has gone.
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

    /// A peer that has gone needs no answer.
    pub(super) async fn answer<T: Serialize>(&mut self, answer: Result<T, Error>) {
        // These quote logs, and only we know the Secrets that the system has mounted.
        let answer = answer.map_err(|error| match error {
            Error::Setup(text) => Error::Setup(secrets::scrub(&text)),
            Error::Unanswered(text) => Error::Unanswered(secrets::scrub(&text)),
            error => error,
        });
        _ = self.outgoing.send(&Reply::Answer(answer)).await;
    }

    /// Waits until the peer lets go, and tells whether it waits for an answer. Cancel-safe.
    pub(super) async fn released(&mut self) -> bool {
        matches!(self.incoming.receive().await, Ok(Request::Release))
    }
}
