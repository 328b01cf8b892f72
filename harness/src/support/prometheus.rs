//! Samples in Prometheus' text format.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::Regex;

/// What identifies a series.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub name: String,
    pub labels: BTreeMap<String, String>,
}

/// How the values of a series move.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// It only rises, so a fall is a reset.
    Counter,
    /// It gives a current value, which may rise or fall.
    Gauge,
    /// It may be either, or a sum of observations, which can be negative.
    Other,
}

/// What `# TYPE` lines have said, by the name of a series.
#[derive(Default)]
pub(crate) struct Kinds(HashMap<String, Kind>);

impl Kinds {
    pub fn learn(&mut self, text: &str) {
        for line in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")) {
            let Some((name, kind)) = line.trim().split_once(' ') else { continue };
            let series: &[_] = match kind.trim() {
                "counter" => &[("", Kind::Counter)],
                "gauge" => &[("", Kind::Gauge)],
                "histogram" => &[("_count", Kind::Counter), ("_bucket", Kind::Counter)],
                "summary" => &[("_count", Kind::Counter), ("", Kind::Gauge)],
                _ => &[],
            };
            self.0.extend(series.iter().map(|(suffix, kind)| (format!("{name}{suffix}"), *kind)));
        }
    }

    /// Returns the kind of a series. One with no `# TYPE` line is a counter if its name ends in
    /// `_total`.
    pub fn of(&self, name: &str) -> Kind {
        let by_name = if name.ends_with("_total") { Kind::Counter } else { Kind::Other };
        self.0.get(name).copied().unwrap_or(by_name)
    }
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
        for text in crate::support::noise::texts(&pieces, 5_000) {
            let escaped = text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
            let (key, value) =
                samples(&format!("{text}\nm{{l=\"{escaped}\"}} 2 17")).last().unwrap();
            assert_eq!((key.labels, value), ([("l".into(), text)].into(), 2.0));
        }
    }
}
