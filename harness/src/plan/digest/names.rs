//! What the text of a file could mean as paths. No I/O.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::format::may_name_file;

/// A possible path, in which `*` stands for any text.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Name {
    /// The path of a file that a step reads.
    Read(String),
    /// The path of a file, a directory or several files that a command may read.
    Argument(String),
    /// Any other text, which a template may pass on as the path of a file.
    Text(String),
}

#[derive(Default)]
pub(super) struct Names {
    pub all: Vec<Name>,
    pub has_commands: bool,
}

impl Names {
    /// Takes in a case, a list of steps or a `suite.yaml`.
    pub fn add_steps(&mut self, value: &Value, field: &str) {
        match value {
            Value::Array(words) if field == "run" => {
                let words: Vec<_> = words.iter().filter_map(Value::as_str).collect();
                self.all.extend(words.iter().map(|word| Name::Argument(starred(word))));
                self.add_script(&words.join(" "));
                self.has_commands = true;
            }
            Value::String(script) if field == "run" => {
                self.add_script(script);
                self.has_commands = true;
            }
            Value::String(path) if may_name_file(field) => {
                match starred(path) {
                    // The template is as likely to give an object, so it stands for no other file.
                    any if any == "*" => self
                        .all
                        .extend(["*.yaml", "*.yml", "*.json"].map(|it| Name::Read(it.to_owned()))),
                    path => self.all.push(Name::Read(path)),
                }
            }
            Value::String(text) if !["system", "description"].contains(&field) => {
                self.all.extend(words(text).chain([&**text]).map(|it| Name::Text(it.to_owned())));
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_steps(item, field)),
            // A Kubernetes object names no file.
            Value::Object(fields) if !fields.contains_key("apiVersion") => {
                fields.iter().for_each(|(field, value)| self.add_steps(value, field));
            }
            _ => {}
        }
    }

    /// Takes in the text of a command or a script.
    pub fn add_script(&mut self, script: &str) {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$(?:\{[^}]*\}|[0-9A-Za-z_]+)").expect("a constant"));
        let script = starred(script);
        let script = VARIABLE.replace_all(&script, "*");
        let quoted = script.lines().filter_map(shlex::split).flatten();
        let mut after_flag = false;
        for word in words(&script).map(str::to_owned).chain(quoted) {
            // In `$(dirname "$0")/lib.sh` and `$HERE/lib.sh`, the start is most often our directory.
            let rest = word.strip_prefix("*/").unwrap_or(word.trim_start_matches('/'));
            self.all.push(Name::Argument(match rest.trim_end_matches('/') {
                // This is `kubectl apply -f .`, and not the shell's `.` or jq's.
                "." if after_flag => "./*".to_owned(),
                _ => rest.to_owned(),
            }));
            after_flag = ["-f", "-k", "--filename", "--kustomize"].contains(&word.as_str());
        }
    }
}

fn starred(text: &str) -> String {
    static TEMPLATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\$\{\{.*?\}\}+").expect("a constant"));
    TEMPLATE.replace_all(text, "*").into_owned()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| it.is_whitespace() || "\"'`,:;=()[]{}<>|&@".contains(it));
    words.filter(|word| !word.is_empty())
}

/// The directory before the first `*`, and what the paths below it must match.
pub(super) fn pattern(name: &str) -> Option<(&str, Regex)> {
    let start = name[..name.find('*')?].rfind('/').map_or(0, |slash| slash + 1);
    let parts: Vec<_> = name[start..].split('*').map(regex::escape).collect();
    Some((&name[..start], Regex::new(&format!("(?s)^{}$", parts.join(".*"))).ok()?))
}
