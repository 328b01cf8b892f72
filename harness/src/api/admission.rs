//! Parses the API server's message to tell which part of a cluster refused a write.
//!
//! A `Status` has no field for this, and its message also holds names and texts that users choose.
//! A denial may even quote another webhook's denial. The server's own words are therefore matched
//! from the start of the message, except where a function says that it searches.

use std::sync::LazyLock;

use regex::Regex;

const INTERNAL_ERROR: &str = "Internal error occurred: ";
const WEBHOOK: &str = "admission webhook";
const FAILED_CALL: &str = "failed calling webhook";
const CONVERSION: &str = "conversion webhook for ";

/// The reason why the API server refused a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AdmissionError<'a> {
    /// A webhook denied the request. `is_wrapped` says that the denial came inside an internal
    /// error, so the webhook may have denied another request that the server made for this one.
    WebhookDenied { webhook: &'a str, text: &'a str, is_wrapped: bool },
    /// The server called a webhook and got no valid answer.
    CallFailed { webhook: &'a str, cause: &'a str },
    /// Any other error that names a webhook, such as one about a patch that is not allowed.
    WebhookBroken { webhook: &'a str },
    /// A conversion webhook failed. The fields are empty if the message does not name a kind.
    ConversionFailed { group: &'a str, kind: &'a str, cause: &'a str },
    /// A ValidatingAdmissionPolicy denied the request.
    PolicyDenied { policy: &'a str, text: &'a str },
    /// A ValidatingAdmissionPolicy could not be evaluated.
    PolicyBroken { policy: &'a str },
    /// The pod violates the Pod Security level of its namespace.
    PodSecurity { text: &'a str },
    /// A ResourceQuota does not allow the object.
    Quota,
    /// The use of a ResourceQuota has not been counted yet, so it refuses everything.
    QuotaUnknown,
    /// A LimitRange does not allow the object.
    LimitRange,
    /// The user lacks the permission.
    Rights,
    /// We may not make requests in that user's name.
    Impersonation,
}

/// Searches free text, such as a log line or a failure's message, for an error of an admission
/// webhook. A user's text can cause a match, so a match must never make a check pass.
pub(crate) fn mentions_webhook(text: &str) -> bool {
    text.contains(FAILED_CALL) || text.contains(WEBHOOK)
}

fn regex(source: &str) -> Regex {
    Regex::new(source).expect("a constant")
}

/// Returns what follows `pods "a" is forbidden: `.
pub(super) fn forbidden_because(message: &str) -> Option<&str> {
    static FORBIDDEN: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"^[\w./-]+(?: "(?:[^"\\]|\\.)*")? is forbidden: "#));
    FORBIDDEN.find(message).map(|prefix| &message[prefix.end()..])
}

/// Splits `WORDS "name" rest` into the name and what follows its closing quote.
fn name_after<'a>(words: &str, message: &'a str) -> Option<(&'a str, &'a str)> {
    message.strip_prefix(words)?.strip_prefix(" \"")?.split_once('"')
}

impl<'a> AdmissionError<'a> {
    /// Parses the message of a `Status`.
    pub fn parse(message: &'a str) -> Option<Self> {
        match forbidden_because(message) {
            Some(reason) => Self::of_plugin(reason),
            None => Self::of_webhook(message),
        }
    }

    /// Parses the message of a controller's `FailedCreate` event, which quotes a `Status`.
    pub fn parse_event(message: &'a str) -> Option<Self> {
        static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"^(?:\(combined from similar events\): )?(?:Error creating(?: \w+)?: |[Cc]reate \w+ .*? in StatefulSet \S+ failed error: )",
            )
        });
        Self::parse(&message[PREFIX.find(message).map_or(0, |prefix| prefix.end())..])
    }

    /// Parses the reply to a webhook probe. The result is a webhook's denial of this very request,
    /// a failed call or a failed conversion, since no other error shows whether a webhook answers.
    ///
    /// A failed conversion is searched for, because storage puts words of its own before it.
    pub fn parse_probe_reply(message: &'a str) -> Option<Self> {
        match Self::of_webhook(message) {
            found @ Some(
                Self::WebhookDenied { is_wrapped: false, .. } | Self::CallFailed { .. },
            ) => found,
            _ if message.starts_with(WEBHOOK) => None,
            _ => Self::of_conversion(message.split_once(CONVERSION)?.1),
        }
    }

    fn of_webhook(message: &'a str) -> Option<Self> {
        let is_wrapped = message.starts_with(INTERNAL_ERROR);
        let message = message.strip_prefix(INTERNAL_ERROR).unwrap_or(message);
        if let Some(rest) = message.strip_prefix(CONVERSION) {
            let unnamed = Self::ConversionFailed { group: "", kind: "", cause: "" };
            return Some(Self::of_conversion(rest).unwrap_or(unnamed));
        }
        if let Some((webhook, rest)) = name_after(FAILED_CALL, message) {
            let cause = rest.strip_prefix(": ").filter(|_| is_wrapped);
            return Some(cause.map_or(Self::WebhookBroken { webhook }, |cause| Self::CallFailed {
                webhook,
                cause: cause.trim_start_matches("failed to call webhook: "),
            }));
        }
        let (webhook, rest) = name_after(WEBHOOK, message)?;
        Some(match rest.strip_prefix(" denied the request") {
            Some(text) => Self::WebhookDenied { webhook, text, is_wrapped },
            None => Self::WebhookBroken { webhook },
        })
    }

    /// `rest` is what follows `conversion webhook for `.
    fn of_conversion(rest: &'a str) -> Option<Self> {
        let (group, rest) = rest.split_once('/')?;
        let (kind, cause) = rest.split_once(", Kind=")?.1.split_once(' ')?;
        Some(Self::ConversionFailed { group, kind, cause: cause.trim_start_matches("failed: ") })
    }

    /// `reason` is what follows `pods "a" is forbidden: `.
    fn of_plugin(reason: &'a str) -> Option<Self> {
        // The server words the failure to evaluate a policy as a denial.
        static BROKEN: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"(?s)^\[?(?:expression '.*' resulted in error: |failed to configure (?:policy|binding): |compilation error: )",
            )
        });
        static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"^\[?(?:(?:maximum|minimum) \S+ usage per|\S+ max limit to request ratio per)")
        });
        static IMPERSONATION: LazyLock<Regex> =
            LazyLock::new(|| regex(r#"^User "(?:[^"\\]|\\.)*" cannot impersonate "#));
        if let Some(rest) = reason.strip_prefix("ValidatingAdmissionPolicy '") {
            let (policy, rest) = rest.split_once('\'')?;
            return Some(match rest.split_once("denied request: ") {
                Some((_, text)) if !BROKEN.is_match(text) => Self::PolicyDenied { policy, text },
                _ => Self::PolicyBroken { policy },
            });
        }
        let quota = ["exceeded quota: ", "failed quota: "];
        match reason.strip_prefix("violates PodSecurity") {
            Some(text) => Some(Self::PodSecurity { text }),
            None if IMPERSONATION.is_match(reason) => Some(Self::Impersonation),
            // The second form is for a role that would grant more than its author has.
            None if reason.starts_with("User \"") || reason.starts_with("user \"") => {
                Some(Self::Rights)
            }
            None if reason.starts_with("status unknown for quota: ") => Some(Self::QuotaUnknown),
            None if quota.iter().any(|start| reason.starts_with(start)) => Some(Self::Quota),
            None => LIMIT.is_match(reason).then_some(Self::LimitRange),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::AdmissionError::{self, *};

    const POLICY: &str =
        r#"pods "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: "#;
    const CONVERSION: &str = "conversion webhook for a/v1, Kind=B failed: EOF";

    fn denied(text: &str) -> Option<AdmissionError<'_>> {
        Some(WebhookDenied { webhook: "w", text, is_wrapped: false })
    }

    #[test]
    fn only_the_servers_own_words_say_who_refused() {
        for (message, expected) in [
            (r#"admission webhook "w" denied the request: no"#, denied(": no")),
            (
                r#"admission webhook "w" denied the request: pods "a" is forbidden: exceeded quota: q"#,
                denied(r#": pods "a" is forbidden: exceeded quota: q"#),
            ),
            (
                r#"Internal error occurred: failed calling webhook "w": EOF"#,
                Some(CallFailed { webhook: "w", cause: "EOF" }),
            ),
            (
                r#"Internal error occurred: admission webhook "w" attempted to modify the object"#,
                Some(WebhookBroken { webhook: "w" }),
            ),
            (CONVERSION, Some(ConversionFailed { group: "a", kind: "B", cause: "EOF" })),
            (
                &format!("{POLICY}it resulted in error"),
                Some(PolicyDenied { policy: "p", text: "it resulted in error" }),
            ),
            (
                &format!("{POLICY}expression 'a.b' resulted in error: no key"),
                Some(PolicyBroken { policy: "p" }),
            ),
            (r#"configmaps "webhook" is forbidden: User "u" cannot create"#, Some(Rights)),
            (
                r#"pods "a" is forbidden: violates PodSecurity "x""#,
                Some(PodSecurity { text: r#" "x""# }),
            ),
            (r#"pods "a" is forbidden: exceeded quota: q, requested"#, Some(Quota)),
            (r#"pods "a" is forbidden: [maximum cpu usage per Pod is 1"#, Some(LimitRange)),
            (
                r#"Pod "a" is invalid: Invalid value: "admission webhook "w" denied the request""#,
                None,
            ),
            (r#"Thing "a" is invalid: spec: forbidden: exceeded quota: q"#, None),
            (&format!(r#"Thing "a" is invalid: {CONVERSION}"#), None),
        ] {
            assert_eq!(AdmissionError::parse(message), expected, "{message}");
            for start in ["Error creating: ", "create Pod a-0 in StatefulSet a failed error: "] {
                let event = format!("{start}{message}");
                assert_eq!(AdmissionError::parse_event(&event), expected, "{event}");
            }
        }
    }

    #[test]
    fn a_probe_counts_only_what_a_webhook_did_with_it() {
        let other = r#"admission webhook "b.io" denied the request: no"#;
        for (message, expected) in [
            (
                format!(r#"admission webhook "w" denied the request: {other}"#),
                denied(&format!(": {other}")),
            ),
            (format!("policy said: {other}"), None),
            (format!("Internal error occurred: {other}"), None),
            (format!("{POLICY}no"), None),
            (r#"failed calling webhook "w": EOF"#.into(), None),
            (
                r#"Internal error occurred: failed calling webhook "w": failed to call webhook: EOF"#
                    .into(),
                Some(CallFailed { webhook: "w", cause: "EOF" }),
            ),
            (
                format!("storage is (re)initializing: {CONVERSION}"),
                Some(ConversionFailed { group: "a", kind: "B", cause: "EOF" }),
            ),
        ] {
            assert_eq!(AdmissionError::parse_probe_reply(&message), expected, "{message}");
        }
    }

    #[test]
    fn a_webhooks_error_is_found_anywhere_in_free_text() {
        assert!(super::mentions_webhook(r#"it said: admission webhook "w" denied the request"#));
        assert!(super::mentions_webhook(r#"err="failed calling webhook \"w\": EOF""#));
        assert!(!super::mentions_webhook("starting the webhook server"));
    }
}
