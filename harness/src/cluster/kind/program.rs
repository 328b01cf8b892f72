//! Runs the `kind` command.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::support::exec::{Command, ExecError};

/// kind copies these into every node.
const PROXY_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];

/// The kind program at a path.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Kind(pub PathBuf);

/// The arguments of `kind create cluster`.
pub(super) struct Create<'a> {
    pub name: &'a str,
    pub config: &'a Path,
    pub kubeconfig: &'a Path,
    /// `None` leaves the choice to the configuration, and then to kind.
    pub image: Option<&'a str>,
    /// A Docker network that reaches no other, to be used in place of kind's own.
    pub closed_network: Option<&'a str>,
    /// Where relative paths in the configuration start.
    pub directory: &'a Path,
}

impl Kind {
    /// Creates a cluster. The nodes of a failed attempt are kept, so that their logs can be
    /// exported.
    ///
    /// We do not pass `--wait`, because kind reports success when that wait times out.
    pub async fn create(&self, create: &Create<'_>) -> Result<(), ExecError> {
        let mut flags = vec![
            OsStr::new("--retain"),
            OsStr::new("--config"),
            create.config.as_os_str(),
            OsStr::new("--kubeconfig"),
            create.kubeconfig.as_os_str(),
        ];
        flags.extend(create.image.into_iter().flat_map(|image| ["--image", image].map(OsStr::new)));
        let mut command = self.on(["create", "cluster"], create.name, &flags).dir(create.directory);
        if let Some(network) = create.closed_network {
            command = PROXY_VARIABLES
                .into_iter()
                .fold(command, Command::env_remove)
                .env("KIND_EXPERIMENTAL_DOCKER_NETWORK", network);
        }
        command.run().await.map(drop)
    }

    /// Deletes a cluster, and also succeeds if there is none. `kubeconfig` is required because kind
    /// would otherwise edit the user's own.
    pub async fn delete(&self, name: &str, kubeconfig: &Path) -> Result<(), ExecError> {
        let flags = [OsStr::new("--kubeconfig"), kubeconfig.as_os_str()];
        self.on(["delete", "cluster"], name, &flags).run().await.map(drop)
    }

    /// Every cluster that has a container, running or not.
    pub async fn clusters(&self) -> Result<Vec<String>, ExecError> {
        self.command(["get", "clusters"].map(OsStr::new)).run().await.map(words)
    }

    /// The containers of a cluster's nodes, which are also the names of its Nodes.
    pub async fn nodes(&self, name: &str) -> Result<Vec<String>, ExecError> {
        let mut nodes = self.on(["get", "nodes"], name, &[]).run().await.map(words)?;
        nodes.retain(|node| !node.ends_with("-external-load-balancer"));
        Ok(nodes)
    }

    /// Exports the nodes' logs. Even if it fails, it leaves what it could collect.
    pub async fn export_logs(&self, name: &str, directory: &Path) -> Result<(), ExecError> {
        self.on(["export", "logs"], name, &[directory.as_os_str()]).run().await.map(drop)
    }

    fn on(&self, verb: [&str; 2], name: &str, rest: &[&OsStr]) -> Command {
        let start = verb.into_iter().chain(["--name", name]).map(OsStr::new);
        self.command(start.chain(rest.iter().copied()))
    }

    fn command<'a>(&self, args: impl IntoIterator<Item = &'a OsStr>) -> Command {
        // Images and clean-up go through Docker, so kind must not choose another engine.
        Command::new(&self.0, args).env("KIND_EXPERIMENTAL_PROVIDER", "docker")
    }
}

fn words(text: String) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}
