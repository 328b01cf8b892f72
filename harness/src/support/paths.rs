//! Paths as they lead from one directory to another.

use std::path::{Component, Path, PathBuf};

/// Returns the relative path from one absolute directory to another path.
pub(crate) fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(to.components().skip(shared)).collect()
}
