//! Functions on regular expressions and wildcards.

use regex::{NoExpand, Regex};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::super::value::check_size;
use super::super::{Outcome, hard, soft};
use super::{Arguments, Function, Source, convert, function, mismatch};

pub(super) const FUNCTIONS: &[Function] = &[
    function("pattern_match", 2..=2, |a| Ok(wildcard(a.text(0)?, &subject(a, 1)?).into())),
    function("random", 1..=1, random).reading(Source::Chance),
    function("regex_match", 2..=2, |a| {
        let text = subject(a, 1)?;
        Ok(compile(a.text(0)?)?.is_match(&text).into())
    }),
    function("regex_replace_all", 3..=3, |a| {
        let (text, new) = (subject(a, 1)?, subject(a, 2)?);
        Ok(compile(a.text(0)?)?.replace_all(&text, new).into())
    }),
    function("regex_replace_all_literal", 3..=3, |a| {
        let (text, new) = (subject(a, 1)?, subject(a, 2)?);
        Ok(compile(a.text(0)?)?.replace_all(&text, NoExpand(&new)).into())
    }),
    function("wildcard", 2..=2, |a| Ok(wildcard(a.text(0)?, a.text(1)?).into())),
];

fn subject(a: &Arguments, at: usize) -> Outcome<String> {
    match a.any(at) {
        flag if flag.is_boolean() => Err(mismatch("a string or a number", flag)),
        other => convert::spell(other),
    }
}

/// `*` stands for any text and `?` for any one character.
fn wildcard(pattern: &str, text: &str) -> bool {
    let (pattern, text): (Vec<_>, Vec<_>) = (pattern.chars().collect(), text.chars().collect());
    let (mut p, mut t, mut retry) = (0, 0, None);
    while t < text.len() {
        (p, t, retry) = match (pattern.get(p), retry) {
            (Some('*'), _) => (p + 1, t, Some((p, t + 1))),
            (Some(c), _) if *c == '?' || *c == text[t] => (p + 1, t + 1, retry),
            (_, Some((star, from))) => (star, from, None),
            (_, None) => return false,
        };
    }
    pattern[p..].iter().all(|c| *c == '*')
}

/// Go may accept a pattern that the `regex` crate refuses, so the error never becomes null.
fn compile(pattern: &str) -> Outcome<Regex> {
    Regex::new(&translate(pattern)).map_err(hard)
}

/// Rewrites Go's syntax where the `regex` crate would read it otherwise.
fn translate(pattern: &str) -> String {
    let (mut out, mut rest) = (String::new(), pattern);
    while let Some(c) = rest.chars().next() {
        let (piece, after) = match c {
            '\\' => escape(rest),
            '[' => class(rest),
            '{' if !starts_count(rest) => (r"\{".into(), &rest[1..]),
            _ => (c.into(), &rest[c.len_utf8()..]),
        };
        out += &piece;
        rest = after;
    }
    out
}

fn starts_count(text: &str) -> bool {
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    text[1..].split_once('}').is_some_and(|(inside, _)| {
        let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
        !least.is_empty() && digits(least) && digits(most)
    })
}

/// Go's classes and word boundaries know only ASCII.
fn escape(text: &str) -> (String, &str) {
    let Some(c) = text[1..].chars().next() else { return (text.into(), "") };
    let rest = &text[1 + c.len_utf8()..];
    let piece = match c {
        'd' => "[0-9]".into(),
        'D' => "[^0-9]".into(),
        'w' => "[0-9A-Za-z_]".into(),
        'W' => "[^0-9A-Za-z_]".into(),
        's' => r"[\t\n\f\r ]".into(),
        'S' => r"[^\t\n\f\r ]".into(),
        'b' | 'B' => format!(r"(?-u:\{c})"),
        '<' | '>' => c.into(),
        'Q' => {
            let (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            return (regex::escape(quoted), rest);
        }
        'p' | 'P' | 'x' if rest.starts_with('{') => {
            let (whole, rest) = text.split_at(text.find('}').map_or(text.len(), |at| at + 1));
            return (whole.into(), rest);
        }
        _ => format!(r"\{c}"),
    };
    (piece, rest)
}

/// Go has no nested classes and no set operations, so `[`, `&&`, `--` and `~~` are characters.
fn class(text: &str) -> (String, &str) {
    fn member(text: &str) -> (String, &str) {
        match text.chars().next() {
            Some('\\') => escape(text),
            Some(c) => (regex::escape(&c.to_string()), &text[c.len_utf8()..]),
            None => (String::new(), text),
        }
    }
    let (opening, mut rest) = text.split_at(if text.starts_with("[^") { 2 } else { 1 });
    let mut out = String::from(opening);
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix(']').filter(|_| out.len() > opening.len()) {
            return (out + "]", after);
        }
        let (piece, after) = match rest.strip_prefix("[:").and_then(|name| name.find(":]")) {
            Some(length) => (rest[..length + 4].into(), &rest[length + 4..]),
            None => member(rest),
        };
        out += &piece;
        rest = after;
        if !piece.starts_with('[') && rest.starts_with('-') && !rest.starts_with("-]") {
            let (last, after) = member(&rest[1..]);
            out += &format!("-{last}");
            rest = after;
        }
    }
    (out, rest)
}

fn random(a: &Arguments) -> Outcome {
    let pattern = a.text(0)?;
    if pattern.is_empty() {
        return Err(soft("the pattern is empty"));
    }
    let mut text = String::new();
    generate(&regex_syntax::parse(&translate(pattern)).map_err(hard)?, &mut text, &mut 0)?;
    Ok(text.into())
}

fn generate(pattern: &Hir, out: &mut String, steps: &mut usize) -> Outcome<()> {
    *steps += 1;
    check_size(out.len() + *steps * 256)?;
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => *out += &String::from_utf8_lossy(&literal.0),
        HirKind::Class(Class::Unicode(class)) => {
            // The lowest members are enough, and printable ones suit a manifest best.
            let all = || class.iter().flat_map(|range| range.start()..=range.end()).take(256);
            let printable: Vec<_> = all().filter(char::is_ascii_graphic).collect();
            let pool = if printable.is_empty() { all().collect() } else { printable };
            out.extend(fastrand::choice(pool));
        }
        HirKind::Class(Class::Bytes(_)) => return Err(hard("no text matches the pattern")),
        HirKind::Repetition(repeat) => {
            for _ in 0..fastrand::u32(repeat.min..=repeat.max.unwrap_or(4096).max(repeat.min)) {
                generate(&repeat.sub, out, steps)?;
            }
        }
        HirKind::Capture(group) => generate(&group.sub, out, steps)?,
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| generate(part, out, steps))?,
        HirKind::Alternation(choices) => {
            fastrand::choice(choices).map_or(Ok(()), |choice| generate(choice, out, steps))?;
        }
    }
    Ok(())
}
