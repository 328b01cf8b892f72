//! Runs the `docker` command. Nothing here pulls an image.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::net::Ipv4Addr;
use std::path::Path;

use serde::Deserialize;

use crate::support::error::{Doing, Error};
use crate::support::exec::{Command, ExecError, tail};

/// An image that the engine holds.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Image {
    pub id: String,
    config: ImageConfig,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ImageConfig {
    labels: Option<BTreeMap<String, String>>,
}

impl Image {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.config.labels.as_ref()?.get(key).map(String::as_str)
    }
}

fn docker<A: AsRef<OsStr>>(args: impl IntoIterator<Item = A>) -> Command {
    Command::new("docker", args)
}

/// Fails unless a Docker engine answers. kind itself checks only that the client is installed.
pub(super) async fn require() -> Result<(), Error> {
    let reason = match docker(["version", "--format", "{{.Server.Version}}"]).run().await {
        Ok(_) => return Ok(()),
        Err(ExecError::Start { source, .. }) => format!("`docker` cannot be run: {source}"),
        Err(ExecError::Failed { output, .. }) => tail(&output.stderr, 3),
    };
    Err(Error::Setup(format!(
        "kind needs Docker, which does not answer: {reason}\n`--provider local` needs no Docker"
    )))
}

/// The image of that name, if the engine has it.
pub(super) async fn image(name: &str) -> Result<Option<Image>, Error> {
    let what = format!("inspect the image {name}");
    match docker(["image", "inspect", "--format", "{{json .}}", "--", name]).run().await {
        Err(ExecError::Failed { output, .. }) if output.stderr.contains("No such image") => {
            Ok(None)
        }
        text => serde_json::from_str(&text.doing(&what)?).doing(&what),
    }
}

pub(super) async fn load(archive: &Path) -> Result<(), ExecError> {
    docker(["load".as_ref(), "--input".as_ref(), archive.as_os_str()]).run().await.map(drop)
}

pub(super) async fn save(names: &[String], archive: &Path) -> Result<(), ExecError> {
    let start = ["save".as_ref(), "--output".as_ref(), archive.as_os_str(), "--".as_ref()];
    docker(start.into_iter().chain(names.iter().map(OsStr::new))).run().await.map(drop)
}

/// Returns a command that runs in a container, and reads our standard input.
pub(super) fn inside(container: &str, command: &[&str]) -> Command {
    docker(["exec", "--interactive", container].iter().chain(command))
}

/// Returns the address that the engine's machine has on a container's network, if it has one.
pub(super) async fn gateway(container: &str) -> Result<Option<Ipv4Addr>, ExecError> {
    let format = "{{range .NetworkSettings.Networks}}{{.Gateway}} {{end}}";
    let all = docker(["container", "inspect", "--format", format, container]).run().await?;
    Ok(all.split_whitespace().find_map(|it| it.parse().ok()))
}

/// Returns when the container is not running.
pub(super) async fn wait(container: &str) -> Result<(), ExecError> {
    docker(["wait", container]).run().await.map(drop)
}

/// Creates a bridge network without masquerading, so that containers on it cannot reach other
/// networks. An `--internal` network would not publish the API server's port.
pub(super) async fn create_closed_network(name: &str) -> Result<(), ExecError> {
    let option = "com.docker.network.bridge.enable_ip_masquerade=false";
    docker(["network", "create", "--opt", option, name]).run().await.map(drop)
}

/// Removes a network. It also succeeds if there is no such network.
pub(super) async fn remove_network(name: &str) -> Result<(), ExecError> {
    let networks = docker(["network", "ls", "--format", "{{.Name}}"]).run().await?;
    if networks.lines().any(|network| network == name) {
        docker(["network", "rm", name]).run().await?;
    }
    Ok(())
}
