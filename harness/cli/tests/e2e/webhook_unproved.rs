//! Situations that look like an answer from a webhook, and must not be taken as proof of one.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, PostParams};
use serde_json::json;

use crate::support::Project;
use crate::webhook_cluster::{
    CLUSTER, MUST_EXPIRE, apply, assert_state, wait, wait_and_then_apply,
};
use crate::webhook_server::Server;
use crate::webhook_support::{configuration, crd, hook, rule};

#[test]
#[ignore = "slow: waits for timeouts"]
fn what_cannot_be_proved_is_not_ready_until_it_has_a_probe_or_an_excuse() {
    let server = Server::start();
    let shielded = json!({"objectSelector": {"matchLabels": {"picky": "yes"}}});
    let real_only = json!({"matchConditions": [{"name": "c", "expression": "!request.dryRun"}]});
    apply(configuration("Mutating", "doubts", &[hook("picky", server.at("picky"), json!({}))]));
    apply(configuration(
        "Validating",
        "doubts",
        &[
            hook("shielded", server.at("shielded"), shielded),
            hook("real-only", server.at("allow"), real_only),
            hook(
                "objectless",
                server.at("allow"),
                json!({"rules": rule("DELETE", "", "configmaps")}),
            ),
            hook("namesake", server.at("missing"), json!({"failurePolicy": "Ignore"})),
        ],
    ));
    apply(configuration(
        "Validating",
        "namesake",
        &[hook("namesake", server.at("allow"), json!({}))],
    ));

    let outcome = wait(&CLUSTER.kubeconfig, &["--only=doubts", MUST_EXPIRE]);
    outcome.exits(3).says("4 of 5 webhooks not ready").says("no password");
    assert_state(&outcome, "shielded", "unproved");
    assert_state(&outcome, "real-only", "unproved: its matchConditions exclude");
    assert_state(&outcome, "objectless", "unproved: there is no object");
    assert_state(&outcome, "namesake", "unproved");

    let system = "name: doubts
webhooks:
  probes:
    shielded.test.io: {apiVersion: v1, kind: ConfigMap, data: {password: sesame}}
  excused:
    real-only.test.io: it skips dry runs";
    let project = Project::new().file("system.yaml", system);
    let system = format!("--system={}", project.path("system.yaml").display());
    let args = ["--only=doubts", "--scratch", &system, "--excuse=namesake.test.io"];
    let outcome = wait(&CLUSTER.kubeconfig, &args);
    outcome.exits(0).says("3 webhooks ready, 2 excused");
    assert!(!server.calls("shielded").is_empty());
    let outcome = wait(&CLUSTER.kubeconfig, &["--only=namesake", "--scratch"]);
    assert_state(outcome.exits(0), "namesake", "ready: it answered through a copy");
}

#[test]
#[ignore = "slow: waits for timeouts"]
fn without_the_counters_an_accepted_probe_is_no_proof() {
    let server = Server::start();
    let rbac = "rbac.authorization.k8s.io";
    let rules = json!([
        {"apiGroups": ["admissionregistration.k8s.io", "apiextensions.k8s.io"], "resources": ["*"], "verbs": ["list"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create"]},
    ]);
    let metadata = json!({"name": "meterless"});
    apply(
        json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
    );
    apply(
        json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": metadata,
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "meterless"},
        "subjects": [{"kind": "User", "name": "meterless"}]}),
    );
    CLUSTER.await_right("meterless", "create configmaps");
    let hooks = ["allow", "deny"]
        .map(|path| hook(&format!("meterless-{path}"), server.at(path), json!({})));
    apply(configuration("Validating", "meterless", &hooks));
    let mut config = kube::config::Kubeconfig::read_from(&CLUSTER.kubeconfig).unwrap();
    config.auth_infos[0].auth_info.as_mut().unwrap().impersonate = Some("meterless".into());
    let project = Project::new().file("config", serde_json::to_string(&config).unwrap());

    let outcome = wait(&project.path("config"), &["--only=meterless", MUST_EXPIRE]);
    outcome.exits(3).says("1 of 2 webhooks not ready").says("cannot read /metrics");
    assert_state(&outcome, "meterless-allow", "unproved");
}

#[test]
#[ignore = "slow: waits for timeouts"]
fn a_conversion_that_the_server_counts_but_never_sent_is_no_proof() {
    let server = Server::start();
    // No probe is valid, so none is converted. When the CRD arrives, the API server tests its own
    // codec and counts that as a conversion.
    let mut widgets = crd("counted.io", json!({"type": "object"}), Some(server.at("missing")));
    widgets["spec"]["versions"][1]["schema"]["openAPIV3Schema"]["x-kubernetes-validations"] =
        json!([{"rule": "self.metadata.name.size() == 7"}]);
    let outcome = wait_and_then_apply(&["--only=widgets.counted.io", MUST_EXPIRE], widgets);
    assert_state(outcome.exits(3), "widgets", "unproved");
}

#[tokio::test]
#[ignore = "slow: waits for timeouts"]
async fn answers_to_others_do_not_outweigh_a_probe_that_hangs() {
    let server = Server::start();
    let fields = json!({"failurePolicy": "Ignore", "timeoutSeconds": 30});
    apply(configuration(
        "Validating",
        "traffic",
        &[hook("stuck", server.at("hang-probes"), fields)],
    ));
    let maps = Api::<ConfigMap>::namespaced(CLUSTER.client().await, "default");
    let map = json!({"metadata": {"name": "other", "labels": {"stuck": "yes"}}});
    let map = serde_json::from_value(map).unwrap();
    let waiting =
        tokio::task::spawn_blocking(|| wait(&CLUSTER.kubeconfig, &["--only=traffic", MUST_EXPIRE]));
    let mut turns = tokio::time::interval(Duration::from_millis(100));
    while !waiting.is_finished() {
        turns.tick().await;
        maps.create(&PostParams { dry_run: true, ..Default::default() }, &map).await.unwrap();
    }
    assert_state(waiting.await.unwrap().exits(1), "stuck", "hang");
    assert!(!server.calls("hang-probes").is_empty());
}
