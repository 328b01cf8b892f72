//! Tells whether a path is Chainsaw's, and finds the tests that it stands for.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::config::Config;
use super::schema::{GROUP, version_of};
use super::steps::numbered_files;
use crate::format::foreign::{ForeignOptions, entries, name};
use crate::support::error::{InputError, Position};
use crate::yaml::{self, Node, Repeats, is_yaml};

pub(crate) const CONFIG_FILE: &str = ".chainsaw.yaml";
const NAMES: [&str; 2] = ["chainsaw-test", ".chainsaw"];

/// Tests, and the settings that they run under.
pub(crate) struct Tests {
    /// The path that the user gave.
    pub(super) given: PathBuf,
    /// The directory in which the search began.
    pub(super) root: PathBuf,
    pub(super) config: Config,
    pub(super) options: ForeignOptions,
    pub(super) found: Vec<Found>,
    /// Remarks on the tests that the search passes over.
    pub(super) remarks: Vec<String>,
}

/// A directory with tests.
pub(super) struct Found {
    pub dir: PathBuf,
    /// Without a file of tests, its numbered files make one.
    pub file: Option<PathBuf>,
}

/// Whether a YAML file, which holds `text`, is a test or the settings of Chainsaw.
pub(crate) fn is_chainsaw(path: &Path, text: &str) -> bool {
    let is_of_group = |node: &Node| {
        node.get("apiVersion").and_then(Node::as_str).is_some_and(|it| it.starts_with(GROUP))
    };
    path.file_stem().is_some_and(|stem| NAMES.iter().any(|name| stem.eq_ignore_ascii_case(name)))
        || (text.contains(GROUP) && documents(path).iter().any(is_of_group))
}

fn is_own_file(path: &Path) -> bool {
    is_chainsaw(path, &yaml::glance(path).unwrap_or_default())
}

/// Finds a file of Chainsaw's up to `depth` levels below a directory.
pub(crate) fn first_file(dir: &Path, depth: usize) -> Option<PathBuf> {
    let mut files = walk(dir, depth).flatten().map(walkdir::DirEntry::into_path);
    files.find(|file| is_yaml(file) && file.is_file() && is_own_file(file))
}

fn documents(path: &Path) -> Vec<Node> {
    yaml::read(path, Repeats::LastWins).unwrap_or_default()
}

fn holds(path: &Path, kind: &str) -> bool {
    yaml::glance(path).is_some_and(|text| text.contains(GROUP))
        && documents(path).iter().any(|node| version_of(node, kind).is_some())
}

/// Returns the tests at an absolute path, if it is Chainsaw's. A directory that `has_cases` of our
/// own is Chainsaw's only if `--config` says so.
pub(crate) fn find(
    path: &Path,
    has_cases: bool,
    options: &ForeignOptions,
) -> Result<Option<Tests>, InputError> {
    let is_config = |file: &Path| name(file) == CONFIG_FILE || holds(file, "Configuration");
    let is_claimed = match &options.config {
        _ if !path.is_dir() => is_own_file(path),
        Some(file) => is_own_file(file),
        None => !has_cases && is_directory_of_tests(path),
    };
    if !is_claimed {
        return Ok(None);
    }
    let root = path.parent().filter(|_| !path.is_dir()).unwrap_or(path);
    let config = match &options.config {
        _ if is_config(path) => Some(path.to_owned()),
        Some(file) => Some(std::path::absolute(file).map_err(InputError::new)?),
        None => default_config(root),
    };
    let config = Config::read(config.as_deref())?;
    let (found, remarks) = match path.is_dir() || is_config(path) {
        true => search(root, &config)?,
        false => (vec![Found { dir: root.to_owned(), file: Some(path.to_owned()) }], Vec::new()),
    };
    if found.is_empty() {
        let lines = [format!("there is no `{}.yaml` in this directory or below", config.test_file)];
        return Err(Position::whole(root).error([&lines, &*remarks].concat().join("\n")));
    }
    let (given, root, options) = (path.to_owned(), root.to_owned(), options.clone());
    Ok(Some(Tests { given, root, config, options, found, remarks }))
}

