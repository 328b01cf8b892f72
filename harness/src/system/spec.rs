//! `system.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::InputError;

/// A checked description of a system.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SystemSpec {
    pub name: String,
    /// Absolute.
    pub file: PathBuf,
    pub values: serde_json::Map<String, serde_json::Value>,
    pub features: Vec<String>,
    /// The faults that `--defect` can switch on, each with what it does.
    pub defects: BTreeMap<String, String>,
    /// The one that is switched on; the engine sets it. It reaches the system as `SEAWORTHY_DEFECT`.
    pub defect: Option<String>,
}

/// A check that is known to fail.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct KnownFailure {
    /// The `name` of the step or invariant.
    pub at: String,
    pub reason: String,
}

impl SystemSpec {
    /// Reads and checks the file, offline. `path` may be the directory that holds `system.yaml`.
    pub fn load(path: &Path) -> Result<Self, InputError> {
        todo!()
    }

    /// The known failures of the case with this id.
    pub fn known_failures(&self, id: &str) -> Vec<KnownFailure> {
        todo!()
    }
}
