//! Detects slips: valid YAML that drops or changes part of what its author typed.

use std::fmt;

use serde_saphyr::granit_parser::Tag;

use super::Repeats;
use crate::support::error::{InputError, Position};

/// At most this many remarks are shown, since more would hide the verdict.
pub(crate) const MAX_REMARKS: usize = 10;

/// A kind of slip. Its message never quotes the text, which may be a Secret's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slip {
    /// A value starts with `!`, which makes a tag, as in `!has(x) && y`.
    Tag,
    /// A value starts with `&` and a name that kubectl does not accept for an anchor, as in `&& y`.
    Ampersand,
    /// A value starts with an anchor that no alias uses, as in `&word text`.
    UnusedAnchor,
    /// A key inside braces has no value, as in `{app:web}` or `{text: one, two}`.
    KeyAlone,
    /// A comment cuts off the rest of a value, as in `issue #12`.
    Comment,
    /// A key is read as a boolean or a number that is spelled otherwise, as in `on: x`.
    RetypedKey,
    /// A value loses its spelling where a template may make text of it, as in `version: 1.10`.
    RetypedValue,
    /// A merge replaces a key that is written above it, as in `{a: 1, <<: {a: 2}}`.
    Overridden,
}

impl fmt::Display for Slip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tag => {
                "YAML takes an unquoted `!` for a tag, and drops it with the word that it starts; \
                 put the value in quotes"
            }
            Self::Ampersand | Self::UnusedAnchor => {
                "YAML takes an unquoted `&` for an anchor, and drops it with the word that it \
                 starts; put the value in quotes"
            }
            Self::KeyAlone => {
                "a key inside `{ }` has no value; write `key: value` with a space after the colon, \
                 and put a text that holds a comma in quotes"
            }
            Self::Comment => {
                "YAML ends this value at ` #`; put the value in quotes if the rest belongs to it, \
                 and else a space after the `#`"
            }
            Self::RetypedKey => {
                "YAML reads this key as a boolean or a number, and spells it otherwise; put it in \
                 quotes"
            }
            Self::RetypedValue => {
                "YAML reads a value here as a boolean or a number, which a template spells \
                 otherwise (`no` as `false`, `1.10` as `1.1`); put it in quotes if it is text"
            }
            Self::Overridden => {
                "a later `<<` replaces this key, as it does for kubectl; put the `<<` first"
            }
        })
    }
}

/// The slips of one file that do not stop it from being read.
#[derive(Debug, Clone, Default)]
pub(crate) struct Slips(Vec<(Position, Slip)>);

impl Slips {
    /// Returns an error for a slip that cannot be intended, and notes the others as remarks. A
    /// manifest keeps the meaning that it has for kubectl.
    pub fn add(&mut self, slip: Slip, at: &Position, repeats: Repeats) -> Result<(), InputError> {
        match (slip, repeats) {
            (Slip::Ampersand, _) | (Slip::Tag | Slip::KeyAlone, Repeats::Refuse) => {
                return Err(at.error(slip));
            }
            (Slip::Tag | Slip::KeyAlone, _) | (_, Repeats::Refuse) => {
                let found = (at.clone(), slip);
                if self.0.len() < MAX_REMARKS && !self.0.contains(&found) {
                    self.0.push(found);
                }
            }
            // Published manifests are full of the other slips, so those get no remark there.
            (_, Repeats::RefuseOnlyThem | Repeats::LastWins) => {}
        }
        Ok(())
    }

    pub fn remarks(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(at, slip)| remark(at, slip))
    }
}

/// Formats a remark for a report. It starts with its file, relative to the working directory, and
/// its line.
pub(crate) fn remark(at: &Position, text: impl fmt::Display) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let file = Position::whole(at.file.strip_prefix(here).unwrap_or(&at.file));
    Position { line: at.line, ..file }.error(text).to_string()
}

/// Whether the tag is one of YAML 1.1's own, such as `!!str`.
pub(super) fn is_standard(tag: &Tag) -> bool {
    const TYPES: [&str; 14] = [
        "binary",
        "bool",
        "float",
        "int",
        "map",
        "merge",
        "null",
        "omap",
        "pairs",
        "seq",
        "set",
        "str",
        "timestamp",
        "value",
    ];
    tag.suffix_in_namespace("tag:yaml.org,2002:").is_some_and(|name| TYPES.contains(&&*name))
}

/// The slip to report if no alias uses this anchor. `on_plain` says that unquoted text follows it.
pub(super) fn of_unused_anchor(name: &str, on_plain: bool) -> Option<Slip> {
    let is_word = name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    match (on_plain, is_word) {
        (true, true) => Some(Slip::UnusedAnchor),
        (true, false) => Some(Slip::Ampersand),
        (false, _) => name.starts_with('&').then_some(Slip::Ampersand),
    }
}

/// Whether `rest`, which follows an unquoted value, is a comment that looks like more of the value.
pub(super) fn is_cut_off(rest: &str) -> bool {
    let comment = rest.trim_start_matches([' ', '\t']).strip_prefix('#');
    comment.is_some_and(|it| it.starts_with(|next: char| !next.is_whitespace() && next != '#'))
}

/// Advice to go with a syntax error on this line of `text`.
pub(super) fn hint(text: &str, line: usize) -> &'static str {
    let has_no_break_space = |line: &str| line.contains(":\u{a0}") || line.starts_with('\u{a0}');
    if text.lines().take(line).any(has_no_break_space) {
        return "; this line or one above has a no-break space (U+00A0), which is no space to YAML";
    }
    let line = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let starts_a_value = |mark| [": ", "- "].iter().any(|it| line.contains(&format!("{it}{mark}")));
    if line.contains("${{") {
        "; inside `{ }` or `[ ]`, or if it holds `: `, a `${{ }}` template needs quotes"
    } else if "!&*@`%".chars().any(starts_a_value) {
        "; a value that starts with `!`, `&`, `*`, `@`, `%` or a backtick needs quotes"
    } else {
        ""
    }
}
