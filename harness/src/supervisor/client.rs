//! How a run finds its supervisor or starts one, and sends it requests.

use std::fs::File;
use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::rpc::{Connection, Released, Request};
use super::state::{State, StateDir};
use super::{HOOKED, MARKER};
use crate::cluster::spec::ClusterSpec;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::exec::tail;
use crate::support::progress::Progress;
use crate::support::timeouts::{self, Scale};

/// What is at a state directory.
pub(crate) enum Found {
    Running(Supervisor, Connection),
    /// No supervisor holds the directory. If the last one recorded why its cluster stopped, that is
    /// given too.
    Stale(LockedDir, Option<String>),
    Nothing,
}

/// A state directory whose lock we hold, so that we may start a supervisor in it or remove it.
pub(crate) struct LockedDir {
    dir: StateDir,
    lock: File,
}

/// The address of a running supervisor. Each request opens a connection of its own.
#[derive(Clone)]
pub(crate) struct Supervisor {
    dir: StateDir,
}

/// Resolves once the supervisor that we started has exited and been reaped.
pub(crate) type Exited = oneshot::Receiver<()>;

/// A run's main connection to its supervisor, on which it holds its lease on the cluster.
pub(super) struct Client {
    pub supervisor: Supervisor,
    pub connection: Connection,
    /// This is set only if this run started the supervisor.
    pub exited: Option<Exited>,
}

impl Client {
    pub fn started_supervisor(&self) -> bool {
        self.exited.is_some()
    }
}

/// Looks for the supervisor of a directory. With `create`, a missing directory is made, and is then
/// reported as stale.
pub(crate) async fn find(dir: &StateDir, create: bool) -> Result<Found, Error> {
    let opening = format!("use {}", dir.path().display());
    let mut backoff = Backoff::up_to(Duration::from_millis(50));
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
                return Ok(Found::Stale(LockedDir { dir: dir.clone(), lock }, reason));
            }
            Ok(None) if let Ok(stream) = tokio::net::UnixStream::connect(dir.socket()).await => {
                return Ok(Found::Running(
                    Supervisor { dir: dir.clone() },
                    Connection::new(stream),
                ));
            }
            // Another run is just starting or removing it.
            _ => backoff.pause().await,
        }
    }
}

/// Removes what a killed supervisor has left. A running supervisor is left alone.
pub(super) async fn remove_stale(dir: &StateDir) -> Result<(), Error> {
    match find(dir, false).await? {
        Found::Stale(locked, _) => locked.remove(),
        Found::Running(..) | Found::Nothing => Ok(()),
    }
}

impl LockedDir {
    /// Starts a supervisor. We connect before it starts, so it notices even if we are killed at
    /// once.
    pub(super) fn start(self, spec: ClusterSpec, runner_pid: Option<i32>) -> Result<Client, Error> {
        let spawned = self.spawn(spec, runner_pid);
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
        let (supervisor, connection) = (Supervisor { dir: self.dir }, Connection::new(stream));
        Ok(Client { supervisor, connection, exited: Some(exit) })
    }

    fn spawn(
        &self,
        spec: ClusterSpec,
        runner_pid: Option<i32>,
    ) -> Result<(tokio::net::UnixStream, duct::Handle), Error> {
        if !HOOKED.load(Ordering::Relaxed) {
            let advice = "run the cases with `seaworthy::test_main`, as the first call in `main`";
            return Err(Error::Setup(format!("this program cannot supervise a cluster: {advice}")));
        }
        self.dir.empty().doing("clear a stale cluster's files")?;
        self.dir.write(&State::new(spec, runner_pid))?;
        let spawn = || -> io::Result<_> {
            let listener = UnixListener::bind(self.dir.socket())?;
            let stream = UnixStream::connect(self.dir.socket())?;
            stream.set_nonblocking(true)?;
            let handle = duct::cmd!(std::env::current_exe()?, MARKER, self.dir.path())
                .env(timeouts::VARIABLE, Scale::current().map_or("1".into(), |it| it.to_string()))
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

    /// Reads the spec from which the supervisor made its cluster.
    pub fn cluster_spec(&self) -> Result<ClusterSpec, Error> {
        Ok(self.dir.read()?.spec)
    }

    /// Makes one request. Whatever the request acquired is held until the returned connection is
    /// dropped.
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

    /// Makes a request that is only ever answered with an error, and waits for that error.
    pub async fn failure(&self, request: &Request) -> Error {
        #[derive(serde::Deserialize)]
        enum Never {}
        let Err(failure) = self.ask::<Never>(request, &Progress::hidden()).await;
        failure
    }

    /// Turns a broken connection into an error that quotes the end of the supervisor's log.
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

/// Sends `Release` or `Down`. If that ends the cluster, this returns when the supervisor has
/// exited. The outer error means that the supervisor was already gone.
pub(crate) async fn leave(
    mut connection: Connection,
    request: &Request,
    exited: Option<Exited>,
) -> io::Result<Result<(), Error>> {
    let Released { last, broken, teardown } =
        match connection.ask(request, &Progress::hidden()).await? {
            Ok(left) => left,
            Err(error) => return Ok(Err(error)),
        };
    if last {
        connection.incoming.closed().await;
        futures::future::OptionFuture::from(exited).await;
    }
    // That the cluster had broken is no error for a caller who asked to take it down.
    Ok(broken.filter(|_| matches!(request, Request::Release)).map_or(teardown, Err))
}
