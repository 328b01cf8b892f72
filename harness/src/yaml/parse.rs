//! Builds [`Node`]s from the parser's events. It resolves aliases and merge keys, within limits on
//! their size.

use std::collections::{BTreeMap, HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, Span, Tag};

use super::slip::{Slip, Slips, hint};
use super::{Budget, Content, Entry, Limit, Node, Parsed, Repeats, Size, scalar, slip};
use crate::support::error::{InputError, Position};

const MAX_DEPTH: usize = 128;

/// A value that has been parsed to its end.
#[derive(Clone)]
struct Finished {
    node: Node,
    size: Size,
    depth: usize,
}

/// A list or map that is still being parsed. A map's children alternate between key and value.
struct Open {
    at: Position,
    anchor: usize,
    is_map: bool,
    children: Vec<Node>,
    /// Which children are an unquoted `<<`.
    merges: HashSet<usize>,
    size: Size,
    depth: usize,
}

struct Builder<'a> {
    text: &'a str,
    repeats: Repeats,
    documents: Vec<Node>,
    slips: Slips,
    open: Vec<Open>,
    anchors: HashMap<usize, Finished>,
    /// The slip to report for each anchor, unless an alias uses it later.
    unused: BTreeMap<usize, (Slip, Position)>,
    /// The text after the last node, and whether that node was an unquoted scalar.
    last: (&'a str, bool),
    total: Size,
    anchored: Size,
    aliased: Size,
}

pub(super) fn documents(
    text: &str,
    file: Position,
    repeats: Repeats,
) -> Result<Parsed, InputError> {
    let mut builder = Builder {
        text,
        repeats,
        documents: Vec::new(),
        slips: Slips::default(),
        open: Vec::new(),
        anchors: HashMap::new(),
        unused: BTreeMap::new(),
        last: ("", false),
        total: Size::default(),
        anchored: Size::default(),
        aliased: Size::default(),
    };
    let mut options = Options::default();
    options.emit_anchor_events = true;
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            let (line, cause) = (error.marker().line(), error.info());
            Position { line, ..file.clone() }
                .error(format_args!("not valid YAML: {cause}{}", hint(text, line)))
        })?;
        builder.take(&event, span, Position { line: span.start.line(), ..file.clone() })?;
    }
    let Builder { documents, mut slips, unused, total, .. } = builder;
    unused.values().try_for_each(|(slip, at)| slips.add(*slip, at, repeats))?;
    Budget::spend_on_file(total, &file)?;
    Ok(Parsed { documents, slips })
}

