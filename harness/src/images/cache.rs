//! The unpacked images, and notes on where each came from. Runs share both.
//!
//! Readers take no lock, so a root or a note appears by a rename, whole or not at all.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::layer::remove;
use super::{Fault, Unpacked, rootfs};
use crate::support::cache::cache_dir;
use crate::support::error::Error;
use crate::support::progress::Progress;

#[derive(Clone)]
pub(super) struct Cache(PathBuf);

/// What an archive, an image in Docker or a reference held when it was last read.
#[derive(Serialize, Deserialize)]
pub(super) struct Note {
    /// It changes whenever the content does.
    pub version: String,
    pub images: Vec<Unpacked>,
}

/// A directory that only this process uses. It is removed when it is dropped.
pub(super) struct Workspace {
    pub path: PathBuf,
    lock: File,
}

impl Drop for Workspace {
    fn drop(&mut self) {
        remove(&self.path).ok();
        // Closing is not enough while a child that is being started shares the file.
        self.lock.unlock().ok();
    }
}

impl Cache {
    pub fn new() -> Result<Self, Error> {
        Ok(Self::at(&cache_dir()?))
    }

    pub fn at(directory: &Path) -> Self {
        Self(directory.join("images-v1"))
    }

    pub fn root(&self, id: &str) -> PathBuf {
        self.0.join("roots").join(id.replace(':', "-"))
    }

    /// Makes a directory of the cache. Images may be private, and they hold directories that anyone
    /// may write to, so other users are kept out.
    fn directory(&self, name: &str) -> Result<PathBuf, Fault> {
        let path = self.0.join(name);
        (self.0.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| DirBuilder::new().recursive(true).mode(0o700).create(&path))
            .map_err(|error| self.unwritable(error))?;
        Ok(path)
    }

    /// Returns a directory for large files that have no name.
    pub fn scratch(&self) -> PathBuf {
        let is_writable = |path: &PathBuf| tempfile::tempfile_in(path).is_ok();
        self.directory("work").ok().filter(is_writable).unwrap_or_else(std::env::temp_dir)
    }

    fn unwritable(&self, source: io::Error) -> Fault {
        Fault::Cache { path: self.0.clone(), source }
    }

    /// Decides whether the image or the disk caused an error in copying from one to the other.
    pub fn blame(&self, error: io::Error) -> Fault {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => self.unwritable(error),
            _ => Fault::Image(error),
        }
    }

    /// Waits until no other process works on `key`. It also removes what killed runs have left.
    pub fn workspace(&self, key: &str) -> Result<Workspace, Fault> {
        let work = self.directory("work")?;
        let lock_of = |path: &Path| File::create(path.with_extension("lock"));
        let make = || {
            for left in fs::read_dir(&work)?.flatten().filter(|it| it.path().is_dir()) {
                let lock = lock_of(&left.path())?;
                if lock.try_lock().is_ok() {
                    drop(Workspace { path: left.path(), lock });
                }
            }
            let path = work.join(file_name(key));
            let lock = lock_of(&path)?;
            lock.lock()?;
            remove(&path)?;
            fs::create_dir(&path)?;
            Ok(Workspace { path, lock })
        };
        make().map_err(|error| self.unwritable(error))
    }

    /// Has `build` fill an image's root, unless that exists. Returns whether it did exist.
    pub fn fill(
        &self,
        id: &str,
        build: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<bool, Fault> {
        let root = self.root(id);
        if root.is_dir() {
            return Ok(true);
        }
        let workspace = self.workspace(id)?;
        if root.is_dir() {
            return Ok(true);
        }
        build(&workspace.path).map_err(|error| self.blame(error))?;
        self.directory("roots")?;
        fs::set_permissions(&workspace.path, Permissions::from_mode(0o755))
            .and_then(|()| fs::rename(&workspace.path, root))
            .map_err(|error| self.unwritable(error))?;
        Ok(false)
    }

    /// Returns the note on `key`, if its images are still here.
    pub fn recall(&self, key: &str) -> Option<Note> {
        let text = fs::read(self.0.join("notes").join(file_name(key))).ok()?;
        let mut note: Note = serde_json::from_slice(&text).ok()?;
        // The cache may have been moved.
        note.images.iter_mut().for_each(|image| image.root = self.root(&image.id));
        note.images.iter().all(|image| image.root.is_dir()).then_some(note)
    }

    /// Keeps a note if it can. A cache that is read-only still serves its images.
    pub fn note(&self, key: &str, version: &str, images: &[Unpacked]) {
        let write = || -> Result<(), Fault> {
            let notes = self.directory("notes")?;
            let file = tempfile::NamedTempFile::new_in(&notes)?;
            let note = Note { version: version.to_owned(), images: images.to_vec() };
            fs::write(&file, serde_json::to_vec(&note).map_err(io::Error::from)?)?;
            Ok(file.persist(notes.join(file_name(key))).map(drop).map_err(io::Error::from)?)
        };
        if let Err(error) = write() {
            tracing::debug!(key, %error, "cannot keep a note on an image");
        }
    }

    /// Returns the images of an archive or a layout, which is read only if it has changed.
    pub fn archive(&self, path: &Path, progress: &Progress) -> Result<Vec<Unpacked>, Fault> {
        let key = format!("file {}", path.canonicalize()?.display());
        let (version, is_settled) = stamp(path)?;
        if let Some(note) = self.recall(&key).filter(|note| note.version == version) {
            return Ok(note.images);
        }
        progress.stage(format_args!("unpacking {}", path.display()));
        let images = rootfs::unpack_archive(path, self)?;
        if is_settled {
            self.note(&key, &version, &images);
        }
        Ok(images)
    }
}

fn file_name(key: &str) -> String {
    hex::encode(Sha256::digest(key))
}

/// Identifies the state of the files at `path`. It uses the time of the last change of status,
/// which a reproducible build cannot set back. Also returns whether that time is so long past that
/// a further change would get another.
fn stamp(path: &Path) -> io::Result<(String, bool)> {
    let (now, mut hasher, mut is_settled) = (SystemTime::now(), Sha256::new(), true);
    for file in walkdir::WalkDir::new(path).follow_links(true).max_depth(3).sort_by_file_name() {
        // What cannot be read now is either not needed, or is reported later.
        let Some(file) = file.ok().and_then(|it| fs::metadata(it.path()).ok()) else { continue };
        let changed = Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32);
        hasher.update(format!("{:?}", (file.ino(), file.len(), file.modified()?, changed)));
        let tick = Duration::from_millis(if file.ctime_nsec() == 0 { 2000 } else { 20 });
        is_settled &= UNIX_EPOCH + changed + tick < now;
    }
    Ok((hex::encode(hasher.finalize()), is_settled))
}
