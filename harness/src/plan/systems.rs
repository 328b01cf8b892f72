//! Finds and reads the system that each suite runs on.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Selection, find};
use crate::format::system::SystemSpec;
use crate::support::error::{InputError, Position, suggest};

/// The systems of a plan, each read once.
pub(super) struct Systems<'a> {
    selection: &'a Selection,
    loaded: HashMap<PathBuf, Arc<SystemSpec>>,
}

impl<'a> Systems<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        Self { selection, loaded: HashMap::new() }
    }

    /// The system of a suite that names `own` at some line, unless the selection names another.
    pub fn choose(
        &mut self,
        own: Option<(&str, &Position)>,
    ) -> Result<Option<Arc<SystemSpec>>, InputError> {
        let built_in = self.selection.built_in_systems.as_deref();
        let path = match (&self.selection.system, own) {
            (Some(name), _) => {
                find::locate(name, Path::new(name), built_in, "system").map_err(InputError::new)?
            }
            (None, Some((name, at))) => find::locate(name, &at.beside(name), built_in, "system")
                .map_err(|cause| at.error(cause))?,
            (None, None) => return Ok(None),
        };
        let is_reference = built_in.is_some_and(|dir| path.starts_with(dir));
        if is_reference && self.selection.no_reference && self.selection.system.is_none() {
            return Ok(None);
        }
        if !self.loaded.contains_key(&path) {
            let mut spec = SystemSpec::load(&path)?;
            spec.defect =
                self.selection.defect.clone().filter(|defect| spec.defects.contains_key(defect));
            self.loaded.insert(path.clone(), Arc::new(spec));
        }
        Ok(self.loaded.get(&path).cloned())
    }

    /// Refuses a defect that no system has, since a run with it would pass and mean nothing.
    pub fn check_defect(&self) -> Result<(), InputError> {
        let mut known: Vec<&str> =
            self.loaded.values().flat_map(|spec| spec.defects.keys()).map(String::as_str).collect();
        known.sort_unstable();
        match self.selection.defect.as_deref() {
            Some(defect) if !known.contains(&defect) => Err(InputError::new(format_args!(
                "no system of this run has the defect `{defect}`; they have: {}{}",
                if known.is_empty() { "none".to_owned() } else { known.join(", ") },
                suggest(defect, known.iter().copied()),
            ))),
            _ => Ok(()),
        }
    }
}
