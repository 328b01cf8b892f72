//! Why a step or an invariant did not pass.

use std::fmt::Display;

use crate::api::ApiError;
use crate::format::system::KnownFailure;
use crate::report::Mismatch;
use crate::support::error::{Error, InputError, Position};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blame {
    /// The evidence is against the system.
    System,
    /// The evidence is missing.
    Nobody,
    /// The case is wrong, in a way that only a cluster could show.
    Case,
}

#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub blame: Blame,
    pub message: String,
    pub differences: Vec<Mismatch>,
    pub origin: Option<Origin>,
    /// Whether it means anything only in a case whose steps all ran.
    pub needs_all_steps: bool,
}

/// The step or invariant that a fault comes from.
#[derive(Debug, Clone)]
pub(crate) struct Origin {
    pub at: Position,
    pub verb: &'static str,
    /// The names of the `use` steps around it, followed by its own.
    pub names: Vec<String>,
}

impl Fault {
    fn new(blame: Blame, message: impl Display) -> Self {
        Self {
            blame,
            message: message.to_string(),
            differences: Vec::new(),
            origin: None,
            needs_all_steps: false,
        }
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(Blame::System, message)
    }

    pub fn inconclusive(message: impl Display) -> Self {
        Self::new(Blame::Nobody, message)
    }

    /// The fault of a check that had nothing to judge.
    pub fn vacuous(cause: impl Display) -> Self {
        Self::inconclusive(format_args!("{cause}, so nothing was checked")).only_after_all_steps()
    }

    pub fn only_after_all_steps(self) -> Self {
        Self { needs_all_steps: true, ..self }
    }

    /// Returns the known failure that covers this fault, if there is one.
    pub fn excuse<'a>(&self, known: &'a [KnownFailure]) -> Option<&'a KnownFailure> {
        let names = &self.origin.as_ref().filter(|_| self.blame == Blame::System)?.names;
        known.iter().find(|known| names.contains(&known.at))
    }

    pub fn with(self, differences: Vec<Mismatch>) -> Self {
        Self { differences, ..self }
    }

    /// Sets the origin unless one is set already, so that the innermost step is the one reported.
    pub fn at_origin(mut self, origin: &Origin) -> Self {
        self.origin.get_or_insert_with(|| origin.clone());
        self
    }

    /// Blames an unknown kind on the line that names it. Any other error is inconclusive.
    pub fn of_api(error: ApiError, at: &Position) -> Self {
        match error {
            ApiError::UnknownKind { .. } => at.error(error).into(),
            error => error.into(),
        }
    }
}

impl From<InputError> for Fault {
    fn from(error: InputError) -> Self {
        Self::new(Blame::Case, error)
    }
}

impl From<ApiError> for Fault {
    fn from(error: ApiError) -> Self {
        Self::inconclusive(error)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(error) => error.into(),
            Error::Unanswered(message) => Self::failed(message),
            Error::Setup(message) => Self::inconclusive(message),
        }
    }
}
