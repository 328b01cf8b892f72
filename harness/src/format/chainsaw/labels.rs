//! Selects tests by their labels, for `--selector`.

use std::sync::LazyLock;

use kube::core::{Expression, Selector};
use regex::Regex;

use crate::support::error::InputError;

/// Reads label selectors as kubectl takes them. A test must match all of them.
pub(super) fn selector(texts: &[String]) -> Result<Selector, InputError> {
    static TERM: LazyLock<Regex> = LazyLock::new(|| {
        let rest = r"(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w\s.,-]*)\))?";
        Regex::new(&format!(r"^\s*(?:!\s*([\w./-]+)|([\w./-]+){rest})\s*(?:,|$)"))
            .expect("a constant")
    });
    let mut terms = Vec::new();
    for text in texts {
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let wrong =
                || InputError::new(format_args!("--selector: `{text}` is no label selector"));
            let found = TERM.captures(rest).ok_or_else(wrong)?;
            let part = |one, other| found.get(one).or(found.get(other)).map(|it| it.as_str());
            let key = part(1, 2).unwrap_or_default().to_owned();
            let values = part(4, 6).unwrap_or_default().split(',').map(|it| it.trim().to_owned());
            terms.push(match part(3, 5) {
                None if found.get(1).is_some() => Expression::DoesNotExist(key),
                None => Expression::Exists(key),
                Some("!=" | "notin") => Expression::NotIn(key, values.collect()),
                Some(_) => Expression::In(key, values.collect()),
            });
            rest = &rest[found[0].len()..];
        }
    }
    Ok(terms.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use kube::core::SelectorExt;

    use super::*;

    #[test]
    fn each_form_of_term_selects_as_in_kubectl() {
        let labels =
            [("a.io/b", "c"), ("empty", "")].map(|(key, it)| (key.to_owned(), it.to_owned()));
        for (text, is_match) in [
            ("a.io/b=c,empty==,empty, !other", Some(true)),
            ("a.io/b in (x, c),other notin (c),other!=c", Some(true)),
            ("!empty", Some(false)),
            ("empty,a.io/b != c", Some(false)),
            ("other in (c)", Some(false)),
            ("a.io/b:c", None),
            ("!a.io/b=c", None),
        ] {
            let found =
                selector(&[text.to_owned()]).ok().map(|it| it.matches(&labels.clone().into()));
            assert_eq!(found, is_match, "{text}");
        }
    }
}
