//! Workloads that no host process replaces, on a real control plane with simulated nodes.

use crate::clusters::host;
use crate::support::{Outcome, Project};

pub fn deployment(namespace: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Namespace, metadata: {{name: {namespace}}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: app, namespace: {namespace}}}
spec:
  replicas: 2
  selector: {{matchLabels: {{app: app}}}}
  template:
    metadata: {{labels: {{app: app}}}}
    spec: {{containers: [{{name: app, image: 'app:1'}}]}}
"
    )
}

/// Runs the cases with a Deployment in `namespace`. In them `{PODS` opens a pattern for its pods.
fn run(namespace: &str, cases: &[(&str, &str)], args: &[&str]) -> Outcome {
    let system = format!(
        "name: app
install: [{{manifests: app.yaml}}]
images: ['app:1']
defects: [slow]
processes: [{{name: manager, command: [absent], replaces: {namespace}/app}}]"
    );
    let pods = format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{namespace: {namespace}, labels: {{app: app}}}}"
    );
    let project =
        Project::new().file("system.yaml", system).file("app.yaml", deployment(namespace));
    let project = cases.iter().fold(project, |project, (name, text)| {
        project.file(&format!("s/{name}.case.yaml"), text.replace("{PODS", &pods))
    });
    let kubeconfig = host().kubeconfig.to_str().unwrap();
    project.run(&[&["s", "--system", "system.yaml", "--kubeconfig", kubeconfig], args].concat())
}

#[test]
#[ignore = "slow"]
fn a_restart_replaces_every_pod_and_a_log_that_cannot_be_read_is_no_pass() {
    let restart = r#"
steps:
  - expect: {PODS, spec: {containers: [{name: app, env: [{name: SEAWORTHY_DEFECT, value: slow}]}]}}
    count: 2
    as: old
  - restart: manager
  - run: kubectl get pods --namespace restarted --output name > now; test $(wc -l < now) = 2
  - run: "! grep -e ${{ old[0].metadata.name }} -e ${{ old[1].metadata.name }} now"
"#;
    let quiet = "invariants: [{never: {log: panic}}]\nsteps: [{run: 'true'}]";
    let outcome =
        run("restarted", &[("restart", restart), ("quiet", quiet)], &["--defect", "slow"]);
    assert_eq!(outcome.with_verdict("passed"), ["s/restart"], "{outcome}");
    assert_eq!(outcome.with_verdict("inconclusive"), ["s/quiet"]);
    outcome.exits(3).says("its pods are simulated");
}

#[test]
#[ignore = "slow"]
fn a_container_that_exits_unasked_fails_the_case() {
    let crash = "
timeout: 2m
steps:
  - run: kubectl annotate pods --namespace crashed --all seaworthy.dev/pod-outcome=failed
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: never-made}}
";
    run("crashed", &[("crash", crash)], &[]).exits(1).says("`manager` died: container app of pod");
}
