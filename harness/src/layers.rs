//! Tests that each module imports only those before it, and by their real paths.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// From the lowest to the highest. `docs/architecture.md` says what each is for.
const LAYERS: [&str; 17] = [
    "support",
    "yaml",
    "matching",
    "expr",
    "api",
    "images",
    "cluster",
    "proxy",
    "history",
    "webhooks",
    "format",
    "report",
    "plan",
    "system",
    "supervisor",
    "engine",
    "commands",
];

static PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\b(?:crate::|((?:super::)+))(\w+|\{|\*)").unwrap());

/// The paths in a file's code that break the rule. `file` is relative to `src`.
fn violations(file: &Path, text: &str) -> Vec<String> {
    let layer = file.iter().next().and_then(|name| name.to_str()).unwrap_or_default();
    let Some(rank) = LAYERS.iter().position(|it| *it == layer) else {
        return vec!["it is in no layer".to_owned()];
    };
    // This many `super` lead from the file's module to the root of the crate.
    let depth = file.iter().count() - usize::from(file.ends_with("mod.rs"));
    let (mut found, mut is_nested) = (Vec::new(), false);
    for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
        if line.starts_with(|first: char| !first.is_whitespace()) {
            is_nested = line.contains("mod ") && line.ends_with('{');
        }
        for captures in PATH.captures_iter(line) {
            let ups = captures.get(1).map(|it| it.len() / "super::".len());
            let is_from_root = ups.is_none_or(|ups| ups >= depth + usize::from(is_nested));
            if is_from_root && !LAYERS[..=rank].contains(&&captures[2]) {
                found.push(captures[0].to_owned());
            }
        }
    }
    found
}

#[test]
fn no_module_imports_a_later_one_or_an_alias() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut read, mut found) = (0, Vec::new());
    for entry in walkdir::WalkDir::new(&src) {
        let path = entry.unwrap().into_path();
        let file = path.strip_prefix(&src).unwrap();
        let is_root = file == "lib.rs" || file == "layers.rs";
        if file.extension().is_some_and(|it| it == "rs") && !is_root {
            read += 1;
            let violations = violations(file, &std::fs::read_to_string(&path).unwrap());
            found.extend(violations.iter().map(|it| format!("{}: {it}", file.display())));
        }
    }
    assert!(read > LAYERS.len());
    assert_eq!(found, [""; 0]);
}

#[test]
fn every_way_up_is_found() {
    for (file, code, is_allowed) in [
        ("plan/find.rs", "use crate::format::row::Row;", true),
        ("plan/find.rs", "use super::Plan;", true),
        ("plan/mod.rs", "mod tests {\n    use super::*;\n}", true),
        ("plan/find.rs", "use crate::engine::Session;", false),
        ("plan/find.rs", "    let options = crate::engine::options();", false),
        ("plan/find.rs", "use crate::{engine, yaml};", false),
        ("plan/find.rs", "use crate::Selection;", false),
        ("plan/find.rs", "use crate::command::Error;", false),
        ("plan/find.rs", "use super::super::engine;", false),
        ("plan/mod.rs", "use super::engine;", false),
        ("plan/mod.rs", "use super::*;", false),
        ("other.rs", "", false),
    ] {
        assert_eq!(violations(Path::new(file), code).is_empty(), is_allowed, "{file}: {code}");
    }
}
