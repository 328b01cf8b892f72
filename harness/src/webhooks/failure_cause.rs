//! Classifies a failed call to a webhook. The API server gives every such error the same code and
//! reason, so only its text tells how far the call got.

use std::fmt;

/// How far the API server got with a call that the webhook did not answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FailureCause {
    NoService,
    NoEndpoint,
    Refused,
    WrongCa,
    WrongCertificate,
    Hang,
    HungUp,
    BadReply,
    /// The cause is unknown, because `failurePolicy: Ignore` hides the error.
    FailedOpen,
    Unreachable,
}

/// The first of these texts that an error contains decides its cause.
const PATTERNS: &[(&str, FailureCause)] = &[
    ("no endpoint", FailureCause::NoEndpoint),
    ("no service port", FailureCause::NoService),
    ("connection refused", FailureCause::Refused),
    ("unknown authority", FailureCause::WrongCa),
    ("unable to load root certificates", FailureCause::WrongCa),
    ("x509:", FailureCause::WrongCertificate),
    ("deadline exceeded", FailureCause::Hang),
    ("Client.Timeout", FailureCause::Hang),
    ("i/o timeout", FailureCause::Hang),
    ("handshake timeout", FailureCause::Hang),
    ("EOF", FailureCause::HungUp),
    ("connection reset", FailureCause::HungUp),
    ("invalid webhook response", FailureCause::BadReply),
];

impl FailureCause {
    /// Whether the call has surely got as far as the webhook's server.
    pub(super) fn was_reached(self) -> bool {
        matches!(self, Self::WrongCa | Self::WrongCertificate | Self::BadReply)
    }

    pub(super) fn of(cause: &str) -> Self {
        if let Some((_, known)) = PATTERNS.iter().find(|(pattern, _)| cause.contains(pattern)) {
            *known
        } else if cause.contains(": service \"") && cause.ends_with("not found") {
            Self::NoService
        } else if cause.contains("Post \"") {
            Self::Unreachable
        } else {
            // Go's HTTP client starts every transport error with the method and address.
            Self::BadReply
        }
    }
}

impl fmt::Display for FailureCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoService => "no service",
            Self::NoEndpoint => "no endpoint",
            Self::Refused => "refused",
            Self::WrongCa => "wrong CA",
            Self::WrongCertificate => "wrong certificate",
            Self::Hang => "hang",
            Self::HungUp => "hung up",
            Self::BadReply => "bad reply",
            Self::FailedOpen => "failed open",
            Self::Unreachable => "unreachable",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_transport_error_has_its_cause() {
        let post = |tail| format!("Post \"https://a.b.svc:443/x?timeout=10s\": {tail}");
        for (cause, expected) in [
            (post("service \"a\" not found"), FailureCause::NoService),
            (post("no service port 444 found for service \"a\""), FailureCause::NoService),
            (post("no endpoints available for service \"a\""), FailureCause::NoEndpoint),
            (post("dial tcp 10.0.0.1:443: connect: connection refused"), FailureCause::Refused),
            (post("tls: x509: certificate signed by unknown authority"), FailureCause::WrongCa),
            (post("tls: x509: certificate is valid for a, not b"), FailureCause::WrongCertificate),
            (post("context deadline exceeded"), FailureCause::Hang),
            (post("unexpected EOF"), FailureCause::HungUp),
            (post("dial tcp: no route to host"), FailureCause::Unreachable),
            (
                "could not get REST client: unable to load root certificates".into(),
                FailureCause::WrongCa,
            ),
            ("the server could not find the requested resource".into(), FailureCause::BadReply),
        ] {
            assert_eq!(FailureCause::of(&cause), expected, "{cause}");
        }
    }
}
