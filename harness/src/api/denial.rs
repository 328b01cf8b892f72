//! Tells who has refused a request on its merits. An outage is no such refusal.

use kube::core::Status;

use super::admission::{AdmissionError, forbidden_because};

/// How the server begins its answer to an apply that does not fit the schema. Its code is 500.
const UNREADABLE_APPLY: &str = "failed to create typed patch object";

/// The part of a cluster that has refused a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Denier<'a> {
    /// A webhook or a ValidatingAdmissionPolicy.
    Named(&'a str),
    /// The schema of a CRD, its CEL rules, or the validation of a built-in kind.
    Validation,
    PodSecurity,
    ResourceQuota,
    LimitRange,
    PodDisruptionBudget,
    Rbac,
    /// The server could not read the object, as when it has an unknown field.
    Decoding,
    /// Another of Kubernetes' own admission plugins.
    Plugin,
    /// The request does not fit what is stored, as when a name is taken.
    Storage,
}

impl<'a> Denier<'a> {
    /// Those that a case can name. A webhook or a policy has no capital letter in its name.
    pub const BUILT_IN: [Self; 7] = [
        Self::Validation,
        Self::PodSecurity,
        Self::ResourceQuota,
        Self::LimitRange,
        Self::PodDisruptionBudget,
        Self::Rbac,
        Self::Decoding,
    ];

    /// Returns the name by which `rejected` refers to it.
    pub fn name(self) -> Option<&'a str> {
        Some(match self {
            Self::Named(name) => name,
            Self::Validation => "Validation",
            Self::PodSecurity => "PodSecurity",
            Self::ResourceQuota => "ResourceQuota",
            Self::LimitRange => "LimitRange",
            Self::PodDisruptionBudget => "PodDisruptionBudget",
            Self::Rbac => "RBAC",
            Self::Decoding => "Decoding",
            Self::Plugin | Self::Storage => return None,
        })
    }
}

pub(crate) struct Denial<'a> {
    pub by: Denier<'a>,
    /// The denier's own words, without the name of the object.
    pub text: String,
    /// Each field that the answer lists as being at fault, with what it says of that field.
    pub fields: Vec<(&'a str, &'a str)>,
}

impl<'a> Denial<'a> {
    /// Returns `None` if the request was not judged, because something is down or overloaded.
    pub fn of(status: &'a Status) -> Option<Self> {
        let message = status.message.as_str();
        let causes = || status.details.iter().flat_map(|details| &details.causes);
        let fields: Vec<_> = (causes().filter(|cause| !cause.field.is_empty()))
            .map(|cause| (cause.field.as_str(), cause.message.as_str()))
            .collect();
        let reason = forbidden_because(message).unwrap_or(message);
        let (by, text) = match AdmissionError::parse(message) {
            Some(AdmissionError::WebhookDenied { webhook: name, text, .. })
            | Some(AdmissionError::PolicyDenied { policy: name, text }) => {
                (Denier::Named(name), text)
            }
            Some(AdmissionError::PodSecurity { text }) => (Denier::PodSecurity, text),
            Some(AdmissionError::Quota) => (Denier::ResourceQuota, reason),
            Some(AdmissionError::LimitRange) => (Denier::LimitRange, reason),
            Some(AdmissionError::Rights) => (Denier::Rbac, reason),
            Some(_) => return None,
            None => match status.code {
                400 => (Denier::Decoding, message),
                500 if message.starts_with(UNREADABLE_APPLY) => (Denier::Decoding, message),
                // This message quotes the whole object before the reason.
                422 if matches!(fields[..], [("patch", _)]) => {
                    let text = message.rsplit_once("\": ").map_or(message, |(_, why)| why);
                    return Some(Self { by: Denier::Decoding, text: text.into(), fields: vec![] });
                }
                422 if causes().next().is_some() => {
                    let each = causes().map(|it| format!("{}: {}", it.field, it.message));
                    let text = Vec::from_iter(each).join(", ");
                    return Some(Self { by: Denier::Validation, text, fields });
                }
                // A budget that has not been counted yet asks for another try.
                429 if causes().any(|cause| cause.reason == "DisruptionBudget")
                    && status.details.iter().all(|details| details.retry_after_seconds == 0) =>
                {
                    (Denier::PodDisruptionBudget, message)
                }
                403 => (Denier::Plugin, reason),
                401 | 408 | 429 | 500.. => return None,
                _ => (Denier::Storage, message),
            },
        };
        Some(Self { by, text: text.to_owned(), fields })
    }

    /// Whether it finds fault with `field`, in words that hold `text`.
    pub fn blames(&self, field: &str, text: &str) -> bool {
        if !self.fields.is_empty() {
            let says = |words: &str| format!("{field}: {words}").contains(text);
            return self.fields.iter().any(|(path, words)| *path == field && says(words));
        }
        // Many webhooks give their list of fields only as text.
        let starts_item = |at: usize| self.text[..at].ends_with([' ', '[']) || at == 0;
        self.text.contains(text)
            && self.text.match_indices(&format!("{field}: ")).any(|(at, _)| starts_item(at))
    }
}
