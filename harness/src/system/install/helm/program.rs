//! Runs Helm. None of these commands changes a cluster.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use serde_json::json;
use walkdir::WalkDir;

use super::{Chart, output};
use crate::format::system::Manifest;
use crate::support::error::{Doing, Error};
use crate::support::exec::{Command, ExecError};
use crate::support::progress::Progress;
use crate::system::install::render::{Served, tool_failure};

/// The file in which the post-renderer leaves what Helm has rendered.
const RENDERED: &str = "rendered.yaml";

/// How Helm reaches the cluster.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub kubeconfig: &'a Path,
    /// The environment of the run that deploys the system.
    pub env: &'a [(OsString, OsString)],
}

pub(super) struct Helm<'a> {
    chart: &'a Chart,
    /// Helm runs here. Values go through files, since a command line is logged and they may be
    /// secret.
    scratch: tempfile::TempDir,
}

impl<'a> Helm<'a> {
    pub fn new(chart: &'a Chart) -> Result<Self, Error> {
        Ok(Self { chart, scratch: tempfile::tempdir().doing("make a directory for Helm")? })
    }

    /// Renders the chart with its `crds` directories. With `access`, `lookup` reads the cluster.
    pub async fn template(
        &self,
        served: &Served,
        access: Option<Access<'_>>,
    ) -> Result<Vec<Manifest>, Error> {
        // Only the paths of the files tell CRDs from templates, since either may hold any comment.
        let mut args = words(["template", "--include-crds", "--skip-tests", "--output-dir=out"]);
        args.push(format!("--kube-version={}", served.kubernetes).into());
        args.extend(served.api_versions.iter().map(|it| format!("--api-versions={it}").into()));
        args.extend(access.map(|_| "--dry-run=server".into()));
        args.extend(self.release_args()?);
        self.run(self.command(args, access)).await?;
        let (out, mut manifests) = (self.scratch.path().join("out"), Vec::new());
        let files = WalkDir::new(&out).sort_by_file_name().into_iter().flatten();
        for file in files.filter(|it| it.file_type().is_file()) {
            let source = file.path().strip_prefix(&out).unwrap_or(file.path()).to_string_lossy();
            manifests.extend(output::forecast(&source, &read(file.path())?, &self.chart.entry.at)?);
        }
        Ok(manifests)
    }

    /// Renders the chart against the cluster. Returns the release as Helm prints it, and the
    /// rendered objects.
    ///
    /// A post-renderer takes the objects away from Helm, which would otherwise refuse the kinds and
    /// names that `exclude` is about to leave out, or that the system has yet to define.
    pub async fn dry_run(
        &self,
        access: Access<'_>,
        is_upgrade: bool,
        progress: &Progress,
    ) -> Result<(String, String), Error> {
        let command = |args| self.command(args, Some(access));
        let version = self.run(command(words(["version", "--template={{.Version}}"]))).await?;
        let mut numbers = version.trim_start_matches('v').split('.').map(str::parse::<u32>);
        let mut number = || numbers.next().and_then(Result::ok).unwrap_or_default();
        let (major, minor) = (number(), number());
        let has_lookup = (major, minor) >= (3, 13);
        if !has_lookup {
            progress
                .stage(format_args!("warning: `lookup` needs Helm 3.13, and this is {version}"));
        }

        let dry_run = if has_lookup { "--dry-run=server" } else { "--dry-run" };
        // A system file has all of a chart's values, so none is kept from the earlier release.
        let mut args =
            if is_upgrade { words(["upgrade", "--reset-values"]) } else { words(["install"]) };
        args.extend(words([dry_run, "--output=json", "--post-renderer=sh"]));
        let script = format!("cat >{RENDERED} && echo ---");
        args.extend(["-c", &script].map(|word| format!("--post-renderer-args={word}").into()));
        args.extend(self.release_args()?);
        let mut install = command(args);
        if major >= 4 {
            let theirs = self.run(command(words(["env", "HELM_PLUGINS"]))).await?;
            install = install.env("HELM_PLUGINS", self.add_plugin(theirs.trim())?);
        }
        Ok((self.run(install).await?, read(&self.scratch.path().join(RENDERED))?))
    }

    /// Makes the shell a plugin, since Helm 4 takes no other post-renderer. Returns the list of
    /// plugin directories with it in front.
    fn add_plugin(&self, others: &str) -> Result<OsString, Error> {
        let plugins = self.scratch.path().join("plugins");
        let plugin = json!({
            "apiVersion": "v1",
            "type": "postrenderer/v1",
            "name": "sh",
            "version": "1.0.0",
            "runtime": "subprocess",
            "runtimeConfig": {"platformCommand": [{"command": "sh"}]},
        });
        fs::create_dir_all(plugins.join("sh"))
            .and_then(|()| fs::write(plugins.join("sh/plugin.yaml"), plugin.to_string()))
            .doing("write a plugin for Helm")?;
        let all = std::iter::once(plugins).chain(std::env::split_paths(others));
        std::env::join_paths(all).doing("list Helm's plugins")
    }

    fn release_args(&self) -> Result<Vec<OsString>, Error> {
        let Chart { source, release, namespace, .. } = self.chart;
        let mut args = vec![format!("--namespace={namespace}").into()];
        for (flag, value) in [("repo", &source.repo), ("version", &source.version)] {
            args.extend(value.as_ref().map(|value| format!("--{flag}={value}").into()));
        }
        for (index, values) in source.values.iter().enumerate() {
            let file = format!("values-{index}.json");
            let written = fs::write(self.scratch.path().join(&file), values.to_string());
            written.doing("write Helm's values")?;
            args.push(format!("--values={file}").into());
        }
        args.extend(["--".into(), release.into(), source.chart.clone().into()]);
        Ok(args)
    }

    fn command(&self, args: Vec<OsString>, access: Option<Access<'_>>) -> Command {
        let scratch = self.scratch.path();
        let command = Command::new(&self.chart.program, args).dir(scratch);
        let Some(Access { kubeconfig, env }) = access else {
            return command.env("KUBECONFIG", scratch.join("no-kubeconfig"));
        };
        // These variables would lead Helm to another cluster, or make it another user.
        let is_safe = |name: &OsString| {
            !name.as_encoded_bytes().starts_with(b"HELM_KUBE") && name != "HELM_DRIVER"
        };
        (command.full_env(env.iter().filter(|(name, _)| is_safe(name)).cloned()))
            .env("KUBECONFIG", kubeconfig)
            .env("KUBECACHEDIR", scratch.join("cache"))
    }

    /// A failure quotes only Helm's own words, since our arguments are many and say little.
    async fn run(&self, command: Command) -> Result<String, Error> {
        command.run().await.map_err(|mut error| {
            if let ExecError::Failed { command, .. } = &mut error {
                *command = "helm".to_owned();
            }
            tool_failure(error, &self.chart.entry.at)
        })
    }
}

fn read(file: &Path) -> Result<String, Error> {
    let bytes = fs::read(file).doing("read what Helm has rendered")?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn words<const N: usize>(words: [&str; N]) -> Vec<OsString> {
    words.map(OsString::from).into()
}
