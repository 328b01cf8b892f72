//! YAML that kubectl, and we, read back as it was meant. serde_yaml leaves the text `yes` unquoted.

use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Content, Node};
use crate::support::error::Position;

/// One document in block style, with its keys in the node's order.
pub(crate) fn write(node: &Node) -> String {
    lines(node).into_iter().map(|line| line + "\n").collect()
}

/// One document of typed data, with its fields in the order of their declaration.
pub(crate) fn write_typed(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("plain data");
    write(&serde_json::from_str::<Ordered>(&json).expect("our own JSON").node())
}

/// Text as comment lines, which nothing in it can end.
pub(crate) fn comment(text: &str) -> String {
    let text = crate::support::text::plain(text).replace(['\u{2028}', '\u{2029}'], "\n");
    text.split('\n').map(|line| format!("{}\n", format!("# {line}").trim_end())).collect()
}

/// `Value` would sort the keys.
#[derive(Deserialize)]
#[serde(untagged)]
enum Ordered {
    Map(indexmap::IndexMap<String, Ordered>),
    List(Vec<Ordered>),
    Scalar(Value),
}

impl Ordered {
    fn node(self) -> Node {
        let at = Position::whole("".as_ref());
        match self {
            Self::Map(map) => Node::map(map.into_iter().map(|(key, it)| (key, it.node())), &at),
            Self::List(items) => {
                Node { at, content: Content::List(items.into_iter().map(Self::node).collect()) }
            }
            Self::Scalar(value) => Node::from_json(value, &at),
        }
    }
}

fn lines(node: &Node) -> Vec<String> {
    if let Some(line) = short(node) {
        return vec![line];
    }
    let mut out = Vec::new();
    for item in node.items().unwrap_or_default() {
        let marks = ["- "].into_iter().chain(std::iter::repeat("  "));
        out.extend(marks.zip(lines(item)).map(|(mark, line)| format!("{mark}{line}")));
    }
    for entry in node.entries().unwrap_or_default() {
        let key = text(&entry.key);
        match short(&entry.value) {
            Some(line) => out.push(format!("{key}: {line}")),
            None => {
                out.push(format!("{key}:"));
                out.extend(lines(&entry.value).iter().map(|line| format!("  {line}")));
            }
        }
    }
    out
}

/// What stands on one line: a scalar, an empty map, or a list of scalars.
fn short(node: &Node) -> Option<String> {
    let scalar = |node: &Node| match &node.content {
        Content::Scalar(Value::String(string)) => Some(text(string)),
        Content::Scalar(other) => Some(other.to_string()),
        Content::Spelled(typed) => Some(typed.clone()),
        _ => None,
    };
    match &node.content {
        Content::Map(entries) => entries.is_empty().then(|| "{}".to_owned()),
        Content::List(items) => {
            Some(format!("[{}]", items.iter().map(scalar).collect::<Option<Vec<_>>>()?.join(", ")))
        }
        Content::Scalar(_) | Content::Spelled(_) => scalar(node),
    }
}

fn text(text: &str) -> String {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    if text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it))
        && !WORDS.contains(&text.to_lowercase().as_str())
    {
        return text.to_owned();
    }
    let mut quoted = String::new();
    for char in Value::from(text).to_string().chars() {
        match char {
            // JSON leaves these as they are, and YAML refuses them or takes them for line ends.
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                _ = write!(quoted, "\\u{:04x}", char as u32);
            }
            _ => quoted.push(char),
        }
    }
    quoted
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::yaml::{Repeats, parse};

    fn value(random: &mut fastrand::Rng, depth: u8) -> Value {
        const TEXTS: [&str; 16] = [
            "yes", "On", "0644", "1e3", "~", "", "<<", "a: b", "#", "- ", "\n", "'\"\\", "\u{85}",
            "\u{2028}", "a.b/c", "é😀",
        ];
        let text = |random: &mut fastrand::Rng| random.choice(TEXTS).unwrap().to_owned();
        match random.u8(if depth == 0 { 2..5 } else { 0..5 }) {
            0 => (0..random.u8(..4)).map(|_| value(random, depth - 1)).collect(),
            1 => (0..random.u8(..4)).map(|_| (text(random), value(random, depth - 1))).collect(),
            2 => random.choice([json!(null), json!(true), json!(-3), json!(0.5)]).unwrap(),
            _ => text(random).into(),
        }
    }

    #[test]
    fn what_is_written_reads_back_the_same() {
        for seed in 0..2000 {
            let value = json!({"v": value(&mut fastrand::Rng::with_seed(seed), 4)});
            let text = super::comment("a\nb: c\u{2028}d: e\rf: g") + &super::write_typed(&value);
            let read = parse(&text, "".as_ref(), Repeats::Refuse).unwrap();
            assert_eq!(read[0].to_json(), value, "seed {seed}:\n{text}");
        }
    }
}
