//! The one way to run an outside program to its end.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitStatus;
use std::time::Instant;

use crate::cluster::child::Group;

/// A command that logs itself, keeps its output, and takes its children with it when dropped.
pub(crate) struct Command {
    expression: duct::Expression,
    /// Applied last of all: in duct, the first setting of a variable wins.
    variables: BTreeMap<String, Option<OsString>>,
    shown: String,
}

/// What a program left when it ended.
#[derive(Debug)]
pub(crate) struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ExecError {
    #[error("cannot run `{command}`: {source}")]
    Start { command: String, source: std::io::Error },
    #[error("`{command}` ended with {}:\n{}", output.status, tail(&output.stderr, 20))]
    Failed { command: String, output: Output },
}

impl Command {
    pub fn new<A: AsRef<OsStr>>(
        program: impl AsRef<OsStr>,
        args: impl IntoIterator<Item = A>,
    ) -> Self {
        let program = program.as_ref().to_owned();
        let args: Vec<OsString> = args.into_iter().map(|arg| arg.as_ref().to_owned()).collect();
        let shown = shell_line(std::iter::once(&program).chain(&args));
        Self { expression: duct::cmd(program, args), variables: BTreeMap::new(), shown }
    }

    pub fn dir(self, dir: &Path) -> Self {
        Self { expression: self.expression.dir(dir), ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name.to_owned(), Some(value.as_ref().to_owned()));
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.variables.insert(name.to_owned(), None);
        self
    }

    fn expression(&self) -> duct::Expression {
        self.variables.iter().fold(self.expression.clone(), |command, (name, value)| match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        })
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { expression: self.expression.stdin_bytes(bytes), ..self }
    }

    /// Runs the program and returns its standard output. Any status but 0 is an error.
    pub async fn run(self) -> Result<String, ExecError> {
        let command = self.shown.clone();
        match self.output().await? {
            output if output.status.success() => Ok(output.stdout),
            output => Err(ExecError::Failed { command, output }),
        }
    }

    /// Runs the program, whatever its status. Dropping the future kills its process group.
    pub async fn output(self) -> Result<Output, ExecError> {
        let group = self.group()?;
        self.output_in(&group).await
    }

    /// Starts the program and discards its output. It runs until the group is dropped.
    pub fn spawn(self) -> Result<Group, ExecError> {
        tracing::debug!(command = self.shown, "starting");
        let group = self.group()?;
        match group.start(&self.expression().stdin_null().stdout_null().stderr_null()) {
            Ok(_) => Ok(group),
            Err(source) => Err(ExecError::Start { command: self.shown, source }),
        }
    }

    fn group(&self) -> Result<Group, ExecError> {
        Group::new().map_err(|source| ExecError::Start { command: self.shown.clone(), source })
    }

    /// Like [`Self::output`], but what the program leaves running lasts as long as `group`.
    pub async fn output_in(self, group: &Group) -> Result<Output, ExecError> {
        let failed = |source| ExecError::Start { command: self.shown.clone(), source };
        tracing::debug!(command = self.shown, "running");
        let started = Instant::now();
        // Files, not pipes: a grandchild that keeps a pipe open would keep us waiting.
        let capture = || tempfile::tempfile().and_then(|file| Ok((file.try_clone()?, file)));
        let (stdout, stdout_end) = capture().map_err(failed)?;
        let (stderr, stderr_end) = capture().map_err(failed)?;
        let expression =
            self.expression().stdin_null().stdout_file(stdout_end).stderr_file(stderr_end);
        let handle = group.start(&expression).map_err(failed)?;
        let output = tokio::task::spawn_blocking(move || {
            let status = handle.wait()?.status;
            Ok(Output { status, stdout: read_back(stdout)?, stderr: read_back(stderr)? })
        });
        let output = output.await.map_err(std::io::Error::other).flatten().map_err(failed)?;
        tracing::debug!(command = self.shown, status = %output.status, took = ?started.elapsed(), "ended");
        Ok(output)
    }
}

fn read_back(mut file: std::fs::File) -> std::io::Result<String> {
    use std::io::{Read, Seek};
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The program that the word `seaworthy` stands for in a system.
pub(crate) fn seaworthy() -> std::io::Result<std::path::PathBuf> {
    std::env::var_os("SEAWORTHY_BINARY").map_or_else(std::env::current_exe, std::path::absolute)
}

/// Words as a line that can be pasted into a shell.
pub(crate) fn shell_line<W: AsRef<OsStr>>(words: impl IntoIterator<Item = W>) -> String {
    let words: Vec<String> =
        words.into_iter().map(|word| word.as_ref().to_string_lossy().into_owned()).collect();
    shlex::Quoter::new().allow_nul(true).join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// The last `lines` lines of a program's output.
pub(crate) fn tail(text: &str, lines: usize) -> String {
    let all: Vec<&str> = text.trim_end().lines().collect();
    all[all.len().saturating_sub(lines)..].join("\n")
}
