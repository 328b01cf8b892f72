//! What an error in answer to a write says, and about whom. No I/O.

use kube::core::Status;

use crate::api::ApiError;
use crate::run::fault::Fault;
use crate::suite::write::Rejection;

impl Rejection {
    /// Whether `status` is this denial. No code can tell: each webhook and policy picks its own.
    pub(super) fn is(&self, status: &Status) -> bool {
        denial(&status.message)
            .is_some_and(|(by, text)| by == self.by && text.contains(&self.message))
    }
}

/// Who denied a request, and with what words.
fn denial(message: &str) -> Option<(&str, &str)> {
    if let Some(rest) = message.strip_prefix("admission webhook \"") {
        let (by, rest) = rest.split_once("\" denied the request")?;
        return Some((by, rest));
    }
    // An outage can quote anything that the webhook's server said.
    if message.starts_with("Internal error occurred") {
        return None;
    }
    if let Some((_, rest)) = message.split_once(": ValidatingAdmissionPolicy '") {
        let (by, rest) = rest.split_once('\'')?;
        let (_, text) = rest.split_once("denied request: ")?;
        // A policy that cannot be evaluated fails closed in the words of a denial.
        let broken = text.contains("resulted in error")
            || ["failed to configure", "compilation error"]
                .iter()
                .any(|start| text.starts_with(start));
        return (!broken).then_some((by, text));
    }
    message.split_once("forbidden: violates PodSecurity").map(|(_, text)| ("PodSecurity", text))
}

/// Whether an error is about the cluster or about our rights, and so says nothing of the system.
pub(super) fn is_about_cluster(error: &ApiError) -> bool {
    let ApiError::Refused(status) = error else { return true };
    let message = &status.message;
    if denial(message).is_some() || message.contains("webhook") {
        return false;
    }
    matches!(status.code, 401 | 429 | 500..)
        || (status.code == 403 && message.contains("forbidden: User \""))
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
