//! Splits the text of a `command` into words, as KUTTL does it without a shell.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Fills `$NAME` and `${NAME}` as Go's `os.Expand` does. `$$` is a dollar sign.
pub(super) fn expand(text: &str, own: &[(&str, String)]) -> String {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$(?:\{([^}]*)\}|([*#$@!?0-9-]|[A-Za-z0-9_]+)|\{)").expect("a constant")
    });
    let value = |found: &Captures| match found.get(1).or(found.get(2)).map(|name| name.as_str()) {
        None => String::new(),
        Some("$") => "$".to_owned(),
        Some(name) => match own.iter().find(|(known, _)| *known == name) {
            Some((_, value)) => value.clone(),
            None => std::env::var(name).unwrap_or_default(),
        },
    };
    VARIABLE.replace_all(text, value).into_owned()
}

/// Splits a text into words. Unlike in a shell, a backslash escapes any character even inside
/// double quotes.
pub(super) fn split(text: &str) -> Result<Vec<String>, &'static str> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = text.chars();
    while let Some(char) = chars.next() {
        match (quote, char) {
            (None, ' ' | '\t' | '\r' | '\n') => words.extend(word.take()),
            (None, '#') if word.is_none() => _ = chars.find(|char| *char == '\n'),
            (None, '"' | '\'') => {
                quote = Some(char);
                word.get_or_insert_default();
            }
            (Some(open), _) if open == char => quote = None,
            (None | Some('"'), '\\') => {
                word.get_or_insert_default().push(chars.next().ok_or("ends in a backslash")?)
            }
            _ => word.get_or_insert_default().push(char),
        }
    }
    words.extend(word);
    match quote {
        Some(_) => Err("has a quote that is not closed"),
        None if words.is_empty() => Err("has no word"),
        None => Ok(words),
    }
}

/// Whether the words give a namespace to kubectl.
pub(super) fn name_a_namespace(words: &[String]) -> bool {
    let is_flag = |word: &String| {
        word.starts_with("-n") || word == "--namespace" || word.starts_with("--namespace=")
    };
    words.iter().take_while(|word| *word != "--").any(is_flag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_as_in_go() {
        let own = [("NS", "ns".to_owned())];
        assert_eq!(expand("$NS ${NS}x $NSx $$NS $1a $(b) ${} $", &own), "ns nsx  $NS a $(b)  $");
    }

    #[test]
    fn words_are_split_as_in_kuttl() {
        let words = split("a 'b \\c' \"d\\.e\" f\\ g '' h#i # j\n| k").unwrap();
        assert_eq!(words, ["a", "b \\c", "d.e", "f g", "", "h#i", "|", "k"]);
        assert!(["a 'b", "a\\", " # b"].iter().all(|text| split(text).is_err()));
    }

    #[test]
    fn a_namespace_after_two_dashes_is_not_kubectls() {
        let names = |text| name_a_namespace(&split(text).unwrap());
        assert!(names("k -n a") && names("k --namespace=a") && !names("k exec p -- ls -n"));
    }

    #[test]
    fn noise_is_split_into_no_more_than_it_holds_and_only_a_dollar_expands() {
        let pieces = ["$", "{", "}", "'", "\"", "\\", " ", "\n", "#", "a", "é", "1", "*"];
        for text in crate::support::noise::texts(&pieces, 20_000) {
            assert!(split(&text).unwrap_or_default().concat().len() <= text.len(), "{text:?}");
            assert!(expand(&text, &[]) == text || text.contains('$'), "{text:?}");
        }
    }
}
