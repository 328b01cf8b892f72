//! Reads KUTTL's test directories as rows. Each file keeps the meaning that KUTTL gives it.

mod assertion;
mod chainsaw;
mod command;
mod config;
mod document;
mod find;
mod rows;
mod sprig;
mod steps;
mod template;
mod words;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use globset::GlobSet;
use serde_json::{Map, Value};

pub(crate) use assertion::Assertion;
pub(crate) use command::Command;
pub(super) use find::{CONFIG_FILE, find};

use super::files::Files;
use super::pattern::Pattern;
use super::requirements::{PLACEHOLDER_NAMESPACE, Requirements};
use crate::cluster::binaries::Tool;
use crate::expr::Scope;
use crate::support::error::{InputError, Position};
use crate::yaml::Node;

/// One test directory, or what a `TestSuite` does before the tests.
#[derive(Debug)]
pub(crate) struct Test {
    /// The directory in which its commands start.
    pub dir: PathBuf,
    pub rules: Arc<Rules>,
    /// The `setup` of suite.yaml, which runs ahead of that of a `TestSuite`.
    pub own_setup: Vec<Node>,
    steps: Arc<[NumberedStep]>,
    /// Whether a file is a Go template, so that `steps` hold only for a stand-in namespace.
    has_templates: bool,
}

/// The settings that all the tests of a suite share.
#[derive(Debug)]
pub(crate) struct Rules {
    /// KUTTL's working directory.
    pub root: PathBuf,
    pub timeout: Duration,
    /// The namespace that all tests share, if the suite names one.
    pub namespace: Option<String>,
    /// How many tests may run at once.
    pub parallel: Option<usize>,
    pub skip_delete: bool,
    /// Whether the suite is written for an API server alone, where no pod starts.
    pub control_plane_only: bool,
    ignore_files: GlobSet,
    /// What Go templates read as `.Vars`.
    variables: Map<String, Value>,
}

/// One step of a test, which is all the files that start with one number. Its parts run in the
/// order of these fields.
#[derive(Debug)]
pub(crate) struct NumberedStep {
    /// The name as KUTTL shows it, such as `1-install`.
    pub name: String,
    pub deletes: Vec<Pattern>,
    pub commands: Vec<Command>,
    pub applies: Vec<Pattern>,
    pub assertion: Assertion,
}

impl NumberedStep {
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
    /// Returns its steps as they are in this namespace.
    pub fn steps_in(&self, namespace: &str) -> Result<Arc<[NumberedStep]>, InputError> {
        if !self.has_templates || namespace == PLACEHOLDER_NAMESPACE {
            return Ok(self.steps.clone());
        }
        Ok(steps::read(&self.dir, &self.rules, namespace, &mut steps::Notes::default())?.into())
    }

    /// Adds what the test needs before its first step.
    pub(super) fn require(
        &self,
        requirements: &mut Requirements,
        scope: &Scope,
        files: &Files,
    ) -> Result<(), InputError> {
        requirements.walk(&self.own_setup, &mut scope.clone(), files, 0)?;
        let steps = self.steps_in(&scope.text("namespace").unwrap_or_default())?;
        for NumberedStep { deletes, commands, applies, assertion, .. } in &*steps {
            // KUTTL waits for any kind that it asserts.
            requirements.adds_kinds = true;
            for object in deletes.iter().chain(applies) {
                requirements.reach(&object.placed(scope).selector, object.open, scope, true);
            }
            let patterns: Vec<_> = assertion.patterns().map(|it| it.placed(scope)).collect();
            requirements.watch(&patterns, false);
            for command in commands.iter().chain(&assertion.commands).chain(&assertion.collectors) {
                requirements.command(vec![command.text.clone()]);
                // The scripts that a command starts count on kubectl too.
                requirements.likely_tools.insert(Tool::Kubectl);
            }
        }
        Ok(())
    }
}
