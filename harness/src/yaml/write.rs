//! Writes YAML that kubectl, which follows YAML 1.1, and our own reader read back as it was meant.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{DoubleQuoted, FlowSeq};

use super::{Content, Node};

/// Writes one document in block style, with its keys in the node's order.
pub(crate) fn write(node: &Node) -> String {
    // The serializer cannot write a scalar such as `0755` as it was typed. With this prefix the
    // scalar is a string that needs no quotes, and the prefix is removed from the output.
    let prefix = format!("unquoted-{:032x}-", fastrand::u128(..));
    Ordered::of(node, &prefix).to_yaml().replace(&prefix, "")
}

/// Writes one document of typed data, with its fields in the order of their declaration.
pub(crate) fn write_typed(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("plain data");
    serde_json::from_str::<Ordered>(&json).expect("our own JSON").to_yaml()
}

/// Writes text as comment lines. No character in it can end the comment early.
pub(crate) fn comment(text: &str) -> String {
    let text = crate::support::text::plain(text).replace(['\u{2028}', '\u{2029}'], "\n");
    text.split('\n').map(|line| format!("{}\n", format!("# {line}").trim_end())).collect()
}

/// A JSON value that keeps the order of its keys, which [`Value`] would sort.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Ordered {
    Map(IndexMap<String, Ordered>),
    List(#[serde(serialize_with = "list")] Vec<Ordered>),
    Text(#[serde(serialize_with = "text")] String),
    Other(Value),
}

impl Ordered {
    fn of(node: &Node, prefix: &str) -> Self {
        match &node.content {
            Content::Map(entries) => Self::Map(
                entries.iter().map(|it| (it.key.clone(), Self::of(&it.value, prefix))).collect(),
            ),
            Content::List(items) => {
                Self::List(items.iter().map(|it| Self::of(it, prefix)).collect())
            }
            Content::Scalar(Value::String(text)) => Self::Text(text.clone()),
            Content::Scalar(other) => Self::Other(other.clone()),
            Content::Spelled(typed) => Self::Other(format!("{prefix}{typed}").into()),
        }
    }

    fn to_yaml(&self) -> String {
        let options =
            serde_saphyr::ser_options! { compact_list_indent: false, prefer_block_scalars: false };
        serde_saphyr::to_string_with_options(self, options).expect("plain data")
    }
}

/// Writes a list of scalars on one line.
fn list<S: Serializer>(items: &[Ordered], serializer: S) -> Result<S::Ok, S::Error> {
    match items.iter().all(|item| matches!(item, Ordered::Text(_) | Ordered::Other(_))) {
        true => FlowSeq(items).serialize(serializer),
        false => items.serialize(serializer),
    }
}

/// Quotes all but simple words, of which the serializer itself quotes those like `yes`. It would
/// leave `a?b` unquoted, and kubectl cannot read that inside `[ ]`.
fn text<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it));
    if is_word { text.serialize(serializer) } else { DoubleQuoted(text).serialize(serializer) }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::yaml::{Repeats, parse};

    fn value(random: &mut fastrand::Rng, depth: u8) -> Value {
        const TEXTS: [&str; 32] = [
            "yes", "On", "y", "null", "0644", "1e3", "0x1F", "1_0", ".inf", "~", "", "<<", "a: b",
            "#", "- ", "? ", "!a", "&a", "*a", "[a, b]", " a ", "---", "\n", "'\"\\", "\0", "\t",
            "\u{7f}", "\u{85}", "\u{2028}", "\u{feff}", "a.b/c", "é😀",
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
            assert_eq!(super::write(&read[0]), super::write_typed(&value), "seed {seed}");
        }
    }

    #[test]
    fn the_layout_and_the_spelling_of_scalars_are_kept() {
        let text =
            "z: 0755\nlist:\n  - b: no\n    a: [\"a?b\", 1.10, word]\n  - {}\nmap:\n  empty: []\n";
        let read = parse(text, "".as_ref(), Repeats::Refuse).unwrap();
        assert_eq!(super::write(&read[0]), text);
    }
}
