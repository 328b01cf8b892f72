//! Collects a program's standard output and standard error, in bounded memory and without a file.

use std::fs::File;
use std::io::{self, PipeWriter, Read};
use std::process::ExitStatus;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use super::Output;

/// How much is kept of the end of an output that is past its limit.
const TAIL: usize = 64 << 10;
/// The size of the final read. It is more than a pipe holds, so that read gets all that was written
/// before it.
const ROUND: u64 = 2 << 20;

pub(super) struct Capture {
    stdout: Stream,
    stderr: Stream,
}

struct Stream {
    pipe: Receiver,
    text: Text,
}

struct Text {
    bytes: Vec<u8>,
    limit: usize,
    is_cut: bool,
}

impl Capture {
    /// Returns the capture, and the pipes to give the program as standard output and standard
    /// error.
    pub fn new(limit: usize) -> io::Result<(Self, PipeWriter, PipeWriter)> {
        let ((stdout, stdout_end), (stderr, stderr_end)) =
            (Stream::new(limit)?, Stream::new(limit)?);
        Ok((Self { stdout, stderr }, stdout_end, stderr_end))
    }

    /// Reads until the program has ended. It does not wait for the pipes to close, since a
    /// background process may keep them open.
    pub async fn until(
        mut self,
        ended: impl Future<Output = io::Result<ExitStatus>>,
    ) -> io::Result<Output> {
        let mut ended = std::pin::pin!(ended);
        let status = tokio::select! {
            status = &mut ended => status?,
            read = async { tokio::try_join!(self.stdout.follow(), self.stderr.follow()) } => {
                read?;
                ended.await?
            }
        };
        let (stdout, stderr) = (self.stdout.finish()?, self.stderr.finish()?);
        let is_cut = stdout.is_cut || stderr.is_cut;
        Ok(Output { status, stdout: stdout.into_string(), stderr: stderr.into_string(), is_cut })
    }
}

impl Stream {
    fn new(limit: usize) -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let text = Text { bytes: Vec::new(), limit, is_cut: false };
        Ok((Self { pipe: Receiver::from_owned_fd(reader.into())?, text }, writer))
    }

    async fn follow(&mut self) -> io::Result<()> {
        let mut chunk = Vec::with_capacity(TAIL);
        while self.pipe.read_buf(&mut chunk).await? > 0 {
            self.text.push(&chunk);
            chunk.clear();
        }
        Ok(())
    }

    /// Takes what is in the pipe now. The rest is discarded, so that no writer blocks or gets
    /// SIGPIPE.
    fn finish(mut self) -> io::Result<Text> {
        // tokio's record of whether a pipe is readable can lag, so this reads the pipe directly.
        let (pipe, mut rest) = (File::from(self.pipe.into_nonblocking_fd()?), Vec::new());
        match (&pipe).take(ROUND).read_to_end(&mut rest) {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ => self.text.push(&rest),
        }
        let mut pipe = Receiver::from_file(pipe)?;
        tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        Ok(self.text)
    }
}

impl Text {
    fn push(&mut self, chunk: &[u8]) {
        self.bytes.extend_from_slice(chunk);
        if self.bytes.len() > self.limit {
            self.bytes = self.bytes.split_off(self.bytes.len().saturating_sub(TAIL));
            (self.limit, self.is_cut) = (4 * TAIL, true);
        }
    }

    /// Returns the text. If its start was cut off, the partial first line is dropped, since half of
    /// a secret would not be hidden.
    fn into_string(self) -> String {
        let text = String::from_utf8_lossy(&self.bytes);
        match self.is_cut {
            true => text.split_once('\n').map_or("", |(_, rest)| rest).to_owned(),
            false => text.into_owned(),
        }
    }
}
