//! A fresh build that runs in a container, with the libraries that it needs from this machine.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::support::exec::libraries::{self, Libraries};

/// The directory of a container that holds what does not come from its image.
const OWN: &str = "/.seaworthy";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Binary {
    pub path: PathBuf,
    libraries: Libraries,
}

impl Binary {
    pub async fn inspect(path: PathBuf) -> Self {
        Self { libraries: libraries::of([&path]).await.unwrap_or_default(), path }
    }

    /// Returns the files to mount, each with its place in the container, and the words that start
    /// the program. `replaced` is the file that the container would have started, if it has one.
    pub fn install(&self, replaced: Option<String>) -> (Vec<(PathBuf, String)>, Vec<String>) {
        let name =
            |file: &PathBuf| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let place = replaced.unwrap_or_else(|| format!("{OWN}/bin/{}", name(&self.path)));
        let library = |file: &PathBuf| format!("{OWN}/lib/{}", name(file));
        let mut files: Vec<_> =
            self.libraries.files.iter().map(|it| (it.clone(), library(it))).collect();
        files.push((self.path.clone(), place.clone()));
        // The image may have no C library, or an older one. Its other programs keep their own.
        let loader = (self.libraries.loader.iter()).flat_map(|loader| {
            [library(loader), "--library-path".to_owned(), format!("{OWN}/lib")]
        });
        (files, loader.chain([place]).collect())
    }
}
