//! The report as JUnit XML.

use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexMap;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestRerun, TestSuite};

use super::control::PASSES_ALL_THE_SAME;
use super::{CaseReport, Report, Verdict, printable};
use crate::support::error::Exit;

impl Report {
    pub(super) fn junit(&self) -> std::io::Result<Vec<u8>> {
        let mut suites: IndexMap<&str, TestSuite> = IndexMap::new();
        for case in &self.cases {
            let suite = case.id.split('/').next().unwrap_or_default();
            suites
                .entry(suite)
                .or_insert_with(|| TestSuite::new(text(suite)))
                .add_test_case(test_case(case, suite, self.without_system));
        }
        // A CI system sees only test cases, so any other reason why a run is no pass must be
        // written as a test case too.
        let mut own = TestSuite::new("seaworthy");
        let mut problems: Vec<String> = self.problems().collect();
        let shows_why = suites.values().any(|suite| suite.failures + suite.errors > 0);
        if problems.is_empty() && self.exit() != Exit::Passed && !shows_why {
            problems.push(match &self.certificate {
                Some(it) => [vec![it.result.to_string()], self.conclusions()].concat().join("\n"),
                None if self.without_system => "no row ran".to_owned(),
                None => "no case passed".to_owned(),
            });
        }
        for (problem, number) in problems.iter().zip(1..) {
            let mut case = TestCase::new(
                format!("problem {number}"),
                non_success(NonSuccessKind::Error, problem, problem),
            );
            case.set_classname("seaworthy");
            own.add_test_case(case);
        }
        let name = if self.without_system { "seaworthy --without-system" } else { "seaworthy" };
        let mut report = quick_junit::Report::new(name);
        for suite in suites.values_mut().filter(|_| self.without_system) {
            suite.add_property(("withoutSystem", "true"));
        }
        for (name, suite) in &mut suites {
            let own = self.cases.iter().filter(|case| case.id.split('/').next() == Some(name));
            let systems: BTreeSet<_> = own.flat_map(|case| &case.system).collect();
            let parts = self.simulated.iter().filter(|it| systems.contains(&it.system));
            let lines: Vec<_> = parts.map(|part| text(&part.to_string())).collect();
            suite.add_properties(lines.iter().map(|line| ("simulated", line.as_str())));
            if !lines.is_empty() {
                suite.set_system_out(lines.join("\n"));
            }
        }
        report.set_time(Duration::from_secs_f64(self.seconds));
        report.add_test_suites(suites.into_values().chain((own.tests > 0).then_some(own)));
        let mut xml = Vec::new();
        report.serialize(&mut xml).map_err(std::io::Error::other)?;
        Ok(xml)
    }
}

fn test_case(case: &CaseReport, suite: &str, is_control: bool) -> TestCase {
    let reason = case.reason.as_deref().unwrap_or_default();
    let message = case.finding.as_ref().map_or(reason, |finding| &finding.message);
    let screen = case
        .finding
        .as_ref()
        .map_or_else(|| reason.to_owned(), |finding| finding.screen(case.namespace.as_deref()));
    let mut output: Vec<_> =
        case.remarks.iter().map(|remark| format!("remark: {remark}")).collect();
    let status = match case.verdict {
        Verdict::Passed if is_control => {
            non_success(NonSuccessKind::Failure, PASSES_ALL_THE_SAME, PASSES_ALL_THE_SAME)
        }
        _ if is_control && case.finding.is_some() => {
            output = vec![case.in_control_run().to_string()];
            TestCaseStatus::success()
        }
        Verdict::Passed if case.flaky => {
            let mut failure = TestRerun::new(NonSuccessKind::Failure);
            failure.set_message(first_line(message)).set_description(text(&screen));
            TestCaseStatus::Success { flaky_runs: vec![failure] }
        }
        Verdict::Passed => TestCaseStatus::success(),
        Verdict::Failed => non_success(NonSuccessKind::Failure, message, &screen),
        Verdict::Inconclusive => non_success(NonSuccessKind::Error, message, &screen),
        Verdict::Skipped | Verdict::KnownFailure => {
            let mut status = TestCaseStatus::skipped();
            status.set_message(text(&format!("{}: {reason}", case.verdict.word())));
            status
        }
    };
    let mut test = TestCase::new(text(&case.title()), status);
    test.set_classname(text(suite)).set_time(Duration::from_secs_f64(case.seconds));
    if !output.is_empty() {
        test.set_system_out(text(&output.join("\n")));
    }
    test
}

fn non_success(kind: NonSuccessKind, message: &str, description: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(first_line(message)).set_description(text(description));
    status
}

fn first_line(message: &str) -> String {
    text(message.lines().next().unwrap_or_default())
}

/// Escapes control characters, and replaces the two other characters that XML cannot hold.
fn text(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
