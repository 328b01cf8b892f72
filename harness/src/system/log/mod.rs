//! What the system has logged, in one sequence that runs on across restarts.

mod quote;

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::io::{self, BufWriter, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use tokio::net::unix::pipe::Receiver;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use tokio_util::task::AbortOnDropHandle;

use super::LogCursor;
use crate::format::system::LogLine;
use crate::support::error::Error;
use crate::support::secrets;

/// Beyond this much text the oldest lines are forgotten. Each process's file keeps them all.
const MAX_BYTES: usize = 64 << 20;
const LONGEST_LINE: usize = 1 << 20;
/// The most that one read takes from a pipe. It is more than a pipe holds, so a read gets all that
/// was written before it began.
const ROUND: u64 = 2 << 20;

#[derive(Default)]
pub(crate) struct Log {
    state: Mutex<State>,
    grew: Notify,
}

#[derive(Default)]
struct State {
    lines: Lines,
    pipes: Vec<Pipe>,
    secrets: BTreeSet<String>,
}

#[derive(Default)]
struct Lines {
    kept: VecDeque<LogLine>,
    bytes: usize,
    forgotten: usize,
    /// The position and the text of the latest marker for missing lines.
    gap: Option<(usize, String)>,
}

struct Pipe {
    /// This is the descriptor of the pipe's [`Sink`].
    id: RawFd,
    process: String,
    reader: PipeReader,
    /// No verdict depends on the file, so a failure to write it is ignored.
    file: BufWriter<File>,
    has_times: bool,
    unfinished: Vec<u8>,
}

/// The pipe to which one program writes its output. Dropping it adds what is left to the log.
pub(crate) struct Sink {
    pub writer: PipeWriter,
    log: Arc<Log>,
    _reader: AbortOnDropHandle<()>,
}

impl Drop for Sink {
    fn drop(&mut self) {
        let State { lines, pipes, .. } = &mut *self.log.current();
        for mut pipe in pipes.extract_if(.., |pipe| pipe.id == self.writer.as_raw_fd()) {
            pipe.finish_line(lines);
        }
        self.log.grew.notify_waiters();
    }
}

impl Log {
    /// A pipe whose lines are logged as those of `process`, and copied to `file`.
    pub fn sink(self: &Arc<Self>, process: &str, file: &Path) -> io::Result<Sink> {
        self.open(process, file, false)
    }

    /// Like [`Self::sink`], but in the file each line follows its time and a space.
    pub fn sink_with_times(self: &Arc<Self>, process: &str, file: &Path) -> io::Result<Sink> {
        self.open(process, file, true)
    }

    fn open(self: &Arc<Self>, process: &str, file: &Path, has_times: bool) -> io::Result<Sink> {
        let (reader, writer) = io::pipe()?;
        // This makes both copies of the descriptor non-blocking. The tokio copy only tells us when
        // to read. The reads use the other, because tokio's record of readiness can lag, and a
        // caller must get all that has been written.
        let signal = Receiver::from_owned_fd(reader.try_clone()?.into())?;
        let (process, file) = (process.to_owned(), BufWriter::new(File::create(file)?));
        self.state().pipes.push(Pipe {
            id: writer.as_raw_fd(),
            process,
            reader,
            file,
            has_times,
            unfinished: Vec::new(),
        });
        let log = self.clone();
        let task = tokio::spawn(async move {
            while signal.readable().await.is_ok() {
                _ = signal.try_io(|| match log.drain(&mut log.state()) {
                    true => Err(io::ErrorKind::WouldBlock.into()),
                    false => Ok(()),
                });
                tokio::task::yield_now().await;
            }
        });
        Ok(Sink { writer, log: self.clone(), _reader: AbortOnDropHandle::new(task) })
    }

    /// Adds the last line of a process that has ended, even if it has no newline.
    pub fn ended(&self, process: &str) {
        let State { lines, pipes, .. } = &mut *self.current();
        for pipe in pipes.iter_mut().filter(|pipe| pipe.process == process) {
            pipe.finish_line(lines);
        }
        self.grew.notify_waiters();
    }

    /// Adds lines that were fetched from a container.
    pub fn extend(&self, process: &str, texts: Vec<String>) {
        let mut state = self.current();
        for text in texts {
            state.lines.push(LogLine {
                process: process.to_owned(),
                time: SystemTime::now(),
                text,
            });
        }
        self.grew.notify_waiters();
    }

    /// Marks that lines may be missing here. A read across this place is an error.
    pub fn lost(&self, process: &str, why: impl std::fmt::Display) {
        let text = format!("the log of `{process}` is incomplete: {why}");
        let lines = &mut self.current().lines;
        lines.gap = Some((lines.end().0, text.clone()));
        lines.push(LogLine { process: process.to_owned(), time: SystemTime::now(), text });
        self.grew.notify_waiters();
    }

    /// Notes a secret that a process has been given, and so may log.
    pub fn add_secret(&self, secret: &[u8]) {
        let secret = String::from_utf8_lossy(secret);
        secrets::learn_text(&secret);
        self.state().secrets.insert(secret.into_owned());
    }

    /// Returns the secrets that the processes were given. Checks see log lines unchanged, so
    /// whoever shows a line must hide these in it.
    pub fn secrets(&self) -> BTreeSet<String> {
        self.state().secrets.clone()
    }

    /// Brings the files up to date with all that has been written. The future that it returns
    /// waits until there is more.
    pub fn sync(&self) -> Notified<'_> {
        let grew = self.grew.notified();
        drop(self.current());
        grew
    }

    pub fn end(&self) -> LogCursor {
        self.current().lines.end()
    }

    /// Returns the lines from `from` on. With `wait`, it waits until there is at least one.
    pub async fn read(
        &self,
        from: LogCursor,
        wait: bool,
    ) -> Result<(Vec<LogLine>, LogCursor), Error> {
        loop {
            let grew = self.grew.notified();
            let (lines, end) = self.current().lines.since(from)?;
            if !wait || !lines.is_empty() {
                return Ok((lines, end));
            }
            grew.await;
        }
    }

    /// Returns every line that is kept, each with its time and its process.
    pub fn whole(&self) -> String {
        let Lines { kept, forgotten, .. } = &self.current().lines;
        let note = (*forgotten > 0).then(|| format!("[the first {forgotten} lines did not fit]\n"));
        note.into_iter().chain(kept.iter().map(LogLine::stamped)).collect()
    }

    fn current(&self) -> MutexGuard<'_, State> {
        let mut state = self.state();
        self.drain(&mut state);
        state
    }

    /// Reads what is waiting in the pipes. Returns whether all of them are now empty.
    fn drain(&self, State { lines, pipes, .. }: &mut State) -> bool {
        let before = lines.end();
        let unfinished =
            pipes.iter_mut().map(|pipe| pipe.drain(lines)).filter(|done| !done).count();
        if lines.end() != before {
            self.grew.notify_waiters();
        }
        unfinished == 0
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pipe {
    fn drain(&mut self, lines: &mut Lines) -> bool {
        let mut bytes = Vec::new();
        // This ends with an error when the pipe is empty, and keeps what it has read by then.
        _ = (&self.reader).take(ROUND).read_to_end(&mut bytes);
        if !self.has_times {
            _ = self.file.write_all(&bytes);
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.unfinished.len() > LONGEST_LINE {
                self.finish_line(lines);
            }
        }
        _ = self.file.flush();
        (bytes.len() as u64) < ROUND
    }

    fn finish_line(&mut self, lines: &mut Lines) {
        if !self.unfinished.is_empty() {
            let text = String::from_utf8_lossy(&self.unfinished);
            let text = text.trim_end_matches(['\r', '\n']).to_owned();
            let time = SystemTime::now();
            if self.has_times {
                _ = writeln!(self.file, "{} {text}", humantime::format_rfc3339_nanos(time));
            }
            lines.push(LogLine { process: self.process.clone(), time, text });
            self.unfinished.clear();
        }
    }
}

impl Lines {
    fn push(&mut self, line: LogLine) {
        let size = |line: &LogLine| size_of::<LogLine>() + line.process.len() + line.text.len();
        self.bytes += size(&line);
        self.kept.push_back(line);
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.kept.pop_front()
        {
            self.bytes -= size(&oldest);
            self.forgotten += 1;
        }
    }

    fn end(&self) -> LogCursor {
        LogCursor(self.forgotten + self.kept.len())
    }

    fn since(&self, from: LogCursor) -> Result<(Vec<LogLine>, LogCursor), Error> {
        if let Some((_, why)) = self.gap.as_ref().filter(|(at, _)| *at >= from.0) {
            return Err(Error::Setup(why.clone()));
        }
        let start = from.0.checked_sub(self.forgotten).ok_or_else(|| {
            let limit = MAX_BYTES >> 20;
            Error::Setup(format!(
                "the system logged over {limit} MiB, and the first lines are lost"
            ))
        })?;
        Ok((self.kept.iter().skip(start).cloned().collect(), self.end()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(lines: &[LogLine]) -> Vec<&str> {
        lines.iter().map(|line| line.text.as_str()).collect()
    }

    // On this test's one thread the reading task gets no turn between a write and the next call.
    #[tokio::test]
    async fn a_read_counts_all_that_was_written_before_it() {
        let (log, file) = (Arc::new(Log::default()), tempfile::NamedTempFile::new().unwrap());
        let mut sink = log.sink("p", file.path()).unwrap();
        sink.writer.write_all(b"before\n").unwrap();
        let start = log.end();
        sink.writer.write_all(b"one\r\n\xff\nlast wo").unwrap();
        let (lines, end) = log.read(start, false).await.unwrap();
        assert_eq!(texts(&lines), ["one", "\u{fffd}"]);

        sink.writer.write_all(b"rds").unwrap();
        log.ended("p");
        assert_eq!(texts(&log.read(end, false).await.unwrap().0), ["last words"]);
    }

    #[tokio::test]
    async fn a_waiting_read_ends_with_the_next_line() {
        let (log, file) = (Arc::new(Log::default()), tempfile::NamedTempFile::new().unwrap());
        let mut sink = log.sink("p", file.path()).unwrap();
        let write = async { sink.writer.write_all(b"late\n").unwrap() };
        let (read, ()) = futures::future::join(log.read(log.end(), true), write).await;
        assert_eq!(texts(&read.unwrap().0), ["late"]);
    }

    #[tokio::test]
    async fn only_a_read_across_a_gap_is_an_error() {
        let log = Log::default();
        let before = log.end();
        log.lost("p", "rotated");
        let after = log.end();
        log.extend("p", vec!["later".into()]);
        assert!(log.read(before, false).await.unwrap_err().to_string().contains("rotated"));
        assert_eq!(texts(&log.read(after, false).await.unwrap().0), ["later"]);
    }

    #[test]
    fn reading_forgotten_lines_is_an_error() {
        let mut lines = Lines::default();
        let line = LogLine {
            process: "p".into(),
            time: SystemTime::now(),
            text: "x".repeat(MAX_BYTES / 3),
        };
        (0..3).for_each(|_| lines.push(line.clone()));
        assert!(lines.since(LogCursor(0)).is_err());
        assert_eq!(lines.since(LogCursor(1)).unwrap().0.len(), 2);
    }
}
