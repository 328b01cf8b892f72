//! Reads container images, and unpacks them into a cache.

mod archive;
mod assembly;
mod auth;
mod cache;
mod docker;
mod entry;
mod layer;
mod manifest;
mod names;
mod registry;
mod root;
mod rootfs;
#[cfg(test)]
mod tests;
mod transport;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::support::download::detached;
use crate::support::error::{Doing, Error, Position, with_causes};
use crate::support::progress::Progress;
pub(crate) use archive::Archive;
pub(crate) use assembly::Assembly;
use cache::Cache;
pub(crate) use entry::Entry;
pub(crate) use names::is_same_name;
pub(crate) use root::Root;

/// An image whose files are in the cache.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Unpacked {
    /// The references by which a pod may ask for it, in their full form. An archive may give none.
    pub names: BTreeSet<String>,
    /// The digest of its configuration, which changes when the image is rebuilt.
    pub id: String,
    /// Its root file system, with all layers applied. Runs share it, so nothing may write to it.
    pub root: PathBuf,
    pub config: RunConfig,
}

/// What an image says about how it is run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct RunConfig {
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
    /// Its variables, each as `NAME=VALUE`.
    pub env: Vec<String>,
    /// `USER` or `USER:GROUP`, by name or by number. It is empty for root.
    pub user: String,
    pub working_dir: String,
    pub stop_signal: Option<String>,
}

impl Unpacked {
    /// Whether a container whose `image` field has this text means this image.
    pub fn is_named(&self, image: &str) -> bool {
        names::include(&self.names, image)
    }
}

/// Finds an entry of a system's `images`, whose paths start at `directory`, and unpacks each image
/// that it holds.
pub(crate) async fn unpack(
    entry: &str,
    directory: &Path,
    progress: &Progress,
) -> Result<Vec<Unpacked>, Error> {
    let (cache, shown) = (Cache::new()?, progress.clone());
    // What a digest means never changes. The note spares even the slow first use of the parser.
    let pinned = format!("entry {entry}");
    if let Some(note) = cache.recall(&pinned) {
        return Ok(note.images);
    }
    let (reference, may_be_path) = match Entry::new(entry, directory)? {
        Entry::Path(path) => {
            let unpack = move || cache.archive(&path, &shown).map_err(|it| it.in_file(&path));
            return detached(unpack).await;
        }
        Entry::Name { reference, may_be_path } => (reference, may_be_path),
    };
    let digest = reference.digest().map(str::to_owned);
    let found = match registry::cached(&reference, &cache) {
        None => docker::unpack(entry, &reference, &cache, progress).await?,
        cached => cached,
    };
    let images = vec![match found {
        Some(image) => image,
        None if may_be_path => return Err(entry::neither(entry, directory).into()),
        None => {
            let cache = cache.clone();
            let pulled = detached(move || registry::pull(&reference, &cache, &shown)).await;
            pulled.doing(format_args!("pull {entry}"))?
        }
    }];
    if let Some(digest) = digest {
        cache.note(&pinned, &digest, &images);
    }
    Ok(images)
}

/// Why an image was not unpacked.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Image(#[from] io::Error),
    #[error("cannot write to the cache {}: {source}; SEAWORTHY_CACHE moves it", path.display())]
    Cache { path: PathBuf, source: io::Error },
}

impl Fault {
    fn in_file(self, path: &Path) -> Error {
        match self {
            Self::Image(error) => Position::whole(path).error(error).into(),
            Self::Cache { .. } => Error::Setup(self.to_string()),
        }
    }
}

/// Returns a function that says where an error arose, and keeps its kind.
fn within(place: impl std::fmt::Display) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{place}: {}", with_causes(&error)))
}
