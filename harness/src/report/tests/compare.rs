//! Which changes between two reports count as worse or better.

use super::*;
use crate::report::SuiteReport;
use crate::support::error::Exit;
use Verdict::*;

/// Compares every pair of outcomes of one row. There is a line for each older outcome and a column
/// for each newer one, in the order of [`VERDICTS`] and then absent. `W` is worse and `B` better.
fn table(adapt: fn(Report) -> Report) -> Vec<String> {
    let rows = VERDICTS.into_iter().map(|verdict| vec![("a", verdict)]).chain([Vec::new()]);
    let reports = Vec::from_iter(rows.map(|rows| adapt(report(&rows))));
    let cell = |older: &Report, newer| {
        let audit = older.compare(newer).unwrap();
        match (audit.exit, audit.lines.last().unwrap().as_str()) {
            (Exit::Failed, "1 worse, 0 better") => 'W',
            (Exit::Passed, "0 worse, 1 better") => 'B',
            (Exit::Passed, "0 worse, 0 better") => '.',
            other => panic!("{other:?}"),
        }
    };
    reports.iter().map(|older| reports.iter().map(|newer| cell(older, newer)).collect()).collect()
}

#[test]
fn a_lost_pass_and_a_new_failure_are_worse() {
    assert_eq!(table(|it| it), [".WWWWW", "B.....", "BW....", "BW....", "BW....", "BW...."]);
}

#[test]
fn between_control_runs_a_new_pass_is_worse() {
    assert_eq!(table(control), [".B....", "W.....", "W.....", "W.....", "W.....", "W....."]);
}

#[test]
fn a_row_is_compared_by_its_worst_repetition() {
    for [first, second] in [[Passed, Failed], [Failed, Passed]] {
        let mixed = report(&[("a", first), ("a", second)]);
        let audit = report(&[("a", Passed)]).compare(&mixed).unwrap();
        assert_eq!(audit.lines, ["a: passed -> failed", "1 worse, 0 better"]);
        let audit = control(report(&[("a", Failed)])).compare(&control(mixed)).unwrap();
        assert_eq!(audit.lines[1..], ["a: failed -> passed", "1 worse, 0 better"]);
    }
}

#[test]
fn a_row_that_got_better_does_not_make_up_for_one_that_got_worse() {
    let older = report(&[("a", Passed), ("b", Failed)]);
    let audit = older.compare(&report(&[("a", Failed), ("b", Passed)])).unwrap();
    assert_eq!(audit.exit, Exit::Failed);
}

#[test]
fn a_control_run_is_not_compared_with_a_plain_one() {
    let (plain, control) = (report(&[]), control(report(&[])));
    assert_has(&plain.compare(&control).unwrap_err().message, "the newer report is of a control");
    assert_has(&control.compare(&plain).unwrap_err().message, "the older report is of a control");
}

#[test]
fn a_changed_suite_or_claim_is_listed_but_is_not_worse() {
    let made = |digest: &str, level| {
        let profile = profile(&["a"], &[("f", level, &["a"])]);
        let mut report = certified(report(&[("a", Passed)]), &[profile]);
        report.suites.push(SuiteReport { name: "s".into(), digest: digest.into(), contents: None });
        report
    };
    let audit = made("1", Level::Claimed).compare(&made("2", Level::Unclaimed)).unwrap();
    assert_eq!(audit.lines, ["- claim s/f", "- suite s 1", "+ suite s 2", "0 worse, 0 better"]);
    assert_eq!(audit.exit, Exit::Passed);
}
