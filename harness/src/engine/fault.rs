//! Why a step or an invariant did not pass.

use std::fmt::Display;
use std::sync::Arc;

use kube::core::Status;

use crate::api::admission::{AdmissionError, mentions_webhook};
use crate::api::{ApiError, Collection, Object, Selector};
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

/// What caused a fault, as far as any caller acts on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FaultKind {
    /// An admission webhook refused a write, or could not be called.
    WebhookError,
    /// A `skip` step has ended the row.
    Skipped,
    Other,
}

/// What a step was waiting for when it failed.
#[derive(Debug)]
pub(crate) enum Awaited {
    /// A change among these objects. `found` has those that it selected last.
    Objects { source: Collection, found: Vec<Arc<Object>> },
    /// The success of a command.
    Command { text: String },
    /// A line in the log of any of the system's processes.
    Log,
}

#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub blame: Blame,
    pub kind: FaultKind,
    pub message: String,
    /// The server's refusal of a write, if that is the cause.
    pub status: Option<Arc<Status>>,
    pub differences: Box<[Mismatch]>,
    pub origin: Option<Origin>,
    pub awaited: Option<Arc<Awaited>>,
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
            kind: FaultKind::Other,
            message: message.to_string(),
            status: None,
            differences: Box::default(),
            origin: None,
            awaited: None,
            needs_all_steps: false,
        }
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(Blame::System, message)
    }

    pub fn inconclusive(message: impl Display) -> Self {
        Self::new(Blame::Nobody, message)
    }

    /// Ends a row with no verdict, as a `skip` step does.
    pub fn skipped(reason: impl Display) -> Self {
        Self { kind: FaultKind::Skipped, ..Self::inconclusive(reason) }
    }

    /// The fault of a check that had nothing to judge.
    pub fn vacuous(cause: impl Display) -> Self {
        Self::inconclusive(format_args!("{cause}, so nothing was checked")).only_after_all_steps()
    }

    /// Takes the kind from the error with which the API server answered a write.
    pub fn caused_by(self, error: &ApiError) -> Self {
        let ApiError::Refused(status) = error else { return self };
        let kind = match AdmissionError::parse(&status.message) {
            Some(
                AdmissionError::WebhookDenied { .. }
                | AdmissionError::CallFailed { .. }
                | AdmissionError::WebhookBroken { .. },
            ) => FaultKind::WebhookError,
            _ => FaultKind::Other,
        };
        Self { kind, status: Some(status.clone().into()), ..self }
    }

    /// Takes the kind from what another program has printed, which is all that we know of its
    /// requests.
    pub fn shown_by(self, output: &str) -> Self {
        let kind = if mentions_webhook(output) { FaultKind::WebhookError } else { self.kind };
        Self { kind, ..self }
    }

    pub fn awaiting(self, awaited: Awaited) -> Self {
        Self { awaited: Some(Arc::new(awaited)), ..self }
    }

    /// Notes that the objects of a selector did not come to be as expected.
    pub fn awaiting_objects(self, selector: &Selector, found: Vec<Arc<Object>>) -> Self {
        self.awaiting(Awaited::Objects { source: selector.source.clone(), found })
    }

    /// Makes a failure of a fault in the case. Its message need not repeat the place of its origin.
    pub fn against_system(self) -> Self {
        let place = self.origin.as_ref().map(|origin| format!("{}: ", origin.at));
        let message =
            self.message.strip_prefix(&place.unwrap_or_default()).unwrap_or(&self.message);
        Self { blame: Blame::System, message: message.to_owned(), ..self }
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
        Self { differences: differences.into(), ..self }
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
            Error::Unanswered(message) => Self::failed(&message).shown_by(&message),
            Error::Setup(message) => Self::inconclusive(message),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_answer_makes_a_webhook_error() {
        let denial = r#"admission webhook "w" denied the request: no"#;
        for (answer, kind) in [
            (denial, FaultKind::WebhookError),
            (
                r#"Internal error occurred: failed calling webhook "w": EOF"#,
                FaultKind::WebhookError,
            ),
            (r#"Pod "a" is invalid: Invalid value: "admission webhook""#, FaultKind::Other),
            (r#"pods "a" is forbidden: exceeded quota: q"#, FaultKind::Other),
        ] {
            let error = ApiError::Refused(Status::failure(answer, "").into());
            // A case may quote any words in what it expects.
            assert_eq!(Fault::failed(denial).caused_by(&error).kind, kind, "{answer}");
        }
    }
}
