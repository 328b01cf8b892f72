//! A slow or sick cluster: the timeout scale, the control plane's health, and warning events.

use std::fs;

use serde_json::json;

use crate::cases::{case, project, table};
use crate::kind::FakeKind;
use crate::support::{Kept, Outcome};

const NEVER: &str = "{expect: {CM, metadata: {name: never-made}}, timeout: 100ms}";

#[test]
fn the_scale_lengthens_a_timeout_and_is_in_the_command_that_repeats_the_row() {
    let slow = project(&format!("steps: [{NEVER}]"));
    slow.run_shared(&["s"]).exits(1).says("100ms").never_says("--timeout-scale");
    let scaled = slow.run(&["s", "--timeout-scale=2.5", "--deploy-timeout=7m"]);
    scaled.exits(1).says("250ms").says("--deploy-timeout 7m --timeout-scale 2.5");
    slow.seaworthy(&["run", "s", "--timeout-scale=0.5"]).exits(2).says("from 1 to 100");
}

#[test]
fn a_failure_is_inconclusive_if_a_controller_of_the_cluster_was_down() {
    let cluster = Kept::up();
    let run = |renewed: &str, acquired: &str| {
        cluster.apply(&format!(
            "---\n{{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {{name: kube-scheduler, namespace: kube-system}},
            spec: {{holderIdentity: a, leaseDurationSeconds: 15, leaseTransitions: 1,
            renewTime: '{renewed}-01-01T00:00:00.000000Z', acquireTime: '{acquired}-01-01T00:00:00.000000Z'}}}}"
        ));
        let cases = format!("waits:\n  - {NEVER}\npasses:\n  - run: 'true'");
        table("", &cases).run(&["s", "--kubeconfig", cluster.kubeconfig.to_str().unwrap()])
    };
    assert_eq!(run("2999", "2001").exits(1).with_verdict("failed"), ["s/waits"]);
    for (renewed, acquired, said) in
        [("2001", "2001", "has stopped renewing its Lease"), ("2999", "2999", "lost its Lease")]
    {
        let outcome = run(renewed, acquired);
        outcome.exits(3).says(&format!("the control plane was sick: kube-scheduler {said}"));
        assert_eq!(outcome.with_verdict("inconclusive"), ["s/waits"]);
        assert_eq!(outcome.with_verdict("passed"), ["s/passes"]);
    }
}

/// Runs a case that fails on a cluster that is somebody else's.
fn fail_on(cluster: &Kept) -> Outcome {
    let kubeconfig = cluster.kubeconfig.to_str().unwrap();
    project(&format!("steps: [{NEVER}]")).run(&["s", "--kubeconfig", kubeconfig])
}

#[test]
fn a_failure_is_inconclusive_if_a_pod_of_the_control_plane_was_down() {
    let cluster = Kept::up();
    cluster.apply(
        "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: etcd, namespace: kube-system}}
---\n{apiVersion: v1, kind: Pod, metadata: {name: etcd, namespace: kube-system, labels: {tier: control-plane}},
  spec: {serviceAccountName: etcd, schedulerName: none, containers: [{name: etcd, image: etcd}]}}",
    );
    let run = |restarts, state| {
        let status = json!({"name": "etcd", "restartCount": restarts, "state": state});
        let patch = json!({"status": {"containerStatuses": [status]}});
        let command = "patch pod etcd --namespace kube-system --subresource status --type merge";
        cluster.kubectl(&format!("{command} --patch {patch}"));
        fail_on(&cluster)
    };
    let since = |year| json!({"running": {"startedAt": format!("{year}-01-01T00:00:00Z")}});
    run(0, since(2999)).exits(1).never_says("sick");
    run(1, since(2001)).exits(1).never_says("sick");
    run(2, since(2999)).exits(3).says("sick: the pod kube-system/etcd restarted");
    run(2, json!({"waiting": {}})).exits(3).says("sick: the pod kube-system/etcd is not running");
}

