//! Decides whether two texts differ by no more than a typo.

/// The shortest word in which a typo is recognized. In a shorter one, a changed letter makes
/// another word.
const SHORTEST_WORD: usize = 3;
/// The shortest text that is searched for with a typo. A shorter one would be found in almost any
/// line.
const SHORTEST_PART: usize = 6;

/// Whether the texts differ only in case and punctuation, or by one typo in a word.
/// `pod-1` is not near `pod-2`, nor `job-a` near `job-b`: those are the names of siblings.
pub(super) fn is_near(wanted: &str, found: &str) -> bool {
    let (left, right) = (letters(wanted), letters(found));
    let is_word = |word: &str| word.len() >= SHORTEST_WORD;
    let differs = |(a, b): (&str, &str)| a != b && (is_word(a) || is_word(b));
    let words = |text| str::split(text, |it: char| !it.is_alphanumeric());
    !left.is_empty()
        && (left == right
            || (one_typo(&left, &right) && words(wanted).zip(words(found)).any(differs)))
}

/// Whether the key `wanted` is the start of `found`, as `mem` is of `memory`, or is `found` without
/// its prefix, as `gpu` is for `example.com/gpu`.
pub(super) fn abbreviates(wanted: &str, found: &str) -> bool {
    let is_start = wanted.len() >= SHORTEST_WORD
        && found.strip_prefix(wanted).is_some_and(|rest| !rest.contains(char::is_numeric));
    is_start || found.rsplit_once('/').is_some_and(|(_, name)| name == wanted)
}

/// Whether `text` contains `wanted`, ignoring case, punctuation and one typo.
pub(crate) fn nearly_contains(text: &str, wanted: &str) -> bool {
    let (text, wanted) = (letters(text), letters(wanted));
    let length = wanted.len();
    if length < SHORTEST_PART {
        return length > 0 && text.windows(length).any(|window| window == wanted);
    }
    // One typo leaves the first two letters or the last two as they are.
    let is_candidate = |window: &[char]| {
        window.starts_with(&wanted[..2]) || window.ends_with(&wanted[length - 2..])
    };
    (length - 1..=length + 1)
        .flat_map(|size| text.windows(size))
        .any(|window| is_candidate(window) && (window == wanted || one_typo(window, &wanted)))
}

fn letters(text: &str) -> Vec<char> {
    text.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether one letter is added, dropped or changed, or two are swapped. A digit that is added,
/// dropped or changed to another is not a typo.
fn one_typo(left: &[char], right: &[char]) -> bool {
    let start = left.iter().zip(right).take_while(|(a, b)| a == b).count();
    let (left, right) = (&left[start..], &right[start..]);
    let end = left.iter().rev().zip(right.iter().rev()).take_while(|(a, b)| a == b).count();
    match (&left[..left.len() - end], &right[..right.len() - end]) {
        ([only], []) | ([], [only]) => only.is_alphabetic(),
        ([a], [b]) => a.is_alphabetic() || b.is_alphabetic(),
        ([a, b], [c, d]) => (a, b) == (d, c),
        _ => false,
    }
}
