//! What can stop a command, and the exit code that each gives.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// 0: every case that ran passed or failed as known, and one passed.
    Passed = 0,
    /// 1: a case failed, or a webhook did not answer in time.
    Failed = 1,
    /// 2: bad input.
    BadInput = 2,
    /// 3: setup broke, a case was inconclusive, nothing ran, or cleanup was blocked.
    NoJudgement = 3,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        ExitCode::from(exit as u8)
    }
}

/// A line of a user's file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub file: Arc<PathBuf>,
    /// Counted from 1; 0 stands for the whole file.
    pub line: usize,
}

impl Position {
    pub fn whole(file: &Path) -> Self {
        Self { file: Arc::new(file.to_owned()), line: 0 }
    }

    pub fn error(&self, message: impl Display) -> InputError {
        InputError { at: Some(self.clone()), message: message.to_string() }
    }

    /// The path that `name` means when it is written in this file.
    pub fn beside(&self, name: impl AsRef<Path>) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(name)
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file.display()),
            line => write!(f, "{}:{line}", self.file.display()),
        }
    }
}

/// A fault in the user's files or arguments, with its file and line where it has one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputError {
    pub(crate) at: Option<Position>,
    pub(crate) message: String,
}

impl InputError {
    /// A fault that lies in no file, such as a wrong argument.
    pub fn new(message: impl Display) -> Self {
        Self { at: None, message: message.to_string() }
    }
}

impl Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.at {
            Some(at) => write!(f, "{at}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for InputError {}

/// Why a command could not do its job.
#[derive(Debug, Clone, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The user's files or arguments are wrong.
    #[error(transparent)]
    Input(#[from] InputError),
    /// A webhook did not answer in time.
    #[error("{0}")]
    Unanswered(String),
    /// The cluster, the system or this machine did not do what a run needs.
    #[error("{0}")]
    Setup(String),
}

impl Error {
    /// The exit code that this error gives.
    pub fn exit(&self) -> Exit {
        match self {
            Self::Input(_) => Exit::BadInput,
            Self::Unanswered(_) => Exit::Failed,
            Self::Setup(_) => Exit::NoJudgement,
        }
    }
}

/// Turns a lower error into a setup error that says what was being tried.
pub(crate) trait Doing<T> {
    /// `what` completes "cannot ...", as in `doing("start etcd")`.
    fn doing(self, what: impl Display) -> Result<T, Error>;
}

impl<T, E: std::error::Error> Doing<T> for Result<T, E> {
    fn doing(self, what: impl Display) -> Result<T, Error> {
        self.map_err(|error| Error::Setup(format!("cannot {what}: {}", with_causes(&error))))
    }
}

/// An error's text, followed by each cause that the text does not hold already.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(error.source(), |cause| cause.source()).fold(
        error.to_string(),
        |text, cause| match cause.to_string() {
            cause if text.contains(&cause) => text,
            cause => format!("{text}: {cause}"),
        },
    )
}

/// Returns "; did you mean `x`?" for the known name nearest to a misspelt one, or an empty string
/// if none is near.
pub(crate) fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = wrong.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(&wrong, &name.to_lowercase()), name))
        .filter(|(distance, name)| *distance <= name.len().div_ceil(3))
        .min()
        .map(|(_, name)| format!("; did you mean `{name}`?"))
        .unwrap_or_default()
}
