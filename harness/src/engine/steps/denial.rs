//! Decides whether the error that a write met is about the system or about the cluster.

use kube::core::Status;

use crate::api::ApiError;
use crate::api::admission::AdmissionError;
use crate::engine::fault::Fault;
use crate::format::verbs::write::Rejection;

impl Rejection {
    /// Whether `status` is the denial that the case expects. The HTTP code cannot tell, since each
    /// webhook and policy picks its own.
    pub(super) fn is(&self, status: &Status) -> bool {
        let (by, text) = match AdmissionError::parse(&status.message) {
            Some(AdmissionError::WebhookDenied { webhook, text, .. }) => (webhook, text),
            Some(AdmissionError::PolicyDenied { policy, text }) => (policy, text),
            Some(AdmissionError::PodSecurity { text }) => ("PodSecurity", text),
            _ => return false,
        };
        by == self.by && text.contains(&self.message)
    }
}

/// Whether an error is about the cluster or about our rights, and so says nothing of the system.
pub(super) fn is_about_cluster(error: &ApiError) -> bool {
    let ApiError::Refused(status) = error else { return true };
    match AdmissionError::parse(&status.message) {
        Some(cause) => cause == AdmissionError::Rights,
        None => matches!(status.code, 401 | 429 | 500..),
    }
}

/// The fault of a write that should have been accepted.
pub(super) fn refusal(what: &str, error: &ApiError) -> Fault {
    match is_about_cluster(error) {
        true => Fault::inconclusive(format_args!("cannot {what}: {error}")),
        false => Fault::failed(format_args!(
            "expected the server to accept `{what}`, but it said: {error}"
        ))
        .caused_by(error),
    }
}