impl Builder<'_> {
    fn take(&mut self, event: &Event, span: Span, at: Position) -> Result<(), InputError> {
        if event.tag().is_some_and(|tag| !slip::is_standard(tag)) {
            let line = span.tag_start().map_or(at.line, |start| start.line());
            self.slips.add(Slip::Tag, &Position { line, ..at.clone() }, self.repeats)?;
        }
        let rest = span.end.byte_offset().and_then(|end| self.text.get(end..)).unwrap_or_default();
        let is_plain = matches!(event, Event::Scalar { style: ScalarStyle::Plain { .. }, .. });
        match event {
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.fit(Size::ONE, 1, &at)?;
                self.open.push(Open {
                    at,
                    anchor: *anchor_id,
                    is_map: matches!(event, Event::MappingStart { .. }),
                    children: Vec::new(),
                    merges: HashSet::new(),
                    size: Size::ONE,
                    depth: 1,
                });
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(open) = self.open.pop() else { return Ok(()) };
                let (size, depth, anchor) = (open.size, open.depth, open.anchor);
                let node = self.close(open)?;
                self.add(Finished { node, size, depth }, anchor)?;
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                // The parser gives `~` for a value that was left out.
                let is_left_out = is_plain && value == "~" && span.slice(self.text) != Some("~");
                let value = if is_left_out { "" } else { value };
                let size = Size::of_text(value);
                self.fit(size, 0, &at)?;
                let node = Node { content: resolve(value, *style, tag.as_deref(), &at)?, at };
                if is_plain {
                    self.inspect_plain(value, &node, rest)?;
                }
                self.add(Finished { node, size, depth: 0 }, *anchor_id)?;
            }
            Event::Alias { anchor_id, .. } => {
                let &Finished { size, depth, .. } = (self.anchors.get(anchor_id))
                    .ok_or_else(|| at.error("this alias is inside the value that it stands for"))?;
                self.aliased.grow(size, &Limit::ALIASES, &at)?;
                self.fit(size, depth, &at)?;
                self.unused.remove(anchor_id);
                self.add(self.anchors[anchor_id].clone(), 0)?;
            }
            Event::Anchor { anchor_id, name, .. } => {
                let slip = slip::of_unused_anchor(name, self.last.1);
                self.unused.extend(slip.map(|slip| (*anchor_id, (slip, at))));
                return Ok(());
            }
            _ => {}
        }
        self.last = (rest, is_plain);
        Ok(())
    }

    /// Counts a value that is about to be built, and refuses it if it is too deep or too large.
    fn fit(&mut self, size: Size, depth: usize, at: &Position) -> Result<(), InputError> {
        if self.open.len() + depth > MAX_DEPTH {
            return Err(
                at.error(format_args!("nested deeper than the limit of {MAX_DEPTH} levels"))
            );
        }
        self.total.grow(size, &Limit::FILE, at)
    }

    /// Notes a merge key, or a slip, in an unquoted scalar. `rest` is the text after the scalar.
    fn inspect_plain(&mut self, typed: &str, node: &Node, rest: &str) -> Result<(), InputError> {
        let Some(parent) = self.open.last_mut() else { return Ok(()) };
        if typed == "<<" {
            parent.merges.insert(parent.children.len());
        }
        let key =
            parent.children.last().filter(|_| parent.is_map && parent.children.len() % 2 == 1);
        let (slip, at) = match key {
            Some(key) if typed.is_empty() => match self.last.0.trim_start().strip_prefix(':') {
                None => (Slip::KeyAlone, &key.at),
                Some(rest) if slip::is_cut_off(rest) => (Slip::Comment, &key.at),
                Some(_) => return Ok(()),
            },
            _ if node.as_str().is_some() && slip::is_cut_off(rest) => (Slip::Comment, &node.at),
            _ => return Ok(()),
        };
        self.slips.add(slip, at, self.repeats)
    }

    fn add(&mut self, finished: Finished, anchor: usize) -> Result<(), InputError> {
        if anchor != 0 {
            self.anchored.grow(finished.size, &Limit::ANCHORS, &finished.node.at)?;
            self.anchors.insert(anchor, finished.clone());
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.size = parent.size + finished.size;
                parent.depth = parent.depth.max(finished.depth + 1);
                parent.children.push(finished.node);
            }
            None if finished.node.is_null() => {}
            None => self.documents.push(finished.node),
        }
        Ok(())
    }

    fn close(&mut self, mut open: Open) -> Result<Node, InputError> {
        if !open.is_map {
            open.children.shrink_to_fit();
            return Ok(Node { at: open.at, content: Content::List(open.children) });
        }
        // Each key, and whether it was written here rather than merged in.
        let mut entries: IndexMap<String, (Entry, bool)> = IndexMap::new();
        let mut children = open.children.into_iter().enumerate();
        while let (Some((index, key)), Some((_, value))) = (children.next(), children.next()) {
            if open.merges.contains(&index) {
                // In kubectl, the first map of a merge wins over later ones, and a merge wins over
                // the keys above it.
                for source in value.into_list().iter().rev() {
                    for entry in source.entries()? {
                        let earlier = entries.insert(entry.key.clone(), (entry.clone(), false));
                        if let Some((written, true)) = earlier {
                            self.slips.add(Slip::Overridden, &written.at, self.repeats)?;
                        }
                    }
                }
                continue;
            }
            let name = self.name(&key)?;
            let entry = Entry { key: name.clone(), at: key.at.clone(), value };
            let earlier = entries.insert(name, (entry, true));
            if let (Some((earlier, true)), Repeats::Refuse | Repeats::RefuseOnlyThem) =
                (earlier, self.repeats)
            {
                return Err(key.at.error(format_args!(
                    "`{}` is here a second time; the first is on line {}",
                    earlier.key, earlier.at.line
                )));
            }
        }
        let mut kept = Vec::with_capacity(entries.len());
        kept.extend(entries.into_values().map(|(entry, _)| entry));
        Ok(Node { at: open.at, content: Content::Map(kept) })
    }

    fn name(&mut self, key: &Node) -> Result<String, InputError> {
        match key.to_json() {
            Value::String(name) => Ok(name),
            value @ (Value::Bool(_) | Value::Number(_)) => {
                if matches!(key.content, Content::Spelled(_)) {
                    self.slips.add(Slip::RetypedKey, &key.at, self.repeats)?;
                }
                Ok(value.to_string())
            }
            _ => {
                let hint = hint(self.text, key.at.line);
                Err(key.at.error(format_args!("a key must be text{hint}")))
            }
        }
    }
}

fn resolve(
    text: &str,
    style: ScalarStyle,
    tag: Option<&Tag>,
    at: &Position,
) -> Result<Content, InputError> {
    let typed = || {
        scalar::resolve(text).ok_or_else(|| {
            at.error(format_args!("JSON has no number {text}; quote it if it is text"))
        })
    };
    Ok(Content::Scalar(match (tag.map(Tag::core_suffix), style) {
        (Some(Some("int" | "float" | "bool" | "null")), _) => typed()?,
        (None, ScalarStyle::Plain { .. }) => match typed()? {
            value if scalar::keeps_spelling(text, &value) => value,
            _ => return Ok(Content::Spelled(text.to_owned())),
        },
        _ if tag.is_some_and(|tag| tag.suffix() == "binary") => BASE64_STANDARD
            .decode(text.split_whitespace().collect::<String>())
            .map(|bytes| String::from_utf8_lossy(&bytes).into())
            .map_err(|_| at.error("this `!!binary` value is not base64"))?,
        _ => text.into(),
    }))
}
