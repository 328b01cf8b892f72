//! A system's images: found in Docker or an archive, loaded into the nodes, and checked there.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::program::Kind;
use super::{docker, reference};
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

/// An entry of an archive's `manifest.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: String,
    repo_tags: Option<Vec<String>>,
}

impl Image {
    /// Finds an entry of a system's `images`, which is an archive in its `directory` or a name in
    /// Docker.
    pub async fn find(entry: &str, directory: &Path, progress: &Progress) -> Result<Self, Error> {
        match Path::new(entry).extension() {
            // A tag may end in `.tar` too, but a path seldom holds a colon.
            Some(end) if end == "tar" && !entry.contains(':') => {
                Self::in_archive(&directory.join(entry))
            }
            _ => Self::in_docker(entry, progress).await,
        }
    }

    async fn in_docker(name: &str, progress: &Progress) -> Result<Self, Error> {
        if name == reference::IMAGE {
            reference::build(progress).await?;
        }
        let Some(image) = docker::image(name).await? else {
            return Err(Error::Setup(format!(
                "Docker has no image {name}; build or pull it first"
            )));
        };
        Ok(Self { names: vec![tagged(name)], id: image.id, archive: None })
    }

    /// The images in a file from `docker save`.
    fn in_archive(archive: &Path) -> Result<Self, Error> {
        let fault = |message: String| Position::whole(archive).error(message);
        let saved = manifest(archive)
            .map_err(|error| fault(format!("cannot read it as a tar archive: {error}")))?
            .ok_or_else(|| fault("has no manifest.json; write it with `docker save`".into()))?;
        let id = saved.iter().map(|image| image.config.as_str()).collect::<Vec<_>>().join(" ");
        let names: Vec<_> =
            saved.into_iter().filter_map(|image| image.repo_tags).flatten().collect();
        if names.is_empty() {
            return Err(fault("holds no named image; save it by name, not by ID".into()).into());
        }
        Ok(Self { names, id, archive: Some(archive.to_owned()) })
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
        let archive = self.archive.clone().unwrap_or_else(|| scratch.path().join("image.tar"));
        if self.archive.is_none() {
            docker::save(&self.names, &archive).await.doing(&what)?;
        }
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

fn manifest(archive: &Path) -> io::Result<Option<Vec<Saved>>> {
    for entry in tar::Archive::new(File::open(archive)?).entries_with_seek()? {
        let entry = entry?;
        if matches!(&*entry.path_bytes(), b"manifest.json" | b"./manifest.json") {
            return Ok(Some(serde_json::from_reader(io::BufReader::new(entry))?));
        }
    }
    Ok(None)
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
