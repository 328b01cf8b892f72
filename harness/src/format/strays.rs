//! Finds files that are meant as a case, a suite or a system, and that nothing would read.
//!
//! The name alone decides nothing, since a manifest or another tool's file may have any name.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use super::chainsaw;
use super::files::Files;
use super::step::WrittenStep;
use super::suite::{SUITE_FILE, SUITE_FORM};
use super::verbs::use_steps::STEPS_FILE;
use crate::support::error::{InputError, Position, suggest};
use crate::yaml;
use crate::yaml::{Node, Repeats, is_yaml, remark};

/// The endings that people and their editors give to a YAML file, with the common misspellings.
const ENDINGS: [&str; 8] = ["yaml", "yml", "yam", "ymal", "yalm", "yamll", "json", "txt"];
const CASE: [&str; 6] = ["case", "cases", "csae", "caes", "cas", "testcase"];
const SUITE: [&str; 5] = ["suite", "suites", "suit", "siute", "testsuite"];

/// Returns a file's name in lower case and without its [`ENDINGS`]. Any other, such as `.bak`, stays.
fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut stem = name.trim_end_matches([' ', '.']);
    while let Some((rest, _)) = stem.rsplit_once('.').filter(|(_, it)| ENDINGS.contains(it)) {
        stem = rest;
    }
    stem.to_owned()
}

fn ends_in(path: &Path, words: &[&str]) -> bool {
    stem(path).rsplit(['.', '-', '_', ' ']).next().is_some_and(|last| words.contains(&last))
}

/// Whether a file starts with a map that is no object of Kubernetes and meets `test`. Returns
/// `None` if it cannot be read.
fn holds(path: &Path, test: impl Fn(&Node) -> bool) -> Option<bool> {
    let documents = yaml::read(path, Repeats::LastWins).ok()?;
    Some(documents.first().is_some_and(|first| first.get("kind").is_none() && test(first)))
}

fn files_in(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        dir.read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    paths
}

/// Refuses the settings of a suite under another name than `suite.yaml`.
pub(crate) fn check_suite_name(dir: &Path) -> Result<(), InputError> {
    let (files, own) = (files_in(dir), dir.join(SUITE_FILE));
    let has_own = own.is_file();
    if has_own && !files.contains(&own) {
        // The file system ignores case, so `Suite.yaml` is read.
        return Ok(());
    }
    let is_settings = |node: &Node| {
        let keys = node.entries().unwrap_or_default();
        let known =
            keys.iter().filter(|entry| !suggest(&entry.key, SUITE_FORM.names()).is_empty()).count();
        known > 0 && 2 * known >= keys.len()
    };
    let is_misnamed = |path: &&PathBuf| {
        let is_close = stem(path) == "suite";
        (is_close || (!has_own && ends_in(path, &SUITE)))
            && **path != own
            && path.is_file()
            && holds(path, is_settings).unwrap_or(is_close && is_yaml(path))
    };
    files.iter().find(is_misnamed).map_or(Ok(()), |path| {
        Err(Position::whole(path).error(format_args!(
            "a suite's settings are read only from `{SUITE_FILE}`; rename this file"
        )))
    })
}

/// Returns a remark on each system file in `dir` but the one that is `used`.
pub(super) fn unused_systems(dir: &Path, used: Option<&Path>) -> Vec<String> {
    let used = used.and_then(|file| file.canonicalize().ok());
    let is_system = |node: &Node| {
        ["install", "processes", "name"].iter().any(|key| node.get(key).is_some())
            && node.get("steps").is_none()
    };
    let text = match used {
        Some(_) => "this system was not deployed, since the suite runs on another",
        None => {
            "nothing names this system, so it was not deployed; name it under `system` in \
                 suite.yaml, or with --system"
        }
    };
    (files_in(dir).iter())
        .filter(|path| ends_in(path, &["system", "systems"]) && path.is_file())
        .filter(|path| path.canonicalize().ok() != used)
        .filter(|path| holds(path, is_system).unwrap_or_else(|| is_yaml(path)))
        .map(|path| remark(&Position::whole(path), text))
        .collect()
}

/// Looks for cases among the `others` that lie beside the `cases`. One whose name is nearly right
/// is refused. Any other may be run by its path on purpose, and gets a remark.
pub(crate) fn check_case_names(
    cases: &[&Path],
    others: &[PathBuf],
) -> Result<Vec<String>, InputError> {
    let users = LazyCell::new(|| {
        let files = others.iter().map(PathBuf::as_path).filter(|it| is_yaml(it));
        let texts =
            files.chain(cases.iter().copied()).filter_map(|it| Some((it, yaml::glance(it)?)));
        texts
            .filter(|(_, text)| text.contains("use:") || text.contains("use\":"))
            .collect::<Vec<_>>()
    });
    let mut remarks = Vec::new();
    for path in others {
        let at = Position::whole(path);
        let is_close = ends_in(path, &CASE);
        let may_be_case = is_close || (is_yaml(path) && !ends_in(path, &["steps"]));
        let Some(text) = may_be_case.then(|| yaml::glance(path)).flatten() else { continue };
        if chainsaw::is_chainsaw(path, &text) {
            remarks.push(remark(&at, "this file is Chainsaw's, and was not run"));
            continue;
        }
        let is_case = (is_close || text.contains("steps") || text.contains("invariants"))
            && holds(path, |node| is_case(node, is_close))
                .unwrap_or_else(|| is_close && stem(path).contains('.'));
        if !is_case || is_used(path, &users) {
            continue;
        }
        if is_close {
            return Err(
                at.error("a case in a directory must be named `NAME.case.yaml`; rename this file")
            );
        }
        remarks.push(remark(
            &at,
            "this file has steps, and was not run; name it `NAME.case.yaml` if it is a case",
        ));
    }
    remarks.truncate(yaml::MAX_REMARKS);
    Ok(remarks)
}

/// Whether a document is a case. Other tools have `steps` too, so unless the file's name is `close`
/// to that of a case, its first step must be one of ours.
fn is_case(node: &Node, close: bool) -> bool {
    let is_ours = |step: &Node| WrittenStep::read(step, &Files::default()).is_ok();
    let has_steps =
        |steps: &Node| close || steps.items().is_ok_and(|it| it.first().is_some_and(is_ours));
    node.get("invariants").is_some() || node.get("steps").is_some_and(has_steps)
}

/// Whether one of the `users` may name `path` in a `use`. The step need not run in this plan.
fn is_used(path: &Path, users: &[(&Path, String)]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let only_steps = holds(path, |node| STEPS_FILE.check_keys(node).is_ok());
    let names_it = |text: &str| {
        let has_template = |line: &str| {
            let used = line.split_once("use:").map_or("", |(_, used)| used);
            used.split(',').next().is_some_and(|it| it.contains("${{") && !it.contains(".steps."))
        };
        text.contains(&*name) || text.lines().any(has_template)
    };
    only_steps == Some(true) && users.iter().any(|(user, text)| *user != path && names_it(text))
}
