//! Reads the rows at each path of a selection, and gathers them into their suites.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::map::{Entry, IndexMap};

use super::systems::Systems;
use super::{Planned, Selection, find};
use crate::format::foreign::{self, ForeignSuite};
use crate::format::row::Row;
use crate::format::rust::Test;
use crate::format::suite::Suite;
use crate::support::error::{InputError, Position};

/// Gives each suite by its directory, or by its settings file if it is foreign.
pub(super) fn load(selection: &Selection) -> Result<IndexMap<PathBuf, Planned>, InputError> {
    let mut loader = Loader {
        systems: Systems::new(selection),
        suites: IndexMap::new(),
        files: HashSet::new(),
        ids: HashMap::new(),
    };
    let built_in = selection.built_in_suites.as_deref();
    let takes_all = selection.targets.is_empty();
    let targets = if takes_all { find::names_in(built_in) } else { selection.targets.clone() };
    let mut tests = selection.tests.as_slice();
    for target in &targets {
        let given = Path::new(if takes_all { "" } else { target });
        let path = find::locate(target, given, built_in, "suite").map_err(InputError::new)?;
        // Tests in Rust belong to the first target.
        loader.add_path(&path, std::mem::take(&mut tests))?;
    }
    loader.systems.check_defect()?;
    crate::support::secrets::spare(loader.ids.keys().map(String::as_str));
    Ok(loader.suites)
}

struct Loader<'a> {
    systems: Systems<'a>,
    suites: IndexMap<PathBuf, Planned>,
    /// The case files that have been read. Two targets may hold the same one.
    files: HashSet<PathBuf>,
    /// Where each id is defined.
    ids: HashMap<String, Position>,
}

impl Loader<'_> {
    fn add_path(&mut self, path: &Path, tests: &[Test]) -> Result<(), InputError> {
        let mut own = find::cases(path)?;
        match foreign::find(path, !own.is_empty())? {
            Some(foreign) => {
                own.retain(|found| found.path != path);
                self.add_foreign(&*foreign)?;
            }
            None if own.is_empty() && tests.is_empty() => return Err(foreign::nothing_found(path)),
            None => {}
        }
        own.retain(|found| self.files.insert(found.path.clone()));
        for found in own {
            self.add_own(&found.suite, |suite| {
                suite.files.remark(&found.path, found.remarks.iter().cloned());
                Row::rows(&found.path, &format!("{}/{}", suite.name, found.name), suite)
            })?;
        }
        for test in tests {
            self.add_own(&find::suite_of(path), |suite| Ok(vec![Row::scripted(test, suite)?]))?;
        }
        Ok(())
    }

    /// Adds the rows that `read` gives to the suite in `dir`.
    fn add_own(
        &mut self,
        dir: &Path,
        read: impl FnOnce(&Arc<Suite>) -> Result<Vec<Row>, InputError>,
    ) -> Result<(), InputError> {
        let index = self.open(dir, dir, Row::setup)?;
        let planned = &mut self.suites[index];
        for row in read(&planned.suite)? {
            if let Some(other) = self.ids.insert(row.id.clone(), row.at.clone()) {
                return Err(same_id(&row.at, &other, &row.id));
            }
            planned.cases.push(Arc::new(row.check()?));
        }
        Ok(())
    }

    fn add_foreign(&mut self, foreign: &dyn ForeignSuite) -> Result<(), InputError> {
        let file = foreign.config_file();
        let index =
            self.open(&file, file.parent().unwrap_or(&file), |suite| foreign.setup(suite))?;
        let planned = &mut self.suites[index];
        for row in foreign.rows(&planned.suite)? {
            let at = Position::whole(row.path());
            match self.ids.insert(row.id.clone(), at.clone()) {
                None => planned.cases.push(Arc::new(row)),
                // Two targets hold the same test.
                Some(other) if other == at => {}
                Some(other) => return Err(same_id(&at, &other, &row.id)),
            }
        }
        Ok(())
    }

    /// Gives the index of the suite with this key, and reads it from `dir` if it is new.
    fn open(
        &mut self,
        key: &Path,
        dir: &Path,
        setup: impl FnOnce(&Arc<Suite>) -> Result<Option<Row>, InputError>,
    ) -> Result<usize, InputError> {
        let entry = self.suites.entry(key.to_owned());
        let index = entry.index();
        if let Entry::Vacant(entry) = entry {
            let suite = Arc::new(Suite::load(dir, |own| self.systems.choose(own))?);
            entry.insert(Planned { setup: setup(&suite)?.map(Arc::new), suite, cases: Vec::new() });
        }
        Ok(index)
    }
}

fn same_id(at: &Position, other: &Position, id: &str) -> InputError {
    at.error(format_args!("{other} also has the id {id}"))
}
