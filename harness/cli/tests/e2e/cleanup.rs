//! What a case leaves, and what a run says when something will not go.

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::rbac::v1::ClusterRole;

use crate::cases::project;
use crate::clusters::exclusive;
use crate::support::{Project, kubectl, shared};

#[tokio::test]
async fn an_object_that_blocks_cleanup_is_named_and_the_run_is_not_clean() {
    let held = "{CM, metadata: {name: held, finalizers: [example.com/hold]}}";
    let run = project(&format!("steps: [{{create: {held}}}, {{expect: {held}}}]")).run_shared(&[
        "s",
        "--cleanup-timeout",
        "1s",
    ]);
    run.exits(3)
        .says("/held is held by the finalizer example.com/hold")
        .says("NOT CLEAN: 1 passed");
    assert_eq!(
        (&run.report["exitCode"], &run.report["problems"][0]["kind"]),
        (&3.into(), &"cleanup".into())
    );
    let maps = kube::Api::<ConfigMap>::namespaced(
        shared().client().await,
        run.cases()[0]["namespace"].as_str().unwrap(),
    );
    assert_eq!(maps.get("held").await.unwrap().metadata.finalizers.unwrap(), ["example.com/hold"]);
}

#[test]
fn an_object_that_a_command_left_blocks_cleanup_too() {
    let manifest =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: stray, finalizers: [example.com/hold]}";
    let cases = project("steps: [{run: 'kubectl -n $NAMESPACE create -f stray.yaml'}]")
        .file("s/stray.yaml", manifest);
    cases
        .run_shared(&["s", "--cleanup-timeout", "1s"])
        .exits(3)
        .says("/stray is held by the finalizer");
}

#[test]
fn the_operator_outlives_the_objects_of_a_failed_case() {
    let operator = r#"kubectl get configmaps -A -l held --watch --no-headers -o custom-columns=:.metadata.namespace,:.metadata.name,:.metadata.deletionTimestamp |
while read -r namespace name deleted; do
  [ "$deleted" = '<none>' ] || grep -qx "$name" released || { echo "$name" >>released; kubectl -n "$namespace" patch configmap "$name" -p '{"metadata":{"finalizers":null}}'; }
done"#;
    let kubectl = crate::support::kubectl_path().parent().unwrap();
    let cases = project(
        "steps:
  - create: {CM, metadata: {name: older, labels: {held: x}, finalizers: [example.com/hold]}}
  - create: {CM, metadata: {name: newer, labels: {held: x}, finalizers: [example.com/hold]}}
  - run: 'false'",
    )
    .file("operator.sh", format!("PATH='{}':$PATH\n{operator}", kubectl.display()))
    .file("released", "")
    .file(
        "system.yaml",
        "name: operator\nprocesses: [{name: operator, command: [sh, operator.sh]}]",
    );
    let run = cases.run(&[
        "s",
        "--system",
        "system.yaml",
        "--cleanup-timeout",
        "5m",
        "--cluster",
        &exclusive().name,
    ]);
    assert_eq!(run.exits(1).report["problems"], serde_json::json!([]));
    assert_eq!(std::fs::read_to_string(cases.path("released")).unwrap(), "newer\nolder\n");
}

#[tokio::test]
async fn ctrl_c_cleans_up_and_still_reports() {
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: interrupted}}";
    let cases = project(&format!(
        "rows: [{{name: a}}, {{name: b}}]\nsteps: [{{create: {role}}}, {{run: 'kill -INT $PPID; sleep 600', timeout: 1h}}]"
    ));
    let run = cases.run_shared(&["s"]);
    assert_eq!(run.exits(3).says("interrupted").with_verdict("inconclusive"), ["s/c/a", "s/c/b"]);
    assert!(
        kube::Api::<ClusterRole>::all(shared().client().await)
            .get_opt("interrupted")
            .await
            .unwrap()
            .is_none()
    );
}

