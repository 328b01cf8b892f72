//! Runs Helm and kustomize to print manifests. Neither is given a cluster.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::cluster::binaries;
use crate::cluster::binaries::Tool;
use crate::format::system;
use crate::support::error::{Doing, Error};
use crate::support::exec::{Command, ExecError};
use crate::support::progress::Progress;

pub(super) struct Kustomize(PathBuf);

impl Kustomize {
    pub async fn find(progress: &Progress) -> Result<Self, Error> {
        binaries::tool(Tool::Kustomize, progress).await.map(Self)
    }

    pub async fn build(&self, directory: &Path) -> Result<String, ExecError> {
        Command::new(&self.0, [Path::new("build"), directory]).run().await
    }
}

pub(super) struct Helm {
    program: PathBuf,
    /// Values go through files, since a command line is logged and they may be secret.
    scratch: tempfile::TempDir,
}

/// What a chart is rendered for.
pub(super) struct Release<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub kubernetes: &'a str,
}

impl Helm {
    pub async fn find(progress: &Progress) -> Result<Self, Error> {
        let program = binaries::tool(Tool::Helm, progress).await?;
        Ok(Self {
            program,
            scratch: tempfile::tempdir().doing("make a directory for Helm's values")?,
        })
    }

    pub async fn template(
        &self,
        chart: &system::Helm,
        release: &Release<'_>,
    ) -> Result<String, ExecError> {
        let mut args =
            Vec::from(["template", "--include-crds", "--skip-tests"].map(OsString::from));
        let flags = [
            ("namespace", Some(release.namespace)),
            ("kube-version", Some(release.kubernetes)),
            ("repo", chart.repo.as_deref()),
            ("version", chart.version.as_deref()),
        ];
        args.extend(
            flags
                .into_iter()
                .filter_map(|(flag, value)| Some(format!("--{flag}={}", value?).into())),
        );
        for (index, values) in chart.values.iter().enumerate() {
            let file = format!("values-{index}.json");
            std::fs::write(self.scratch.path().join(&file), values.to_string())
                .map_err(|source| ExecError::Start { command: "helm".to_owned(), source })?;
            args.push(format!("--values={file}").into());
        }
        args.extend(["--".into(), release.name.into(), chart.chart.clone().into()]);
        let no_cluster = self.scratch.path().join("no-kubeconfig");
        Command::new(&self.program, args)
            .dir(self.scratch.path())
            .env("KUBECONFIG", no_cluster)
            .run()
            .await
    }
}
