//! Recognises the lines of a log whose level is error or worse.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

/// What such a line says, without its time and its other fields.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct LoggedError {
    #[serde(alias = "severity")]
    level: String,
    #[serde(alias = "msg")]
    message: String,
    #[serde(alias = "err")]
    error: Option<String>,
}

impl LoggedError {
    /// Reads a line of klog, zap, logfmt, slog or tracing.
    pub fn of(line: &str) -> Option<Self> {
        static LEVEL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^[EF]\d{4} [^\]]*\]|^(?:\S+\s+){0,2}\[?(?:ERROR|FATAL)\b|(?i:\blevel=(?:error|fatal))")
                .expect("a constant")
        });
        if let Ok(this) = serde_json::from_str::<Self>(line) {
            let levels = ["error", "fatal", "dpanic", "panic"];
            return levels.contains(&&*this.level.to_lowercase()).then_some(this);
        }
        let rest = line[LEVEL.find(line)?.end()..].trim();
        // zap's console format ends with the fields as JSON.
        let split = rest.rsplit_once('\t').and_then(|(message, fields)| {
            Some((message, serde_json::from_str::<Self>(fields).ok()?.error))
        });
        let (message, error) = split.unwrap_or((rest, None));
        Some(Self { message: message.replace('\t', " "), error, ..Self::default() })
    }

    /// Like [`Self::of`], but not for an error that a correct controller meets too.
    pub fn unusual(line: &str) -> Option<Self> {
        // An update or a create from a cache that is behind is refused by design. The log has
        // nothing but the server's words for that.
        let by_design = ["the object has been modified", "\" already exists"];
        Self::of(line).filter(|_| !by_design.iter().any(|words| line.contains(words)))
    }

    /// Returns the error if the line has a field for it, and otherwise the message.
    pub fn cause(&self) -> &str {
        self.error.as_ref().unwrap_or(&self.message)
    }
}

impl fmt::Display for LoggedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.error {
            Some(error) if !self.message.is_empty() => write!(f, "{}: {error}", self.message),
            _ => f.write_str(self.cause()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::LoggedError;

    #[test]
    fn an_error_line_gives_its_message_and_its_error() {
        for line in [
            "E1225 10:00:01.5 7 a.go:12] cannot make it: forbidden",
            r#"{"level":"error","ts":1.5,"msg":"cannot make it","name":"a","error":"forbidden"}"#,
            "2026-12-25T10:00:01Z\tERROR\tcannot make it\t{\"name\": \"a\", \"error\": \"forbidden\"}",
            "2026-12-25T10:00:01Z ERROR cannot make it: forbidden",
        ] {
            assert_eq!(LoggedError::of(line).unwrap().to_string(), "cannot make it: forbidden");
        }
        for line in ["I1225 10:00:01.5 7 a.go:12] no ERROR here", r#"{"error":"x"}"#, "[]", ""] {
            assert!(LoggedError::of(line).is_none(), "{line}");
        }
    }
}
