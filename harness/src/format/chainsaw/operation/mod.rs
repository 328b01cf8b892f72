//! One entry of `try`, `catch`, `finally` or `cleanup`.

mod kubectl;
mod read;

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

pub(crate) use kubectl::{Kubectl, KubectlVerb, WaitFor};
pub(super) use read::List;

use super::{Options, Source};
use crate::expr::chainsaw::Compiler;
use crate::support::error::Position;

#[derive(Debug)]
pub(crate) struct Operation {
    pub at: Position,
    /// The name of the operation, such as `apply`.
    pub verb: &'static str,
    pub options: Options,
    /// The time that each of its objects gets, or its command.
    pub timeout: Duration,
    /// Whether the test goes on after this has failed. It fails all the same.
    pub continues_on_error: bool,
    pub bindings: Vec<Binding>,
    /// The bindings that it leaves for the rest of its step.
    pub outputs: Vec<Binding>,
    pub action: Action,
}

#[derive(Debug)]
pub(crate) enum Action {
    Write(Source, Write),
    Delete(Source, Vec<Expectation>),
    Assert(Source),
    Error(Source),
    Run(Run),
    Kubectl(Kubectl),
    Sleep(Duration),
}

#[derive(Debug)]
pub(crate) struct Write {
    pub verb: WriteVerb,
    pub is_dry_run: bool,
    pub subresource: Option<String>,
    pub expect: Vec<Expectation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WriteVerb {
    /// It creates the object, or else sends a merge patch.
    Apply,
    Create,
    Patch,
    Update,
}

/// An assertion tree that judges the outcome of a write, in place of its success.
#[derive(Debug)]
pub(crate) struct Expectation {
    /// An assertion tree for the objects that it applies to.
    pub only: Option<Value>,
    pub check: Value,
}

/// A `command` or a `script`.
#[derive(Debug)]
pub(crate) struct Run {
    pub program: Program,
    pub env: Vec<Binding>,
    pub work_dir: Option<PathBuf>,
    /// An assertion tree that judges the outcome, in place of the exit status.
    pub check: Option<Value>,
    pub hides_command: bool,
    pub hides_output: bool,
}

#[derive(Debug)]
pub(crate) enum Program {
    /// Variables in its `args` are replaced.
    Command { entrypoint: String, args: Vec<String> },
    /// `shell` has the shell and its flags.
    Script { shell: Vec<String>, content: String },
}

#[derive(Debug, Clone)]
pub(crate) struct Binding {
    pub at: Position,
    /// A name, or an expression that gives one.
    pub name: String,
    /// A template.
    pub value: Value,
    pub compiler: Compiler,
    /// An output is set only if its input matches this assertion tree.
    pub only: Option<Value>,
}

impl Action {
    pub fn source(&self) -> Option<&Source> {
        match self {
            Self::Write(source, _)
            | Self::Delete(source, _)
            | Self::Assert(source)
            | Self::Error(source) => Some(source),
            Self::Run(_) | Self::Kubectl(_) | Self::Sleep(_) => None,
        }
    }
}

impl Program {
    /// Returns what a message shows of it.
    pub fn text(&self) -> String {
        match self {
            Self::Command { entrypoint, args } => format!("{entrypoint} {}", args.join(" ")),
            Self::Script { content, .. } => content.clone(),
        }
    }
}
