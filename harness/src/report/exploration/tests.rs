use serde_json::{Value, json};

use crate::report::Report;
use crate::support::error::Exit;

/// The report of a search of the case `s/a`, with these plans and a finding for each signature.
fn report(plans: &[(&str, &str)], signatures: &[&str]) -> Report {
    let case = |id: &str, verdict| json!({"id": id, "verdict": verdict, "seconds": 1, "repetition": 1, "namespace": "n"});
    let ids = (1..=signatures.len()).map(|number| format!("s/a/finding-{number}"));
    let findings = ids
        .clone()
        .zip(signatures)
        .map(|(id, it)| json!({"id": id, "symptom": "check", "plans": [it], "signature": it}));
    let plans = plans.iter().map(|(plan, it)| json!({"case": "s/a", "plan": plan, "outcome": it}));
    let mut report = json!(Report::begin());
    report["cases"] = ids.map(|id| case(&id, "failed")).chain([case("s/a", "passed")]).collect();
    report["exploration"] = json!({
        "seed": 0, "tried": 0, "notTried": 0, "left": 0, "secondsAPlan": 0, "unconfirmed": [],
        "subject": "s",
        "findings": Value::from_iter(findings), "plans": Value::from_iter(plans),
    });
    let mut report: Report = serde_json::from_value(report).unwrap();
    report.exploration.as_mut().unwrap().sum_up();
    report
}

fn joined(mut first: Report, second: Report) -> Report {
    first.absorb_search(second.exploration.unwrap(), second.cases);
    first.close_search();
    first
}

#[test]
fn a_search_is_plainly_ok_only_if_every_plan_is_known() {
    assert!(report(&[("a", "passed"), ("b", "equivalent")], &[]).headline().starts_with("ok: "));
    for outcome in ["not-judged", "not-triggered", "left", "not-selected", "other-shard"] {
        let partial = report(&[("a", "passed"), ("b", outcome)], &[]);
        assert!(partial.headline().starts_with("ok for 1 of 2 plans: "), "{outcome}");
        assert_eq!(partial.exit(), Exit::Passed);
        assert_eq!(report(&[("b", outcome)], &[]).exit(), Exit::NoJudgement);
    }
    let summary = report(&[("a", "passed"), ("b", "not-triggered")], &[]).summary();
    assert!(summary.contains("not tried: b, in s/a: that request or event did not come"));
}

#[test]
fn shards_give_each_plan_and_each_finding_once() {
    let first = report(&[("a", "failed"), ("b", "other-shard"), ("c", "other-shard")], &["x"]);
    let whole = joined(first, report(&[("a", "other-shard"), ("b", "failed")], &["y", "x"]));
    let ids: Vec<_> = whole.cases.iter().map(|case| &*case.id).collect();
    assert_eq!(ids, ["s/a/finding-1", "s/a", "s/a/finding-2"]);
    let search = whole.exploration.unwrap();
    assert_eq!((search.tried, search.left), (2, 1));
    assert_eq!(Vec::from_iter(search.findings.iter().map(|it| it.plans.join(""))), ["xx", "y"]);
}

#[test]
fn a_case_that_fails_undisturbed_in_one_shard_fails_in_the_whole() {
    let mut failed = report(&[], &[]);
    failed.cases[0].verdict = crate::report::Verdict::Failed;
    assert_eq!(joined(report(&[("a", "passed")], &[]), failed.clone()).exit(), Exit::Failed);
    assert_eq!(joined(failed, report(&[("a", "passed")], &[])).exit(), Exit::Failed);
}
