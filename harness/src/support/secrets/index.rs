//! Finds known values in a text, in one pass and however they are quoted.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::forms::SHORTEST;
use super::{HIDDEN, forms};

#[derive(Default)]
pub(super) struct Index {
    values: HashSet<String>,
    /// Holds each form without its quotes and backslashes, under its first bytes.
    forms: BTreeMap<[u8; SHORTEST], BTreeSet<Vec<u8>>>,
    /// Holds the forms that would be too short without those, and so are searched as they are.
    verbatim: BTreeSet<String>,
    /// Holds the ids of rows, which are never hidden.
    ids: HashSet<String>,
}

/// Shells, JSON, YAML and Go each add these in their own way, so the search ignores them.
fn is_quoting(byte: u8) -> bool {
    matches!(byte, b'\'' | b'"' | b'\\')
}

impl Index {
    pub fn add(&mut self, value: &str) {
        if !self.values.insert(value.to_owned()) {
            return;
        }
        for form in forms::of(value) {
            let bare: Vec<u8> = form.bytes().filter(|byte| !is_quoting(*byte)).collect();
            match bare.first_chunk() {
                Some(start) => self.forms.entry(*start).or_default().insert(bare),
                None => self.verbatim.insert(form),
            };
        }
    }

    pub fn spare<'a>(&mut self, ids: impl IntoIterator<Item = &'a str>) {
        self.ids.extend(ids.into_iter().map(str::to_owned));
    }

    pub fn scrub(&self, text: &str) -> String {
        if self.ids.contains(text) {
            return text.to_owned();
        }
        let mut spans = self.known_in(text);
        spans.extend(self.verbatim.iter().flat_map(|form| {
            text.match_indices(form.as_str()).map(|(start, found)| start..start + found.len())
        }));
        spans.extend(recognised_in(text));
        spans.sort_by_key(|span| span.start);
        let (mut scrubbed, mut end) = (String::with_capacity(text.len()), 0);
        for span in spans {
            // Values that overlap are hidden as one.
            if span.start >= end {
                scrubbed.extend([&text[end..span.start], HIDDEN]);
            }
            end = end.max(span.end);
        }
        scrubbed + &text[end..]
    }

    fn known_in(&self, text: &str) -> Vec<Range<usize>> {
        if self.forms.is_empty() {
            return Vec::new();
        }
        let (places, bare): (Vec<usize>, Vec<u8>) =
            text.bytes().enumerate().filter(|(_, byte)| !is_quoting(*byte)).unzip();
        let mut spans = Vec::new();
        for (index, start) in bare.windows(SHORTEST).enumerate() {
            for form in self.forms.get(start).into_iter().flatten() {
                if bare[index..].starts_with(form) {
                    let span = places[index]..places[index + form.len() - 1] + 1;
                    spans.extend(self.is_value(text, &span, form).then_some(span));
                }
            }
        }
        spans
    }

    /// Whether a match is the secret value, and not the same letters in an id, a path or a word.
    fn is_value(&self, text: &str, span: &Range<usize>, form: &[u8]) -> bool {
        static POSITION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^\(?[0-9A-Za-z_./-]+\.(?:ya?ml|rs):[0-9]+\)?$").expect("a constant")
        });
        /// No id or path is longer, and a text may be one line of megabytes.
        const LONGEST_WORD: usize = 1024;
        let (before, after) = (&text[..span.start], &text[span.end..]);
        let length = |bytes: &mut dyn Iterator<Item = u8>| {
            bytes.take(LONGEST_WORD).take_while(|byte| !byte.is_ascii_whitespace()).count()
        };
        let word =
            span.start - length(&mut before.bytes().rev())..span.end + length(&mut after.bytes());
        let word = text.get(word).unwrap_or_default().trim_end_matches([':', ',']);
        let is_mark = before.ends_with('<') && text[span.start - 1..].starts_with(HIDDEN);
        if self.ids.contains(word) || (is_mark && span.len() < HIDDEN.len()) {
            return false;
        }
        !forms::is_ordinary(form) || (stands_alone(before, after) && !POSITION.is_match(word))
    }
}

/// Whether no letter or digit touches a word, but for those of `-pWORD`, `\nWORD` or `%3AWORD`.
fn stands_alone(before: &str, after: &str) -> bool {
    let mut earlier = before.bytes().rev();
    let separated = match [earlier.next(), earlier.next(), earlier.next()] {
        [_, Some(b'-' | b'\\'), _] | [_, _, Some(b'%')] => true,
        [last, ..] => !last.is_some_and(|byte| byte.is_ascii_alphanumeric()),
    };
    separated && !after.starts_with(|next: char| next.is_ascii_alphanumeric())
}

/// Finds what is secret by its shape: the tokens that ServiceAccounts and credential plugins hand
/// out, and the values in a command that would create a Secret.
fn recognised_in(text: &str) -> Vec<Range<usize>> {
    static SHAPES: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"eyJ[0-9A-Za-z_-]+\.eyJ[0-9A-Za-z_-]+\.[0-9A-Za-z_-]+",
            r"create +secret (?:\\\n|[^\n;|&])*",
            r#"--(?:from-literal[= ]["']?[^ =]+=|docker-password[= ])('[^']*'|"[^"$]*"|[^ \n`$"']+)"#,
        ]
        .map(|shape| Regex::new(shape).expect("a constant"))
    });
    if !text.contains("eyJ") && !text.contains(" secret ") {
        return Vec::new();
    }
    let [token, command, literal] = &*SHAPES;
    let mut spans: Vec<_> = token.find_iter(text).map(|found| found.range()).collect();
    for command in command.find_iter(text) {
        let values = literal.captures_iter(command.as_str()).filter_map(|found| found.get(1));
        spans.extend(values.map(|it| command.start() + it.start()..command.start() + it.end()));
    }
    spans
}
