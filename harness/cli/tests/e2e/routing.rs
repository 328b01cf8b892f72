//! Routing that is held back after a pod is Ready, as kube-proxy's is.

use serde_json::{Value, json};

use crate::support::{BIN, Project};

/// The reference system, with its Service held back for `delay` after its pod is Ready.
fn lagging(delay: &str, webhooks: Value) -> String {
    let dir = crate::support::in_checkout("fixtures/systems/queue-admission");
    json!({"name": "lagging", "webhooks": webhooks,
           "install": [{"manifests": dir.join("crds.yaml")}, {"manifests": dir.join("manager.yaml")}],
           "processes": [{"name": "manager", "command": ["seaworthy", "reference", "queue-admission"],
                          "replaces": "kueue-system/manager", "routingDelay": delay}]})
    .to_string()
}

fn write_after(steps: &[Value]) -> String {
    let flavor = json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ResourceFlavor", "metadata": {"name": "f"}});
    let write =
        json!({"create": flavor, "dryRun": true, "where": "size(object.metadata.finalizers) == 1"});
    json!({"timeout": "60s", "steps": ([steps, &[write]].concat())}).to_string()
}

#[test]
#[ignore = "slow: repeats a race"]
fn when_routing_lags_waiting_on_the_deployment_fails_and_the_proof_holds() {
    let hooks = ["resourceflavor", "clusterqueue", "job"]
        .map(|kind| ["m", "v"].map(|role| format!("{role}{kind}.kb.io")));
    let excused: Value = hooks.concat().into_iter().map(|name| (name, "not waited for")).collect();
    let available = "kubectl wait -n kueue-system deployment/manager --for=condition=Available";
    let restart = json!({"restart": "manager", "until": "pod-ready"});
    let project = Project::new()
        .file("never.yaml", lagging("1h", json!({"excused": excused})))
        .file("late.yaml", lagging("500ms", json!({})))
        .file("naive.case.yaml", write_after(&[json!({"run": available})]))
        .file("proved/deployed.case.yaml", write_after(&[]))
        .file("proved/restarted.case.yaml", write_after(&[json!({"restart": "manager"})]))
        .file(
            "proved/script.case.yaml",
            write_after(&[restart, json!({"run": [BIN, "wait-webhooks"]})]),
        );
    project
        .run(&["naive.case.yaml", "--system=never.yaml"])
        .exits(1)
        .says("failed calling webhook");
    let outcome = project.run(&["proved", "--system=late.yaml", "--repeat=2"]);
    assert_eq!(outcome.exits(0).with_verdict("passed").len(), 6, "{outcome}");
}
