//! The embedded suites and systems, as files in the cache, so that a failure can point at a line.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use include_dir::{Dir, DirEntry};
use seaworthy::Selection;
use seaworthy::command::Error;

const PARTS: [(&str, &Dir); 2] =
    [("suites", &seaworthy_suites::SUITES), ("systems", &seaworthy_fixtures::SYSTEMS)];

/// Lets the selection name built-in suites and systems.
pub fn offer(mut selection: Selection) -> Result<Selection, Error> {
    let root = unpack()?;
    selection.built_in_suites = Some(root.join("suites"));
    selection.built_in_systems = Some(root.join("systems"));
    Ok(selection)
}

fn unpack() -> Result<PathBuf, Error> {
    let mut hasher = DefaultHasher::new();
    PARTS.iter().for_each(|(_, dir)| hash(dir, &mut hasher));
    let parent = seaworthy::command::cache_dir()?.join("built-in");
    let root = parent.join(format!("{:016x}", hasher.finish()));
    let write = || {
        std::fs::create_dir_all(&parent)?;
        let draft = tempfile::tempdir_in(&parent)?;
        for (name, dir) in PARTS {
            std::fs::create_dir(draft.path().join(name))?;
            dir.extract(draft.path().join(name))?;
        }
        std::fs::rename(draft.path(), &root)
    };
    match root.is_dir().then_some(()).map_or_else(write, Ok) {
        // Another run may have been quicker.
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
