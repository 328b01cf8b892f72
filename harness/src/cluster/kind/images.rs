//! A system's images: found in Docker or an archive, loaded into the nodes, and checked there.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::program::Kind;
use super::{docker, reference};
use crate::images::{Archive, Entry};
use crate::support::download::detached;
use crate::support::error::{Doing, Error, Position};
use crate::support::exec::tail;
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
            Entry::Name { .. } => Self::in_docker(entry, progress).await,
        }
    }

    async fn in_docker(name: &str, progress: &Progress) -> Result<Self, Error> {
        if name == reference::IMAGE {
            reference::build(progress).await?;
        }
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

    /// Returns a file that kind can load, which is written to `scratch` if need be.
    async fn loadable(&self, scratch: &Path, what: &str) -> Result<PathBuf, Error> {
        let (scratch, copy) = (scratch.to_owned(), scratch.join("image.tar"));
        let Some(path) = self.archive.clone() else {
            return docker::save(&self.names, &copy).await.doing(what).map(|()| copy);
        };
        let convert = move || match Archive::open(&path, &scratch)? {
            archive if archive.is_from_docker => Ok(path),
            archive => archive.save(&copy).map(|()| copy),
        };
        detached(convert).await.doing(what)
    }

    /// Loads the image, then asks each node's own runtime whether it has all of it.
    pub(super) async fn load(
        &self,
        kind: &Kind,
        cluster: &str,
        nodes: &[String],
    ) -> Result<(), Error> {
        let what = format!("load {} into kind", self.names.join(", "));
        let scratch = tempfile::tempdir().doing(&what)?;
        let archive = self.loadable(scratch.path(), &what).await?;
        kind.load_archive(cluster, &archive).await.doing(&what)?;
        for node in nodes {
            // The exit status of this command also depends on other images, and on a snapshotter
            // that may not be in use, so we read its table instead.
            let check = ["ctr", "--namespace=k8s.io", "images", "check"];
            let output = docker::exec(node, &check).await.doing(&what)?;
            for name in &self.names {
                let state = match status(&output.stdout, name) {
                    Some("complete") => continue,
                    Some(status) => status,
                    None => "missing",
                };
                let said = tail(&output.stderr, 3);
                let message =
                    format!("{name} was loaded, but on node {node} it is {state}\n{said}");
                return Err(Error::Setup(message.trim_end().into()));
            }
        }
        Ok(())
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

/// The STATUS of an image in the table that `ctr images check` prints.
fn status<'a>(table: &'a str, name: &str) -> Option<&'a str> {
    // The runtime puts the default registry before a name that has none.
    let has_registry = (name.split_once('/'))
        .is_some_and(|(first, _)| first == "localhost" || first.contains(['.', ':']));
    let same = |full: &str| match full.strip_suffix(name) {
        Some("") => true,
        Some(start) => !has_registry && start.ends_with('/'),
        None => false,
    };
    let mut rows = table.lines().map(str::split_whitespace);
    rows.find_map(|mut row| same(row.next()?).then(|| row.nth(2))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_found_by_its_whole_name() {
        let table = "REF TYPE DIGEST STATUS SIZE UNPACKED\n\
                     hub.example/library/app:1 json sha256:a complete (2/2) 1 MiB/1 MiB true\n\
                     hub.example/localhost/half:1 json sha256:b complete (2/2) 1 MiB/1 MiB true\n\
                     localhost/half:1 json sha256:c incomplete (1/2) 1 KiB/1 MiB false\n";
        assert_eq!(status(table, "app:1"), Some("complete"));
        assert_eq!(status(table, "localhost/half:1"), Some("incomplete"));
        assert_eq!(status(table, "pp:1"), None);
        assert_eq!(status(table, "app:2"), None);
    }

    #[test]
    fn a_port_is_no_tag() {
        assert_eq!(tagged("localhost:5000/app"), "localhost:5000/app:latest");
        assert_eq!(tagged("localhost:5000/app:1"), "localhost:5000/app:1");
    }
}
