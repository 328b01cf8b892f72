//! Decides a row's verdict from its faults. It does no I/O.

use super::fault::{Blame, Fault, FaultKind};
use crate::format::row::Row;
use crate::format::system::KnownFailure;
use crate::report::{CaseReport, Finding, Verdict};

/// The faults that a row has had so far.
#[derive(Clone)]
pub(super) struct Faults {
    known: Vec<KnownFailure>,
    seen: Vec<Fault>,
}

impl Faults {
    /// `known` has the checks in which the system is known to fail this row.
    pub fn new(known: Vec<KnownFailure>) -> Self {
        Self { known, seen: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.seen.is_empty()
    }

    /// Gives back a fault that must end the row. It keeps any other, since a failure may still show.
    pub fn weigh(&mut self, result: Result<(), Fault>) -> Result<(), Fault> {
        match result {
            Err(fault) if fault.blame == Blame::Nobody || fault.excuse(&self.known).is_some() => {
                self.seen.push(fault)
            }
            result => result?,
        }
        Ok(())
    }

    /// Gives the row's report and the fault that decides it. `last` is the fault that ended the row.
    pub fn conclude(self, row: &Row, last: Option<Fault>) -> (CaseReport, Option<Fault>) {
        let Self { known, seen } = self;
        let rank = |fault: &Fault| match fault.blame {
            Blame::System if fault.excuse(&known).is_none() => (0, Verdict::Failed),
            Blame::Case => (1, Verdict::Inconclusive),
            Blame::Nobody if fault.kind == FaultKind::Skipped => (4, Verdict::Skipped),
            Blame::Nobody => (2, Verdict::Inconclusive),
            Blame::System => (3, Verdict::KnownFailure),
        };
        let mut report = CaseReport::unrun(row, 1, Verdict::Passed, "");
        let Some(fault) = seen.into_iter().chain(last).min_by_key(|fault| rank(fault).0) else {
            report.unexpected_pass = !known.is_empty();
            report.reason = row.settings.pass_note.clone();
            return (report, None);
        };
        report.verdict = rank(&fault).1;
        if report.verdict == Verdict::Skipped {
            report.reason = Some(fault.message);
            return (report, None);
        }
        report.reason = fault.excuse(&known).map(|known| known.reason.clone());
        report.finding = Some(Box::new(finding(&fault, row)));
        (report, Some(fault))
    }
}

fn finding(fault: &Fault, row: &Row) -> Finding {
    let at = fault.origin.as_ref().map_or(&row.at, |origin| &origin.at);
    let here = std::env::current_dir().unwrap_or_default();
    Finding {
        check: match &fault.origin {
            None => "the case".to_owned(),
            Some(origin) if origin.names.is_empty() => origin.verb.to_owned(),
            Some(origin) => format!("{} ({})", origin.names.join(" > "), origin.verb),
        },
        file: at.file.strip_prefix(here).unwrap_or(&at.file).to_owned(),
        line: at.line,
        message: fault.message.clone(),
        differences: fault.differences.clone().into(),
        ..Finding::default()
    }
}

impl CaseReport {
    /// The report of a row that has not run.
    pub(super) fn unrun(
        case: &Row,
        repetition: usize,
        verdict: Verdict,
        reason: impl Into<String>,
    ) -> Self {
        Self {
            id: case.id.clone(),
            verdict,
            seconds: 0.0,
            repetition,
            description: case.settings.description.clone(),
            system: case.suite.system.as_ref().map(|system| system.name.clone()),
            namespace: None,
            reason: Some(reason.into()).filter(|reason| !reason.is_empty()),
            remarks: case.remarks(),
            unexpected_pass: false,
            flaky: false,
            retries: 0,
            finding: None,
            timeline: Vec::new(),
            moments_left_out: None,
            evidence: Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fault::Origin;
    use crate::plan::example::Example;
    use crate::support::error::InputError;

    fn named(name: &str, fault: Fault) -> Fault {
        let at = crate::support::error::Position::whole("steps.yaml".as_ref());
        fault.at_origin(&Origin { at, verb: "expect", names: vec!["outer".into(), name.into()] })
    }

    fn faults() -> Faults {
        Faults::new(vec![KnownFailure { at: "known".into(), reason: "a bug".into() }])
    }

    #[test]
    fn the_gravest_fault_decides_in_whatever_order_they_come() {
        let example = Example::of_rows(&["a"]);
        let by_gravity = [
            (named("other", Fault::failed("failed")), Verdict::Failed),
            (InputError::new("bad input").into(), Verdict::Inconclusive),
            // A known failure excuses only evidence against the system.
            (named("known", Fault::inconclusive("a gap")), Verdict::Inconclusive),
            (named("known", Fault::failed("as known")), Verdict::KnownFailure),
        ];
        for (index, (grave, verdict)) in by_gravity.iter().enumerate() {
            for (slight, _) in &by_gravity[index..] {
                for (first, last) in [(grave, slight), (slight, grave)] {
                    let faults = Faults { seen: vec![first.clone()], ..faults() };
                    let (report, _) = faults.conclude(example.row(), Some(last.clone()));
                    assert_eq!(report.verdict, *verdict);
                    assert_eq!(report.finding.unwrap().message, grave.message);
                    assert_eq!(report.reason.is_some(), *verdict == Verdict::KnownFailure);
                }
            }
        }
    }

    #[test]
    fn a_row_goes_on_after_a_doubt_or_a_known_failure_and_cannot_pass() {
        let example = Example::of_rows(&["a"]);
        for fault in [Fault::inconclusive("a gap"), named("known", Fault::failed("as known"))] {
            let mut faults = faults();
            assert!(faults.weigh(Err(fault)).is_ok());
            assert_ne!(faults.conclude(example.row(), None).0.verdict, Verdict::Passed);
        }
        assert!(faults().weigh(Err(named("other", Fault::failed("failed")))).is_err());
        assert!(faults().weigh(Err(InputError::new("bad input").into())).is_err());
    }

    #[test]
    fn a_pass_is_unexpected_only_where_a_failure_is_known() {
        let example = Example::of_rows(&["a"]);
        for (faults, is_unexpected) in [(faults(), true), (Faults::new(Vec::new()), false)] {
            let (report, _) = faults.conclude(example.row(), None);
            assert_eq!((report.verdict, report.unexpected_pass), (Verdict::Passed, is_unexpected));
        }
    }

    #[test]
    fn a_finding_names_the_innermost_step_and_those_around_it() {
        let fault = named("later", named("inner", Fault::failed("failed")));
        let finding = finding(&fault, Example::of_rows(&["a"]).row());
        assert_eq!(finding.check, "outer > inner (expect)");
    }
}
