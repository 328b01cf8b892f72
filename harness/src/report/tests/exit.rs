//! The exit code and the headline, of plain runs and of control runs.

use super::*;
use crate::report::{Lane, Moment};
use crate::support::error::{Error, Exit, InputError};
use Verdict::*;

fn subsets<T: Copy>(all: &[T]) -> impl Iterator<Item = Vec<T>> {
    (0..1_u32 << all.len()).map(move |mask| {
        (0..all.len()).filter(|index| mask >> index & 1 == 1).map(|index| all[index]).collect()
    })
}

/// Returns a report for each set of verdicts together with each set of problems.
fn every_mix() -> impl Iterator<Item = (Vec<Verdict>, Vec<ProblemKind>, Report)> {
    subsets(&VERDICTS).flat_map(|verdicts| {
        subsets(&PROBLEMS).map(move |problems| {
            let rows = Vec::from_iter(verdicts.iter().map(|verdict| (verdict.word(), *verdict)));
            let report = problems.iter().copied().fold(report(&rows), with_problem);
            (verdicts.clone(), problems, report)
        })
    })
}

/// Of several exit codes, 1 wins over 2, 2 over 3, and 3 over 0.
fn strongest(codes: &[u8]) -> u8 {
    [1, 2, 3].into_iter().find(|code| codes.contains(code)).unwrap_or(0)
}

#[test]
fn every_mix_of_verdicts_and_problems_gives_the_documented_exit_code() {
    for (verdicts, problems, report) in every_mix() {
        let mut codes = vec![if verdicts.contains(&Passed) { 0 } else { 3 }];
        codes.extend(verdicts.iter().map(|verdict| match verdict {
            Passed | Skipped | KnownFailure => 0,
            Failed => 1,
            Inconclusive => 3,
        }));
        codes.extend(problems.iter().map(|kind| match kind {
            ProblemKind::Webhook => 1,
            ProblemKind::Input => 2,
            _ => 3,
        }));
        let expected = strongest(&codes);
        let found = (report.exit() as u8, report.exit_code);
        assert_eq!(found, (expected, expected), "{verdicts:?} with {problems:?}");
        assert_eq!(report.headline().starts_with("ok:"), expected == 0, "{}", report.headline());
    }
}

#[test]
fn junit_shows_a_failure_or_an_error_exactly_when_the_run_is_no_pass() {
    for (verdicts, problems, plain) in every_mix().filter(|(_, problems, _)| problems.len() < 2) {
        let certified = certified(plain.clone(), &[profile(&["passed", "known-failure"], &[])]);
        for report in [control(plain.clone()), certified, plain] {
            let xml = String::from_utf8(report.junit().unwrap()).unwrap();
            let is_red = xml.contains("<failure") || xml.contains("<error");
            assert_eq!(is_red, report.exit() != Exit::Passed, "{verdicts:?} {problems:?}\n{xml}");
        }
    }
}

#[test]
fn a_control_run_fails_on_any_pass_and_passes_only_if_a_row_failed_cleanly() {
    for (verdicts, problems, report) in every_mix() {
        let failed = verdicts.contains(&Failed) || verdicts.contains(&KnownFailure);
        let mut codes = vec![u8::from(verdicts.contains(&Passed)), if failed { 0 } else { 3 }];
        codes.extend(problems.iter().map(|kind| if *kind == ProblemKind::Input { 2 } else { 3 }));
        assert_eq!(control(report).exit_code, strongest(&codes), "{verdicts:?} with {problems:?}");
    }
}

#[test]
fn an_inconclusive_row_counts_in_a_control_run_only_if_it_reached_a_step() {
    let exit = |lane| {
        let mut report = control(report(&[("a", Inconclusive)]));
        report.cases[0].timeline.push(Moment::new(lane, "subject", 0.0, "text"));
        report.exit()
    };
    assert_eq!([Lane::Step, Lane::Event].map(exit), [Exit::Passed, Exit::NoJudgement]);
}

#[test]
fn a_control_run_that_left_a_row_unstarted_gives_no_judgement() {
    let mut report = control(report(&[("a", Failed), ("b", Inconclusive)]));
    assert_eq!(report.exit(), Exit::Passed);
    report.cases[1].namespace = None;
    assert_eq!(report.exit(), Exit::NoJudgement);
}

#[test]
fn a_control_run_names_each_passing_row_once_and_has_no_troubles() {
    let rows = [("a", Passed), ("a", Passed), ("b", Failed)];
    assert_eq!(Vec::from_iter(report(&rows).troubles().map(|case| &case.id)), ["b"]);
    let report = control(report(&rows));
    assert_eq!(report.conclusions(), ["passes without the system: a"]);
    assert_eq!(report.troubles().count(), 0);
    assert_has(&report.headline(), "control run FAILED");
}

#[test]
fn a_refused_run_exits_as_its_error_does() {
    let errors = [
        Error::Unanswered("late".into()),
        InputError::new("wrong").into(),
        Error::Setup("broken".into()),
    ];
    assert_eq!(errors.map(|error| Report::refused(error).exit_code), [1, 2, 3]);
}

#[test]
fn the_headline_gives_the_outcome_and_qualifies_doubtful_passes() {
    let mut doubtful = report(&[("a", Passed), ("b", Passed), ("c", KnownFailure)]);
    doubtful.cases[0].flaky = true;
    doubtful.cases[1].remarks.push("a remark".into());
    let unclean = with_problem(report(&[("a", Passed)]), ProblemKind::Cleanup);
    for (report, headline) in [
        (doubtful, "ok: 2 passed (1 flaky, 1 with remarks), 0 failed, 1 known-failure"),
        (unclean, "NOT CLEAN: 1 passed, 0 failed"),
        (report(&[("a", Failed)]), "FAILED: 0 passed, 1 failed"),
        (report(&[("a", Inconclusive)]), "NO JUDGEMENT: 0 passed, 0 failed, 1 inconclusive"),
        (report(&[]), "NO JUDGEMENT, since no case passed: 0 passed, 0 failed"),
    ] {
        assert_eq!(report.headline(), format!("{headline} in 0.0s"));
    }
}
