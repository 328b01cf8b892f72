//! What an error in answer to a write says, and about whom. No I/O.

use kube::core::Status;

use crate::api::ApiError;
use crate::engine::fault::Fault;
use crate::engine::refuser::Refuser;
use crate::format::write::Rejection;

impl Rejection {
    /// Whether `status` is this denial. No code can tell: each webhook and policy picks its own.
    pub(super) fn is(&self, status: &Status) -> bool {
        let (by, text) = match Refuser::of(&status.message) {
            Some(Refuser::Denied { by, text }) => (by, text),
            Some(Refuser::PodSecurity { text }) => ("PodSecurity", text),
            _ => return false,
        };
        by == self.by && text.contains(&self.message)
    }
}

/// Whether an error is about the cluster or about our rights, and so says nothing of the system.
pub(super) fn is_about_cluster(error: &ApiError) -> bool {
    let ApiError::Refused(status) = error else { return true };
    match Refuser::of(&status.message) {
        Some(refuser) => refuser == Refuser::Rights,
        None => matches!(status.code, 401 | 429 | 500..),
    }
}

/// The fault of a write that should have been accepted.
pub(super) fn refusal(what: &str, error: &ApiError) -> Fault {
    match is_about_cluster(error) {
        true => Fault::inconclusive(format_args!("cannot {what}: {error}")),
        false => Fault::failed(format_args!(
            "expected the server to accept `{what}`, but it said: {error}"
        )),
    }
}
