//! Turns KUTTL's tests into rows, and the settings of a `TestSuite` into theirs.

use std::path::PathBuf;
use std::sync::Arc;

use super::chainsaw::{refuse_chainsaw, unused_config};
use super::find::{CONFIG_FILE, Tests};
use super::steps::Notes;
use super::{Test, steps};
use crate::format::foreign::{ForeignSuite, ForeignTest, KUTTL_FLAGS};
use crate::format::requirements::PLACEHOLDER_NAMESPACE;
use crate::format::row::{Body, Cleanup, PodOutcome, Row};
use crate::format::suite::Suite;
use crate::support::error::InputError;

impl ForeignSuite for Tests {
    fn config_file(&self) -> PathBuf {
        self.config.file.clone().unwrap_or_else(|| self.given.join(CONFIG_FILE))
    }

    fn used_flags(&self) -> &'static [&'static str] {
        KUTTL_FLAGS
    }

    fn setup(&self, suite: &Arc<Suite>) -> Result<Option<Row>, InputError> {
        let own = Row::setup(suite)?;
        let steps = self.config.setup()?;
        if steps.is_empty() && self.config.rules.namespace.is_none() {
            return Ok(own);
        }
        let blank = || Row::blank(format!("{}/setup", suite.name), suite, &self.given);
        let mut setup = own.unwrap_or_else(blank);
        setup.is_setup = true;
        let (rules, own_setup) = (self.config.rules.clone(), setup.steps()?.to_vec());
        let (dir, steps) = (rules.root.clone(), steps.into());
        self.attach(setup, Test { dir, rules, own_setup, steps, has_templates: false }).map(Some)
    }

    fn rows(&self, suite: &Arc<Suite>) -> Result<Vec<Row>, InputError> {
        let rows = self.tests.iter().map(|(id, dir)| {
            let mut row = Row::blank(id.clone(), suite, &self.given);
            let rules = self.config.rules.clone();
            let mut notes = Notes { ignored: self.config.ignored.clone(), ..Notes::default() };
            let read = refuse_chainsaw(dir, usize::MAX)
                .and_then(|()| steps::read(dir, &rules, PLACEHOLDER_NAMESPACE, &mut notes));
            let Notes { ignored, mut remarks, has_templates } = notes;
            row.settings.refusal = read.as_ref().err().cloned();
            remarks.extend(self.config.file.is_none().then(unused_config).flatten());
            suite.files.remark(dir, remarks);
            // What KUTTL passes over may have been meant as a check.
            row.settings.pass_note =
                (!ignored.is_empty()).then(|| format!("KUTTL ignores {}", ignored.join("; ")));
            let (dir, steps) = (dir.clone(), read.unwrap_or_default().into());
            self.attach(row, Test { dir, rules, own_setup: Vec::new(), steps, has_templates })
        });
        rows.collect()
    }
}

impl Tests {
    /// Makes `test` the body of `row`.
    fn attach(&self, mut row: Row, test: Test) -> Result<Row, InputError> {
        let (rules, is_empty) = (test.rules.clone(), test.steps.is_empty());
        row.body = Body::Foreign { path: test.dir.clone(), test: ForeignTest::Kuttl(test).into() };
        let requirements = row.requirements()?;
        // With no TestSuite and no system, nothing asks for pods that only seem to run.
        let bare = self.config.file.is_none() && row.suite.system.is_none();
        let settings = &mut row.settings;
        settings.pods = (rules.control_plane_only || bare).then_some(PodOutcome::Pending);
        settings.alone = rules.namespace.is_some() || rules.parallel == Some(1);
        settings.shared_namespace = rules.namespace.clone();
        settings.max_jobs = rules.parallel;
        settings.cleanup = match (rules.skip_delete, rules.control_plane_only) {
            (true, _) => Cleanup::Never,
            (false, true) => Cleanup::OnLastingClusters,
            (false, false) => Cleanup::Always,
        };
        settings.sees_leftovers = true;
        settings.skip = is_empty.then(|| {
            settings.pass_note.clone().unwrap_or_else(|| "it has no numbered files".to_owned())
        });
        settings.reaches = requirements.reaches.iter().cloned().collect();
        settings.take_commands(requirements);
        Ok(row)
    }
}
