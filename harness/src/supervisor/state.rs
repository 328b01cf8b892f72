//! A cluster's private directory. Whoever holds the lock on it is its supervisor, so a directory
//! that can be locked is one whose supervisor has gone.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::cluster::kind;
use crate::cluster::spec::ClusterSpec;
use crate::support::error::{Doing, Error, InputError};

/// The version of both the state file and the protocol on the socket.
const VERSION: u32 = 1;
/// Begins the name of a cluster that is not kept. A user's name cannot hold a dot, so the two
/// cannot be confused.
const UNNAMED: &str = "run.";
/// A socket's whole path must fit in 104 bytes, and we put sockets with short names in here.
const LONGEST_PATH: usize = 88;
const LONGEST_NAME: usize = 32;

/// The state file. The first run writes it for the supervisor, which updates it for later runs.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    version: u32,
    #[serde(rename = "plan")]
    pub spec: ClusterSpec,
    /// The cluster stays up for further runs for as long as the process with this id lives.
    #[serde(rename = "outlasts")]
    pub runner_pid: Option<i32>,
    pub supervisor: Option<u32>,
    /// Why a kept cluster stopped.
    pub failure: Option<String>,
}

impl State {
    pub fn new(spec: ClusterSpec, runner_pid: Option<i32>) -> Self {
        Self { version: VERSION, spec, runner_pid, supervisor: None, failure: None }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct StateDir(PathBuf);

impl StateDir {
    pub fn named(name: &str) -> Result<Self, Error> {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        if name.is_empty() || name.len() > LONGEST_NAME || !name.chars().all(allowed) {
            return Err(InputError::new(format_args!(
                "{name:?} cannot name a cluster: use 1 to {LONGEST_NAME} lower-case letters, digits and hyphens"
            ))
            .into());
        }
        Self::with_suffix(name)
    }

    /// The directory of a cluster that is not kept. Runs with the same `key` share it.
    pub fn unnamed(key: u64) -> Result<Self, Error> {
        Self::with_suffix(&format!("{UNNAMED}{key:016x}"))
    }

    pub(super) fn at(path: PathBuf) -> Self {
        Self(path)
    }

    fn with_suffix(suffix: &str) -> Result<Self, Error> {
        let path = root()?.join(format!("{}{suffix}", prefix()));
        if path.as_os_str().len() > LONGEST_PATH {
            return Err(Error::Setup(format!(
                "{} is too long a path to hold sockets; set SEAWORTHY_STATE_DIR to a shorter directory",
                path.display()
            )));
        }
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn socket(&self) -> PathBuf {
        self.0.join("control.sock")
    }

    pub(super) fn log(&self) -> PathBuf {
        self.0.join("supervisor.log")
    }

    pub(super) fn create(&self) -> io::Result<()> {
        self.0.parent().map_or(Ok(()), fs::create_dir_all)?;
        match DirBuilder::new().mode(0o700).create(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            made => made,
        }
    }

    /// Takes the lock, or returns `None` if another process has it. The error is `NotFound` if
    /// there is no such directory.
    pub(super) fn lock(&self) -> io::Result<Option<File>> {
        let directory = File::open(&self.0)?;
        let locked = directory.try_lock();
        let (opened, named) = (directory.metadata()?, fs::symlink_metadata(&self.0)?);
        // Any user can create a directory of this name in the temporary directory, and ours holds
        // the cluster's keys.
        if !named.is_dir() || named.uid() != user() || named.mode() & 0o077 != 0 {
            return Err(io::Error::other("it is not a directory that only this user can enter"));
        }
        match locked {
            // Its last holder may have removed it, and another run made it anew.
            Ok(()) => Ok((opened.ino() == named.ino()).then_some(directory)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Deletes the kind cluster, if there is one, and every file. The caller must hold the lock.
    pub(super) fn empty(&self) -> io::Result<()> {
        kind::remove_blocking(&self.0).map_err(io::Error::other)?;
        fs::read_dir(&self.0)?.try_for_each(|entry| match entry?.path() {
            path if path.is_dir() => fs::remove_dir_all(path),
            path => fs::remove_file(path),
        })
    }

    /// Like [`Self::empty`], but the directory itself goes too. The caller must hold the lock.
    pub(super) fn remove(&self) -> Result<(), Error> {
        kind::remove_blocking(&self.0)?;
        fs::remove_dir_all(&self.0).doing(format_args!("remove {}", self.0.display()))
    }

    /// The directory of every cluster of this user's, kept or not, running or not.
    pub fn all() -> Result<Vec<Self>, Error> {
        let root = root()?;
        let entries = match fs::read_dir(&root) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.doing(format_args!("read {}", root.display()))?,
        };
        let ours = |entry: &fs::DirEntry| {
            entry.file_name().to_string_lossy().starts_with(&prefix())
                && entry.path().join("state.json").exists()
        };
        Ok(entries.flatten().filter(ours).map(|entry| Self(entry.path())).collect())
    }

    /// Removes what is left of every other cluster that was not kept and whose supervisor was
    /// killed.
    pub(super) fn sweep_beside(&self) {
        let unnamed = format!("{}{UNNAMED}", prefix());
        let entries = self.0.parent().and_then(|root| fs::read_dir(root).ok());
        for entry in entries.into_iter().flatten().flatten() {
            let other = Self(entry.path());
            if entry.file_name().to_string_lossy().starts_with(&unnamed)
                && let Ok(Some(_lock)) = other.lock()
                && let Err(error) = other.remove()
            {
                tracing::warn!("{error}");
            }
        }
    }

    pub(super) fn read(&self) -> Result<State, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let path = self.0.join("state.json");
        let reading = format!("read {}", path.display());
        let bytes = fs::read(&path).doing(&reading)?;
        match serde_json::from_slice(&bytes).doing(&reading)? {
            Versioned { version: VERSION } => serde_json::from_slice(&bytes).doing(&reading),
            Versioned { version } => Err(Error::Setup(format!(
                "another version of seaworthy started this cluster (state version {version}, not {VERSION}); \
                 take it down and bring it up again"
            ))),
        }
    }

    pub(super) fn write(&self, state: &State) -> Result<(), Error> {
        let (draft, path) = (self.0.join("state.new"), self.0.join("state.json"));
        (serde_json::to_vec_pretty(state).map_err(io::Error::from))
            .and_then(|bytes| fs::write(&draft, bytes))
            .and_then(|()| fs::rename(&draft, &path))
            .doing(format_args!("write {}", path.display()))
    }
}

fn root() -> Result<PathBuf, Error> {
    let root = std::env::var_os("SEAWORTHY_STATE_DIR").filter(|root| !root.is_empty());
    let root = root.map_or_else(std::env::temp_dir, PathBuf::from);
    std::path::absolute(root).doing("find the state directory")
}

fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

fn prefix() -> String {
    format!("seaworthy-{}-", user())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_state_file_keeps_the_field_names_of_its_version() {
        let programs =
            json!({"etcd": "e", "api_server": "a", "controller_manager": "c", "scheduler": "s"});
        let settings = json!({"kubernetes": null, "api_server_flags": []});
        let stored = json!({
            "version": VERSION,
            "plan": {"local": {"programs": programs, "settings": settings}},
            "outlasts": 7,
            "supervisor": 8,
            "failure": "why",
        });
        assert_eq!(json!(State::deserialize(&stored).unwrap()), stored);
    }
}
