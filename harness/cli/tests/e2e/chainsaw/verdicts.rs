//! Each test of one table gets the verdict that Chainsaw gives it.

use serde_json::Value;

use crate::chainsaw_files::{document, tests};
use crate::support::{Project, shared};

const CONFIG: &str = "apiVersion: chainsaw.kyverno.io/v1alpha2
kind: Configuration
metadata: {name: c}
spec:
  timeouts: {apply: 1m, assert: 1s, error: 1s, exec: 1m, cleanup: 3m}
  discovery: {excludeTestRegex: chainsaw/by-name$}
  execution: {forceTerminationGracePeriod: 1s, parallel: 4}
  namespace: {fastDelete: true}";

fn project() -> Project {
    let map = |name| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, labels: {{k: {name}}}}}, data: {{k: {name}}}}}"
        )
    };
    let template = "  bindings: [{name: name, value: default}, {name: text, value: default}]
  try: [apply: {resource: {CM, metadata: {name: ($name)}, data: {k: ($text)}}}]";
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {app: a}},
  spec: {activeDeadlineSeconds: 600, containers: [{name: a, image: a}, {name: b, image: b}]}}";
    (tests(include_str!("verdicts.yaml")).file(".chainsaw.yaml", CONFIG))
        .file("e2e/pod.yaml", format!("---\n{pod}"))
        .file("e2e/map-1.yaml", format!("---\n{}", map("a")))
        .file("e2e/map-2.yaml", format!("apiVersion: v1\nkind: List\nitems: [{}]", map("b")))
        .file("e2e/make.yaml", document("StepTemplate", "make", template))
        .file("e2e/passed-numbered/01-a.yaml", format!("---\n{}", map("a")))
        .file("e2e/passed-numbered/01-assert.yaml", format!("---\n{}", map("a")))
        .file("e2e/passed-numbered/01-errors.yaml", format!("---\n{}", map("b")))
        .file("e2e/failed-numbered/01-assert.yaml", format!("---\n{}", map("a")))
}

#[test]
fn each_test_gets_the_verdict_in_its_name() {
    let outcome = project().run_shared(&["e2e", "--set", "word=w"]);
    (outcome.exits(1).verdicts_as_named())
        .says("e2e/failed-order-of-a-list/chainsaw-test.yaml:8: step #1 (assert)")
        .says("spec.containers[0].name")
        .says("e2e/map-2.yaml:3: step #1 (assert)")
        .says("there is no binding `$nope`")
        .says("`apply ConfigMap a` was accepted, against its `expect`")
        .says("rerun: seaworthy run e2e --filter e2e/failed-get")
        .says("--set 'word=w'");
    assert_eq!(outcome.cases().len(), 62, "{outcome}");
}

#[test]
#[ignore = "needs Chainsaw itself, at the path in CHAINSAW"]
fn peer_gives_the_same_verdicts() {
    let (project, peer) = (project(), std::env::var("CHAINSAW").unwrap());
    let run = duct::cmd!(peer, "test", "e2e", "--set", "word=w", "--report-format", "JSON");
    let run = run.dir(project.path("")).env("KUBECONFIG", &shared().kubeconfig).unchecked();
    let output = run.stderr_to_stdout().read().unwrap();
    let report = std::fs::read(project.path("chainsaw-report.json")).expect(&output);
    let report: Value = serde_json::from_slice(&report).unwrap();
    assert_eq!(report["tests"].as_array().unwrap().len(), 59);
    // Its report has a test as passed if only its `finally` or its `cleanup` has failed.
    let mut ends = output
        .lines()
        .filter_map(|line| line.trim().strip_prefix("--- ")?.split_once(": chainsaw/"));
    let other = ends.find(|(end, name)| !name.starts_with(&end.to_lowercase()));
    assert_eq!(other, None, "{output}");
    assert_eq!(output.matches(": chainsaw/").count(), 59, "{output}");
}
