//! Tells whether a path is KUTTL's, and finds the tests that it stands for.

use std::path::{Path, PathBuf};

use super::chainsaw::refuse_chainsaw;
use super::config::Config;
use super::steps::{FileKind, Name};
use crate::format::foreign::{self, Fields, ForeignOptions};
use crate::support::error::{InputError, Position};
use crate::yaml::Node;

pub(crate) const CONFIG_FILE: &str = "kuttl-test.yaml";

/// Tests, and the settings that they run under.
pub(crate) struct Tests {
    /// The path that the user gave.
    pub(super) given: PathBuf,
    pub(super) config: Config,
    /// The id and the directory of each test.
    pub(super) tests: Vec<(String, PathBuf)>,
}

/// Returns the tests at an absolute path, if it is KUTTL's. Where the path `has_cases` of our own,
/// numbered files are taken for the manifests of those.
pub(crate) fn find(
    path: &Path,
    has_cases: bool,
    options: &ForeignOptions,
) -> Result<Option<Tests>, InputError> {
    let config = options.config.as_deref();
    let here = std::env::current_dir().map_err(InputError::new)?;
    let file = if path.is_dir() { path.join(CONFIG_FILE) } else { path.to_owned() };
    if let Some(suite) = test_suite(&file)?.filter(|_| config.is_none() || !path.is_dir()) {
        // KUTTL starts every path from its working directory.
        let named = Fields(&suite).list("testDirs")?.iter().filter_map(Node::as_str);
        let from_here = named.into_iter().any(|dir| holds_tests(&here.join(dir)));
        let root = if from_here && !path.is_dir() { here } else { suite.at.beside("") };
        let config = Config::read(Some(suite), &root, options)?;
        let tests = tests_in(&config.test_dirs()?, &root)?;
        if tests.is_empty() {
            return Err(Position::whole(&file).error("its `testDirs` hold no test directory"));
        }
        return Ok(Some(Tests { given: file, config, tests }));
    }
    let own: Vec<FileKind> = step_files(path).collect();
    let tests = match () {
        () if has_cases => return Ok(None),
        () if holds_tests(path) && own.iter().all(|role| *role == FileKind::Apply) => {
            tests_in(&[path.to_owned()], &here)?
        }
        () if own.is_empty() => return Ok(None),
        () => vec![test(&foreign::name(path.parent().unwrap_or(path)), path.to_owned())],
    };
    refuse_chainsaw(path, 1)?;
    let suite = match config.map(|file| here.join(file)) {
        Some(file) => Some(Config::find(&file)?.ok_or_else(|| no_test_suite(&file))?),
        None => test_suite(&here.join(CONFIG_FILE))?,
    };
    let config = Config::read(suite, &here, options)?;
    Ok(Some(Tests { given: path.to_owned(), config, tests }))
}

fn test_suite(file: &Path) -> Result<Option<Node>, InputError> {
    let name = foreign::name(file);
    if !file.is_file() || name.contains(".case.") {
        return Ok(None);
    }
    match Config::find(file)? {
        None if name == CONFIG_FILE => Err(no_test_suite(file)),
        suite => Ok(suite),
    }
}

fn no_test_suite(file: &Path) -> InputError {
    Position::whole(file)
        .error("there is no `kind: TestSuite` of `apiVersion: kuttl.dev/v1beta1` here")
}

/// Tells what each numbered YAML file in a directory is for.
fn step_files(dir: &Path) -> impl Iterator<Item = FileKind> {
    let files = foreign::entries(dir).into_iter().flatten();
    let names = files.filter(|file| file.extension().is_some_and(|ending| ending == "yaml"));
    names.filter_map(|file| Name::of(&file)).filter_map(|name| name.index.map(|_| name.role))
}

fn holds_tests(dir: &Path) -> bool {
    let is_step_directory = |path: &PathBuf| {
        path.is_dir()
            && Name::of(path).is_some_and(|name| name.index.is_some())
            && step_files(path).next().is_none()
    };
    foreign::entries(dir).into_iter().flatten().any(|test| {
        step_files(&test).next().is_some()
            || foreign::entries(&test).iter().flatten().any(is_step_directory)
    })
}

fn tests_in(dirs: &[PathBuf], root: &Path) -> Result<Vec<(String, PathBuf)>, InputError> {
    let absolute = |dir: &PathBuf| dir.canonicalize().map_err(|it| Position::whole(dir).error(it));
    let dirs = dirs.iter().map(absolute).collect::<Result<Vec<_>, _>>()?;
    let mut tests = Vec::new();
    for dir in &dirs {
        let has_namesake =
            dirs.iter().any(|other| other != dir && other.file_name() == dir.file_name());
        let suite = match dir.strip_prefix(root) {
            Ok(inside) if has_namesake => inside.to_string_lossy().replace('/', "-"),
            _ => foreign::name(dir),
        };
        let is_test = |path: &PathBuf| {
            let is_hidden = foreign::name(path).starts_with('.');
            path.is_dir() && !path.is_symlink() && (!is_hidden || step_files(path).count() > 0)
        };
        tests.extend(foreign::entries(dir)?.into_iter().filter(is_test).map(|it| test(&suite, it)));
    }
    Ok(tests)
}

fn test(suite: &str, dir: PathBuf) -> (String, PathBuf) {
    (format!("{suite}/{}", foreign::name(&dir)), dir)
}