#[test]
fn a_broken_setup_is_undone_and_no_case_passes() {
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: half-set-up}}";
    let cases = project("steps: [{run: 'true'}]")
        .file("s/suite.yaml", format!("setup:\n  - create: {role}\n  - run: kill -ABRT $$"));
    let run = cases.run_shared(&["s"]);
    assert_eq!(
        run.exits(3).says("suite.yaml:3: the setup of s broke").with_verdict("inconclusive"),
        ["s/c"]
    );
    assert_eq!(
        kubectl(&shared().kubeconfig, &["get", "clusterrole/half-set-up", "--ignore-not-found"])
            .read()
            .unwrap(),
        ""
    );
}

#[test]
#[ignore = "slow: has a large input"]
fn two_runs_of_500_cases_share_no_namespace() {
    let cluster = crate::support::Kept::up();
    let run = || {
        let cases = project(
            "steps: [{create: {CM, metadata: {name: a}}}, {expect: {CM, metadata: {name: a}}}]",
        );
        let run = cases.run(&["s", "--cluster", &cluster.name, "--repeat", "500"]);
        run.exits(0).cases().iter().map(|case| case["namespace"].to_string()).collect::<Vec<_>>()
    };
    let namespaces = std::thread::scope(|scope| {
        [scope.spawn(run), scope.spawn(run)].map(|run| run.join().unwrap())
    });
    assert_eq!(namespaces.iter().flatten().collect::<std::collections::HashSet<_>>().len(), 1000);
}

#[test]
#[ignore = "slow"]
fn keep_leaves_the_failed_state() {
    let cases = project("steps: [{create: {CM, metadata: {name: evidence}}}, {run: 'false'}]");
    let run = cases.run(&["s", "--keep"]);
    let kept = &run.report["cluster"]["kept"];
    let namespace = run.cases()[0]["namespace"].as_str().unwrap();
    let found = kubectl(
        kept["kubeconfig"].as_str().unwrap().as_ref(),
        &["get", "-n", namespace, "configmap/evidence", "-o", "name"],
    )
    .read();
    cases.seaworthy(&["down", "--name", kept["name"].as_str().unwrap()]).exits(0);
    run.exits(1).says("seaworthy down --name");
    assert_eq!(found.unwrap(), "configmap/evidence");
}

#[test]
#[ignore = "slow: boots a cluster of its own"]
fn on_local_cleanup_does_not_wait_for_the_protection_of_volumes() {
    // The claim outlives the case, so Kubernetes would never let the volume go.
    let claim =
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c, namespace: default},
  spec: {volumeName: v, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}";
    let case = "
timeout: 2m
steps:
  - create:
      apiVersion: v1
      kind: PersistentVolume
      metadata: {name: v}
      spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1}, hostPath: {path: /v}}
  - run: kubectl -n default create -f - < claim.txt
  - expect: {apiVersion: v1, kind: PersistentVolume, metadata: {name: v}, status: {phase: Bound}}
";
    let project =
        Project::new().file("c.case.yaml", case).file("claim.txt", format!("---\n{claim}"));
    project.run(&["c.case.yaml"]).exits(0);
}

#[test]
fn a_row_that_keep_has_stopped_is_named() {
    let project = project("steps: [{run: 'false'}]")
        .file("s/later.case.yaml", "alone: true\nsteps: [{run: 'true'}]");
    (project.run_shared(&["s", "--keep"]).exits(1))
        .says("inconclusive  s/later: not run: --keep stops at the first failure, which was s/c");
}

#[test]
#[ignore = "slow: waits for namespaces to go"]
fn many_namespaces_go_within_one_timeout() {
    let each =
        "{apiVersion: v1, kind: Namespace, metadata: {name: '${{ namespace }}-${{ item }}'}}";
    project(&format!("steps: [{{create: {each}, each: 14}}, run: 'true']"))
        .run_shared(&["s"])
        .exits(0);
}
