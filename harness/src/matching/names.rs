//! The names, namespaces and labels that the API server accepts.

/// The groups and kinds whose names only have to fit into a URL's path. `None` stands for every
/// kind of the group.
const LENIENT: &[(&str, Option<&str>)] = &[
    ("", Some("Event")),
    ("apiregistration.k8s.io", None),
    ("certificates.k8s.io", None),
    ("coordination.k8s.io", Some("LeaseCandidate")),
    ("events.k8s.io", None),
    ("networking.k8s.io", Some("IPAddress")),
    ("policy", None),
    ("rbac.authorization.k8s.io", None),
    ("storage.k8s.io", Some("CSIDriver")),
];

/// Whether the server holds the names of this built-in or custom kind to the rules of DNS.
pub(crate) fn has_dns_names(group: &str, kind: &str) -> bool {
    !LENIENT.iter().any(|it| it.0 == group && it.1.is_none_or(|only| only == kind))
}

/// Refuses a name that no object of this built-in or custom kind can have.
pub(crate) fn check_name_of(group: &str, kind: &str, name: &str) -> Result<(), String> {
    match (group, kind) {
        ("", "Namespace") => check_namespace(name),
        ("", "Service") if name.contains('.') => {
            Err(format!("no Service can have the name {name:?}: it has no dots"))
        }
        _ if has_dns_names(group, kind) => check_dns_name(name),
        _ => check_name(name),
    }
}

/// Refuses a name that no object of any kind can have, or that is plainly a wildcard or a
/// placeholder.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    let hint = if name.contains(['*', '?']) {
        "a name has no wildcards, so select by labels, or test it in `where`"
    } else if name.contains(['$', '{']) {
        TEMPLATES
    } else if name.contains(['/', '%']) {
        "the kind and the namespace have fields of their own"
    } else if name.trim() != name {
        "it starts or ends with a space"
    } else {
        return Ok(());
    };
    Err(format!("no object has the name {name:?}: {hint}"))
}

const TEMPLATES: &str = "a template is written `${{ ... }}`";

fn check_dns_name(name: &str) -> Result<(), String> {
    check_name(name)?;
    match name.len() <= 253 && name.split('.').all(is_dns_word) {
        true => Ok(()),
        false => Err(format!(
            "no object can have the name {name:?}: a name has at most 253 lower-case letters, digits, `-` and `.`"
        )),
    }
}

pub(crate) fn check_namespace(name: &str) -> Result<(), String> {
    let hint = match name.contains(['$', '{']) {
        _ if name.len() <= 63 && is_dns_word(name) => return Ok(()),
        true => "the row's own is the default, and is also `${{ namespace }}`",
        false => "it has at most 63 lower-case letters, digits and `-`, and \"*\" alone means all",
    };
    Err(format!("no namespace can have the name {name:?}: {hint}"))
}

/// Refuses what cannot be the key of a label or of an annotation.
pub(crate) fn check_key(key: &str) -> Result<(), String> {
    let (prefix, name) = key.split_once('/').unwrap_or(("none", key));
    // The server checks an annotation's prefix in lower case.
    if check_dns_name(&prefix.to_lowercase()).is_ok() && is_label_word(name) {
        return Ok(());
    }
    let hint = if key.contains([':', '=']) { "; write `KEY: VALUE`, with a space" } else { "" };
    Err(format!("no label or annotation can have the key {key:?}{hint}"))
}

pub(crate) fn check_label_value(value: &str) -> Result<(), String> {
    let hint = match value.contains(['$', '{']) {
        _ if value.is_empty() || is_label_word(value) => return Ok(()),
        true => TEMPLATES,
        false => "it has at most 63 letters and digits, with `-`, `_` and `.` only between them",
    };
    Err(format!("no label can have the value {value:?}: {hint}"))
}

fn is_dns_word(word: &str) -> bool {
    is_word(word, "-") && !word.contains(char::is_uppercase)
}

fn is_label_word(word: &str) -> bool {
    word.len() <= 63 && is_word(word, "-_.")
}

/// Whether the word consists of letters and digits, with `inner` characters only between them.
fn is_word(word: &str, inner: &str) -> bool {
    let is_plain = |it: char| it.is_ascii_alphanumeric();
    word.starts_with(is_plain)
        && word.ends_with(is_plain)
        && word.chars().all(|it| is_plain(it) || inner.contains(it))
}
