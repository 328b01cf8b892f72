//! Runs external programs, logs them and collects their output.

mod capture;
pub(crate) mod libraries;
pub(crate) mod reaper;
mod tree;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use futures::future::OptionFuture;
use serde::{Deserialize, Serialize};

use super::child::Group;
use capture::Capture;
pub(crate) use reaper::Reaper;
pub(crate) use tree::Tree;

/// How much of each output of a tool is read. It is also the limit on a YAML file.
const TOOL_OUTPUT: usize = 128 << 20;
/// A line longer than this is never quoted in a message.
const LONGEST_QUOTE: usize = 16 << 10;

/// A command that logs itself, keeps its output, and takes its children with it when dropped.
#[derive(Serialize, Deserialize)]
pub(crate) struct Command {
    program: OsString,
    args: Vec<OsString>,
    dir: Option<OsString>,
    /// If this is set, the program gets these variables in place of ours.
    environment: Option<Vec<(OsString, OsString)>>,
    /// Changes to the environment; `None` removes a variable.
    variables: BTreeMap<String, Option<OsString>>,
    stdin: Option<Input>,
}

#[derive(Serialize, Deserialize)]
enum Input {
    Bytes(Vec<u8>),
    File(OsString),
}

/// The exit status and the output of a program that has ended.
#[derive(Debug)]
pub(crate) struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// Whether an output went past its limit, so that only its last lines are here.
    pub is_cut: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ExecError {
    #[error("cannot run `{command}`: {source}")]
    Start { command: String, source: io::Error },
    #[error("`{command}` ended with {}:\n{}", output.status, tail(&output.stderr, 20))]
    Failed { command: String, output: Output },
}

impl Command {
    pub fn new<A: AsRef<OsStr>>(
        program: impl AsRef<OsStr>,
        args: impl IntoIterator<Item = A>,
    ) -> Self {
        Self {
            program: program.as_ref().to_owned(),
            args: args.into_iter().map(|arg| arg.as_ref().to_owned()).collect(),
            dir: None,
            environment: None,
            variables: BTreeMap::new(),
            stdin: None,
        }
    }

