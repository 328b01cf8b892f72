//! A system's images: found in Docker or an archive, loaded into the nodes, and checked there.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{containerd, docker, reference};
use crate::images::{Archive, Entry};
use crate::support::download::detached;
use crate::support::error::{Doing, Error, Position};
use crate::support::progress::Progress;

/// An image that is ready to be loaded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Image {
    /// The names by which pods refer to it. An archive may hold several.
    pub(super) names: Vec<String>,
    /// An identifier that changes when the image is rebuilt.
    id: String,
    archive: Option<PathBuf>,
}

impl Image {
    /// Returns its identifier, if a container whose `image` field has this text means this image.
    pub fn id_if_named(&self, image: &str) -> Option<&str> {
        self.names.iter().any(|name| crate::images::is_same_name(name, image)).then_some(&self.id)
    }

    /// Finds an entry of a system's `images`, which is an archive or a layout in its `directory`,
    /// or a name in Docker.
    pub async fn find(entry: &str, directory: &Path, progress: &Progress) -> Result<Self, Error> {
        match Entry::new(entry, directory)? {
            Entry::Path(path) => detached(move || Self::in_archive(path)).await,
            Entry::Name { .. } if entry == reference::IMAGE => {
                Self::in_archive(reference::archive(progress).await?)
            }
            Entry::Name { .. } => Self::in_docker(entry).await,
        }
    }

    async fn in_docker(name: &str) -> Result<Self, Error> {
        let Some(image) = docker::image(name).await? else {
            return Err(Error::Setup(format!(
                "Docker has no image {name}, and none is pulled for kind; build or pull it first"
            )));
        };
        Ok(Self { names: vec![tagged(name)], id: image.id, archive: None })
    }

    fn in_archive(path: PathBuf) -> Result<Self, Error> {
        let at = Position::whole(&path);
        let archive = Archive::open(&path, &std::env::temp_dir()).map_err(|it| at.error(it))?;
        let names = archive.tags();
        if names.is_empty() {
            return Err(at.error("holds no named image; save it by name, not by ID").into());
        }
        Ok(Self { names, id: archive.id(), archive: Some(path) })
    }

    /// Returns a file that a node can load, which is written to `scratch` if need be.
    async fn loadable(&self, scratch: &Path, what: &str) -> Result<PathBuf, Error> {
        let (scratch, copy) = (scratch.to_owned(), scratch.join("image.tar"));
        let path = match &self.archive {
            Some(path) => path.clone(),
            None => {
                let saved = scratch.join("saved.tar");
                docker::save(&self.names, &saved).await.doing(what).map(|()| saved)?
            }
        };
        let convert = move || match Archive::open(&path, &scratch)? {
            archive if archive.is_loadable => Ok(path),
            archive => archive.save(&copy).map(|()| copy),
        };
        detached(convert).await.doing(what)
    }

    pub(super) async fn load(&self, nodes: &[String]) -> Result<(), Error> {
        let what = format!("load {} into kind", self.names.join(", "));
        let scratch = tempfile::tempdir().doing(&what)?;
        let archive = self.loadable(scratch.path(), &what).await?;
        let loads = nodes.iter().map(|node| containerd::load(node, &archive, &self.names));
        futures::future::try_join_all(loads).await.map(drop)
    }
}

/// Adds `:latest` to a name that has no tag. Otherwise `docker save` would take every tag of the
/// repository.
fn tagged(name: &str) -> String {
    match name.rsplit('/').next() {
        Some(last) if last.contains(':') => name.to_owned(),
        _ => format!("{name}:latest"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_no_tag() {
        assert_eq!(tagged("localhost:5000/app"), "localhost:5000/app:latest");
        assert_eq!(tagged("localhost:5000/app:1"), "localhost:5000/app:1");
    }
}
