//! Compares versions with ranges in the syntax of Go's `blang/semver`.

use semver::Version;

use super::super::{Outcome, soft};
use super::{Arguments, Function, function};

pub(super) const FUNCTIONS: &[Function] = &[function("semver_compare", 2..=2, semver_compare)];

fn semver_compare(a: &Arguments) -> Outcome {
    // Kyverno ignores the error, so a version such as `v1.2.3` counts as 0.0.0.
    let version = Version::parse(a.text(0)?).unwrap_or(Version::new(0, 0, 0));
    let mut terms = Vec::<String>::new();
    for word in a.text(1)?.split(' ') {
        match terms.last_mut() {
            Some(last) if last.ends_with(['<', '>', '=']) => *last += word,
            _ => terms.push(word.into()),
        }
    }
    // Go drops a term of one character.
    terms.retain(|term| term.len() > 1);
    let mut any = false;
    for choice in terms.split(|term| term == "||") {
        if choice.is_empty() {
            return Err(soft("the range has an empty part"));
        }
        let mut all = true;
        for term in choice {
            all &= holds(&version, term).ok_or_else(|| soft(format!("bad range {term:?}")))?;
        }
        any |= all;
    }
    Ok(any.into())
}

fn holds(version: &Version, term: &str) -> Option<bool> {
    let (sign, bound) = term.split_at(term.find(|c: char| c.is_ascii_digit())?);
    if term.contains('x') {
        return holds_wildcard(version, sign, bound);
    }
    let order = version.cmp_precedence(&Version::parse(bound).ok()?);
    match sign {
        "" | "=" | "==" => Some(order.is_eq()),
        "!" | "!=" => Some(order.is_ne()),
        "<" => Some(order.is_lt()),
        "<=" => Some(order.is_le()),
        ">" => Some(order.is_gt()),
        ">=" => Some(order.is_ge()),
        _ => None,
    }
}

fn holds_wildcard(version: &Version, sign: &str, bound: &str) -> Option<bool> {
    let flat = bound.replacen(".x.x", ".x", 1).replacen(".x", ".0", 1);
    let low =
        Version::parse(&if flat.split('.').count() == 2 { flat + ".0" } else { flat }).ok()?;
    let reaches = |bound: &Version| version.cmp_precedence(bound).is_ge();
    // Go goes by the number of parts, so it reads `1.x.x` as `1.0.x`.
    let beyond = match bound.split('.').collect::<Vec<_>>()[..] {
        [_, "x"] => Some(reaches(&Version::new(low.major.checked_add(1)?, 0, 0))),
        [_, _, "x"] => Some(reaches(&Version::new(low.major, low.minor.checked_add(1)?, 0))),
        _ => None,
    };
    match sign {
        ">=" => Some(reaches(&low)),
        "<" => Some(!reaches(&low)),
        ">" => beyond,
        "<=" => Some(!beyond?),
        "" | "=" | "==" => Some(!beyond? && reaches(&low)),
        // Go asks for a version both below and above the range, which none is.
        "!" | "!=" => beyond.map(|_| false),
        _ => Some(version.cmp_precedence(&low).is_eq()),
    }
}
