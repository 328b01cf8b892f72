//! Holds, fails and records a system's API traffic.
//!
//! The [`Proxy`] runs in the supervisor and knows no rules. It works like a debugger: a case opens
//! a [`Session`] on its control socket and sets breakpoints, and the proxy pauses at each and asks
//! what to do. So a rule can use all that the case knows, and it cannot outlive the case's process.

mod body;
mod call;
mod entrance;
mod identity;
mod leases;
mod protobuf;
mod relay;
mod rule;
mod session;
mod sessions;
mod shared;
mod stale_list;
mod status;
mod streaming_list;
mod upstream;
mod watch;
mod wire;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use kube::api::ObjectMeta;
use tokio::{
    net::UnixListener,
    runtime::{Builder, Runtime},
    task::JoinSet,
};

use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
pub(crate) use body::LEADER;
pub(crate) use call::{Call, Selector, Verb};
pub(crate) use entrance::{Entrance, Link};
pub(crate) use identity::Identity;
use relay::Relay;
pub(crate) use rule::{Armed, Effect, Filter, Rule};
pub(crate) use session::{Exchange, Record, RuleId, Session};
use sessions::Sessions;
pub(crate) use shared::{BoundPod, SharedPort};
pub(crate) use wire::{Action, Message, Point, Scope, Sender};

/// The proxy through which one system reaches the API server. It stops when dropped.
pub(crate) struct Proxy {
    socket: PathBuf,
    entrance: Entrance,
    _thread: Thread,
}

/// A runtime with one thread, so that a request passes from task to task without waking another
/// thread.
struct Thread(Option<Runtime>);

impl Drop for Thread {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Proxy {
    /// Listens on `socket` for cases. Each replica gets a listener from the [`Entrance`].
    ///
    /// Each request carries its sender's own token. The credentials in `upstream` serve only with
    /// `streams_lists`, which makes the proxy answer streaming lists in the server's place.
    pub(crate) fn start(
        upstream: &kube::Config,
        socket: &Path,
        identity: Identity,
        streams_lists: bool,
    ) -> Result<Self, Error> {
        let sessions = Arc::new(Sessions::default());
        let relay = Arc::new(Relay::new(upstream, sessions.clone(), streams_lists)?);
        let Identity { acceptor, authority: certificate } = identity;
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.doing("start the API proxy's thread")?;
        let (tasks, thread) = (runtime.handle().clone(), Thread(Some(runtime)));
        let _entered = tasks.enter();
        let control =
            UnixListener::bind(socket).doing(format_args!("listen on {}", socket.display()))?;

        let entrance = Entrance { acceptor, certificate, relay, tasks: tasks.clone() };
        tasks.spawn(async move {
            let mut connections = Connections::default();
            loop {
                let accepted = control.accept().await;
                connections
                    .add(accepted.map(|(stream, _)| sessions.clone().serve_session(stream)))
                    .await;
            }
        });
        Ok(Self { socket: socket.into(), entrance, _thread: thread })
    }

    pub(crate) fn entrance(&self) -> Entrance {
        self.entrance.clone()
    }

    /// Where a case opens its [`Session`].
    pub(crate) fn socket(&self) -> &Path {
        &self.socket
    }

    /// Returns the replica that has written this revision of a Lease, and when, if one has.
    pub(crate) fn author_of(&self, lease: &ObjectMeta) -> Option<(Sender, SystemTime)> {
        self.entrance.relay.lease_writes.author(lease)
    }
}

/// The tasks of one listener, which end with it.
#[derive(Default)]
struct Connections(JoinSet<()>);

impl Connections {
    async fn add(&mut self, accepted: io::Result<impl Future<Output = ()> + Send + 'static>) {
        while self.0.try_join_next().is_some() {}
        match accepted {
            Ok(connection) => drop(self.0.spawn(connection)),
            Err(error) => {
                // The likely cause is a lack of file descriptors, and trying again at once would
                // spin.
                tracing::warn!("the API proxy cannot accept a connection: {error}");
                Backoff::up_to(Duration::from_millis(100)).pause().await;
            }
        }
    }
}
