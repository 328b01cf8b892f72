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
        LazyLock::new(|| Regex::new(r#"([\w.]+)="((?:[^"\\]|\\.)*)""#).expect("a constant"));
    text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let (name, rest) = line.split_at(line.find(['{', ' ', '\t'])?);
        let (labels, rest) = rest.rsplit_once('}').unwrap_or(("", rest));
        let labels = LABEL.captures_iter(labels).map(|it| (it[1].to_owned(), unescape(&it[2])));
        Some((
            Key { name: name.to_owned(), labels: labels.collect() },
            rest.split_whitespace().next()?.parse().ok()?,
        ))
    })
}

fn unescape(value: &str) -> String {
    let parts = value.split(r"\\").map(|part| part.replace(r"\n", "\n").replace(r#"\""#, "\""));
    Vec::from_iter(parts).join(r"\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_label_value_reads_back_and_noise_does_not_hide_the_next_line() {
        let pieces = ["{", "}", "\"", "\\", "\n", " ", "\t", ",", "=", "a", "é", "1", "#"];
        for text in crate::noise::texts(&pieces, 5_000) {
            let escaped = text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
            let (key, value) =
                samples(&format!("{text}\nm{{l=\"{escaped}\"}} 2 17")).last().unwrap();
            assert_eq!((key.labels, value), ([("l".into(), text)].into(), 2.0));
        }
    }
}
