//! Reads the report of an earlier search, and carries its results over to this one.

use std::path::Path;
use std::sync::Arc;

use super::tally::Tally;
use crate::engine::Recorder;
use crate::format::row::Row;
use crate::report::exploration::Exploration;
use crate::report::{CaseReport, Report};
use crate::support::error::{InputError, Position};

#[derive(Debug)]
pub(super) struct Earlier {
    exploration: Exploration,
    cases: Vec<CaseReport>,
}

impl Earlier {
    /// Refuses a report whose verdicts are about another `subject`.
    pub fn read(path: &Path, subject: &str) -> Result<Self, InputError> {
        let (Report { exploration, cases, .. }, file) =
            (Report::read(path)?, Position::whole(path));
        match exploration {
            None => Err(file.error("this is not a report of `explore`")),
            Some(it) if it.subject.is_empty() => {
                Err(file.error("this report is from a release that does not list its plans"))
            }
            Some(it) if it.subject != subject => Err(file.error(
                "the suite or the system has changed since this report, so its results may not hold",
            )),
            Some(exploration) => Ok(Self { exploration, cases }),
        }
    }

    /// Takes over what is known of these cases: their findings, and the plans that have an outcome.
    pub fn carry_over(&self, cases: &[Arc<Row>], tally: &mut Tally, recorder: &Recorder) {
        let (earlier, ours) = (&self.exploration, &mut tally.known);
        let case = |id: &str| cases.iter().find(|case| case.id == id);
        let plans =
            earlier.plans.iter().filter(|it| it.outcome.is_known() && case(&it.case).is_some());
        ours.plans.extend(plans.cloned());
        ours.unconfirmed.clone_from(&earlier.unconfirmed);
        for finding in &earlier.findings {
            let report = self.cases.iter().find(|report| report.id == finding.id);
            if let Some((case, report)) = case(finding.case()).zip(report)
                && let Some(id) = ours.add_finding(finding.clone())
            {
                recorder.finished(case, CaseReport { id, ..report.clone() });
            }
        }
    }
}
