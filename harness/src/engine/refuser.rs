//! Which part of a cluster has refused a write. No I/O.
//!
//! The API server says so only in its message, which also holds names and texts that users choose.
//! So the server's own words are matched from the start of the message, and never searched for.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Refuser<'a> {
    /// A webhook or a policy has denied the request, with these words.
    Denied {
        by: &'a str,
        text: &'a str,
    },
    /// A webhook could not be called or gave no usable answer, or a policy could not be evaluated.
    Broken {
        by: &'a str,
    },
    Conversion,
    PodSecurity {
        text: &'a str,
    },
    Quota,
    LimitRange,
    /// The user lacks the right.
    Rights,
}

fn regex(source: &str) -> Regex {
    Regex::new(source).expect("a constant")
}

impl<'a> Refuser<'a> {
    /// Reads the message of a `Status`.
    pub fn of(message: &'a str) -> Option<Self> {
        static FORBIDDEN: LazyLock<Regex> =
            LazyLock::new(|| regex(r#"^[\w./-]+(?: "(?:[^"\\]|\\.)*")? is forbidden: "#));
        match FORBIDDEN.find(message) {
            Some(prefix) => Self::of_plugin(&message[prefix.end()..]),
            None => Self::of_webhook(message),
        }
    }

    /// Reads the message of a controller's `FailedCreate` event, which quotes a `Status`.
    pub fn of_event(message: &'a str) -> Option<Self> {
        static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"^(?:\(combined from similar events\): )?(?:Error creating(?: \w+)?: |[Cc]reate \w+ .*? in StatefulSet \S+ failed error: )",
            )
        });
        Self::of(&message[PREFIX.find(message).map_or(0, |prefix| prefix.end())..])
    }

    fn of_webhook(message: &'a str) -> Option<Self> {
        let cause = message.strip_prefix("Internal error occurred: ").unwrap_or(message);
        if cause.starts_with("conversion webhook for ") {
            return Some(Self::Conversion);
        }
        let rest = cause
            .strip_prefix("admission webhook \"")
            .or(cause.strip_prefix("failed calling webhook \""))?;
        let (by, rest) = rest.split_once('"')?;
        Some(match rest.strip_prefix(" denied the request") {
            Some(text) => Self::Denied { by, text },
            None => Self::Broken { by },
        })
    }

    /// `reason` is what follows `pods "a" is forbidden: `.
    fn of_plugin(reason: &'a str) -> Option<Self> {
        // A policy that cannot be evaluated fails closed in the words of a denial.
        static BROKEN: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"(?s)^\[?(?:expression '.*' resulted in error: |failed to configure (?:policy|binding): |compilation error: )",
            )
        });
        static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"^\[?(?:(?:maximum|minimum) \S+ usage per|\S+ max limit to request ratio per)")
        });
        if let Some(rest) = reason.strip_prefix("ValidatingAdmissionPolicy '") {
            let (by, rest) = rest.split_once('\'')?;
            let text = rest.split_once("denied request: ").map(|(_, text)| text);
            let text = text.filter(|text| !BROKEN.is_match(text));
            return Some(text.map_or(Self::Broken { by }, |text| Self::Denied { by, text }));
        }
        let quota = ["exceeded quota: ", "failed quota: ", "status unknown for quota: "];
        match reason.strip_prefix("violates PodSecurity") {
            Some(text) => Some(Self::PodSecurity { text }),
            None if reason.starts_with("User \"") => Some(Self::Rights),
            None if quota.iter().any(|start| reason.starts_with(start)) => Some(Self::Quota),
            None => LIMIT.is_match(reason).then_some(Self::LimitRange),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Refuser;
    use super::Refuser::*;

    #[test]
    fn only_the_servers_own_words_say_who_refused() {
        let policy = r#"pods "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: "#;
        for (message, refusal) in [
            (
                r#"admission webhook "w" denied the request: no"#,
                Some(Denied { by: "w", text: ": no" }),
            ),
            (
                r#"admission webhook "w" denied the request: pods "a" is forbidden: exceeded quota: q"#,
                Some(Denied { by: "w", text: r#": pods "a" is forbidden: exceeded quota: q"# }),
            ),
            (
                r#"Internal error occurred: failed calling webhook "w": EOF"#,
                Some(Broken { by: "w" }),
            ),
            ("conversion webhook for a/v1, Kind=B failed: EOF", Some(Conversion)),
            (
                &format!("{policy}it resulted in error"),
                Some(Denied { by: "p", text: "it resulted in error" }),
            ),
            (
                &format!("{policy}expression 'a.b' resulted in error: no key"),
                Some(Broken { by: "p" }),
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
        ] {
            assert_eq!(Refuser::of(message), refusal, "{message}");
            for start in ["Error creating: ", "create Pod a-0 in StatefulSet a failed error: "] {
                assert_eq!(Refuser::of_event(&format!("{start}{message}")), refusal, "{message}");
            }
        }
    }
}
