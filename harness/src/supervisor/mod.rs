//! The process that owns a cluster and the system on it, so that both can outlive one command and
//! are still undone when that command is killed.

mod acquire;
pub(crate) mod client;
pub(crate) mod cluster_lease;
mod deployed;
mod leases;
mod query;
pub(crate) mod rpc;
mod serve;
pub(crate) mod state;
pub(crate) mod system_handle;
mod system_slot;

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{Pid, test_kill_process};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::task::TaskTracker;

use crate::cluster::backend::Backend;
use crate::cluster::binaries::launcher;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::exec::reaper;
use crate::support::timeouts::{self, Scale};
use crate::system::containers::sandbox;
use leases::{Lease, Leases};
use rpc::{Connection, Released};
use serve::Server;
use state::{State, StateDir};

/// Tells the executable to act as a supervisor. It is an argument because the supervisor's own
/// children would inherit an environment variable.
const MARKER: &str = "--seaworthy-supervisor";

static HOOKED: AtomicBool = AtomicBool::new(false);

/// Becomes a supervisor, a reaper, a pod's sandbox or a tool's launcher and never returns, if this
/// process was started as one. Call it first in `main`.
pub fn supervise_if_asked() {
    HOOKED.store(true, Ordering::Relaxed);
    let mut args = std::env::args_os().skip(1);
    let role = args.next().unwrap_or_default();
    if role == reaper::MARKER {
        std::process::exit(reaper::main().is_err().into());
    }
    if role == sandbox::MARKER {
        let outcome = sandbox::main(args).inspect_err(|error| eprintln!("{error}"));
        std::process::exit(outcome.is_err().into());
    }
    if role == launcher::MARKER {
        launcher::main(args);
    }
    let Some(dir) = args.next().filter(|_| role == MARKER) else { return };
    let outcome = start(StateDir::at(dir.into()));
    if let Err(error) = &outcome {
        eprintln!("{error}");
    }
    std::process::exit(outcome.is_err().into());
}

/// Runs the supervisor. The run that starts it passes the listening socket as standard input, and
/// the directory's lock as standard output.
fn start(dir: StateDir) -> Result<(), Error> {
    // A session of our own keeps us from the terminal's signals, and from a test runner that kills
    // its process group.
    rustix::process::setsid().doing("start a session")?;
    let scale = std::env::var(timeouts::VARIABLE).ok().and_then(|it| it.parse::<Scale>().ok());
    scale.inspect(|scale| scale.apply());
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).doing("adopt orphans")?;
    trace();
    let runtime = tokio::runtime::Runtime::new().doing("start threads")?;
    let outcome = runtime.block_on(async {
        let listener = (std::io::stdin().as_fd().try_clone_to_owned())
            .map(std::os::unix::net::UnixListener::from)
            .and_then(|listener| listener.set_nonblocking(true).map(|()| listener))
            .and_then(UnixListener::from_std)
            .doing("take over the socket")?;
        let mut state = dir.read()?;
        state.supervisor = Some(std::process::id());
        dir.write(&state)?;
        supervise(listener, dir, state).await
    });
    runtime.shutdown_background();
    outcome
}

async fn supervise(listener: UnixListener, dir: StateDir, state: State) -> Result<(), Error> {
    let leases = Arc::new(Leases::default());
    let server = Arc::new(Server::new(leases.clone(), state.runner_pid.is_some()));
    let handlers = TaskTracker::new();
    if let Some(runner) = state.runner_pid.and_then(Pid::from_raw)
        && let Some(lease) = leases.take()
    {
        tokio::spawn(hold_while_alive(runner, lease));
    }
    shut_down_on_signals(&leases)?;

    let accept = async {
        let mut backoff = Backoff::up_to(Duration::from_secs(1));
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let Some(lease) = leases.take() else { continue };
                    handlers.spawn(server.clone().serve(Connection::new(stream), lease));
                }
                // We have probably run out of file descriptors, and clients that disconnect will
                // free some.
                Err(_) => backoff.pause().await,
            }
        }
    };
    let mut backend = None;
    let live = async {
        let failure = match Backend::boot(&state.spec, dir.path(), &server.progress()).await {
            Ok((booted, cluster)) => {
                server.booted(cluster);
                backend.insert(booted).run().await
            }
            Err(failure) => failure,
        };
        tracing::warn!("{failure}");
        server.broke(failure);
    };
    // The first run is connected already. Accepting it before the boot ensures that it hears of a
    // boot that fails at once.
    let first = listener.accept().await.doing("accept the first run")?.0;
    if let Some(lease) = leases.take() {
        handlers.spawn(server.clone().serve(Connection::new(first), lease));
    }
    leases.closing.run_until_cancelled(futures::future::join(accept, live)).await;

    handlers.close();
    handlers.wait().await;
    tear_down(&server, &leases, backend, &dir, state).await
}

/// Makes SIGTERM, SIGINT and SIGHUP take the cluster down in good order.
fn shut_down_on_signals(leases: &Arc<Leases>) -> Result<(), Error> {
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        let (mut signals, leases) = (signal(kind).doing("handle signals")?, leases.clone());
        tokio::spawn(async move {
            signals.recv().await;
            leases.down(None);
        });
    }
    Ok(())
}

/// Removes the system, the cluster and its directory, and answers the runs that wait for that.
async fn tear_down(
    server: &Server,
    leases: &Leases,
    backend: Option<Backend>,
    dir: &StateDir,
    mut state: State,
) -> Result<(), Error> {
    let mut outcome = server.system_slot.clear(!state.spec.provider().traits().is_ours).await;
    if let Some(backend) = backend {
        outcome = outcome.and(backend.stop().await);
    }
    let cleared = match server.failure() {
        // The state file stays, to tell the next run what became of its kept cluster.
        Some(failure) if leases.is_kept() => {
            state.failure = Some(failure.to_string());
            dir.write(&state)
        }
        _ => dir.remove(),
    };
    let outcome = outcome.and(cleared);
    for mut connection in leases.waiting() {
        connection
            .answer(Ok(Released {
                last: true,
                broken: server.failure(),
                teardown: outcome.clone(),
            }))
            .await;
        // The connection stays open until we exit, which is how the client learns that we have.
        std::mem::forget(connection);
    }
    outcome
}

/// Holds a lease for as long as `runner` lives.
async fn hold_while_alive(runner: Pid, _lease: Lease) {
    let mut backoff = Backoff::up_to(Duration::from_millis(100));
    while test_kill_process(runner).is_ok() {
        backoff.pause().await;
    }
}

/// Logs Seaworthy's own events only. Those of libraries can hold whole objects, including Secrets.
fn trace() {
    use tracing_subscriber::prelude::*;
    let ours = tracing_subscriber::filter::Targets::new();
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
        .with(ours.with_target("seaworthy", tracing::Level::DEBUG))
        .init();
}
