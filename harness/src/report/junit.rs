//! JUnit XML.

use std::time::Duration;

use indexmap::IndexMap;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestRerun, TestSuite};

use super::{CaseReport, Report, Verdict, plain};
use crate::Exit;

impl Report {
    pub(super) fn junit(&self) -> std::io::Result<Vec<u8>> {
        let mut suites: IndexMap<&str, TestSuite> = IndexMap::new();
        for case in &self.cases {
            let suite = case.id.split('/').next().unwrap_or_default();
            suites
                .entry(suite)
                .or_insert_with(|| TestSuite::new(text(suite)))
                .add_test_case(test_case(case, suite));
        }
        // A CI system sees only test cases, so whatever else spoils a run must be one.
        let mut own = TestSuite::new("seaworthy");
        let mut problems: Vec<String> = self.problems().collect();
        if problems.is_empty()
            && self.exit() != Exit::Passed
            && self.count(Verdict::Failed) + self.count(Verdict::Inconclusive) == 0
        {
            problems.push(match &self.certificate {
                Some(it) => [vec![it.result.to_string()], self.conclusions()].concat().join("\n"),
                None => "no case passed".to_owned(),
            });
        }
        for (problem, number) in problems.iter().zip(1..) {
            let mut case = TestCase::new(
                format!("problem {number}"),
                trouble(NonSuccessKind::Error, problem, problem),
            );
            case.set_classname("seaworthy");
            own.add_test_case(case);
        }
        let mut report = quick_junit::Report::new("seaworthy");
        report.set_time(Duration::from_secs_f64(self.seconds));
        report.add_test_suites(suites.into_values().chain((own.tests > 0).then_some(own)));
        let mut xml = Vec::new();
        report.serialize(&mut xml).map_err(std::io::Error::other)?;
        Ok(xml)
    }
}

fn test_case(case: &CaseReport, suite: &str) -> TestCase {
    let reason = case.reason.as_deref().unwrap_or_default();
    let message = case.finding.as_ref().map_or(reason, |finding| &finding.message);
    let screen = case
        .finding
        .as_ref()
        .map_or_else(|| reason.to_owned(), |finding| finding.screen(case.namespace.as_deref()));
    let status = match case.verdict {
        Verdict::Passed if case.flaky => {
            let mut failure = TestRerun::new(NonSuccessKind::Failure);
            failure.set_message(first_line(message)).set_description(text(&screen));
            TestCaseStatus::Success { flaky_runs: vec![failure] }
        }
        Verdict::Passed => TestCaseStatus::success(),
        Verdict::Failed => trouble(NonSuccessKind::Failure, message, &screen),
        Verdict::Inconclusive => trouble(NonSuccessKind::Error, message, &screen),
        Verdict::Skipped | Verdict::KnownFailure => {
            let mut status = TestCaseStatus::skipped();
            status.set_message(text(&format!("{}: {reason}", case.verdict.word())));
            status
        }
    };
    let mut test = TestCase::new(text(&case.title()), status);
    test.set_classname(text(suite)).set_time(Duration::from_secs_f64(case.seconds));
    test
}

fn trouble(kind: NonSuccessKind, message: &str, description: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(first_line(message)).set_description(text(description));
    status
}

fn first_line(message: &str) -> String {
    text(message.lines().next().unwrap_or_default())
}

/// Beside control characters, XML cannot hold these two.
fn text(text: &str) -> String {
    plain(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
