//! `${{ }}` in the keys and values of parsed YAML.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Expression, Scope};
use crate::support::error::{InputError, Position};
use crate::yaml::{Budget, Content, Entry, Limit, Node, Size};

const OPEN: &str = "${{";

/// `node` with its templates filled. One that needs a value which only a run can give stays as written.
pub(crate) fn fill(node: &Node, scope: &Scope) -> Result<Node, InputError> {
    let mut size = Size::of(node);
    let filled = fill_within(node, scope, &mut size)?;
    Budget::spend_on_step(size, &node.at)?;
    Ok(filled)
}

/// `size` grows by what each template gives.
fn fill_within(node: &Node, scope: &Scope, size: &mut Size) -> Result<Node, InputError> {
    let content = match &node.content {
        Content::Scalar(Value::String(text)) if text.contains(OPEN) => {
            return Ok(Node::from_json(fill_text(text, &node.at, scope, size)?, &node.at));
        }
        Content::Scalar(value) => Content::Scalar(value.clone()),
        Content::Spelled(_) => Content::Scalar(node.to_json()),
        Content::List(items) => Content::List(
            items.iter().map(|item| fill_within(item, scope, size)).collect::<Result<_, _>>()?,
        ),
        Content::Map(entries) => {
            let mut filled: Vec<Entry> = Vec::with_capacity(entries.len());
            for entry in entries {
                let key = match entry.key.contains(OPEN) {
                    true => as_text(
                        fill_text(&entry.key, &entry.at, scope, size)?,
                        &entry.key,
                        &entry.at,
                    )?,
                    false => entry.key.clone(),
                };
                if key != entry.key && (filled.iter().chain(entries)).any(|other| other.key == key)
                {
                    return Err(entry.at.error(format_args!(
                        "this key becomes `{key}`, which the map has already"
                    )));
                }
                filled.push(Entry {
                    key,
                    at: entry.at.clone(),
                    value: fill_within(&entry.value, scope, size)?,
                });
            }
            Content::Map(filled)
        }
    };
    Ok(Node { at: node.at.clone(), content })
}

fn fill_text(
    text: &str,
    at: &Position,
    scope: &Scope,
    size: &mut Size,
) -> Result<Value, InputError> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once(OPEN) {
        if let Some(before) = before.strip_suffix('$') {
            filled.extend([before, OPEN]);
            rest = after;
            continue;
        }
        let end = closing(after)
            .ok_or_else(|| at.error("this `${{` has no `}}`; write `$${{` for the text itself"))?;
        let source = after[..end].trim();
        let Some(value) = Expression::compile(source, at)?.settle(scope)? else {
            return Ok(text.into());
        };
        size.grow(Size::of_json(&value), &Limit::FILLED, at)?;
        if text.len() == OPEN.len() + end + 2 {
            return Ok(value);
        }
        filled.extend([before, &as_text(value, source, at)?]);
        rest = &after[end + 2..];
    }
    Ok((filled + rest).into())
}

/// Where the `}}` is that ends an expression, past its own braces and strings.
fn closing(text: &str) -> Option<usize> {
    let (mut depth, mut quote, mut escaped) = (0usize, None, false);
    for (index, char) in text.char_indices() {
        match (quote, char) {
            (Some(_), _) if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if open == char => quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') => quote = Some(char),
            (None, '{') => depth += 1,
            (None, '}') if depth > 0 => depth -= 1,
            (None, '}') if text[index..].starts_with("}}") => return Some(index),
            (None, _) => {}
        }
    }
    None
}

fn as_text(value: Value, source: &str, at: &Position) -> Result<String, InputError> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(at.error(format_args!(
            "`{source}` is null, a list or a map, so it cannot be part of a text"
        ))),
    }
}

/// Whether a filled text still waits for a value that only a run can give.
pub(crate) fn is_open(text: &str) -> bool {
    text.contains(OPEN)
}

/// Refuses a filled text that names one of the case's variables in another tool's way, as in
/// `{{ row.name }}`. A check would look for that very text, and never find it.
pub(crate) fn check_foreign(text: &str, scope: &Scope, at: &Position) -> Result<(), InputError> {
    static FOREIGN: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"^(?:\$|\(\$|\$?\{+) *\.?([\w.]+) *[})]*$",
            r"^(\w+(?:\.\w+)+)$",
            r"\{ *\.?(\w+(?:\.\w+)+) *\}",
        ];
        Regex::new(&forms.join("|")).expect("a constant")
    });
    let is_ours = |path: &&str| {
        path.split('.').next().is_some_and(|variable| scope.has(variable))
            && Expression::compile(path, at).is_ok_and(|it| it.settle(scope).is_ok())
    };
    let mut paths = FOREIGN.captures_iter(text).map(|found| found.extract::<1>().1[0]);
    match paths.find(is_ours).filter(|_| !text.contains(OPEN)) {
        None => Ok(()),
        Some(path) => Err(at.error(format_args!(
            "{text:.80?} is compared as it stands; for the value, write `${{{{ {path} }}}}`"
        ))),
    }
}

/// `value` with each `${{` standing for itself.
pub(crate) fn literal(value: Value) -> Value {
    let text = |text: String| text.replace("${{", "$${{");
    match value {
        Value::String(string) => text(string).into(),
        Value::Array(items) => items.into_iter().map(literal).collect(),
        Value::Object(map) => map.into_iter().map(|(key, it)| (text(key), literal(it))).collect(),
        scalar => scalar,
    }
}
