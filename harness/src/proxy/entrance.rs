//! The listeners through which replicas reach the proxy. Each has its own, so that its messages can
//! be told apart, and it can be cut off alone.

use std::{io, net::Ipv4Addr, sync::Arc};

use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    runtime::Handle,
    sync::watch,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::relay::{BoxError, Relay};
use super::{Connections, Sender};

#[derive(Clone)]
pub(crate) struct Entrance {
    pub(super) acceptor: TlsAcceptor,
    /// The certificate authority that a client must trust, as PEM.
    pub certificate: String,
    pub(super) relay: Arc<Relay>,
    pub(super) tasks: Handle,
}

/// The connection of one replica to the proxy.
#[derive(Clone)]
pub(crate) struct Link {
    pub sender: Sender,
    /// While this is true, its connections are closed and no request of its gets through.
    pub is_cut: watch::Receiver<bool>,
}

impl Entrance {
    /// Serves a port of loopback until the handle is dropped, and returns its URL too.
    pub(crate) fn listen(&self, link: Link) -> io::Result<(String, AbortOnDropHandle<()>)> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let listener = socket.listen(1024)?.into_std()?;
        Ok((format!("https://{}", listener.local_addr()?), self.serve(listener, link)?))
    }

    /// Serves a non-blocking listener until the result is dropped.
    pub(crate) fn serve(
        &self,
        listener: std::net::TcpListener,
        link: Link,
    ) -> io::Result<AbortOnDropHandle<()>> {
        let entrance = Arc::new(self.clone());
        self.accept(listener, move |stream| entrance.clone().serve_connection(stream, link.clone()))
    }

    pub(super) fn accept<F: Future<Output = ()> + Send + 'static>(
        &self,
        listener: std::net::TcpListener,
        serve: impl Fn(TcpStream) -> F + Send + 'static,
    ) -> io::Result<AbortOnDropHandle<()>> {
        let _entered = self.tasks.enter();
        let listener = TcpListener::from_std(listener)?;
        Ok(AbortOnDropHandle::new(self.tasks.spawn(async move {
            let mut connections = Connections::default();
            loop {
                let accepted = listener.accept().await;
                let serving = accepted.map(|(stream, _)| serve(stream));
                connections.add(serving).await;
            }
        })))
    }

    async fn serve_connection(self: Arc<Self>, stream: TcpStream, link: Link) {
        let mut is_cut = link.is_cut.clone();
        let served = serve(stream, self.acceptor.clone(), self.relay.clone(), link);
        tokio::select! {
            biased;
            _ = is_cut.wait_for(|is_cut| *is_cut) => {}
            served = served => if let Err(error) = served {
                tracing::debug!("a connection to the API proxy ended: {error}");
            },
        }
    }
}

async fn serve(
    stream: TcpStream,
    acceptor: TlsAcceptor,
    relay: Arc<Relay>,
    link: Link,
) -> Result<(), BoxError> {
    stream.set_nodelay(true)?;
    let stream = TokioIo::new(acceptor.accept(stream).await?);
    let service = service_fn(move |request| relay.clone().handle(request, link.clone()));
    auto::Builder::new(TokioExecutor::new()).serve_connection_with_upgrades(stream, service).await
}
