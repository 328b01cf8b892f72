//! Installs a chart as `helm install` does, or upgrades it as `helm upgrade` does.
//!
//! Helm renders the chart against the cluster, in a dry run. We write the objects, run the hooks and
//! record the release ourselves. So a chart's objects, hooks included, can be edited under any
//! version of Helm, and they are tracked and removed like all others.

mod hook;
mod output;
mod program;
mod record;
mod release;

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub(crate) use hook::{Event, Hook, is_hook};
pub(crate) use program::Access;
use program::Helm;
pub(crate) use release::Release;

use super::render::Served;
use super::{Installer, Manifest};
use crate::cluster::binaries::{self, Tool};
use crate::format::system::{self, InstallEntry, SystemSpec};
use crate::support::error::Error;
use crate::support::progress::Progress;
use crate::support::sync::locked;

/// The field manager of a release's objects, so that a later `helm upgrade` meets no conflict.
pub(super) const MANAGER: &str = "helm";

/// An entry of `install` that is a chart, with its defaults filled in.
#[derive(Serialize, Deserialize)]
pub(crate) struct Chart {
    /// The index of its entry.
    pub index: usize,
    entry: InstallEntry,
    source: system::Helm,
    release: String,
    namespace: String,
    /// The Helm that the run found.
    program: PathBuf,
    /// The objects of its `crds` directories before any edit, if it has edits. It is `None` if the
    /// chart could not be rendered without a cluster.
    crds: Option<Vec<Manifest>>,
    has_crds: bool,
    /// Its objects in these API groups wait until the system's webhooks are proved.
    pub(super) late_groups: BTreeSet<String>,
}

impl Chart {
    pub(super) async fn new(
        spec: &SystemSpec,
        index: usize,
        source: &system::Helm,
        progress: &Progress,
    ) -> Result<Self, Error> {
        Ok(Self {
            index,
            entry: spec.install[index].clone(),
            source: source.clone(),
            release: source.release.as_ref().unwrap_or(&spec.name).clone(),
            namespace: source.namespace.as_ref().unwrap_or(&spec.namespace).clone(),
            program: binaries::tool(Tool::Helm, progress).await?,
            crds: None,
            has_crds: false,
            late_groups: BTreeSet::new(),
        })
    }

    /// Identifies the templates and values of a chart on disk. An edit to them may show only when
    /// the chart is rendered against the cluster.
    pub fn stamps(&self) -> impl Serialize + use<> {
        let chart = &self.source.chart;
        let roots = match chart.is_dir() {
            true => ["templates", "charts", "values.yaml"].map(|name| chart.join(name)).into(),
            false => Vec::from_iter(chart.is_absolute().then(|| chart.clone())),
        };
        let walk = |root| walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name();
        let files =
            roots.into_iter().flat_map(walk).filter_map(|it| it.ok()?.path().metadata().ok());
        files.map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec())).collect::<Vec<_>>()
    }

    /// Whether it could be rendered without a cluster.
    pub fn has_forecast(&self) -> bool {
        self.crds.is_some()
    }

    /// Whether this installation has stored a release of its name, which is then to be upgraded.
    pub fn is_installed(&self, installer: &Installer<'_>) -> bool {
        locked(&installer.installation.releases).contains(&self.identity())
    }

    fn identity(&self) -> (String, String) {
        (self.namespace.clone(), self.release.clone())
    }

    /// Refuses the chart if somebody else has made a release of its name.
    pub async fn refuse_taken_name(&self, installer: &Installer<'_>) -> Result<(), Error> {
        let taken = format!("the Helm release {}/{}", self.namespace, self.release);
        match !self.is_installed(installer) && record::exists(installer.api, self).await? {
            true => Err(super::installer::refusal(&[taken])),
            false => Ok(()),
        }
    }

    /// Renders the chart without a cluster, and returns its CRDs, objects and install hooks.
    pub(super) async fn forecast(&mut self, served: &Served) -> Result<Vec<Manifest>, Error> {
        let mut manifests = Helm::new(self)?.template(served, None).await?;
        self.has_crds = manifests.iter().any(|it| !it.is_forecast);
        let is_needed = !self.entry.edits.is_empty();
        self.crds =
            Some(manifests.iter().filter(|it| !it.is_forecast && is_needed).cloned().collect());
        // An edit may be for an object that only the rendering against the cluster has, so its
        // faults are reported then.
        _ = self.entry.edits.apply(&mut manifests, &self.namespace);
        manifests.retain(|it| Hook::of(it).is_none_or(|hook| hook.is_for_any(Event::INSTALL)));
        Ok(manifests)
    }
}
