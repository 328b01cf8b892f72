//! Finds or downloads the programs that a run needs.

use std::path::PathBuf;

use crate::{Error, Progress};

/// The four programs of a control plane, all from one source.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct ControlPlane {
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub controller_manager: PathBuf,
    pub scheduler: PathBuf,
}

/// A program that is fetched when it is first needed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tool {
    Kubectl,
    Helm,
    Kustomize,
    Kind,
}

/// `kubernetes` is a minor version such as `1.34`; `None` is the default.
pub(crate) async fn control_plane(
    kubernetes: Option<&str>,
    progress: &Progress,
) -> Result<ControlPlane, Error> {
    todo!()
}

/// The path of the program; its file has the program's usual name.
pub(crate) async fn tool(tool: Tool, progress: &Progress) -> Result<PathBuf, Error> {
    todo!()
}
