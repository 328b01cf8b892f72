//! From the paths and names that a user gives to case files and their suites.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::format::strays;
use crate::format::suite::SUITE_FILE;
use crate::support::error::{InputError, Position, suggest};

const SUFFIXES: [&str; 2] = [".case.yaml", ".case.yml"];

/// A case file, and its place in its suite.
pub(super) struct Found {
    pub path: PathBuf,
    pub suite: PathBuf,
    /// Its path in the suite, without the suffix.
    pub name: String,
    /// Remarks on the files beside it that will not be run.
    pub remarks: Vec<String>,
}

/// The directories in `dir`, in order.
pub(super) fn names_in(dir: Option<&Path>) -> Vec<String> {
    let entries = dir
        .into_iter()
        .flat_map(|dir| WalkDir::new(dir).min_depth(1).max_depth(1).sort_by_file_name())
        .flatten();
    entries
        .filter(|entry| entry.file_type().is_dir())
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect()
}

/// Returns `path` if it exists, and otherwise the built-in suite or system called `name`.
pub(super) fn locate(
    name: &str,
    path: &Path,
    built_in: Option<&Path>,
    what: &str,
) -> Result<PathBuf, String> {
    if path.exists() {
        // Links are not resolved here, since a linked case belongs to the suite that holds the
        // link.
        let directory = if path.is_dir() {
            path
        } else {
            path.parent().filter(|dir| *dir != "").unwrap_or(Path::new("."))
        };
        let directory =
            directory.canonicalize().map_err(|error| format!("cannot read {name}: {error}"))?;
        return Ok(path
            .file_name()
            .filter(|_| !path.is_dir())
            .map_or_else(|| directory.clone(), |file| directory.join(file)));
    }
    let known = names_in(built_in);
    match built_in.filter(|_| known.iter().any(|known| known == name)) {
        Some(dir) => Ok(dir.join(name)),
        None => Err(format!(
            "`{name}` is neither a path nor a built-in {what}{}",
            suggest(name, known.iter().map(String::as_str))
        )),
    }
}

/// The cases at an absolute path: the file itself, or those below the directory.
pub(super) fn cases(target: &Path) -> Result<Vec<Found>, InputError> {
    if !target.is_dir() {
        check_suite_names(target.parent())?;
        return Ok(vec![found(target)]);
    }
    let (mut cases, mut others) = (Vec::new(), Vec::new());
    for entry in WalkDir::new(target)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(visible)
    {
        let entry = entry.map_err(|error| Position::whole(target).error(error))?;
        if is_case(&entry) {
            cases.push(found(entry.path()));
        } else if entry.file_type().is_file() {
            others.push(entry.into_path());
        }
    }
    let paths: Vec<&Path> = cases.iter().map(|case| case.path.as_path()).collect();
    check_suite_names(paths.iter().filter_map(|path| path.parent()).chain([target]))?;
    let remarks = strays::check_case_names(&paths, &others)?;
    if let Some(first) = cases.first_mut() {
        first.remarks = remarks;
    }
    Ok(cases)
}

/// Refuses a misnamed `suite.yaml` in any directory where one would count for the cases in `dirs`.
fn check_suite_names<'a>(dirs: impl IntoIterator<Item = &'a Path>) -> Result<(), InputError> {
    let mut checked = BTreeSet::new();
    for own in dirs {
        for dir in own.ancestors().take_while(|dir| checked.insert(*dir)) {
            strays::check_suite_name(dir)?;
            if is_root(dir) {
                break;
            }
        }
    }
    Ok(())
}

/// Whether the search for a `suite.yaml` ends here.
fn is_root(dir: &Path) -> bool {
    dir.join(SUITE_FILE).is_file() || dir.join(".git").exists()
}

/// Every case file of the suite in `dir`, without those of the suites inside it.
pub(crate) fn members(dir: &Path) -> Vec<PathBuf> {
    let depth = if dir.join(SUITE_FILE).is_file() { usize::MAX } else { 1 };
    let walk = WalkDir::new(dir).max_depth(depth).follow_links(true).sort_by_file_name();
    (walk.into_iter().filter_entry(visible).flatten().filter(is_case))
        .map(walkdir::DirEntry::into_path)
        .filter(|path| found(path).suite == dir)
        .collect()
}

/// Editors and macOS leave hidden files with the same suffix.
fn visible(entry: &walkdir::DirEntry) -> bool {
    entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
}

fn is_case(entry: &walkdir::DirEntry) -> bool {
    entry.file_type().is_file() && stem(&entry.file_name().to_string_lossy()).is_some()
}

fn stem(name: &str) -> Option<&str> {
    SUFFIXES
        .iter()
        .find(|suffix| name.to_ascii_lowercase().ends_with(*suffix))
        .map(|suffix| &name[..name.len() - suffix.len()])
}

/// The directory of the suite that a file or a directory lies in.
pub(super) fn suite_of(path: &Path) -> PathBuf {
    let own = path.parent().filter(|_| !path.is_dir()).unwrap_or(path);
    let root = own.ancestors().find(|dir| is_root(dir));
    root.filter(|dir| dir.join(SUITE_FILE).is_file()).unwrap_or(own).to_owned()
}

fn found(path: &Path) -> Found {
    let suite = suite_of(path);
    let inside = path.strip_prefix(&suite).unwrap_or(path);
    let name = stem(&inside.to_string_lossy())
        .map_or_else(|| inside.with_extension("").to_string_lossy().into_owned(), str::to_owned);
    Found { path: path.to_owned(), suite, name, remarks: Vec::new() }
}
