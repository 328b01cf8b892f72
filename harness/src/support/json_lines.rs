//! Messages between our own processes, as one line of JSON each on a Unix socket.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

/// Splits a socket into its receiving and its sending half.
pub(crate) fn split(stream: UnixStream) -> (Incoming, Outgoing) {
    let (read, write) = stream.into_split();
    (Incoming(BufReader::new(read).lines()), Outgoing(write))
}

pub(crate) struct Incoming(Lines<BufReader<OwnedReadHalf>>);

pub(crate) struct Outgoing(OwnedWriteHalf);

impl Incoming {
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let line = self.0.next_line().await?.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(serde_json::from_str(&line)?)
    }

    /// Waits for the end of the connection.
    pub async fn closed(&mut self) {
        while let Ok(Some(_)) = self.0.next_line().await {}
    }
}

impl Outgoing {
    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.0.write_all(&line).await
    }
}
