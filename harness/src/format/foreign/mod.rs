//! The formats of other test tools, whose tests run here as rows.
//!
//! Each format has a folder beside this one and a variant of [`ForeignTest`]. It tells the
//! scheduler what it needs through a row's ordinary settings, so the rest of the library asks only
//! whether a row is foreign, and never whose it is.

mod fields;
mod options;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use fields::{Fields, entries, name, refuse_url, with_floats};
pub(crate) use options::ForeignOptions;
pub(super) use options::{CHAINSAW_FLAGS, KUTTL_FLAGS};

use super::files::Files;
use super::requirements::Requirements;
use super::row::Row;
use super::suite::Suite;
use super::{chainsaw, kuttl};
use crate::expr::Scope;
use crate::support::error::{InputError, Position};

/// A test in another tool's format.
#[derive(Debug)]
pub(crate) enum ForeignTest {
    Kuttl(kuttl::Test),
    Chainsaw(chainsaw::Scenario),
}

impl ForeignTest {
    /// Returns the name of the tool, for messages.
    pub fn tool(&self) -> &'static str {
        match self {
            Self::Kuttl(_) => "KUTTL",
            Self::Chainsaw(_) => "Chainsaw",
        }
    }

    /// Adds what the test needs before its first step.
    pub(super) fn require(
        &self,
        requirements: &mut Requirements,
        scope: &Scope,
        files: &Files,
    ) -> Result<(), InputError> {
        match self {
            Self::Kuttl(test) => test.require(requirements, scope, files),
            Self::Chainsaw(scenario) => {
                scenario.needs.add_to(requirements);
                requirements.walk(&scenario.own_setup, &mut scope.clone(), files, 0)
            }
        }
    }
}

/// The tests that another tool would run for one path.
pub(crate) trait ForeignSuite {
    /// Returns the path of the file of settings, even if there is none. Suites with the same path
    /// share one setup.
    fn config_file(&self) -> PathBuf;

    /// Returns the flags of [`ForeignOptions`] that have a meaning for it.
    fn used_flags(&self) -> &'static [&'static str];

    /// Returns the row that runs before all others, if there is anything to set up.
    fn setup(&self, suite: &Arc<Suite>) -> Result<Option<Row>, InputError>;

    /// Returns a row for each test.
    fn rows(&self, suite: &Arc<Suite>) -> Result<Vec<Row>, InputError>;
}

/// Returns the foreign suite at an absolute path, if there is one. `has_cases` says that the path
/// holds case files of our own.
pub(crate) fn find(
    path: &Path,
    has_cases: bool,
    options: &ForeignOptions,
) -> Result<Option<Box<dyn ForeignSuite>>, InputError> {
    if let Some(file) = options.config.as_deref().filter(|file| !file.is_file()) {
        return Err(Position::whole(file).error("--config names this file, which is not there"));
    }
    if let Some(suite) = chainsaw::find(path, has_cases, options)? {
        return Ok(Some(Box::new(suite)));
    }
    Ok(kuttl::find(path, has_cases, options)?.map(|suite| Box::new(suite) as _))
}

/// Says why a path in which nothing was found cannot run.
pub(crate) fn nothing_found(path: &Path) -> InputError {
    Position::whole(path)
        .error("there is no `*.case.yaml` file in this directory, and no KUTTL or Chainsaw test")
}
