use clap::{Args, FromArgMatches};

use super::*;
use crate::plan::example::Example;
use crate::report::Finding;
use crate::support::error::Exit;

fn recorder(example: &Example, flags: &[&str]) -> Recorder {
    let command = RunOptions::augment_args(clap::Command::new("run").no_binary_name(true));
    let options = RunOptions::from_arg_matches(&command.get_matches_from(flags)).unwrap();
    let rerun = Box::new(|row: &Row| format!("again {}", row.id));
    let reporting = Reporting { observer: Box::new(|_| {}), rerun, lists_files: false };
    Recorder::new(&example.plan, &options, &Progress::hidden(), reporting)
}

fn finish(recorder: &Recorder, row: &Row, repetition: usize, verdict: Verdict) {
    let finding = (verdict == Verdict::Failed).then(|| Box::new(Finding::default()));
    recorder
        .finished(row, CaseReport { finding, ..CaseReport::unrun(row, repetition, verdict, "") });
}

#[test]
fn the_report_has_the_plans_order_and_a_row_that_never_ran_is_no_pass() {
    let example = Example::of_rows(&["a", "b"]);
    let (recorder, rows) = (recorder(&example, &["--repeat=2"]), &example.plan.suites[0].cases);
    for (row, repetition) in [(1, 2), (1, 1), (0, 1)] {
        finish(&recorder, &rows[row], repetition, Verdict::Passed);
    }
    let report = recorder.close(&example.plan);
    let reported: Vec<_> =
        report.cases.iter().map(|it| (&*it.id, it.repetition, it.verdict)).collect();
    let (passed, unrun) = (Verdict::Passed, Verdict::Inconclusive);
    let expected =
        [("s/c/a", 1, passed), ("s/c/a", 2, unrun), ("s/c/b", 1, passed), ("s/c/b", 2, passed)];
    assert_eq!(reported, expected);
    assert_eq!(report.exit(), Exit::NoJudgement);
}

#[test]
fn an_interrupt_spoils_a_run_whose_rows_have_all_passed() {
    let example = Example::of_rows(&["a"]);
    let recorder = recorder(&example, &[]);
    finish(&recorder, example.row(), 1, Verdict::Passed);
    assert_eq!(recorder.close(&example.plan).exit(), Exit::Passed);
    recorder.interrupt.cancel();
    assert_eq!(recorder.close(&example.plan).exit(), Exit::NoJudgement);
}

#[test]
fn a_kept_failure_says_how_to_run_it_again_and_is_named_by_the_rows_that_it_stopped() {
    let example = Example::of_rows(&["a", "b"]);
    let recorder = recorder(&example, &["--keep"]);
    finish(&recorder, example.row(), 1, Verdict::Failed);
    recorder.keep();
    assert!(recorder.is_over());
    let cases = recorder.close(&example.plan).cases;
    assert_eq!(cases[0].finding.as_ref().unwrap().rerun, "again s/c/a");
    assert!(cases[1].reason.as_ref().unwrap().ends_with("the first failure, which was s/c/a"));
}
