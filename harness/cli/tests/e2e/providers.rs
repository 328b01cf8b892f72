//! What a `local` cluster does, and how an existing one is reached.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::support::{Outcome, Project, shared};

#[test]
fn local_collects_garbage_deletes_namespaces_and_enforces_rbac() {
    let garbage = r#"
timeout: 2m
steps:
  - create: {apiVersion: v1, kind: Namespace, metadata: {name: "${{ namespace }}-x"}}
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: owner, namespace: "${{ namespace }}-x"}}
    as: owner
  - create:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: owned
        namespace: ${{ namespace }}-x
        ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: "${{ owner.metadata.uid }}"}]
  - delete: {apiVersion: v1, kind: ConfigMap, metadata: {name: owner, namespace: "${{ namespace }}-x"}}
  - absent: {apiVersion: v1, kind: ConfigMap, metadata: {name: owned, namespace: "${{ namespace }}-x"}}
  - delete: {apiVersion: v1, kind: Namespace, metadata: {name: "${{ namespace }}-x"}}
  - absent: {apiVersion: v1, kind: Namespace, metadata: {name: "${{ namespace }}-x"}}
"#;
    let accounts = r#"
timeout: 2m
steps:
  - expect: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
  - run: kubectl --token "$(kubectl -n $NAMESPACE create token default)" -n $NAMESPACE get secrets 2>&1 | grep "User \"system:serviceaccount:$NAMESPACE:default\" cannot list"
  - create: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}
  - expect: {apiVersion: v1, kind: Pod, status: {conditions: [{type: Ready, status: "True"}]}}
"#;
    let project =
        Project::new().file("s/garbage.case.yaml", garbage).file("s/accounts.case.yaml", accounts);
    assert_eq!(project.run_shared(&["s"]).exits(0).with_verdict("passed").len(), 2);
}

/// This passes only if the command and the step reach the same cluster.
const KUBECTL_AND_STEP: &str = "
steps:
  - run: kubectl -n $NAMESPACE create configmap from-kubectl && test $(kubectl config get-contexts -o name) = chosen
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: from-kubectl}}
";

/// Runs the command as if in a pod, and with a current context. Both lead to a port of the test's
/// own, which must receive no connection.
struct WithAmbientCluster {
    sandbox: Sandbox,
    ambient: TcpListener,
}

impl WithAmbientCluster {
    fn new() -> Self {
        let ambient = TcpListener::bind("127.0.0.1:0").unwrap();
        ambient.set_nonblocking(true).unwrap();
        let kept: Value = serde_json::from_slice(&fs::read(&shared().kubeconfig).unwrap()).unwrap();
        let token = &kept["users"][0]["user"]["token"];
        let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}});
        let config = |current: &str, user: Value| {
            json!({
                "apiVersion": "v1", "kind": "Config", "current-context": current,
                "clusters": [
                    {"name": "ambient", "cluster": {"server": format!("http://{}", ambient.local_addr().unwrap())}},
                    {"name": "chosen", "cluster": kept["clusters"][0]["cluster"]},
                ],
                "users": [{"name": "me", "user": user}],
                "contexts": [
                    {"name": "ambient", "context": {"cluster": "ambient", "user": "me"}},
                    {"name": "chosen", "context": {"cluster": "chosen", "user": "me"}},
                    {"name": "dangling", "context": {"cluster": "gone", "user": "me"}},
                ],
            })
            .to_string()
        };
        let plugin = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./sign-in", "interactiveMode": "Never"}});
        let project = (Project::new().file("cases/both.case.yaml", KUBECTL_AND_STEP))
            .file("kube/token", token.as_str().unwrap())
            .file("kube/sign-in", format!("#!/bin/sh\necho '{credential}'\n"))
            .file("kube/ambient", config("ambient", json!({"tokenFile": "token"})))
            .file("kube/plugin", config("chosen", plugin))
            .file("kube/expired", config("chosen", json!({"token": "wrong"})))
            .file("kube/empty", "")
            .file(
                "kube/broken",
                "users:\n- name: me\n  user: {token: hunter2-hunter2\nclusters: [",
            );
        fs::set_permissions(project.path("kube/sign-in"), PermissionsExt::from_mode(0o755))
            .unwrap();
        Self { sandbox: Sandbox::new(project), ambient }
    }

    fn run(&self, args: &[&str]) -> Outcome {
        let mut command = self.sandbox.command(&[&["run", "cases"], args].concat());
        command
            .env("KUBECONFIG", "kube/missing:kube/ambient")
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
        command
            .env("KUBERNETES_SERVICE_PORT", self.ambient.local_addr().unwrap().port().to_string());
        let outcome = Outcome::of(&mut command);
        assert_eq!(self.ambient.accept().unwrap_err().kind(), ErrorKind::WouldBlock, "{outcome}");
        self.sandbox.assert_empty();
        outcome
    }
}

