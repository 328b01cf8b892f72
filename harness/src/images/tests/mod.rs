//! Unpacks archives and layouts. The tests of the command pull from a real registry.

mod archives;
#[expect(dead_code, reason = "it also serves the tests of the command")]
#[path = "../../../cli/tests/e2e/image_support.rs"]
mod builder;
mod layers;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Cache, Unpacked};
use crate::support::progress::Progress;

/// A directory with a cache in it.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn cache(&self) -> Cache {
        Cache::at(&self.path("cache"))
    }

    fn read(&self, name: &str) -> Result<Vec<Unpacked>, String> {
        self.cache().archive(&self.path(name), &Progress::hidden()).map_err(|it| it.to_string())
    }

    fn unpack(&self, archive: impl AsRef<[u8]>) -> Result<Vec<Unpacked>, String> {
        fs::write(self.path("image.tar"), archive).unwrap();
        self.read("image.tar")
    }
}

/// Describes everything below `root`, one line for each.
fn tree(root: &Path) -> Vec<String> {
    let files = walkdir::WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
    let describe = |path: &Path| {
        let name = path.strip_prefix(root).unwrap().display();
        let file = fs::symlink_metadata(path).unwrap();
        let mode = file.permissions().mode() & 0o7777;
        match fs::read_link(path) {
            Ok(target) => format!("{name} -> {}", target.display()),
            Err(_) if file.is_dir() => format!("{name}/ {mode:o}"),
            Err(_) => format!("{name} {mode:o} {}", fs::read_to_string(path).unwrap()),
        }
    };
    files.map(|file| describe(file.unwrap().path())).collect()
}
