//! The files of a suite or a system, as a certificate or a shard states them.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Contents {
    /// The SHA-256 of each file, by its path from the suite or the system.
    pub files: BTreeMap<String, String>,
    /// What lay among them and has no sum: files that the run wrote, files of the system in a
    /// suite, and directories that hold too many.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unchecked: BTreeSet<String>,
}

impl Contents {
    /// Returns the digest of the list of files. It never equals the digest of a suite whose report
    /// lists no files, so removing the list does not make a report verify as an older one.
    pub fn digest(&self) -> String {
        let listed = serde_json::json!({"files": self.files}).to_string();
        format!("sha256:{}", hex::encode(Sha256::digest(listed)))
    }

    pub fn leave_out(&mut self, names: impl IntoIterator<Item = String>) {
        for name in names {
            self.files.remove(&name);
            self.unchecked.insert(name);
        }
    }

    /// Returns the names of the files that `other` lacks, adds or has another checksum for.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let names = self.files.keys().chain(other.files.keys());
        let differing = names.filter(|name| self.files.get(*name) != other.files.get(*name));
        differing.map(String::as_str).collect()
    }

    /// Removes from each side the files that the other has left unchecked, and returns the names of
    /// those that still differ.
    pub fn reconcile(&mut self, other: &mut Self) -> Option<String> {
        self.leave_out(other.unchecked.clone());
        other.leave_out(self.unchecked.clone());
        let differences = self.differences(other);
        (!differences.is_empty()).then(|| super::some_of(differences))
    }
}
