//! A case that runs a KUTTL or Chainsaw test, with steps and invariants of its own around it.

use std::path::PathBuf;

use schemars::json_schema;

use super::{CaseFields, Row, Settings};
use crate::format::fields::{Form, fields};
use crate::format::foreign::name;
use crate::format::step::WrittenStep;
use crate::support::error::{InputError, Position};
use crate::yaml::Node;

fields! {
    /// The fields of a case's `test`.
    pub(in crate::format) enum TestFields {
        /// The path of the test's suite, as `run` takes it.
        const PATH: PathBuf = "path", required, literal;
        /// The id of the test, as `list` shows it.
        const ID: String = "id", required, literal;
        /// These steps run before the test. The case's own `steps` run after it, before its cleanup.
        const BEFORE: Vec<WrittenStep<'static>> = "before" => || json_schema!({"$ref": "#/properties/steps"}), literal;
    }
}

pub(super) const TEST_FORM: Form = Form::of(&[TestFields::KEYS]);

/// The test that a row runs.
pub(crate) struct NamedTest {
    pub at: Position,
    /// It leads from the directory of `at`.
    pub path: PathBuf,
    pub id: String,
}

impl Row {
    /// Returns the test that the row is, or that its case file names.
    pub fn named_test(&self) -> Result<Option<NamedTest>, InputError> {
        let Some(node) = CaseFields::TEST.get(&self.file) else {
            let (at, path, id) = (self.at.clone(), name(&self.at.file).into(), self.id.clone());
            return Ok(self.foreign_tool().map(|_| NamedTest { at, path, id }));
        };
        TEST_FORM.check_keys(node)?;
        let (path, id) = (TestFields::PATH.parse(node)?.zip(TestFields::ID.parse(node)?))
            .ok_or_else(|| node.at.error("`test` needs a `path` and an `id`"))?;
        Ok(Some(NamedTest { at: node.at.clone(), path, id }))
    }

    /// Returns the steps that run before its test, and those that run after it.
    pub fn steps_around(&self) -> Result<(&[Node], &[Node]), InputError> {
        match CaseFields::TEST.get(&self.file) {
            Some(node) => Ok((TestFields::BEFORE.items(node)?, self.steps()?)),
            None => Ok((&[], &[])),
        }
    }

    /// Puts this row around the row of a `test`, and so into that one's suite.
    pub fn around(self, test: &Self) -> Result<Self, InputError> {
        if let Some(refusal) = &test.settings.refusal {
            return Err(refusal.clone());
        }
        let mut row =
            Self { suite: test.suite.clone(), body: test.body.clone(), ..self }.check()?;
        let (own, of_test) = (row.settings, &test.settings);
        row.settings = Settings {
            pods: own.pods.or(of_test.pods),
            alone: own.alone || of_test.alone,
            alone_for_system: own.alone_for_system && !of_test.alone,
            goes_first: of_test.goes_first,
            shared_namespace: of_test.shared_namespace.clone(),
            makes_namespace: of_test.makes_namespace,
            max_jobs: of_test.max_jobs,
            cleanup: of_test.cleanup,
            sees_leftovers: of_test.sees_leftovers,
            skip: of_test.skip.clone(),
            pass_note: of_test.pass_note.clone(),
            ..own
        };
        Ok(row)
    }
}
