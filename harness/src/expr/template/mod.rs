//! Fills the `${{ }}` templates in the keys and values of parsed YAML.

mod filled;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

pub(crate) use filled::Filled;
use filled::Open;

use super::{Expression, Scope};
use crate::support::error::{InputError, Position};
use crate::yaml::{Content, Entry, Limit, Node, Size};

const START: &str = "${{";

/// Returns `node` with its templates filled. One that needs a value which only a run can give stays
/// as it is written, and [`Filled::of`] tells where that is.
pub(crate) fn fill(node: &Node, scope: &Scope) -> Result<Node, InputError> {
    Filled::of(node, scope).map(|filled| filled.node)
}

/// Fills `node`, and adds the size of what each template gives to `size`.
fn fill_within(node: &Node, scope: &Scope, size: &mut Size) -> Result<(Node, Open), InputError> {
    let mut open = Open::default();
    let content = match &node.content {
        Content::Scalar(Value::String(text)) if text.contains(START) => {
            let value = fill_text(text, &node.at, scope, size)?;
            open.value = value.is_none();
            Node::from_json(value.unwrap_or_else(|| text.as_str().into()), &node.at).content
        }
        Content::Scalar(value) => Content::Scalar(value.clone()),
        Content::Spelled(_) => Content::Scalar(node.to_json()),
        Content::List(items) => {
            let mut filled = Vec::with_capacity(items.len());
            for (index, item) in items.iter().enumerate() {
                let (item, inner) = fill_within(item, scope, size)?;
                open.items.extend(inner.is_any().then_some((index, inner)));
                filled.push(item);
            }
            Content::List(filled)
        }
        Content::Map(entries) => {
            let mut filled: Vec<Entry> = Vec::with_capacity(entries.len());
            for entry in entries {
                let key = fill_key(entry, scope, size)?;
                let (is_open_key, key) = (key.is_none(), key.unwrap_or_else(|| entry.key.clone()));
                if key != entry.key && (filled.iter().chain(entries)).any(|other| other.key == key)
                {
                    return Err(entry.at.error(format_args!(
                        "this key becomes `{key}`, which the map has already"
                    )));
                }
                let (value, mut inner) = fill_within(&entry.value, scope, size)?;
                inner.key = is_open_key;
                open.entries.extend(inner.is_any().then(|| (key.clone(), inner)));
                filled.push(Entry { key, at: entry.at.clone(), value });
            }
            Content::Map(filled)
        }
    };
    Ok((Node { at: node.at.clone(), content }, open))
}

/// Returns the filled key of an entry, or `None` if only a run can tell it.
fn fill_key(entry: &Entry, scope: &Scope, size: &mut Size) -> Result<Option<String>, InputError> {
    let Entry { key, at, .. } = entry;
    if !key.contains(START) {
        return Ok(Some(key.clone()));
    }
    fill_text(key, at, scope, size)?.map(|value| as_text(value, key, at)).transpose()
}

/// Returns the value of a text with templates, or `None` if only a run can tell it. A text that is
/// one whole template keeps the type of its value.
fn fill_text(
    text: &str,
    at: &Position,
    scope: &Scope,
    size: &mut Size,
) -> Result<Option<Value>, InputError> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once(START) {
        if let Some(before) = before.strip_suffix('$') {
            filled.extend([before, START]);
            rest = after;
            continue;
        }
        let end = closing(after)
            .ok_or_else(|| at.error("this `${{` has no `}}`; write `$${{` for the text itself"))?;
        let source = after[..end].trim();
        let Some(value) = Expression::compile(source, at)?.settle(scope)? else {
            return Ok(None);
        };
        size.grow(Size::of_json(&value), &Limit::FILLED, at)?;
        if text.len() == START.len() + end + 2 {
            return Ok(Some(value));
        }
        filled.extend([before, &as_text(value, source, at)?]);
        rest = &after[end + 2..];
    }
    Ok(Some((filled + rest).into()))
}

/// Finds the `}}` that ends an expression, passing over the expression's own braces and strings.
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
    // A `${{` in a filled text was escaped, so its writer wants these very characters.
    match paths.find(is_ours).filter(|_| !text.contains(START)) {
        None => Ok(()),
        Some(path) => Err(at.error(format_args!(
            "{text:.80?} is compared as it stands; for the value, write `${{{{ {path} }}}}`"
        ))),
    }
}

/// Escapes each `${{` in `value`, so that filling it gives `value` back.
pub(crate) fn literal(value: Value) -> Value {
    let text = |text: String| text.replace("${{", "$${{");
    match value {
        Value::String(string) => text(string).into(),
        Value::Array(items) => items.into_iter().map(literal).collect(),
        Value::Object(map) => map.into_iter().map(|(key, it)| (text(key), literal(it))).collect(),
        scalar => scalar,
    }
}
