//! Selects tests by `includeTestRegex` and `excludeTestRegex`, which are `go test`'s `-run` and
//! `-skip`.

use std::path::{Component, Path, PathBuf};

use regex::Regex;

use crate::format::foreign::Fields;
use crate::support::error::InputError;

pub(super) struct NameFilter {
    include: Option<Alternatives>,
    exclude: Option<Alternatives>,
    /// Whether a test's name starts with the path of its directory.
    is_full: bool,
}

/// Each alternative has a regular expression for each part of a name, between its slashes.
struct Alternatives(Vec<Vec<Regex>>);

impl NameFilter {
    pub fn read(fields: Fields) -> Result<Self, InputError> {
        let read = |key| {
            let alternatives = fields.text(key)?.map(|text| Alternatives::parse(&text));
            alternatives.transpose().map_err(|error| fields.error(key, error))
        };
        Ok(Self {
            include: read("includeTestRegex")?,
            exclude: read("excludeTestRegex")?,
            is_full: fields.value("fullName")?,
        })
    }

    /// Returns the field that leaves out the test of this `name` in `dir`, if one does.
    pub fn left_out_by(&self, name: &str, dir: &Path) -> Option<&'static str> {
        let name = match self.is_full {
            true => format!("{}[{name}]", from_here(dir).display()),
            false => name.to_owned(),
        };
        let parts = Vec::from_iter(["chainsaw"].into_iter().chain(name.split('/')));
        if self.include.as_ref().is_some_and(|it| it.first_match(&parts).is_none()) {
            return Some("includeTestRegex");
        }
        let matched = self.exclude.as_ref()?.first_match(&parts)?;
        (matched.len() <= parts.len()).then_some("excludeTestRegex")
    }
}

impl Alternatives {
    fn parse(text: &str) -> Result<Self, regex::Error> {
        let parts = |alternative| split(alternative, '/').into_iter().map(Regex::new).collect();
        split(text, '|').into_iter().map(parts).collect::<Result<_, _>>().map(Self)
    }

    fn first_match(&self, parts: &[&str]) -> Option<&Vec<Regex>> {
        self.0.iter().find(|regexes| regexes.iter().zip(parts).all(|(it, part)| it.is_match(part)))
    }
}

/// Splits a regular expression at each `separator` that is outside all brackets.
fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut classes, mut groups, mut is_escaped) = (0_usize, 0_isize, false);
    let is_separator = |it: char| {
        match it {
            _ if std::mem::take(&mut is_escaped) => return false,
            '\\' => is_escaped = true,
            '[' => classes += 1,
            ']' => classes = classes.saturating_sub(1),
            '(' if classes == 0 => groups += 1,
            ')' if classes == 0 => groups -= 1,
            _ => {}
        }
        it == separator && classes == 0 && groups == 0
    };
    text.split(is_separator).collect()
}

fn from_here(dir: &Path) -> PathBuf {
    match crate::support::paths::relative(&std::env::current_dir().unwrap_or_default(), dir) {
        path if path.as_os_str().is_empty() => PathBuf::from_iter([Component::CurDir]),
        path => path,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::support::error::Position;
    use crate::yaml::Node;

    #[test]
    fn each_part_of_a_pattern_is_matched_with_that_of_the_name() {
        let dir = std::env::current_dir().unwrap().join("e2e/web");
        for (key, pattern, is_full, runs) in [
            ("includeTestRegex", "chainsaw/^smo", false, true),
            ("includeTestRegex", "smoke", false, false),
            ("includeTestRegex", "x|/(a/b|ke)$", false, true),
            ("includeTestRegex", r"^chainsaw$/e2e/web\[smoke]", true, true),
            ("includeTestRegex", "chainsaw/web", true, false),
            ("excludeTestRegex", "chainsaw/[/s]moke", false, false),
            ("excludeTestRegex", "chainsaw/smoke/deeper", false, true),
        ] {
            let spec = json!({key: pattern, "fullName": is_full});
            let filter = NameFilter::read(Fields(&Node::from_json(spec, &Position::whole(&dir))));
            assert_eq!(filter.unwrap().left_out_by("smoke", &dir).is_none(), runs, "{pattern}");
        }
    }
}
