//! Groups admission errors as the write guard needs them: a webhook and a policy count the same.

use crate::api::admission::AdmissionError;

/// The part of a cluster that refused a write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Refuser<'a> {
    /// A webhook or a policy denied the request.
    Denied {
        by: &'a str,
    },
    /// A webhook gave no usable answer, or a policy could not be evaluated.
    Broken {
        by: &'a str,
    },
    Conversion,
    PodSecurity,
    Quota,
    LimitRange,
    Rights,
}

impl<'a> Refuser<'a> {
    /// Parses the message of a `Status`.
    pub fn of(message: &'a str) -> Option<Self> {
        AdmissionError::parse(message).map(Self::of_error)
    }

    /// Parses the message of a controller's `FailedCreate` event.
    pub fn of_event(message: &'a str) -> Option<Self> {
        AdmissionError::parse_event(message).map(Self::of_error)
    }

    fn of_error(error: AdmissionError<'a>) -> Self {
        use AdmissionError::*;
        match error {
            WebhookDenied { webhook: by, .. } | PolicyDenied { policy: by, .. } => {
                Self::Denied { by }
            }
            CallFailed { webhook: by, .. }
            | WebhookBroken { webhook: by }
            | PolicyBroken { policy: by } => Self::Broken { by },
            ConversionFailed { .. } => Self::Conversion,
            PodSecurity { .. } => Self::PodSecurity,
            Quota | QuotaUnknown => Self::Quota,
            LimitRange => Self::LimitRange,
            Rights | Impersonation => Self::Rights,
        }
    }
}
