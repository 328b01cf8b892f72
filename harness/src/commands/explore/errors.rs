//! Recognises an error line in a log, and the same line in another run. It does no I/O.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use crate::support::log_level::LoggedError;

/// How many words identify a line.
const WORDS: usize = 16;

/// Returns a pattern for each error in `log` that none of the `usual` logs has.
pub(super) fn new(log: &[String], namespace: &str, usual: &[Vec<String>]) -> Vec<String> {
    let patterns =
        log.iter().filter_map(|line| pattern(LoggedError::unusual(line)?.cause(), namespace));
    let is_new = |pattern: &String| {
        Regex::new(pattern).is_ok_and(|it| !usual.iter().flatten().any(|line| it.is_match(line)))
    };
    IndexSet::<String>::from_iter(patterns).into_iter().filter(is_new).collect()
}

/// The words of a text that another run would share, as a regular expression.
pub(super) fn pattern(text: &str, namespace: &str) -> Option<String> {
    // Kubernetes ends a generated name with five or more characters, none of them a vowel.
    static GENERATED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"-[b-df-hj-np-tv-xz0-9]{5,}\b").expect("a constant"));
    let text = text.lines().next()?.replace(namespace, " 0 ");
    let text = GENERATED.replace_all(&text, " 0 ");
    let words = text.split(|it: char| !it.is_ascii_alphanumeric());
    // The pieces of a UID may be all letters, but then all are hexadecimal.
    let is_stable = |word: &&str| {
        word.chars().all(|it| it.is_ascii_alphabetic())
            && !(word.len().is_multiple_of(4) && word.chars().all(|it| it.is_ascii_hexdigit()))
    };
    let words: Vec<&str> = words.filter(is_stable).take(WORDS).collect();
    (!words.is_empty()).then(|| words.join(".*"))
}

#[cfg(test)]
mod tests {
    use super::new;

    #[test]
    fn an_error_is_new_unless_it_differs_only_in_what_is_generated() {
        for line in [
            r#"E1225 10:00:01.5 7 a.go:12] cannot find "job-NAME" in NS"#,
            r#"{"level":"error","ts":1.5,"msg":"Reconciler error","error":"cannot find \"job-NAME\" in NS"}"#,
            "2026-12-25T10:00:01Z\tERROR\tcannot find job-NAME in NS",
            r#"time=10:00 level=error msg="cannot find job-NAME in NS""#,
        ] {
            let run = |name, namespace| [line.replace("NAME", name).replace("NS", namespace)];
            let log = run("bcdfg", "sw-abc");
            let fine = vec!["fine".to_owned()];
            let [found] = &new(&log, "sw-abc", std::slice::from_ref(&fine))[..] else {
                panic!("{line}")
            };
            assert!(found.ends_with("cannot.*find.*job.*in"));
            assert!(
                new(&log, "sw-abc", &[fine, run("x7k2p", "sw-xyz").into()]).is_empty(),
                "{line}"
            );
        }
        for line in [
            "I1225 10:00:01.5 7 a.go:12] no ERROR here",
            r#"{"level":"info","error":"x"}"#,
            r#"{"level":"error","error":"jobs.batch \"train\" already exists"}"#,
            r#"E1225 10:00:01.5 7 a.go:12] services "train" already exists"#,
        ] {
            assert!(new(&[line.into()], "sw-abc", &[vec![]]).is_empty(), "{line}");
        }
    }
}
