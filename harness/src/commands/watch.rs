//! Notices changes to the files that a run was made from.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::WalkDir;

use crate::format::system::{InstallSource, SystemSpec};
use crate::plan::{Plan, Selection};
use crate::support::error::Error;

/// How often the files are polled. Polling works on every file system, and for files that editors
/// and linkers replace.
const PERIOD: Duration = Duration::from_millis(200);

/// The files that `--watch` follows.
#[derive(Debug, Default)]
pub struct Watch(BTreeMap<Root, Stamps>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Root {
    /// A file, or every file below a directory.
    All(PathBuf),
    /// Only the YAML files below a directory, since reports and the output of commands can lie
    /// beside them.
    Yaml(PathBuf),
}

/// Each file, with its inode, size and time of change.
type Stamps = Vec<(PathBuf, u64, u64, i64, i64)>;

impl Watch {
    /// Follows what a selection names. Call it before the plan is loaded, so that no edit falls between.
    pub fn selection(&mut self, selection: &Selection) {
        for path in selection.targets.iter().chain(&selection.system).map(PathBuf::from) {
            self.add(if path.is_dir() { Root::Yaml(path) } else { Root::All(path) });
        }
    }

    /// Follows the files that a plan was made from, or the one that is at fault.
    pub fn plan(&mut self, plan: &Result<Plan, Error>) {
        match plan {
            Ok(plan) => {
                for suite in plan.suites.iter().map(|planned| &planned.suite) {
                    let own = suite.dir.join(crate::format::suite::SUITE_FILE);
                    let system = suite.system.iter().flat_map(|system| files_of(system));
                    for path in system.chain(suite.files.paths()).chain([own]) {
                        self.add(Root::All(path));
                    }
                }
            }
            Err(Error::Input(error)) => {
                error.at.iter().for_each(|at| self.add(Root::All(at.file.to_path_buf())));
            }
            Err(_) => {}
        }
    }

    fn add(&mut self, root: Root) {
        self.0.entry(root).or_insert_with_key(Root::stamps);
    }

    /// Returns when a file has changed, and then none has for a moment.
    pub async fn changed(&mut self) {
        let mut changed = false;
        loop {
            let mut moving = false;
            for (root, stamps) in &mut self.0 {
                moving |= std::mem::replace(stamps, root.stamps()) != *stamps;
            }
            if changed && !moving {
                return;
            }
            changed |= moving;
            tokio::time::sleep(PERIOD).await;
        }
    }
}

impl Root {
    fn stamps(&self) -> Stamps {
        let (Self::All(root) | Self::Yaml(root)) = self;
        let counts = |path: &Path| {
            matches!(self, Self::All(_))
                || path.extension().is_some_and(|it| it == "yaml" || it == "yml")
        };
        let visible = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
        };
        let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let files = entries.filter_entry(visible).flatten().filter(|entry| counts(entry.path()));
        let stamps = files.filter_map(|entry| {
            let file = std::fs::metadata(entry.path()).ok().filter(std::fs::Metadata::is_file)?;
            Some((entry.into_path(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
        });
        stamps.collect()
    }
}

fn files_of(system: &SystemSpec) -> Vec<PathBuf> {
    let mut files = vec![system.file.clone()];
    for step in &system.install {
        match &step.source {
            InstallSource::Manifests { paths, .. } => files.extend(paths.iter().cloned()),
            InstallSource::Kustomize(dir) => files.push(dir.clone()),
            InstallSource::Helm(helm) => files.push(helm.chart.clone()),
        }
    }
    let images = system.images.iter().map(|entry| system.dir().join(entry));
    files.extend(images.filter(|path| path.exists()));
    for process in &system.processes {
        files.extend(crate::system::programs::program(process, system));
        files.extend(process.named_paths(system.dir()).filter(|path| path.is_file()));
    }
    files
}
