//! Tests of the suites: each defect fails the rows that it should, and no others.

use crate::support::{Outcome, Project};

fn with_defect(suite: &str, defect: &str) -> Outcome {
    let outcome = Project::new().run(&[suite, "--defect", defect]);
    assert!(outcome.exits(1).with_verdict("inconclusive").is_empty(), "{outcome}");
    outcome
}

#[track_caller]
fn assert_rows(outcome: &Outcome, verdict: &str, rows: &[&str]) {
    let ids = outcome.with_verdict(verdict);
    let ids: Vec<_> = ids.iter().map(|id| id.split_once('/').unwrap().1).collect();
    assert_eq!(ids, rows, "\n{outcome}");
}

#[test]
#[ignore = "slow: runs a whole suite on a planted defect"]
fn a_wrong_daemon_set_name_spares_only_jindo_and_pods_that_need_no_sidecar() {
    let spared = [
        "denied/no-claim",
        "denied/no-runtime",
        "denied/not-bound",
        "options/jindo-cache-dir",
        "options/jindo-no-wait",
        "options/jindo-own-host-path",
        "options/jindo-unprivileged",
        "ordinary-claim/alone",
        "sidecar/jindo",
        "untouched/already-done",
        "untouched/label-false",
        "untouched/no-label",
        "untouched/opted-out",
    ];
    assert_rows(&with_defect("serverless-fuse", "fuse-daemonset-name"), "passed", &spared);
}

#[test]
#[ignore = "slow: runs a whole suite on a planted defect"]
fn a_webhook_that_is_ready_too_early_is_caught() {
    let outcome = with_defect("webhook-readiness", "webhook-ready-too-early");
    assert_rows(&outcome, "failed", &["ready-is-serving"]);
}

#[test]
#[ignore = "slow: runs a whole suite on a planted defect"]
fn the_pod_template_race_is_caught() {
    let outcome = with_defect("podtemplate-timing", "podtemplate-race");
    assert_rows(&outcome, "failed", &["late-template/write-held-quietly"]);
}

#[test]
#[ignore = "slow: runs a whole suite on a planted defect"]
fn ignoring_the_missing_template_hangs_every_job_that_comes_before_it() {
    let rows = [
        "late-template/watch-held",
        "late-template/write-held",
        "late-template/write-held-quietly",
        "lists/repeated-template-late",
        "lost-template/server-error",
    ];
    assert_rows(&with_defect("podtemplate-timing", "podtemplate-miss-ignored"), "failed", &rows);
}

#[test]
#[ignore = "slow: runs a whole suite on a planted defect"]
fn a_stale_driver_is_caught() {
    let rows =
        ["driver-removed/refused", "full-driver-removed/refused", "one-of-two-removed/refused"];
    assert_rows(&with_defect("csi-status", "csi-stale-driver"), "failed", &rows);
}

#[test]
#[ignore = "slow: runs a whole suite on a planted defect"]
fn a_leaked_consumer_is_caught() {
    let rows = [
        "appwrapper/holder-completes",
        "appwrapper/holder-deleted",
        "appwrapper/preempted",
        "appwrapper/quota-raised",
        "appwrapper/refused-again",
    ];
    assert_rows(&with_defect("quota-backoff", "quota-consumer-leak"), "failed", &rows);
}
