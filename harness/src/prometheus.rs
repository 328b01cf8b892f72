//! Samples in Prometheus' text format.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

/// What identifies a series.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub name: String,
    pub labels: BTreeMap<String, String>,
}

pub(crate) fn samples(text: &str) -> impl Iterator<Item = (Key, f64)> {
    static LABEL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([\w.]+)=("(?:[^"\\]|\\.)*")"#).expect("a constant"));
    text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let (name, rest) = line.split_at(line.find(['{', ' ', '\t'])?);
        let (labels, rest) = rest.rsplit_once('}').unwrap_or(("", rest));
        let labels = LABEL
            .captures_iter(labels)
            .filter_map(|label| Some((label[1].to_owned(), serde_json::from_str(&label[2]).ok()?)));
        Some((
            Key { name: name.to_owned(), labels: labels.collect() },
            rest.split_whitespace().next()?.parse().ok()?,
        ))
    })
}