#[test]
fn steps_reach_the_chosen_context_and_no_other() {
    WithAmbientCluster::new().run(&["--context", "chosen"]).exits(0);
}

#[test]
fn a_credential_plugin_beside_the_kubeconfig_signs_in() {
    WithAmbientCluster::new().run(&["--kubeconfig", "kube/plugin"]).exits(0);
}

#[test]
fn a_bad_kubeconfig_never_falls_back_to_the_ambient_cluster() {
    let ambient = WithAmbientCluster::new();
    let run = |args: &[&str]| ambient.run(args);
    run(&["--kubeconfig", "kube/broken"]).exits(2).says("kube/broken").never_says("hunter2");
    run(&["--kubeconfig", "kube/missing"]).exits(2).says("kube/missing");
    run(&["--kubeconfig", "kube/empty"]).exits(2).says("no context is current");
    run(&["--kubeconfig", "kube/expired"]).exits(3).says("HTTP 401");
    run(&["--context", "chosn"]).exits(2).says("did you mean `chosen`");
    run(&["--context", "dangling"]).exits(2).says("no server for cluster `gone`");
    run(&["--provider", "existing"]).exits(2).says("never assumed");
    run(&["--provider", "local", "--context", "chosen"]).exits(2);
}

#[test]
fn simulated_nodes_are_no_kubelet_through_a_kubeconfig_either() {
    let project = Project::new().file("s/c.case.yaml", "needs: [kubelet]\nsteps: [run: 'true']");
    let cluster = crate::support::Kept::up();
    let args = ["s", "--namespace=default", "--kubeconfig", cluster.kubeconfig.to_str().unwrap()];
    assert_eq!(project.run(&args).exits(3).with_verdict("skipped"), ["s/c"]);
    cluster
        .apply("{\"apiVersion\": \"v1\", \"kind\": \"Node\", \"metadata\": {\"name\": \"real\"}}");
    project.run(&args).exits(0);
}

/// The API server of 1.30 finds a Service by its Endpoints, where that of 1.34 reads
/// EndpointSlices.
#[test]
#[ignore = "slow: needs an older Kubernetes"]
fn an_older_kubernetes_reaches_a_host_processs_webhooks() {
    let outcome = Project::new().run(&["webhook-readiness", "--kubernetes=1.30"]);
    assert!(!outcome.exits(0).with_verdict("passed").is_empty());
    assert!(outcome.report.to_string().contains("v1.30."), "{outcome}");
}

/// It has neither OpenAPI v3 nor strict validation, and would let both kinds of typo through.
#[test]
#[ignore = "slow: needs an older Kubernetes"]
fn the_oldest_kubernetes_runs_a_claims_pod_and_takes_no_typo() {
    let cases = "
passed-claim:
  - create: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - create: {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}], volumes: [{name: a, persistentVolumeClaim: {claimName: a}}]}}
  - expect: {apiVersion: v1, kind: Pod, status: {phase: Running}}
failed-typo-in-write:
  - create: {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a, comand: [a]}]}}
  - expect: {apiVersion: v1, kind: Pod}
inconclusive-typo-in-check:
  - absent: {CM, daat: {a: b}}
";
    let outcome = crate::cases::table("", cases).run(&["s", "--kubernetes=1.21", "--jobs=3"]);
    outcome.says(r#"unknown field "spec.containers[0].comand""#).says("did you mean `data`?");
    outcome.verdicts_as_named();
}

#[test]
#[ignore = "slow: boots an older control plane"]
fn the_oldest_kubernetes_proves_a_webhook_that_lets_a_probe_pass() {
    let args = ["webhook-readiness", "--filter=webhook-readiness/denied/", "--kubernetes=1.21"];
    Project::new().run(&args).exits(0).says("6 webhooks ready");
}
