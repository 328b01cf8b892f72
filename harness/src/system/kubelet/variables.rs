//! `$(NAME)` references, as Kubernetes expands them in a container's command and environment.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

pub(crate) type Variables = BTreeMap<String, String>;

/// Matches `$(NAME)` and its escaped form `$$(NAME)`. Kubernetes also turns any other `$$` into
/// `$`, but we leave those to the shell.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(\$?)\(([\w.-]+)\)").expect("the pattern is valid"));

/// Replaces each reference by its variable's value. A reference to an unknown name stays as it is.
pub(crate) fn expand(text: &str, variables: &Variables) -> String {
    let value = |found: &Captures| match (&found[1], variables.get(&found[2])) {
        ("$", _) => found[0][1..].to_owned(),
        (_, Some(value)) => value.clone(),
        (_, None) => found[0].to_owned(),
    };
    REFERENCE.replace_all(text, value).into_owned()
}

/// Like [`expand`], but `$$` always becomes `$`, as it does in a container.
pub(crate) fn expand_exactly(text: &str, variables: &Variables) -> String {
    text.split("$$").map(|part| expand(part, variables)).collect::<Vec<_>>().join("$")
}

/// The names that `text` refers to.
pub(crate) fn mentioned(text: &str) -> impl Iterator<Item = &str> {
    let references = REFERENCE.captures_iter(text).filter(|found| found[1].is_empty());
    references.filter_map(|found| Some(found.get(2)?.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_names_are_filled_once_and_the_rest_stays_text() {
        let variables =
            [("A", "$(B)"), ("B", "b")].map(|(k, v)| (k.to_owned(), v.to_owned())).into();
        let text = "$(A) $(B):$(B) $$(B) $(C) $B $$ $(date +%s)";
        assert_eq!(expand(text, &variables), "$(B) b:b $(B) $(C) $B $$ $(date +%s)");
        assert_eq!(expand_exactly(text, &variables), "$(B) b:b $(B) $(C) $B $ $(date +%s)");
        assert_eq!(mentioned("$(A) $$(B) $(PORT_80)").collect::<Vec<_>>(), ["A", "PORT_80"]);
    }
}