    pub fn dir(self, dir: &Path) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name.to_owned(), Some(value.as_ref().to_owned()));
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.variables.insert(name.to_owned(), None);
        self
    }

    /// Gives the program these variables in place of our own.
    pub fn full_env(self, variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self { environment: Some(variables.into_iter().collect()), ..self }
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(Input::Bytes(bytes.into())), ..self }
    }

    pub fn stdin_file(self, path: &Path) -> Self {
        Self { stdin: Some(Input::File(path.into())), ..self }
    }

    fn expression(&self) -> duct::Expression {
        let command = duct::cmd(&self.program, &self.args);
        let command = self.dir.iter().fold(command, |command, dir| command.dir(dir));
        let command = match &self.stdin {
            Some(Input::Bytes(bytes)) => command.stdin_bytes(bytes.clone()),
            Some(Input::File(path)) => command.stdin_path(path),
            None => command.stdin_null(),
        };
        let command = self.variables.iter().fold(command, |command, (name, value)| match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        });
        // In duct, the innermost setting of a variable wins.
        self.environment.iter().fold(command, |command, all| command.full_env(all.clone()))
    }

    fn shown(&self) -> String {
        shell_line(std::iter::once(&self.program).chain(&self.args))
    }

    fn cannot_run(&self, source: io::Error) -> ExecError {
        ExecError::Start { command: self.shown(), source }
    }

    /// Runs a tool and returns its standard output. Any status but 0 is an error.
    pub async fn run(self) -> Result<String, ExecError> {
        let command = self.shown();
        match self.output().await? {
            output if output.status.success() => Ok(output.stdout),
            output => Err(ExecError::Failed { command, output }),
        }
    }

    /// Runs a tool and returns its output, whatever its exit status. Dropping the future kills its
    /// process group.
    pub async fn output(self) -> Result<Output, ExecError> {
        let running = async {
            let (capture, stdout, stderr) = Capture::new(TOOL_OUTPUT)?;
            let group = Group::new()?;
            let handle = group.start(&self.expression().stdout_file(stdout).stderr_file(stderr))?;
            let ended = tokio::task::spawn_blocking(move || Ok(handle.wait()?.status));
            match self.traced(capture.until(async { ended.await? })).await? {
                output if output.is_cut && output.status.success() => Err(io::Error::other(
                    format!("it printed more than the limit of {} MiB", TOOL_OUTPUT >> 20),
                )),
                output => Ok(output),
            }
        };
        running.await.map_err(|source| self.cannot_run(source))
    }

    /// Runs a user's command and returns up to `limit` bytes of each output, whatever its exit
    /// status. Every process that it started is killed when this future is dropped, or later when
    /// the returned reaper is.
    pub async fn contained(self, limit: usize) -> Result<(Output, Reaper), ExecError> {
        let running = async {
            let (capture, stdout, stderr) = Capture::new(limit)?;
            let mut reaper = Reaper::start(&self, stdout.into(), stderr.into()).await?;
            Ok((self.traced(capture.until(reaper.exited())).await?, reaper))
        };
        running.await.map_err(|source| self.cannot_run(source))
    }

    /// Like [`Self::contained`], but kills a command that has not ended after `time`. It then returns
    /// what the command has printed, and no reaper.
    pub async fn contained_for(
        self,
        time: Duration,
        limit: usize,
    ) -> Result<(Output, Option<Reaper>), ExecError> {
        let running = async {
            let (capture, stdout, stderr) = Capture::new(limit)?;
            let mut reaper = Some(Reaper::start(&self, stdout.into(), stderr.into()).await?);
            let ended = async {
                let exited = OptionFuture::from(reaper.as_mut().map(Reaper::exited));
                tokio::time::timeout(time, exited).await.ok().flatten().unwrap_or_else(|| {
                    reaper = None;
                    Ok(ExitStatus::from_raw(rustix::process::Signal::KILL.as_raw()))
                })
            };
            let output = self.traced(capture.until(ended)).await?;
            Ok((output, reaper))
        };
        running.await.map_err(|source| self.cannot_run(source))
    }

    /// Starts a user's command and discards its output. It runs until the reaper is dropped.
    pub async fn spawn(self) -> Result<Reaper, ExecError> {
        tracing::debug!(command = self.shown(), "starting");
        let null = || std::fs::File::options().write(true).open("/dev/null").map(Into::into);
        let starting = async { Reaper::start(&self, null()?, null()?).await };
        starting.await.map_err(|source| self.cannot_run(source))
    }

    async fn traced(&self, run: impl Future<Output = io::Result<Output>>) -> io::Result<Output> {
        let (command, started) = (self.shown(), Instant::now());
        tracing::debug!(command, "running");
        let output = run.await?;
        tracing::debug!(command, status = %output.status, took = ?started.elapsed(), "ended");
        Ok(output)
    }
}

impl Output {
    /// Returns the last lines of both outputs, for the end of an error message.
    pub fn quote(&self) -> String {
        [tail(&self.stdout, 10), tail(&self.stderr, 10)].join("\n").trim().to_owned()
    }
}

/// Returns the exit code as a shell or a container runtime reports it.
pub(crate) fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

/// The program that the word `seaworthy` stands for in a system.
pub(crate) fn seaworthy() -> io::Result<std::path::PathBuf> {
    std::env::var_os("SEAWORTHY_BINARY").map_or_else(std::env::current_exe, std::path::absolute)
}

/// Joins and quotes words into a line that can be pasted into a shell.
pub(crate) fn shell_line<W: AsRef<OsStr>>(words: impl IntoIterator<Item = W>) -> String {
    let words: Vec<String> =
        words.into_iter().map(|word| word.as_ref().to_string_lossy().into_owned()).collect();
    shlex::Quoter::new().allow_nul(true).join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// The last `lines` lines of a program's output. A long line is left out whole, since half of a
/// secret would not be hidden.
pub(crate) fn tail(text: &str, lines: usize) -> String {
    let last = text.trim_end().lines().rev().take(lines);
    let mut last: Vec<_> = last
        .map(|line| if line.len() > LONGEST_QUOTE { "(a line too long to show)" } else { line })
        .collect();
    last.reverse();
    last.join("\n")
}