/// Chainsaw looks only in its working directory. A file beside the tests or above them is as
/// surely meant for them.
fn default_config(root: &Path) -> Option<PathBuf> {
    let here = std::env::current_dir().unwrap_or_default();
    let top = root.ancestors().position(|dir| dir.join(".git").exists()).unwrap_or(0);
    let dirs = [&*here].into_iter().chain(root.ancestors().take(top + 1));
    dirs.map(|dir| dir.join(CONFIG_FILE)).find(|file| file.is_file())
}

fn walk(
    root: &Path,
    depth: usize,
) -> impl Iterator<Item = Result<walkdir::DirEntry, walkdir::Error>> {
    WalkDir::new(root)
        .max_depth(depth)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|it| it.file_name() != ".git")
}

/// Whether a directory has Chainsaw's files, and is not a suite that KUTTL still runs.
fn is_directory_of_tests(dir: &Path) -> bool {
    let has_any = |dir: &Path| first_file(dir, usize::MAX).is_some();
    let is_kuttl_test = |dir: &PathBuf| kuttl_file(dir).is_some() && !has_any(dir);
    let has_kuttl_test = || entries(dir).iter().flatten().any(is_kuttl_test);
    !dir.join(crate::format::kuttl::CONFIG_FILE).exists()
        && (dir.join(CONFIG_FILE).is_file() || (has_any(dir) && !has_kuttl_test()))
}

/// Finds a numbered file with one of KUTTL's own kinds.
fn kuttl_file(dir: &Path) -> Option<PathBuf> {
    let is_kuttls = |file: &PathBuf| yaml::glance(file).is_some_and(|it| it.contains("kuttl.dev/"));
    numbered_files(dir).into_iter().map(|(file, ..)| file).find(is_kuttls)
}

/// Refuses to make a test of a directory's numbered files where that would lose scripts or checks.
pub(super) fn check_numbered_files(dir: &Path) -> Result<(), InputError> {
    if let Some(file) = kuttl_file(dir) {
        return Err(Position::whole(&file)
            .error("this file is KUTTL's, among Chainsaw's tests; run its directory by itself"));
    }
    entries(dir)?.iter().find(|file| holds(file, "Test")).map_or(Ok(()), |file| {
        Err(Position::whole(file).error(
            "the numbered files beside this test would run without it; name it chainsaw-test.yaml, \
             or set `testFile`",
        ))
    })
}

/// Finds the tests at any depth, and makes a remark on each file of tests that has another name.
fn search(root: &Path, config: &Config) -> Result<(Vec<Found>, Vec<String>), InputError> {
    let names = match Path::new(&config.test_file).extension() {
        Some(_) => vec![config.test_file.clone()],
        None => Vec::from(["yaml", "yml"].map(|ending| format!("{}.{ending}", config.test_file))),
    };
    let test_file = |dir: &Path| names.iter().map(|it| dir.join(it)).find(|it| it.exists());
    let (mut found, mut remarks) = (Vec::new(), Vec::new());
    for entry in walk(root, usize::MAX) {
        let entry = entry.map_err(|error| Position::whole(root).error(error))?;
        let path = entry.path();
        if entry.file_type().is_dir() {
            let file = test_file(path);
            if file.is_some() || !numbered_files(path).is_empty() {
                found.push(Found { dir: path.to_owned(), file });
            }
        } else if path.parent().and_then(test_file).as_deref() != Some(path)
            && (is_yaml(path) || name(path).contains("chainsaw"))
            && holds(path, "Test")
        {
            let text = format!("this test was not run, since its file is not named {}", names[0]);
            remarks.push(yaml::remark(&Position::whole(path), text));
        }
    }
    found.sort_by(|a, b| a.dir.as_os_str().cmp(b.dir.as_os_str()));
    remarks.truncate(yaml::MAX_REMARKS);
    Ok((found, remarks))
}
