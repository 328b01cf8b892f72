//! The rules for a control run. It runs without the system under test, so a row that passes is the
//! finding.

use super::{CaseReport, Lane, ProblemKind, Report, Verdict};
use crate::support::error::Exit;

/// What every output format says about a row that passes.
pub(super) const PASSES_ALL_THE_SAME: &str = "passes without the system";

impl Report {
    pub(super) fn control_exit(&self) -> Exit {
        if self.count(Verdict::Passed) > 0 {
            Exit::Failed
        } else if self.has(ProblemKind::Input) {
            Exit::BadInput
        } else if !self.problems.is_empty()
            || self.cases.iter().any(CaseReport::never_started)
            || !self.cases.iter().any(CaseReport::was_tried)
        {
            Exit::NoJudgement
        } else {
            Exit::Passed
        }
    }

    /// Returns one line for each row that passes, however often it was repeated.
    pub(super) fn control_lines(&self) -> Vec<String> {
        let passed = self.cases.iter().filter(|case| case.verdict == Verdict::Passed);
        let lines = passed.map(|case| format!("{PASSES_ALL_THE_SAME}: {}", case.id));
        lines.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    pub(super) fn control_outcome(&self) -> &'static str {
        match self.exit() {
            Exit::Passed => "control run ok, since no row passes without the system",
            Exit::Failed => "control run FAILED, since rows pass without the system",
            Exit::BadInput => "control run with BAD INPUT",
            Exit::NoJudgement => "control run with NO JUDGEMENT",
        }
    }
}

impl CaseReport {
    /// Whether the row got as far as a step or a check. One that could not be set up proves
    /// nothing.
    fn was_tried(&self) -> bool {
        match self.verdict {
            Verdict::Skipped => false,
            Verdict::Inconclusive => self.timeline.iter().any(|moment| moment.lane == Lane::Step),
            Verdict::Passed | Verdict::Failed | Verdict::KnownFailure => true,
        }
    }

    /// Returns the entry as a control run shows it. A failure is expected there, so its details are
    /// reduced to one line.
    pub(crate) fn in_control_run(&self) -> Self {
        let reason = match (self.verdict, &self.finding) {
            (Verdict::Passed, _) => Some(format!("it {PASSES_ALL_THE_SAME}")),
            (Verdict::Inconclusive, Some(finding)) => {
                let cause = finding.message.lines().next().unwrap_or_default();
                Some(format!("{}: {cause}", finding.place()))
            }
            (_, Some(finding)) => Some(format!("as it should, at {}", finding.place())),
            (_, None) => self.reason.clone(),
        };
        Self { reason, finding: None, unexpected_pass: false, ..self.clone() }
    }
}
