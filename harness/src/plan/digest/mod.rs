//! Which files a suite or a system is made of, and what each of them holds.

mod names;
pub(super) mod released;
mod system;
#[cfg(test)]
mod tests;
mod tree;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::Planned;
use crate::format::row::Body;
use crate::format::suite::SUITE_FILE;
use crate::format::system::SystemSpec;
use crate::report::contents::Contents;
use walk::{Found, Reach, Walk};

/// A larger file is summed as it is, whatever its line endings.
const LARGEST_TEXT: u64 = 16 << 20;

/// Where the search for a suite's or a system's files starts.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sources {
    dir: PathBuf,
    /// The files that we read, and directories whose files we all read.
    read: BTreeSet<PathBuf>,
    /// The words of a system's commands.
    words: Vec<String>,
    /// Where commands start.
    working_dirs: BTreeSet<PathBuf>,
    /// Whether every file in the working directories counts, as it does for a certificate.
    pub whole_directories: bool,
    /// The system that a suite runs on. Its files may lie among the suite's.
    system: Option<Arc<SystemSpec>>,
    /// The sum of each field of a `system.yaml`.
    fields: BTreeMap<String, String>,
}

/// The files that were found at one time.
#[derive(Debug)]
pub(crate) struct Inventory {
    sources: Sources,
    found: BTreeMap<String, Found>,
    pub contents: Contents,
}

impl Sources {
    pub(super) fn of_suite(Planned { suite, cases, .. }: &Planned) -> Self {
        let (mut read, mut working_dirs) = (BTreeSet::new(), BTreeSet::new());
        read.extend(suite.files.paths().into_iter().chain([suite.dir.join(SUITE_FILE)]));
        for case in cases {
            match &case.body {
                Body::Steps => {
                    read.insert(case.at.file.to_path_buf());
                    working_dirs.insert(case.directory());
                }
                Body::Foreign { path, .. } => {
                    read.insert(path.clone());
                    read.extend(case.at.file.is_file().then(|| case.at.file.to_path_buf()));
                }
                Body::Rust(_) => {}
            }
        }
        let (dir, system) = (suite.dir.clone(), suite.system.clone());
        Self { dir, read, working_dirs, system, ..Self::default() }
    }

    /// Reads the files as they are now, leaving out those that belong to the system.
    pub fn take(&self) -> Inventory {
        let mut of_system = BTreeMap::new();
        if let Some(system) = &self.system {
            let files = Self::of_system(system).walk(&BTreeSet::new()).0.into_values();
            of_system.extend(
                files.flat_map(|it| it.paths.into_keys().map(move |path| (path, it.reach))),
            );
            of_system.extend(system.file.canonicalize().map(|file| (file, Reach::Read)));
        }
        // A file that both can reach belongs to the one that needs it more surely.
        let is_systems = |_: &str, real: &Path, reach| {
            reach < Reach::Named && of_system.get(real).is_some_and(|theirs| *theirs > reach)
        };
        let Walk { found, left_out, .. } = Walk::from(self, &is_systems);
        self.inventory(found, left_out)
    }

    /// Reads the files as they are now, leaving out those that a stored report has left out.
    pub fn take_like(&self, stored: &Contents) -> Inventory {
        let (found, left_out) = self.walk(&stored.unchecked);
        self.inventory(found, left_out)
    }

    fn walk(&self, unchecked: &BTreeSet<String>) -> (BTreeMap<String, Found>, BTreeSet<String>) {
        let is_unchecked = |name: &str, _: &Path, _| unchecked.contains(name);
        let Walk { found, left_out, .. } = Walk::from(self, &is_unchecked);
        (found, left_out)
    }

    fn inventory(&self, found: BTreeMap<String, Found>, unchecked: BTreeSet<String>) -> Inventory {
        let sums = found.iter().map(|(name, found)| {
            let sums: BTreeSet<_> = found.paths.keys().map(|path| sum(path)).collect();
            (name.clone(), Vec::from_iter(sums).join("+"))
        });
        let contents = Contents { files: sums.chain(self.fields.clone()).collect(), unchecked };
        Inventory { sources: self.clone(), found, contents }
    }
}

impl Inventory {
    /// Returns the contents without the files that have changed since, such as the output of
    /// commands.
    pub fn after_run(&self) -> Contents {
        let mut contents = self.contents.clone();
        let (now, _) = self.sources.walk(&contents.unchecked);
        let written = self.found.keys().chain(now.keys()).filter(|name| {
            let [before, after] = [&self.found, &now].map(|all| all.get(*name));
            before.is_none_or(|found| found.reach < Reach::Read)
                && after.is_none_or(|found| found.reach < Reach::Read)
                && before.map(|found| &found.paths) != after.map(|found| &found.paths)
        });
        contents.leave_out(written.cloned());
        contents
    }

    /// Whether something names this file, its directory or a pattern that it fits.
    pub fn names(&self, file: &str) -> bool {
        self.found.get(file).is_some_and(|found| found.reach > Reach::Beside)
    }
}

fn sum(path: &Path) -> String {
    let read = || {
        let (mut file, mut hasher) = (std::fs::File::open(path)?, Sha256::new());
        let is_small = file.metadata()?.len() <= LARGEST_TEXT;
        let mut bytes = Vec::new();
        while file.by_ref().take(LARGEST_TEXT).read_to_end(&mut bytes)? > 0 {
            match str::from_utf8(&bytes) {
                // Git may check the same file out with either line ending.
                Ok(text) if is_small => hasher.update(text.replace("\r\n", "\n")),
                _ => hasher.update(&bytes),
            }
            bytes.clear();
        }
        Ok::<_, std::io::Error>(hex::encode(hasher.finalize()))
    };
    read().unwrap_or_else(|_| "unreadable".to_owned())
}
