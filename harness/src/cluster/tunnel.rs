//! Stands in for the pod network. The API server sends everything that it would dial inside the
//! cluster here, as HTTP CONNECT, and it leads only to the addresses that have a route.

use std::collections::{BTreeMap, HashMap};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::BoxFuture;
use tokio::io::{self, AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio_util::sync::CancellationToken;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Opens connections to the ports behind one address of the cluster.
pub(crate) trait Connect: Send + Sync {
    fn connect(&self, port: u16) -> BoxFuture<'_, io::Result<Box<dyn Stream>>>;

    /// Returns the host and the port that are really dialled.
    fn describe(&self, port: u16) -> String;
}

/// Where a host process really listens.
#[derive(Clone, Debug)]
pub(crate) struct Backend {
    pub(crate) ip: Ipv4Addr,
    /// Container ports that the process serves under another number.
    pub(crate) ports: BTreeMap<u16, u16>,
}

impl Backend {
    pub(crate) fn address(&self, port: u16) -> SocketAddrV4 {
        SocketAddrV4::new(self.ip, self.ports.get(&port).copied().unwrap_or(port))
    }
}

impl Connect for Backend {
    fn connect(&self, port: u16) -> BoxFuture<'_, io::Result<Box<dyn Stream>>> {
        Box::pin(async move {
            let stream = TcpStream::connect(self.address(port)).await?;
            stream.set_nodelay(true)?;
            Ok(Box::new(stream) as Box<dyn Stream>)
        })
    }

    fn describe(&self, port: u16) -> String {
        self.address(port).to_string()
    }
}

type Table = HashMap<Ipv4Addr, (Arc<dyn Connect>, CancellationToken)>;

/// The table of the addresses that the API server can reach.
#[derive(Clone, Default)]
pub(crate) struct Routes(Arc<Mutex<Table>>);

/// One entry of the table. Dropping it removes the entry and closes its connections, which the API
/// server would otherwise reuse.
pub(crate) struct Route {
    routes: Routes,
    pod: Ipv4Addr,
}

impl Drop for Route {
    fn drop(&mut self) {
        if let Some((_, tunnels)) = self.routes.table().remove(&self.pod) {
            tunnels.cancel();
        }
    }
}

impl Routes {
    pub(crate) fn open(&self, pod: Ipv4Addr, backend: Arc<dyn Connect>) -> Route {
        self.table().insert(pod, (backend, CancellationToken::new()));
        Route { routes: self.clone(), pod }
    }

    /// Serves the API server until accepting fails.
    pub(crate) async fn serve(self, listener: UnixListener) -> io::Error {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(self.clone().forward(stream))),
                Err(error) => return error,
            }
        }
    }

    async fn forward(self, stream: UnixStream) -> io::Result<()> {
        let mut client = BufReader::new(stream);
        let mut lines = (&mut client).lines();
        let request = lines.next_line().await?.unwrap_or_default();
        while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}

        let target = request.split(' ').nth(1).and_then(|target| target.parse().ok());
        let route = target.and_then(|target: SocketAddrV4| {
            let (backend, closed) = self.table().get(target.ip())?.clone();
            Some((backend, target.port(), closed))
        });
        let Some((backend, port, closed)) = route else {
            return refuse(client, "connection refused: no route leads to that pod").await;
        };
        let mut server = match backend.connect(port).await {
            Ok(server) => server,
            Err(error) => {
                let reason = format!("{} at {}", error.kind(), backend.describe(port));
                return refuse(client, &reason).await;
            }
        };
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        closed.run_until_cancelled(io::copy_bidirectional(&mut client, &mut server)).await;
        Ok(())
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Refuses a connection. The reason goes in the status text, because the API server quotes that in
/// the error that its own client gets.
async fn refuse(mut client: BufReader<UnixStream>, reason: &str) -> io::Result<()> {
    client.write_all(format!("HTTP/1.1 502 {reason}\r\nContent-Length: 0\r\n\r\n").as_bytes()).await
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;

    use super::*;

    async fn connect(routes: &Routes, target: &str) -> (String, BufReader<UnixStream>) {
        let (client, server) = UnixStream::pair().unwrap();
        tokio::spawn(routes.clone().forward(server));
        let mut client = BufReader::new(client);
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n");
        client.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(client.read_line(&mut head).await.unwrap(), 0);
        }
        (head, client)
    }

    #[tokio::test]
    async fn only_routed_addresses_are_dialled_and_tunnels_end_with_their_route() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let routes = Routes::default();
        let (head, _) = connect(&routes, &address.to_string()).await;
        assert!(head.starts_with("HTTP/1.1 502 connection refused"), "{head}");

        let backend = Backend { ip: Ipv4Addr::LOCALHOST, ports: [(9443, address.port())].into() };
        let route = routes.open(Ipv4Addr::new(192, 0, 2, 1), Arc::new(backend));
        let (head, mut tunnel) = connect(&routes, "192.0.2.1:9443").await;
        assert!(head.starts_with("HTTP/1.1 200"), "{head}");
        let (mut served, _) = listener.accept().await.unwrap();
        served.write_u8(7).await.unwrap();
        assert_eq!(tunnel.read_u8().await.unwrap(), 7);

        drop(route);
        assert_eq!(tunnel.read(&mut [0]).await.unwrap(), 0);
        assert!(connect(&routes, "192.0.2.1:9443").await.0.contains("502"));
    }
}
