//! Namespaces, the order of tests, and what a test sends to the cluster.

use crate::chainsaw_files::{document, tests, trying};
use crate::support::shared;

#[test]
fn each_scenario_and_each_test_of_a_file_is_a_row() {
    let spec = "  scenarios: [{name: passed-a, bindings: [{name: id, value: 1}]}, {name: failed-b, bindings: [{name: id, value: 3}]}]
  cluster: ($values.cluster)
  steps: [try: [assert: {resource: {($test.scenarioId): ($id)}}]]";
    let other = "assert: {resource: {($values): {a: {b: 1, c: '2', d: e}}}}";
    let file = [document("Test", "both", spec), trying("passed-other", other)].join("---\n");
    let outcome = (tests("").file("e2e/t/chainsaw-test.yml", file))
        .file("values.yaml", "cluster: ''\na: {b: 0, d: e}")
        .run_shared(&["e2e", "--values=values.yaml", "--set=a.b=1", "--set-string=a.c=2"]);
    assert_eq!(
        outcome.verdicts_as_named().with_verdict("passed"),
        ["e2e/t/both/passed-a", "e2e/t/passed-other"]
    );
    assert_eq!(outcome.with_verdict("failed"), ["e2e/t/both/failed-b"]);
}

#[test]
fn tests_that_are_not_concurrent_run_first_and_in_order() {
    let project = tests(
        "
a:
  - script: {content: echo a >>../order}
b:
  concurrent: false
  steps: [{try: [script: {content: echo b >>../order}], cleanup: [script: {content: echo B >>../order}]}]
c:
  concurrent: false
  steps: [try: [script: {content: echo c >>../order}]]",
    );
    project.run_shared(&["e2e"]).exits(0);
    assert_eq!(std::fs::read_to_string(project.path("e2e/order")).unwrap(), "b\nB\nc\na\n");
}

#[test]
fn a_namespace_is_deleted_only_by_the_test_that_has_made_it() {
    let cluster = shared();
    cluster.kubectl("create namespace chainsaw-theirs");
    let steps = "  timeouts: {cleanup: 3m}\n  steps: [try: [create: {resource: {CM, metadata: {name: a}}}]]";
    let project = tests(&format!(
        "a:\n  namespace: chainsaw-theirs\n{steps}\nb:\n  namespace: chainsaw-ours\n{steps}
c:\n  namespace: chainsaw-ours\n{steps}\nd:\n  namespace: chainsaw-kept\n  skipDelete: true\n{steps}"
    ));
    assert_eq!(project.run_shared(&["e2e"]).exits(0).with_verdict("passed").len(), 4);
    let namespaces = cluster.kubectl(
        "get namespace chainsaw-theirs chainsaw-ours chainsaw-kept --ignore-not-found -o name",
    );
    assert_eq!(namespaces, "namespace/chainsaw-theirs\nnamespace/chainsaw-kept");
    for (namespace, left) in [("theirs", ""), ("kept", "configmap/a")] {
        assert_eq!(
            cluster
                .kubectl(&format!("get cm a -n chainsaw-{namespace} --ignore-not-found -o name")),
            left
        );
    }
}

#[test]
fn the_namespace_of_a_configuration_is_shared_and_made_from_its_template() {
    let check = "  - assert: {resource: {apiVersion: v1, kind: Namespace, metadata: {name: ($namespace), labels: {a: chainsaw-all}}}}";
    let config =
        "  namespace: chainsaw-all\n  namespaceTemplate: {metadata: {labels: {a: ($namespace)}}}";
    let outcome = (tests(&format!("a:\n{check}\nb:\n{check}")))
        .file("other.yaml", document("Configuration", "c", config))
        .run_shared(&["e2e", "--config", "other.yaml"]);
    assert_eq!(outcome.exits(0).with_verdict("passed"), ["e2e/a", "e2e/b"]);
}

/// Chainsaw pauses for 50 ms before each of these, which gives a controller time to act.
#[test]
fn an_error_does_not_pass_sooner_than_it_could_in_chainsaw() {
    let checks = "  - assert: {resource: {($namespace): ($namespace)}}\n".repeat(19);
    let project =
        tests(&format!("a:\n{checks}  - error: {{resource: {{CM, metadata: {{name: b}}}}}}"));
    let outcome = project.run_shared(&["e2e"]);
    assert!(outcome.exits(0).cases()[0]["seconds"].as_f64().unwrap() >= 1.0, "{outcome}");
}

#[test]
fn an_assertion_does_not_pass_before_a_controller_could_undo_a_write() {
    let step = "  - patch: {resource: {CM, metadata: {name: a}}}\n  - assert: {resource: {CM, metadata: {name: a}}}\n";
    let project = tests(&format!(
        "a:\n  - apply: {{resource: {{CM, metadata: {{name: a}}}}}}\n{}",
        step.repeat(20)
    ));
    let outcome = project.run_shared(&["e2e", "--html", "report.html"]);
    let timeline = outcome.exits(0).cases()[0]["timeline"].as_array().unwrap();
    let steps = Vec::from_iter(timeline.iter().filter(|it| it["lane"] == "step").skip(1));
    assert_eq!(steps.len(), 40);
    for pair in steps.chunks(2) {
        let took = pair[1]["until"].as_f64().unwrap() - pair[0]["at"].as_f64().unwrap();
        assert!(took >= 0.049, "{pair:?}");
    }
    assert!(timeline.iter().any(|it| it["lane"] == "object"), "{timeline:?}");
}

#[test]
fn a_test_that_a_selector_leaves_out_is_reported_as_skipped() {
    let test = |name| trying(name, "script: {content: 'true'}");
    let outcome = (tests("").file("e2e/skipped/chainsaw-test.yaml", test("a")))
        .file("e2e/passed/chainsaw-test.yaml", test("b, labels: {tier: quick}"))
        .run_shared(&["e2e", "--selector", "tier=quick"]);
    outcome.exits(0).verdicts_as_named().says("`--selector` leaves it out");
}

/// Returns the longest time from the end of an assertion to that of the write after it.
fn gap_after(assertion: &str) -> f64 {
    let step = format!(
        "  - assert:\n{assertion}\n  - apply: {{resource: {{CM, metadata: {{name: a}}}}}}\n"
    );
    let project = tests(&format!("a:\n{step}b:\n{step}c:\n{step}"));
    let outcome = project.run_shared(&["e2e", "--html", "report.html"]);
    let gaps = outcome.exits(0).cases().iter().map(|case| {
        let steps = case["timeline"].as_array().unwrap().iter().filter(|it| it["lane"] == "step");
        let ends = Vec::from_iter(steps.map(|step| step["until"].as_f64().unwrap()));
        ends[1] - ends[0]
    });
    // The pause begins just before a timeline notes the end of the wait, which load can delay.
    gaps.fold(0.0, f64::max) + 0.005
}

#[test]
fn a_write_does_not_follow_a_check_of_the_system_sooner_than_in_chainsaw() {
    // This waits for the clock, so it cannot pass at its first look.
    let waiting = "      bindings: [{name: start, value: (time_now_utc())}]
      resource: {\"(contains(['0s', '1s'], time_diff($start, time_now_utc())))\": false}";
    assert!(gap_after(waiting) >= 0.1);
    let at_once =
        "      resource: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}";
    assert!(gap_after(at_once) >= 0.05);
}
