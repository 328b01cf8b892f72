//! The embedded suites and systems, as files in the cache, so that a failure can point at a line.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry};
use seaworthy::Selection;
use seaworthy::command::Error;

const PARTS: [(&str, &Dir); 2] =
    [("suites", &seaworthy_suites::SUITES), ("systems", &seaworthy_fixtures::SYSTEMS)];

/// Lets the selection name built-in suites and systems.
pub fn offer(selection: Selection) -> Result<Selection, Error> {
    Ok(offer_from(&unpack()?, selection))
}

/// Like [`offer`], but from a fresh copy that nobody can have edited. The copy is removed when the
/// returned directory is dropped.
pub fn offer_afresh(selection: Selection) -> Result<(Selection, tempfile::TempDir), Error> {
    let copy = tempfile::tempdir().and_then(|dir| extract(dir.path()).map(|()| dir));
    let copy =
        copy.map_err(|error| Error::Setup(format!("cannot unpack the built-in suites: {error}")))?;
    Ok((offer_from(copy.path(), selection), copy))
}

fn offer_from(root: &Path, mut selection: Selection) -> Selection {
    selection.built_in_suites = Some(root.join("suites"));
    selection.built_in_systems = Some(root.join("systems"));
    selection
}

fn extract(root: &Path) -> std::io::Result<()> {
    PARTS.into_iter().try_for_each(|(name, dir)| {
        std::fs::create_dir(root.join(name))?;
        dir.extract(root.join(name))
    })
}

fn unpack() -> Result<PathBuf, Error> {
    let mut hasher = DefaultHasher::new();
    PARTS.iter().for_each(|(_, dir)| hash(dir, &mut hasher));
    let parent = seaworthy::command::cache_dir()?.join("built-in");
    let root = parent.join(format!("{:016x}", hasher.finish()));
    let write = || {
        std::fs::create_dir_all(&parent)?;
        let draft = tempfile::tempdir_in(&parent)?;
        extract(draft.path())?;
        std::fs::rename(draft.path(), &root)
    };
    match root.is_dir().then_some(()).map_or_else(write, Ok) {
        // The rename fails if another run has unpacked the same files first, which is fine.
        Err(error) if !root.is_dir() => {
            Err(Error::Setup(format!("cannot write {}: {error}", root.display())))
        }
        _ => Ok(root),
    }
}

fn hash(dir: &Dir, hasher: &mut DefaultHasher) {
    for entry in dir.entries() {
        match entry {
            DirEntry::Dir(dir) => hash(dir, hasher),
            DirEntry::File(file) => (file.path(), file.contents()).hash(hasher),
        }
    }
}
