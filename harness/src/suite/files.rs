//! The files that steps name, each read once.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::{InputError, Position};
use crate::yaml::{self, Node, Repeats};

#[derive(Debug, Default)]
pub(crate) struct Files(Mutex<HashMap<Key, Arc<[Node]>>>);

/// The path, and whether repeated keys were refused.
type Key = (PathBuf, bool);

impl Files {
    /// Those that have been read.
    pub fn paths(&self) -> Vec<PathBuf> {
        let read = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        read.keys().map(|(path, _)| path.clone()).collect()
    }

    /// The documents of the file that `name` means at `at`. There is at least one.
    pub fn documents(
        &self,
        name: &str,
        at: &Position,
        repeats: Repeats,
    ) -> Result<Arc<[Node]>, InputError> {
        let key = (at.beside(name), repeats == Repeats::Refuse);
        let mut read = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(documents) = read.get(&key) {
            return Ok(documents.clone());
        }
        if !key.0.is_file() {
            return Err(at.error(format_args!("there is no file {}", key.0.display())));
        }
        let documents: Arc<[Node]> = yaml::read(&key.0, repeats)?.into();
        if documents.is_empty() {
            return Err(at.error(format_args!("{} is empty", key.0.display())));
        }
        read.insert(key, documents.clone());
        Ok(documents)
    }
}
