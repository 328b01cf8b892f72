//! A run's side: finding its supervisor, or starting one.

use std::fs::File;
use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::rpc::{Connection, Left, Request};
use super::state::{State, StateDir};
use super::{HOOKED, MARKER};
use crate::cluster::spec::ClusterSpec;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::exec::tail;
use crate::support::progress::Progress;

/// What is at a state directory.
pub(crate) enum Found {
    Running(Supervisor, Connection),
    /// The record of a cluster whose supervisor has gone, with the reason if it left one.
    Stale(Vacancy, Option<String>),
    Nothing,
}

/// The right to start a supervisor in a directory, or to remove it.
pub(crate) struct Vacancy {
    dir: StateDir,
    lock: File,
}

/// The way to a running supervisor.
#[derive(Clone)]
pub(crate) struct Supervisor {
    dir: StateDir,
}

/// Resolves once the supervisor that we started has exited and been reaped.
pub(crate) type Exited = oneshot::Receiver<()>;

/// With `create`, a directory that is missing is made, and then found as stale.
pub(crate) async fn find(dir: &StateDir, create: bool) -> Result<Found, Error> {
    let opening = format!("use {}", dir.path().display());
    let mut pace = Backoff::up_to(Duration::from_millis(50));
    loop {
        if create {
            dir.create().doing(&opening)?;
        }
        match dir.lock() {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(error).doing(opening);
            }
            Err(_) if !create => return Ok(Found::Nothing),
            Ok(Some(lock)) => {
                let reason = dir.read().ok().and_then(|state| state.failure);
                return Ok(Found::Stale(Vacancy { dir: dir.clone(), lock }, reason));
            }
            Ok(None) if let Ok(stream) = tokio::net::UnixStream::connect(dir.socket()).await => {
                return Ok(Found::Running(
                    Supervisor { dir: dir.clone() },
                    Connection::new(stream),
                ));
            }
            // Another run is just starting or removing it.
            _ => pace.pause().await,
        }
    }
}

impl Vacancy {
    /// Starts a supervisor. Our connection to it exists first, so it cannot miss our death.
    pub fn start(
        self,
        plan: ClusterSpec,
        outlasts: Option<i32>,
    ) -> Result<(Supervisor, Connection, Exited), Error> {
        let spawned = self.spawn(plan, outlasts);
        if spawned.is_err() {
            _ = self.dir.remove();
        }
        let (stream, handle) = spawned?;
        let (exited, exit) = oneshot::channel();
        let dir = self.dir.clone();
        std::thread::spawn(move || {
            dir.sweep_beside();
            _ = handle.wait();
            _ = exited.send(());
        });
        Ok((Supervisor { dir: self.dir }, Connection::new(stream), exit))
    }

    fn spawn(
        &self,
        plan: ClusterSpec,
        outlasts: Option<i32>,
    ) -> Result<(tokio::net::UnixStream, duct::Handle), Error> {
        if !HOOKED.load(Ordering::Relaxed) {
            let advice = "call `seaworthy::supervise_if_asked()` at the top of `main`";
            return Err(Error::Setup(format!("this program cannot supervise a cluster: {advice}")));
        }
        self.dir.empty().doing("clear a stale cluster's files")?;
        self.dir.write(&State::new(plan, outlasts))?;
        let spawn = || -> io::Result<_> {
            let listener = UnixListener::bind(self.dir.socket())?;
            let stream = UnixStream::connect(self.dir.socket())?;
            stream.set_nonblocking(true)?;
            let handle = duct::cmd!(std::env::current_exe()?, MARKER, self.dir.path())
                .stdin_file(listener)
                .stdout_file(self.lock.try_clone()?)
                .stderr_path(self.dir.log())
                .unchecked()
                .start()?;
            Ok((tokio::net::UnixStream::from_std(stream)?, handle))
        };
        spawn().doing("start the supervisor")
    }

    pub fn remove(self) -> Result<(), Error> {
        self.dir.remove()
    }
}

impl Supervisor {
    pub fn dir(&self) -> &StateDir {
        &self.dir
    }

    /// How its cluster was asked for.
    pub fn plan(&self) -> Result<ClusterSpec, Error> {
        Ok(self.dir.read()?.plan)
    }

    /// Makes one request. The connection holds whatever the request took.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        request: &Request,
        progress: &Progress,
    ) -> Result<(T, Connection), Error> {
        let stream = tokio::net::UnixStream::connect(self.dir.socket()).await;
        let mut connection = Connection::new(stream.map_err(|error| self.gone(&error))?);
        let answer = connection.ask(request, progress).await.map_err(|error| self.gone(&error))?;
        Ok((answer?, connection))
    }

    /// Makes a request that has no good answer.
    pub async fn failure(&self, request: &Request) -> Error {
        #[derive(serde::Deserialize)]
        enum Never {}
        let Err(failure) = self.ask::<Never>(request, &Progress::hidden()).await;
        failure
    }

    /// Explains a broken connection.
    pub fn gone(&self, error: &io::Error) -> Error {
        let log = std::fs::read_to_string(self.dir.log()).unwrap_or_default();
        let notable: Vec<_> = log.lines().filter(|line| !line.contains(" DEBUG ")).collect();
        Error::Setup(match tail(&notable.join("\n"), 10) {
            _ if error.kind() == io::ErrorKind::InvalidData => {
                format!(
                    "cannot understand the cluster's supervisor, which another build may have started: {error}"
                )
            }
            log if log.is_empty() => "the cluster's supervisor has gone".to_owned(),
            log => format!("the cluster's supervisor has gone; its log ends:\n{log}"),
        })
    }
}

/// Sends `Release` or `Down`. If that ends the cluster, returns when the supervisor has exited.
/// The outer error means that it had gone before.
pub(crate) async fn leave(
    mut connection: Connection,
    request: &Request,
    exited: Option<Exited>,
) -> io::Result<Result<(), Error>> {
    let Left { last, broken, teardown } = match connection.ask(request, &Progress::hidden()).await?
    {
        Ok(left) => left,
        Err(error) => return Ok(Err(error)),
    };
    if last {
        connection.incoming.closed().await;
        futures::future::OptionFuture::from(exited).await;
    }
    // Whoever takes a cluster down does not mind that it was broken.
    Ok(broken.filter(|_| matches!(request, Request::Release)).map_or(teardown, Err))
}
