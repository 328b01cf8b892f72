//! The files below a directory, without what tools and our own runs leave there.

use std::io::Read;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::format::suite::SUITE_FILE;

/// A directory with more is somebody's whole project or home, and no part of a suite.
const MOST_FILES: usize = 10_000;
const LEFT_BY_TOOLS: [&str; 6] = [".git", ".hg", ".svn", ".jj", ".DS_Store", "__pycache__"];

/// Returns the files below `dir` in order, or `None` if there are too many.
pub(super) fn files(dir: &Path) -> Option<Vec<PathBuf>> {
    let entries = WalkDir::new(dir).follow_links(true).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(|entry| entry.depth() == 0 || belongs(entry)).flatten();
    let files = entries.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path);
    let files: Vec<_> = files.take(MOST_FILES + 1).collect();
    (files.len() <= MOST_FILES).then_some(files)
}

fn belongs(entry: &DirEntry) -> bool {
    let (name, path) = (entry.file_name().to_string_lossy(), entry.path());
    if LEFT_BY_TOOLS.contains(&&*name) || name.ends_with('~') || name.ends_with(".swp") {
        return false;
    }
    let holds = |file: &str| path.join(file).is_file();
    match entry.file_type() {
        kind if kind.is_dir() => {
            !holds("CACHEDIR.TAG") && !crate::report::files::EVIDENCE.into_iter().all(holds)
        }
        kind => kind.is_file() && !is_report(path),
    }
}

/// Whether a file below `dir` belongs to another suite, which lies inside it.
pub(super) fn is_in_other_suite(file: &Path, dir: &Path) -> bool {
    let mut between = file.ancestors().skip(1).take_while(|parent| *parent != dir);
    between.any(|parent| parent.join(SUITE_FILE).is_file())
}

/// A report may have any name, and may come from an earlier run or from another shard.
fn is_report(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start));
    read.is_ok() && crate::report::files::begins_a_report(&String::from_utf8_lossy(&start), path)
}
