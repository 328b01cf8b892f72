//! Parser events to [`Node`]s: aliases, merge keys and the limits on both.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Tag};

use super::{Content, Entry, Node, Repeats, scalar};
use crate::error::{InputError, Position};

const MAX_DEPTH: usize = 128;
/// How many values, and how many bytes of text, all the aliases of a file may stand for.
const MAX_ALIASED: Size = Size { values: 1_000_000, bytes: 128 << 20, depth: MAX_DEPTH };

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
    depth: usize,
}

/// A list or map whose end has not come yet. A map's children alternate between key and value.
struct Open {
    at: Position,
    anchor: usize,
    is_map: bool,
    children: Vec<Node>,
    /// Which children are an unquoted `<<`.
    merges: HashSet<usize>,
    size: Size,
}

pub(super) fn documents(
    text: &str,
    file: Position,
    repeats: Repeats,
) -> Result<Vec<Node>, InputError> {
    let mut documents = Vec::new();
    let mut open: Vec<Open> = Vec::new();
    let mut anchors: HashMap<usize, (Node, Size)> = HashMap::new();
    let mut aliased = Size::default();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| {
            let line = error.marker().line();
            Position { line, ..file.clone() }.error(format_args!(
                "not valid YAML: {}{}",
                error.info(),
                hint(text, line)
            ))
        })?;
        let at = Position { line: span.start.line(), ..file.clone() };
        let too_deep =
            || at.error(format_args!("nested deeper than the limit of {MAX_DEPTH} levels"));
        let (node, size, anchor) = match event {
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if open.len() == MAX_DEPTH {
                    return Err(too_deep());
                }
                let is_map = matches!(event, Event::MappingStart { .. });
                let size = Size { values: 1, bytes: 0, depth: 1 };
                open.push(Open {
                    at,
                    anchor: anchor_id,
                    is_map,
                    children: Vec::new(),
                    merges: HashSet::new(),
                    size,
                });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(closed) = open.pop() else { continue };
                let (size, anchor) = (closed.size, closed.anchor);
                (close(closed, repeats, text)?, size, anchor)
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                if let (Some(parent), "<<", ScalarStyle::Plain { .. }) =
                    (open.last_mut(), value.as_ref(), style)
                {
                    parent.merges.insert(parent.children.len());
                }
                let content = Content::Scalar(resolve(&value, style, tag.as_deref(), &at)?);
                (Node { at, content }, Size { values: 1, bytes: value.len(), depth: 0 }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let (node, size) = anchors
                    .get(&anchor_id)
                    .ok_or_else(|| at.error("this alias is inside the value that it stands for"))?;
                aliased.values += size.values;
                aliased.bytes += size.bytes;
                if aliased.values > MAX_ALIASED.values || aliased.bytes > MAX_ALIASED.bytes {
                    return Err(at.error(format_args!(
                        "aliases stand for more than the limit of {} values or {} MiB",
                        MAX_ALIASED.values,
                        MAX_ALIASED.bytes >> 20
                    )));
                }
                if open.len() + size.depth > MAX_ALIASED.depth {
                    return Err(too_deep());
                }
                (node.clone(), *size, 0)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, (node.clone(), size));
        }
        match open.last_mut() {
            Some(parent) => {
                parent.size.values += size.values;
                parent.size.bytes += size.bytes;
                parent.size.depth = parent.size.depth.max(size.depth + 1);
                parent.children.push(node);
            }
            None if node.is_null() => {}
            None => documents.push(node),
        }
    }
    Ok(documents)
}

fn hint(text: &str, line: usize) -> &'static str {
    match text.lines().nth(line.saturating_sub(1)) {
        Some(line) if line.contains("${{") => {
            "; inside `{ }` or `[ ]`, or if it holds `: `, a `${{ }}` template needs quotes"
        }
        _ => "",
    }
}

fn resolve(
    text: &str,
    style: ScalarStyle,
    tag: Option<&Tag>,
    at: &Position,
) -> Result<Value, InputError> {
    match (tag.map(Tag::core_suffix), style) {
        (Some(Some("int" | "float" | "bool" | "null")), _) | (None, ScalarStyle::Plain { .. }) => {
            scalar::resolve(text).ok_or_else(|| {
                at.error(format_args!("JSON has no number {text}; quote it if it is text"))
            })
        }
        _ if tag.is_some_and(|tag| tag.suffix() == "binary") => BASE64_STANDARD
            .decode(text.split_whitespace().collect::<String>())
            .map(|bytes| String::from_utf8_lossy(&bytes).into())
            .map_err(|_| at.error("this `!!binary` value is not base64")),
        _ => Ok(text.into()),
    }
}

fn close(open: Open, repeats: Repeats, text: &str) -> Result<Node, InputError> {
    if !open.is_map {
        return Ok(Node { at: open.at, content: Content::List(open.children) });
    }
    // Each key, and whether it was written here rather than merged in.
    let mut entries: IndexMap<String, (Entry, bool)> = IndexMap::new();
    let mut children = open.children.into_iter().enumerate();
    while let (Some((index, key)), Some((_, value))) = (children.next(), children.next()) {
        if open.merges.contains(&index) {
            // In kubectl the first map of a merge wins over later ones, and a merge over the keys above it.
            for source in value.items().unwrap_or(std::slice::from_ref(&value)).iter().rev() {
                for entry in source.entries()? {
                    entries.insert(entry.key.clone(), (entry.clone(), false));
                }
            }
            continue;
        }
        let name = match key.content {
            Content::Scalar(Value::String(name)) => name,
            Content::Scalar(value) if !value.is_null() => value.to_string(),
            _ => {
                return Err(key
                    .at
                    .error(format_args!("a key must be text{}", hint(text, key.at.line))));
            }
        };
        let earlier =
            entries.insert(name.clone(), (Entry { key: name, at: key.at.clone(), value }, true));
        if let (Some((earlier, true)), Repeats::Refuse) = (earlier, repeats) {
            return Err(key.at.error(format_args!(
                "`{}` is here a second time; the first is on line {}",
                earlier.key, earlier.at.line
            )));
        }
    }
    Ok(Node {
        at: open.at,
        content: Content::Map(entries.into_values().map(|(entry, _)| entry).collect()),
    })
}
