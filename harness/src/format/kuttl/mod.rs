//! KUTTL's directories as cases of the same plan. Each file keeps the meaning that KUTTL gives it.

mod assertion;
mod chainsaw;
mod command;
mod config;
mod document;
mod find;
mod steps;
mod words;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use assertion::Assertion;
pub(crate) use chainsaw::{is_chainsaw, refuse_chainsaw};
pub(crate) use command::Command;
pub(crate) use find::{Target, target};

use super::pattern::Pattern;
use super::row::{PodOutcome, Row};
use super::suite::Suite;
use crate::support::error::{InputError, Position};

/// One test directory, or what a `TestSuite` does before the tests.
#[derive(Debug)]
pub(crate) struct Test {
    /// Where its commands start.
    pub dir: PathBuf,
    pub rules: Arc<Rules>,
    pub steps: Vec<Step>,
    /// What its author wrote and KUTTL passes over, which may have been meant as a check.
    pub ignored: Vec<String>,
    /// Why it cannot run. That stops a run only if the test is selected.
    pub refusal: Option<InputError>,
}

/// What holds for all the tests of a suite.
#[derive(Debug)]
pub(crate) struct Rules {
    /// KUTTL's working directory.
    pub root: PathBuf,
    pub timeout: Duration,
    /// The one namespace of all tests.
    pub namespace: Option<String>,
    /// How many tests may run at once.
    pub parallel: Option<usize>,
    pub skip_delete: bool,
    /// Whether the suite is written for an API server alone, where no pod starts.
    pub control_plane_only: bool,
}

/// The files with one number, in the order of what they do.
#[derive(Debug)]
pub(crate) struct Step {
    /// As KUTTL shows it: `1-install`.
    pub name: String,
    pub deletes: Vec<Pattern>,
    pub commands: Vec<Command>,
    pub applies: Vec<Pattern>,
    pub assertion: Assertion,
}

impl Step {
    fn new(name: String, at: &Position, timeout: Duration) -> Self {
        Self {
            name,
            deletes: Vec::new(),
            commands: Vec::new(),
            applies: Vec::new(),
            assertion: Assertion::empty(at, timeout),
        }
    }
}

impl Test {
    /// Whether what it makes stays. `throwaway` says that the cluster goes when the run ends.
    pub fn leaves_objects(&self, throwaway: bool) -> bool {
        self.rules.skip_delete || (self.rules.control_plane_only && throwaway)
    }

    /// What a result should say beside its verdict.
    pub fn remark(&self) -> Option<String> {
        (!self.ignored.is_empty()).then(|| format!("KUTTL ignores {}", self.ignored.join("; ")))
    }
}

impl Target {
    /// The suite's own `setup`, followed by that of its `TestSuite`.
    pub fn setup(&self, suite: &Arc<Suite>) -> Result<Option<Row>, InputError> {
        let own = Row::setup(suite)?;
        let steps = self.config.setup()?;
        if steps.is_empty() && self.config.rules.namespace.is_none() {
            return Ok(own);
        }
        let blank = || Row::blank(format!("{}/setup", suite.name), suite, &self.given);
        let rules = self.config.rules.clone();
        let test =
            Test { dir: rules.root.clone(), rules, steps, ignored: Vec::new(), refusal: None };
        let mut setup = own.unwrap_or_else(blank);
        setup.is_setup = true;
        self.attach(setup, test).map(Some)
    }

    /// A case for each test directory.
    pub fn cases(&self, suite: &Arc<Suite>) -> Result<Vec<Row>, InputError> {
        let cases = self.tests.iter().map(|(id, dir)| {
            let (mut ignored, mut remarks) = (self.config.ignored.clone(), Vec::new());
            let read = refuse_chainsaw(dir, usize::MAX)
                .and_then(|()| steps::read(dir, &self.config, &mut ignored, &mut remarks));
            let (steps, refusal) = match read {
                Ok(steps) => (steps, None),
                Err(error) => (Vec::new(), Some(error)),
            };
            suite.files.remark(dir, remarks);
            let rules = self.config.rules.clone();
            let test = Test { dir: dir.clone(), rules, steps, ignored, refusal };
            self.attach(Row::blank(id.clone(), suite, &self.given), test)
        });
        cases.collect()
    }

    fn attach(&self, mut case: Row, test: Test) -> Result<Row, InputError> {
        let rules = test.rules.clone();
        case.kuttl = Some(test);
        let survey = case.survey()?;
        // With no TestSuite and no system, nothing asks for pods that only seem to run.
        let bare = self.config.file.is_none() && case.suite.system.is_none();
        case.settings.pods = (rules.control_plane_only || bare).then_some(PodOutcome::Pending);
        case.settings.alone = rules.namespace.is_some() || rules.parallel == Some(1);
        case.settings.reaches = survey.reaches.into_iter().collect();
        case.settings.commands = survey.commands;
        Ok(case)
    }
}
