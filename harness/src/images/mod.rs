//! Reads container images, and unpacks them into a cache.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::support::error::Error;
use crate::support::progress::Progress;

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
        self.names.contains(image)
    }
}

/// Finds an entry of a system's `images`, whose paths start at `directory`, and unpacks each image
/// that it holds.
pub(crate) async fn unpack(
    entry: &str,
    _directory: &Path,
    _progress: &Progress,
) -> Result<Vec<Unpacked>, Error> {
    Err(Error::Setup(format!("cannot read the image {entry}")))
}