#[test]
fn a_failure_is_inconclusive_if_a_node_of_our_own_cluster_was_not_ready() {
    let cluster = Kept::up();
    let kind = FakeKind::new(project(&format!("steps: [{NEVER}]")));
    kind.set("kubeconfig", &fs::read_to_string(&cluster.kubeconfig).unwrap());
    kind.seaworthy("up --name k --provider kind").exits(0);
    cluster.apply("---\n{apiVersion: v1, kind: Node, metadata: {name: worker}}");
    let run = |status, year| {
        let since = format!("{year}-01-01T00:00:00Z");
        let ready = json!({"type": "Ready", "status": status, "lastTransitionTime": since});
        let patch = json!({"status": {"conditions": [ready]}});
        cluster.kubectl(&format!("patch node worker --subresource status --patch {patch}"));
        kind.seaworthy("run s --cluster k")
    };
    run("True", 2001).exits(1).never_says("sick");
    run("True", 2999).exits(3).says("sick: the node worker was not Ready");
    run("False", 2001).exits(3).says("sick: the node worker was not Ready");
    fail_on(&cluster).exits(1).never_says("sick");
}

/// An API server that is shutting down goes on serving for a while, but is no longer ready.
#[test]
fn a_failure_is_inconclusive_if_the_api_server_is_not_ready() {
    let cluster = Kept::with(&["--shutdown-delay-duration=10m".into()]);
    let (server, _) = cluster.server("kube-apiserver");
    let stop = format!(
        "{{run: 'kill {server}; while kubectl get --raw /readyz; do sleep 0.05; done', timeout: 1m}}"
    );
    let outcome = project(&format!("steps: [{stop}, {NEVER}]")).run(&[
        "s",
        "--kubeconfig",
        cluster.kubeconfig.to_str().unwrap(),
    ]);
    outcome.exits(3).says("sick: the API server is not ready").says("[-]shutdown failed");
    outcome.never_says("[+]");
}

#[test]
fn a_timeout_shows_the_warning_about_what_it_awaited_among_many_later_ones() {
    let event = |name, of: &str, reason| {
        format!(
            "{{apiVersion: v1, kind: Event, metadata: {{name: '{name}'}}, type: Warning, reason: {reason},
            message: no luck, involvedObject: {{kind: ConfigMap, namespace: '${{{{ namespace }}}}', {of}}}}}"
        )
    };
    let cause = event("cause", "name: awaited, uid: '${{ awaited.metadata.uid }}'", "FailedMount");
    let noise = event("noise-${{ item }}", "name: 'other-${{ item }}'", "Noise");
    let outcome = case(&format!(
        "steps:
  - {{create: {{CM, metadata: {{name: awaited}}}}, as: awaited}}
  - create: {cause}
  - {{each: 20, create: {noise}}}
  - {{expect: {{CM, metadata: {{name: awaited}}, data: {{a: b}}}}, timeout: 100ms}}"
    ));
    outcome.exits(1).says("ConfigMap awaited: FailedMount: no luck");
    assert_eq!(outcome.stdout.matches(": Noise: ").count(), 7, "{outcome}");
}

#[test]
fn a_warning_about_a_node_is_shown_if_it_came_during_the_case() {
    let event = |name, year| {
        format!(
            "{{apiVersion: v1, kind: Event, metadata: {{name: {name}, namespace: default}}, type: Warning, reason: {name},
            lastTimestamp: '{year}-01-01T00:00:00Z', involvedObject: {{kind: Node, name: worker}}}}"
        )
    };
    let events = [event("earlier", 2001), event("meanwhile", 2999)].join(", ");
    let project = project(&format!("steps: [{{create: [{events}]}}, {NEVER}]"));
    project.run(&["s"]).exits(1).says("Node worker: meanwhile").never_says("worker: earlier");
}
