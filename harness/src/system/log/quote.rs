//! Chooses the lines of a log that an error message shows.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::Log;

/// A log of up to this many lines is shown whole.
const SHORT: usize = 30;
/// How many lines of each sort are shown of a longer one.
const FIRST: usize = 8;
const ERRORS: usize = 8;
const CRASHES: usize = 3;
const LAST: usize = 15;

/// These match the usual ways to mark a line: klog's first letter, a level, or the word itself.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"(?i:(^|[^\w-])(err|error|failed|cannot|unable to|forbidden)([^\w-]|$))";
    Regex::new(&format!(r"^E\d{{4}} |\w(Error|Exception)\b|{words}")).expect("a valid pattern")
});
static CRASH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^F\d{4} |(?i:\b(fatal|panic:|panicked at))").expect("a valid pattern")
});

impl Log {
    /// Returns the lines of one process's log that say most, for the end of an error message.
    pub fn quote(&self, process: &str) -> String {
        let state = self.current();
        let own = state.lines.kept.iter().filter(|line| line.process == process);
        excerpt(&Vec::from_iter(own.map(|line| line.text.as_str())))
    }
}

/// Keeps the first lines, the first errors and the last lines. A cause tends to come early, and
/// what follows it is often one line over and over, such as the answer to a probe.
fn excerpt(lines: &[&str]) -> String {
    match lines.len() {
        0 => return "it logged nothing".to_owned(),
        1..=SHORT => return format!("its log ends:\n{}", lines.join("\n")),
        _ => {}
    }
    let all = || lines.iter().copied().enumerate();
    let chosen: BTreeSet<_> = (distinct(all()).take(FIRST))
        .chain(distinct(all().filter(|(_, line)| ERROR.is_match(line))).take(ERRORS))
        .chain(distinct(all().rev().filter(|(_, line)| CRASH.is_match(line))).take(CRASHES))
        .chain(distinct(all().rev()).take(LAST))
        .collect();
    let (mut text, mut next) = ("its log's first lines, first errors and end:".to_owned(), 0);
    for index in chosen {
        if index > next {
            text += &format!("\n[{} line(s) left out]", index - next);
        }
        text = text + "\n" + lines[index];
        next = index + 1;
    }
    text
}

/// Gives the position of each line that differs from all before it in more than its numbers.
fn distinct<'a>(lines: impl Iterator<Item = (usize, &'a str)>) -> impl Iterator<Item = usize> {
    let mut seen = HashSet::new();
    let shape = |line: &str| line.replace(|char: char| char.is_ascii_digit(), "");
    lines.filter_map(move |(index, line)| seen.insert(shape(line)).then_some(index))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_is_shown_wherever_it_stands_and_probes_are_shown_once_at_each_end() {
        let word = |number: u8| format!("step {}", char::from(b'a' + number).to_string().repeat(2));
        let chatter = Vec::from_iter((0..26).map(word));
        let probes = Vec::from_iter((0..500).map(|it| format!("[{it}] \"GET /readyz\" 500 -")));
        for cause in [
            "E0102 15:04:05.000000 1 main.go:9] no certificate",
            r#"{"level":"error","msg":"no certificate"}"#,
            "2026-01-02T15:04:05Z\tERROR\tsetup\tno certificate",
            "FileNotFoundError: tls.crt",
            "panic: no certificate",
        ] {
            let around = || chatter.iter().map(String::as_str);
            let later = chatter.iter().map(|line| line.to_uppercase()).collect::<Vec<_>>();
            let rest = later.iter().chain(&probes).map(String::as_str);
            let text = excerpt(&Vec::from_iter(around().chain([cause]).chain(rest)));
            assert!(text.contains("end:\nstep aa\n"), "{text}");
            assert!(text.contains(&format!("[18 line(s) left out]\n{cause}\n")), "{text}");
            assert!(
                text.ends_with("[499 line(s) left out]\n[499] \"GET /readyz\" 500 -"),
                "{text}"
            );
        }
    }
}
