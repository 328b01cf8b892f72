//! Holds, fails and records a system's API traffic.
//!
//! The [`Proxy`] runs in the supervisor and knows no rules. It works like a debugger: a case opens
//! a [`Session`] on its control socket and sets breakpoints, and the proxy pauses at each and asks
//! what to do. So a rule can use all that the case knows, and it cannot outlive the case's process.

mod body;
mod call;
mod identity;
mod protobuf;
mod relay;
mod rule;
mod session;
mod sessions;
mod status;
mod streaming_list;
mod watch;
mod wire;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream, UnixListener},
    runtime::{Builder, Handle, Runtime},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
pub(crate) use call::{Call, Selector, Verb};
pub(crate) use identity::Identity;
use relay::Relay;
pub(crate) use rule::{Armed, Effect, Filter, Rule};
pub(crate) use session::{Exchange, Record, RuleId, Session};
use sessions::Sessions;
pub(crate) use wire::{Action, Message, Point, Scope};

/// The proxy through which one system reaches the API server. It stops when dropped.
pub(crate) struct Proxy {
    address: SocketAddr,
    certificate: String,
    socket: PathBuf,
    entrance: Entrance,
    _thread: Thread,
}

/// Serves further listeners as the proxy's own.
#[derive(Clone)]
pub(crate) struct Entrance {
    acceptor: TlsAcceptor,
    relay: Arc<Relay>,
    tasks: Handle,
}

impl Entrance {
    /// Serves a non-blocking listener until the result is dropped.
    pub(crate) fn serve(
        &self,
        listener: std::net::TcpListener,
    ) -> io::Result<AbortOnDropHandle<()>> {
        let _entered = self.tasks.enter();
        let (listener, Self { acceptor, relay, .. }) =
            (TcpListener::from_std(listener)?, self.clone());
        Ok(AbortOnDropHandle::new(self.tasks.spawn(async move {
            let mut connections = Connections::default();
            loop {
                let accepted = listener.accept().await;
                let serve = |(stream, _)| serve(stream, acceptor.clone(), relay.clone());
                connections.add(accepted.map(serve)).await;
            }
        })))
    }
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
    /// Listens on loopback for the system, and on `socket` for cases.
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
        let listener = listen().doing("listen for the API proxy")?;
        let address = listener.local_addr().doing("listen for the API proxy")?;
        let control =
            UnixListener::bind(socket).doing(format_args!("listen on {}", socket.display()))?;

        let entrance = Entrance { acceptor, relay, tasks: tasks.clone() };
        let serving = listener.into_std().and_then(|listener| entrance.serve(listener));
        serving.doing("listen for the API proxy")?.detach();
        tasks.spawn(async move {
            let mut connections = Connections::default();
            loop {
                let accepted = control.accept().await;
                connections
                    .add(accepted.map(|(stream, _)| sessions.clone().serve_session(stream)))
                    .await;
            }
        });
        Ok(Self { address, certificate, socket: socket.into(), entrance, _thread: thread })
    }

    pub(crate) fn entrance(&self) -> Entrance {
        self.entrance.clone()
    }

    /// Where a case opens its [`Session`].
    pub(crate) fn socket(&self) -> &Path {
        &self.socket
    }

    /// The `server` of the system's kubeconfig.
    pub(crate) fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// The certificate authority of the system's kubeconfig, as PEM.
    pub(crate) fn certificate(&self) -> &str {
        &self.certificate
    }
}

fn listen() -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    socket.listen(1024)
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

async fn serve(stream: TcpStream, acceptor: TlsAcceptor, relay: Arc<Relay>) {
    let served: Result<(), relay::BoxError> = async {
        stream.set_nodelay(true)?;
        let stream = TokioIo::new(acceptor.accept(stream).await?);
        let service = service_fn(move |request| relay.clone().handle(request));
        auto::Builder::new(TokioExecutor::new())
            .serve_connection_with_upgrades(stream, service)
            .await
    }
    .await;
    if let Err(error) = served {
        tracing::debug!("a connection to the API proxy ended: {error}");
    }
}
