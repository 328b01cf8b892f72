//! Functions on strings.

use serde_json::Value;

use super::super::value::{check_size, float};
use super::super::{Outcome, hard, soft};
use super::{Arguments, Function, function, text, truncate};

pub(super) const FUNCTIONS: &[Function] = &[
    function("compare", 2..=2, |a| Ok((a.text(0)?.cmp(a.text(1)?) as i64).into())),
    function("concat", 2..=2, |a| Ok([a.text(0)?, a.text(1)?].concat().into())),
    function("ends_with", 2..=2, |a| Ok(a.text(0)?.ends_with(a.text(1)?).into())),
    function("equal_fold", 2..=2, |a| {
        // Unicode's folding keeps the dotted and the dotless Turkish letters apart from `i`.
        let fold = |c| if matches!(c, 'İ' | 'ı') { c } else { lower(upper(c)) };
        Ok(a.text(0)?.chars().map(fold).eq(a.text(1)?.chars().map(fold)).into())
    }),
    function("find_first", 2..=4, |a| find(a, |mut places| places.next())),
    function("find_last", 2..=4, |a| find(a, |mut places| places.next_back())),
    function("join", 2..=2, |a| {
        let (glue, parts) = (a.text(0)?, a.list(1)?.iter().map(text).collect::<Outcome<Vec<_>>>()?);
        check_size(glue.len().saturating_mul(parts.len()))?;
        Ok(parts.join(glue).into())
    }),
    function("lower", 1..=1, |a| recase(a, lower)),
    function("pad_left", 2..=3, |a| Ok((padding(a)? + a.text(0)?).into())),
    function("pad_right", 2..=3, |a| Ok([a.text(0)?, &padding(a)?].concat().into())),
    function("path_canonicalize", 1..=1, |a| Ok(clean_path(a.text(0)?).into())),
    function("replace", 4..=4, |a| {
        replace(a, usize::try_from(truncate(a.number(3)?)).unwrap_or(usize::MAX))
    }),
    function("replace_all", 3..=3, |a| replace(a, usize::MAX)),
    function("split", 2..=2, |a| match (a.text(0)?, a.text(1)?) {
        (text, "") => Ok(text.chars().map(String::from).collect()),
        (text, separator) => Ok(text.split(separator).collect()),
    }),
    function("starts_with", 2..=2, |a| Ok(a.text(0)?.starts_with(a.text(1)?).into())),
    function("to_lower", 1..=1, |a| recase(a, lower)),
    function("to_upper", 1..=1, |a| recase(a, upper)),
    function("trim", 2..=2, |a| {
        let set = a.text(1)?;
        Ok(a.text(0)?.trim_matches(|c| set.contains(c)).into())
    }),
    function("trim_left", 1..=2, |a| Ok(a.text(0)?.trim_start_matches(trimmed(a)?).into())),
    function("trim_prefix", 2..=2, |a| {
        Ok(a.text(0)?.strip_prefix(a.text(1)?).unwrap_or(a.text(0)?).into())
    }),
    function("trim_right", 1..=2, |a| Ok(a.text(0)?.trim_end_matches(trimmed(a)?).into())),
    function("trim_space", 1..=1, |a| Ok(a.text(0)?.trim().into())),
    function("truncate", 2..=2, |a| {
        Ok(a.text(0)?.chars().take(a.number(1)? as usize).collect::<String>().into())
    }),
    function("upper", 1..=1, |a| recase(a, upper)),
];

// Go maps one character to one, so `ß` does not become `SS`.
fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(c) } else { c }
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn recase(a: &Arguments, change: fn(char) -> char) -> Outcome {
    Ok(a.text(0)?.chars().map(change).collect::<String>().into())
}

fn trimmed(a: &Arguments) -> Outcome<impl Fn(char) -> bool> {
    let set = a.optional(1, Arguments::text)?.unwrap_or_default();
    Ok(move |c: char| if set.is_empty() { c.is_whitespace() } else { set.contains(c) })
}

fn replace(a: &Arguments, limit: usize) -> Outcome {
    let (text, old, new) = (a.text(0)?, a.text(1)?, a.text(2)?);
    check_size(text.matches(old).take(limit).count().saturating_mul(new.len()))?;
    Ok(text.replacen(old, new, limit).into())
}

/// Go counts positions in bytes.
fn find(a: &Arguments, pick: fn(std::vec::IntoIter<usize>) -> Option<usize>) -> Outcome {
    let (text, part) = (a.text(0)?.as_bytes(), a.text(1)?.as_bytes());
    a.optional(2, Arguments::number).and(a.optional(3, Arguments::number))?;
    if text.is_empty() || part.is_empty() {
        return Ok(Value::Null);
    }
    let start = a.optional(2, Arguments::whole)?.unwrap_or(0).max(0) as usize;
    let end = a.optional(3, Arguments::whole)?.unwrap_or(i64::MAX).min(text.len() as i64);
    let range = usize::try_from(end).ok().and_then(|end| text.get(start..end));
    let windows = range.ok_or_else(|| hard("the start is after the end"))?.windows(part.len());
    let places: Vec<_> = (start..).zip(windows).filter(|(_, w)| *w == part).map(|p| p.0).collect();
    pick(places.into_iter()).map_or(Ok(Value::Null), |at| float(at as f64))
}

/// Go counts the width in bytes.
fn padding(a: &Arguments) -> Outcome<String> {
    let (text, pad) = (a.text(0)?, a.optional(2, Arguments::text)?.unwrap_or(" "));
    let width = usize::try_from(a.whole(1)?).map_err(|_| soft("the width is negative"))?;
    if pad.len() > 1 {
        return Err(soft("the padding is longer than one byte"));
    }
    check_size(width)?;
    Ok(pad.repeat(width.saturating_sub(text.len())))
}

fn clean_path(path: &str) -> String {
    let rooted = path.starts_with('/');
    let mut kept = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if rooted || kept.last().is_some_and(|last| *last != "..") => drop(kept.pop()),
            _ => kept.push(part),
        }
    }
    match kept.join("/") {
        joined if rooted => format!("/{joined}"),
        joined if joined.is_empty() && !path.is_empty() => ".".into(),
        joined => joined,
    }
}
