//! What we ask of the container runtime in a node.

use std::path::Path;

use serde::Deserialize;

use super::docker::inside;
use crate::support::error::{Doing, Error};
use crate::support::exec::{Command, ExecError, tail};

/// What is done to running containers.
#[derive(Clone, Copy)]
pub(crate) enum TaskAction {
    Pause,
    Resume,
    Kill,
}

fn ctr(node: &str, args: &[&str]) -> Command {
    inside(node, &[&["ctr", "--namespace=k8s.io"], args].concat())
}

/// Acts on a container, by the ID that its pod's status gives.
pub(super) async fn act(node: &str, action: TaskAction, id: &str) -> Result<(), ExecError> {
    let verb: &[&str] = match action {
        TaskAction::Pause => &["pause"],
        TaskAction::Resume => &["resume"],
        TaskAction::Kill => &["kill", "--signal=SIGKILL"],
    };
    let id = id.trim_start_matches("containerd://");
    ctr(node, &[&["tasks"], verb, &[id]].concat()).run().await.map(drop)
}

/// Imports an archive as `kind load` would, and then asks whether the node has all of each image.
///
/// kind is not asked, since each of its releases refuses the node images of some later ones.
pub(super) async fn load(node: &str, archive: &Path, names: &[String]) -> Result<(), Error> {
    let what = format!("load {} into the node {node}", names.join(", "));
    let config = inside(node, &["containerd", "config", "dump"]).run().await.doing(&what)?;
    let snapshotter = snapshotter(&config).doing(&what)?.map(|it| format!("--snapshotter={it}"));
    let import = ["images", "import", "--all-platforms", "--digests"].into_iter();
    let import = Vec::from_iter(import.chain(snapshotter.as_deref()).chain(["-"]));
    ctr(node, &import).stdin_file(archive).run().await.doing(&what)?;

    // The exit status of this command also depends on other images, and on a snapshotter that may
    // not be in use, so we read its table instead.
    let output = ctr(node, &["images", "check"]).output().await.doing(&what)?;
    for name in names {
        let state = status(&output.stdout, name).unwrap_or("missing");
        if state != "complete" {
            let said = tail(&output.stderr, 3);
            let message = format!("{name} was loaded, but on node {node} it is {state}\n{said}");
            return Err(Error::Setup(message.trim_end().into()));
        }
    }
    Ok(())
}

/// Returns the snapshotter of the pods' containers. It moved with version 3 of the configuration.
fn snapshotter(config: &str) -> Result<Option<String>, toml::de::Error> {
    #[derive(Deserialize)]
    struct Config {
        plugins: Plugins,
    }
    #[derive(Deserialize)]
    struct Plugins {
        #[serde(rename = "io.containerd.cri.v1.images")]
        images: Option<Choice>,
        #[serde(rename = "io.containerd.grpc.v1.cri")]
        cri: Option<Cri>,
    }
    #[derive(Deserialize)]
    struct Cri {
        containerd: Option<Choice>,
    }
    #[derive(Deserialize)]
    struct Choice {
        snapshotter: Option<String>,
    }
    let Plugins { images, cri } = toml::from_str::<Config>(config)?.plugins;
    Ok(images.or(cri.and_then(|it| it.containerd)).and_then(|it| it.snapshotter))
}

/// The STATUS of an image in the table that `ctr images check` prints.
fn status<'a>(table: &'a str, name: &str) -> Option<&'a str> {
    let mut rows = table.lines().map(str::split_whitespace);
    rows.find_map(|mut row| crate::images::is_same_name(row.next()?, name).then(|| row.nth(2))?)
}

#[cfg(test)]
mod tests {
    use oci_spec::distribution::Reference;

    use super::*;

    #[test]
    fn an_image_is_found_by_its_full_name_however_it_is_written() {
        let hub = "app".parse::<Reference>().unwrap().registry().to_owned();
        let table = format!(
            "REF TYPE DIGEST STATUS SIZE UNPACKED\n\
             other.example/library/app:2 json sha256:d complete (2/2) 1 MiB/1 MiB true\n\
             {hub}/library/app:1 json sha256:a complete (2/2) 1 MiB/1 MiB true\n\
             {hub}/localhost/half:1 json sha256:b complete (2/2) 1 MiB/1 MiB true\n\
             localhost/half:1 json sha256:c incomplete (1/2) 1 KiB/1 MiB false\n"
        );
        for name in ["app:1", "library/app:1", &format!("{hub}/app:1")] {
            assert_eq!(status(&table, name), Some("complete"), "{name}");
        }
        assert_eq!(status(&table, "localhost/half:1"), Some("incomplete"));
        assert_eq!(status(&table, "pp:1"), None);
        assert_eq!(status(&table, "app:2"), None);
    }

    #[test]
    fn the_snapshotter_is_found_in_each_version_of_the_configuration() {
        let earlier = "version = 2\n[plugins.'io.containerd.grpc.v1.cri'.containerd]\n\
                       snapshotter = 'native'\n";
        let later = "version = 4\n[plugins.'io.containerd.grpc.v1.cri']\nstream_server_port = '0'\n\
                     [plugins.'io.containerd.cri.v1.images']\nsnapshotter = 'native'\n";
        for config in [earlier, later] {
            assert_eq!(snapshotter(config).unwrap().as_deref(), Some("native"));
        }
    }
}
