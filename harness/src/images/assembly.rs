//! Makes an image of one layer, as an archive that Docker and containerd can load.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use oci_spec::image::Arch;
use serde::Serialize;

use super::archive::{DOCKER_LIST, Saved, append};
use crate::support::download::Hashing;

/// What an image is called, and how it is run.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Assembly {
    #[serde(skip)]
    pub names: Vec<String>,
    /// Its variables, each as `NAME=VALUE`.
    pub env: Vec<String>,
    pub entrypoint: Vec<&'static str>,
    pub labels: BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
struct Configuration<'a> {
    architecture: Arch,
    os: &'static str,
    config: &'a Assembly,
    rootfs: RootFs,
}

#[derive(Serialize)]
struct RootFs {
    r#type: &'static str,
    diff_ids: [String; 1],
}

impl Assembly {
    /// Writes the image whose files are in the tar file `layer`. It blocks.
    pub fn write(&self, layer: &Path, to: &Path) -> io::Result<()> {
        let layer_digest = Hashing::new(io::BufReader::new(File::open(layer)?)).finish()?;
        let config = serde_json::to_vec(&Configuration {
            architecture: Arch::default(),
            os: "linux",
            config: self,
            rootfs: RootFs { r#type: "layers", diff_ids: [format!("sha256:{layer_digest}")] },
        })?;
        let config_path = format!("blobs/sha256/{}", Hashing::new(config.as_slice()).finish()?);
        let layer_path = format!("blobs/sha256/{layer_digest}");
        let list = serde_json::to_vec(&[Saved {
            config: config_path.clone(),
            repo_tags: Some(self.names.clone()),
            layers: Some(vec![layer_path.clone()]),
        }])?;

        let mut tar = tar::Builder::new(File::create(to)?);
        append(&mut tar, &layer_path, layer.metadata()?.len(), File::open(layer)?)?;
        append(&mut tar, &config_path, config.len() as u64, config.as_slice())?;
        append(&mut tar, DOCKER_LIST, list.len() as u64, list.as_slice())?;
        tar.finish()
    }
}
