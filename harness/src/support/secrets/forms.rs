//! The ways in which programs print a value. Quotes and backslashes are left to the search.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;

/// Shorter texts would be found all over messages that have nothing to do with them.
pub(super) const SHORTEST: usize = 4;
/// A part of a value, or of its encoding, needs this length to stand for the value.
const SHORTEST_PART: usize = 8;
/// A longer value is a file, which is printed whole or by lines, and in no other way.
const LONGEST_PASSWORD: usize = 256;
/// These values are never hidden, because they are only settings, and nearly every object holds them.
const SWITCHES: [&str; 3] = ["true", "false", "null"];
const IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Returns every text from which a reader could tell `value`.
pub(super) fn of(value: &str) -> Vec<String> {
    static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
        let assigned =
            r#"(?i-u:password|passwd|token|secret|auth)["']? *[:=] *["']?([^ \r\n"',&]+)"#;
        Regex::new(&format!("{assigned}|://[^ \n/:@]*:([^ \n/@]+)@")).expect("a constant")
    });
    if SWITCHES.iter().any(|word| value.trim().eq_ignore_ascii_case(word)) {
        return Vec::new();
    }
    let mut forms = vec![value.trim().to_owned(), BASE64_STANDARD.encode(value), json(value)];
    // A log shows a key file line by line, and a password without the settings around it.
    let inner = CREDENTIAL.captures_iter(value).filter_map(|found| found.get(1).or(found.get(2)));
    let parts = value.lines().map(str::trim).chain(inner.map(|found| found.as_str()));
    forms.extend(parts.filter(|part| part.len() >= SHORTEST_PART).map(str::to_owned));
    if (SHORTEST..=LONGEST_PASSWORD).contains(&value.trim().len()) {
        forms.extend(escaped(value.trim()));
        forms.extend(encoded(value.trim()).filter(|form| form.len() >= SHORTEST_PART));
    }
    forms.retain(|form| form.len() >= SHORTEST);
    forms
}

/// Returns a number as it was written, and as Go prints it once it has read it as a float.
pub(super) fn of_number(number: &serde_json::Number) -> Vec<String> {
    let float = format!("{:e}", number.as_f64().unwrap_or_default());
    let go = float.split_once('e').and_then(|(digits, exponent)| {
        Some(format!("{digits}e{:+03}", exponent.parse::<i32>().ok()?))
    });
    [number.to_string()].into_iter().chain(go).collect()
}

/// Whether a form may well be part of an unrelated word or number, as `data` is of `metadata`.
pub(super) fn is_ordinary(form: &[u8]) -> bool {
    (form.len() <= 8
        && form[1..].iter().all(u8::is_ascii_lowercase)
        && form[0].is_ascii_alphabetic())
        || (form.len() <= 5 && form.iter().all(u8::is_ascii_digit))
}

fn json(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn escaped(value: &str) -> Vec<String> {
    let go_json =
        json(value).replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026");
    let ascii_json = json(value)
        .encode_utf16()
        .map(|unit| match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
            _ => format!(r"\u{unit:04x}"),
        })
        .collect();
    let mut forms = vec![
        json(value),
        go_json,
        ascii_json,
        value.escape_debug().to_string(),
        utf8_percent_encode(value, IN_URLS).to_string(),
        form_urlencoded::byte_serialize(value.as_bytes()).collect(),
    ];
    // The name of an object has no capitals.
    forms.extend((!is_ordinary(value.as_bytes())).then(|| value.to_lowercase()));
    forms
}

fn encoded(value: &str) -> impl Iterator<Item = String> {
    let list = |separator, show: fn(u8) -> String| {
        value.bytes().map(show).collect::<Vec<_>>().join(separator)
    };
    let mut forms = vec![
        hex::encode(value),
        list(" ", |byte| byte.to_string()),
        list(", ", |byte| byte.to_string()),
        list(", ", |byte| format!("{byte:#x}")),
    ];
    // Inside longer base64, as in `user:password`, a value starts at one of three offsets. The
    // characters at both ends also depend on its neighbours.
    for (offset, skipped) in [(0, 0), (1, 2), (2, 3)] {
        let shifted = [&[0, 0][..offset], value.as_bytes()].concat();
        for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            forms.push(engine.encode(&shifted)[skipped..shifted.len() * 4 / 3].to_owned());
        }
    }
    forms.into_iter()
}
