//! How a certificate's results follow from the verdicts.

use super::*;
use crate::report::certificate::Conformance::{self, *};
use Verdict::*;

fn outcome(report: &Report) -> (Conformance, u8) {
    (report.certificate.as_ref().unwrap().result, report.exit_code)
}

/// Certifies the rows against one profile that requires `a` and `b`.
fn requiring_both(rows: &[(&str, Verdict)]) -> Report {
    certified(report(rows), &[profile(&["a", "b"], &[])])
}

#[test]
fn only_a_pass_of_every_required_case_conforms() {
    for (verdict, expected) in [
        (Passed, (Conformant, 0)),
        (Failed, (NotConformant, 1)),
        (KnownFailure, (NotConformant, 1)),
        (Skipped, (Incomplete, 3)),
        (Inconclusive, (Incomplete, 3)),
    ] {
        assert_eq!(outcome(&requiring_both(&[("a", Passed), ("b", verdict)])), expected);
    }
}

#[test]
fn a_required_case_that_was_not_selected_leaves_it_incomplete_unless_another_failed() {
    let partial = requiring_both(&[("a", Passed), ("other", Passed)]);
    assert_eq!(outcome(&partial), (Incomplete, 3));
    assert_eq!(partial.conclusions(), ["s: incomplete (2 cases required, 1 of them not selected)"]);
    assert_eq!(outcome(&requiring_both(&[("a", KnownFailure)])), (NotConformant, 1));
}

#[test]
fn the_worst_repetition_counts_wherever_it_stands() {
    for (bad, expected) in [(Skipped, (Incomplete, 3)), (KnownFailure, (NotConformant, 1))] {
        for [first, second] in [[Passed, bad], [bad, Passed]] {
            let report = requiring_both(&[("a", Passed), ("b", first), ("b", second)]);
            assert_eq!(outcome(&report), expected);
        }
    }
}

#[test]
fn a_pass_on_a_retry_does_not_conform() {
    let mut report = requiring_both(&[("a", Passed), ("b", Passed)]);
    report.cases[1].flaky = true;
    report.settle();
    assert_eq!(outcome(&report), (NotConformant, 1));
}

#[test]
fn any_problem_takes_conformance_away() {
    for kind in PROBLEMS {
        let expected = match kind {
            ProblemKind::Webhook => (NotConformant, 1),
            ProblemKind::Input => (Incomplete, 2),
            _ => (Incomplete, 3),
        };
        let report = with_problem(requiring_both(&[("a", Passed), ("b", Passed)]), kind);
        assert_eq!(outcome(&report), expected, "{kind:?}");
    }
}

#[test]
fn a_certificate_that_requires_nothing_is_incomplete() {
    for profiles in [&[][..], &[profile(&[], &[])]] {
        assert_eq!(outcome(&certified(report(&[("a", Passed)]), profiles)), (Incomplete, 3));
    }
}

#[test]
fn of_the_features_without_cases_only_a_claimed_one_leaves_it_incomplete() {
    for (level, of_feature, expected) in [
        (Level::Claimed, Some(Incomplete), Incomplete),
        (Level::Core, None, Conformant),
        (Level::Unclaimed, None, Conformant),
    ] {
        let report = certified(report(&[("a", Passed)]), &[profile(&["a"], &[("f", level, &[])])]);
        let certificate = report.certificate.unwrap();
        let found = (certificate.profiles[0].features[0].result, certificate.result);
        assert_eq!(found, (of_feature, expected), "{level:?}");
    }
}

#[test]
fn each_profile_and_feature_has_its_own_result_and_the_worst_decides() {
    let features = [("x", Level::Core, &["b"][..]), ("y", Level::Claimed, &["c"])];
    let profiles = [profile(&["a"], &[]), profile(&["b", "c"], &features)];
    let report = certified(report(&[("a", Passed), ("b", Passed), ("c", Failed)]), &profiles);
    assert_eq!(outcome(&report), (NotConformant, 1));
    assert_eq!(
        report.conclusions(),
        [
            "s: conformant (1 cases required)",
            "s: not-conformant (2 cases required)",
            "  x (core): conformant",
            "  y (claimed): not-conformant",
        ]
    );
}

#[test]
fn dropping_a_claim_excuses_the_cases_that_need_it_and_no_others() {
    let claimed = |name, cases: &'static [&str]| (name, Level::Claimed, cases);
    let core = ("core", Level::Core, &["a"][..]);
    let all = profile(
        &["a", "x", "xy", "y"],
        &[core, claimed("x", &["x", "xy"]), claimed("y", &["xy", "y"])],
    );
    assert_eq!(all.claiming(&["x", "y"]), all);
    let only_x = profile(&["a", "x"], &[core, claimed("x", &["x"]), ("y", Level::Unclaimed, &[])]);
    assert_eq!(all.claiming(&["x"]), only_x);
}

#[test]
fn the_number_of_repetitions_is_the_least_that_any_command_asked_for() {
    for (command, expected) in [
        ("seaworthy certify s", None),
        ("seaworthy certify s --repeat 3", Some(3)),
        ("seaworthy certify 'a --repeat 9' --repeat=3", Some(3)),
        ("seaworthy certify --repeat 3\nseaworthy certify --repeat 2", Some(2)),
        ("seaworthy certify --repeat 3\nseaworthy certify", None),
    ] {
        assert_eq!(Certificate::blank(Vec::new(), command.into()).repeat(), expected, "{command}");
    }
}
