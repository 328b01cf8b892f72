//! Reads the rows at each path of a selection, and gathers them into their suites.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::map::{Entry, IndexMap};

use super::systems::Systems;
use super::{Planned, Selection, find};
use crate::format::foreign::{self, ForeignOptions, ForeignSuite};
use crate::format::row::{NamedTest, Row};
use crate::format::rust::Test;
use crate::format::suite::Suite;
use crate::support::error::{InputError, Position, suggest};

/// Gives each suite by its directory, or by its settings file if it is foreign.
pub(super) fn load(selection: &Selection) -> Result<IndexMap<PathBuf, Planned>, InputError> {
    let mut loader = Loader {
        systems: Systems::new(selection),
        suites: IndexMap::new(),
        files: HashSet::new(),
        ids: HashMap::new(),
        named: HashMap::new(),
        foreign: &selection.foreign,
        unused_flags: selection.foreign.flags().into_iter().map(|(flag, _)| flag).collect(),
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
    if let Some(flag) = loader.unused_flags.first() {
        let tools = ForeignOptions::tools_of(flag);
        return Err(InputError::new(format_args!(
            "{flag} is for {tools} tests, and there are none"
        )));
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
    /// The tests at each path that a case's `test` has named, with the index of their suite.
    named: HashMap<PathBuf, (usize, Vec<Row>)>,
    foreign: &'a ForeignOptions,
    /// The flags for other tools' tests that have had no effect so far.
    unused_flags: Vec<&'static str>,
}

impl Loader<'_> {
    fn add_path(&mut self, path: &Path, tests: &[Test]) -> Result<(), InputError> {
        let mut own = find::cases(path)?;
        match foreign::find(path, !own.is_empty(), self.foreign)? {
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
        for row in read(&self.suites[index].suite.clone())? {
            if let Some(other) = self.ids.insert(row.id.clone(), row.at.clone()) {
                return Err(same_id(&row.at, &other, &row.id));
            }
            let (index, row) = match row.named_test()? {
                Some(named) => self.around(row, named)?,
                None => (index, row.check()?),
            };
            self.suites[index].cases.push(Arc::new(row));
        }
        Ok(())
    }

    /// Puts a row around the test that it names. Gives the index of that test's suite too.
    fn around(&mut self, row: Row, named: NamedTest) -> Result<(usize, Row), InputError> {
        let NamedTest { at, path, id } = named;
        let lacking =
            || at.error(format_args!("there is no KUTTL or Chainsaw test at {}", path.display()));
        let path = at.beside(&path).canonicalize().map_err(|_| lacking())?;
        if !self.named.contains_key(&path) {
            let foreign = foreign::find(&path, false, self.foreign)?.ok_or_else(lacking)?;
            let index = self.open_foreign(&*foreign)?;
            self.named.insert(path.clone(), (index, foreign.rows(&self.suites[index].suite)?));
        }
        let (index, tests) = &self.named[&path];
        let test = tests.iter().find(|test| test.id == id).ok_or_else(|| {
            let hint = suggest(&id, tests.iter().map(|test| test.id.as_str()));
            at.error(format_args!("no test there has the id `{id}`{hint}"))
        })?;
        self.suites[*index].suite.files.remark(test.path(), row.remarks());
        Ok((*index, row.around(test)?))
    }

    fn open_foreign(&mut self, foreign: &dyn ForeignSuite) -> Result<usize, InputError> {
        self.unused_flags.retain(|flag| !foreign.used_flags().contains(flag));
        let file = foreign.config_file();
        self.open(&file, file.parent().unwrap_or(&file), |suite| foreign.setup(suite))
    }

    fn add_foreign(&mut self, foreign: &dyn ForeignSuite) -> Result<(), InputError> {
        let index = self.open_foreign(foreign)?;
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
