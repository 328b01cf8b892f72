//! Gives the commands of a run kubectl, helm and kustomize, however they come to start them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use crate::cluster::binaries::{self, Tool, launcher};
use crate::support::error::{Doing, Error};

pub(crate) struct Tools {
    /// The `PATH` of commands: our own, followed by the tools' directories.
    pub path: OsString,
    /// Holds a launcher for each tool that the machine lacks, and the launchers' notes.
    launchers: TempDir,
    rows: AtomicUsize,
}

impl Tools {
    /// Keeps its files below `cluster_dir`, so that they go with the cluster even after SIGKILL.
    pub fn new(cluster_dir: &Path) -> Result<Self, Error> {
        let launchers = TempDir::with_prefix_in("tools-", cluster_dir).doing("make a directory")?;
        let mut dirs: Vec<_> =
            std::env::var_os("PATH").iter().flat_map(std::env::split_paths).collect();
        for tool in Tool::FOR_COMMANDS {
            match binaries::find(tool) {
                Some(program) => dirs.extend(program.parent().map(Into::into)),
                None => launcher::write(tool, launchers.path()).doing("write a tool's launcher")?,
            }
        }
        dirs.push(launchers.path().into());
        let path = std::env::join_paths(dirs).doing("extend PATH")?;
        Ok(Self { path, launchers, rows: AtomicUsize::new(0) })
    }

    /// Names a directory for the notes of one row's launchers.
    pub fn new_notes(&self) -> PathBuf {
        let row = self.rows.fetch_add(1, Ordering::Relaxed);
        self.launchers.path().join("notes").join(row.to_string())
    }
}
