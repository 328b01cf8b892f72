//! No check passes on state that is older than its step, stale, unwritten or another row's.

use crate::cases::{case, crd, project};
use crate::clusters::exclusive;
use crate::support::{Project, kubectl_path};

#[test]
fn after_any_step_a_check_uses_only_later_state() {
    // The process overwrites the object, and only then logs and counts.
    let script = r#"
echo handled_total 0 >metrics
$1 proxy --port=$2 --www=. --www-prefix=/files/ &
$1 get configmaps -A -l do=overwrite --watch -o jsonpath='{.metadata.namespace} {.data.owner}{"\n"}' |
while read -r place owner; do
  if [ "$owner" = user ]; then
    $1 -n $place patch configmap a -p '{"data": {"owner": "operator"}}'
    n=$((n + 1)); echo handled_total $n >new; mv new metrics; echo handled
  fi
done"#;
    let system = format!(
        "{{name: s, processes: [{{name: p, command: [sh, p.sh, {}, $(PORT_8080)], readiness: {{port: 8080}}, \
        metrics: {{port: 8080, path: /files/metrics}}}}]}}",
        kubectl_path().display()
    );
    let mut project = Project::new().file("system.yaml", system).file("p.sh", script);
    for (name, step) in [
        ("logs", "logs: handled"),
        ("metrics", "metrics: handled_total"),
        ("seen", "seen: {CM, data: {owner: operator}}"),
        ("request", "request: {verb: patch, resource: configmaps, at: reply}"),
        ("expect", "expect: {CM, data: {owner: operator}}"),
        ("absent", "absent: {CM, data: {owner: user}}"),
        ("each", "{each: 2, logs: handled}"),
        (
            "dry-run",
            "{patch: {CM, metadata: {name: a}}, dryRun: true, until: object.data.owner == 'operator'}",
        ),
    ] {
        let case = format!(
            "steps:
  - create: {{CM, metadata: {{name: a, labels: {{do: overwrite}}}}, data: {{owner: user}}}}
  - {step}
  - {{expect: {{CM, metadata: {{name: a}}, data: {{owner: user}}}}, timeout: 1ms}}"
        );
        let case = case.replace("CM,", "apiVersion: v1, kind: ConfigMap,");
        project = project.file(&format!("s/failed-{name}.case.yaml"), case);
    }
    let outcome = project.run(&["s", "--system=system.yaml", "--cluster", &exclusive().name]);
    for case in outcome.verdicts_as_named().cases() {
        assert_eq!(case["finding"]["line"], 4, "{case:#}");
    }
}

#[test]
#[ignore = "slow: boots a cluster of its own"]
fn no_row_passes_on_what_another_has_left() {
    // A command creates this object, so only the removal of its namespace deletes it.
    let first =
        "alone: true\nsteps: [run: 'kubectl -n $NAMESPACE create serviceaccount left-over']";
    let account =
        "apiVersion: v1, kind: ServiceAccount, metadata: {name: left-over, namespace: '*'}";
    let role =
        "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: left-over}";
    let outcome = (Project::new().file("s/a/passed.case.yaml", first))
        .file("s/b/failed.case.yaml", format!("steps: [{{expect: {{{account}}}, timeout: 1ms}}]"))
        .file("s/c/passed.case.yaml", format!("invariants: [never: {{{account}}}]"))
        .file("s/d/passed.case.yaml", "alone: true\nsteps: [run: kubectl create clusterrole left-over --verb=get --resource=pods]")
        .file("s/e/passed.case.yaml", format!("alone: true\nsteps: [expect: {{{role}}}]"))
        .file("s/d/then-passed.case.yaml", format!("alone: true\nsteps: [expect: {{{role}}}]"))
        .run(&["s"]);
    // Each directory is a suite, and the role is left for one row of its own and one of the next.
    let said = "ClusterRole left-over, which appeared while earlier rows ran";
    let remarked = outcome.cases().iter().filter(|it| it["remarks"].to_string().contains(said));
    let remarked: Vec<_> = remarked.map(|it| it["id"].clone()).collect();
    assert_eq!(remarked, ["d/then-passed", "e/passed"], "{outcome}");
    assert_eq!(outcome.cases().iter().filter(|it| it["verdict"] == "failed").count(), 1);
    outcome.says("FAILED        b/failed");
}

#[test]
fn an_unwritten_status_does_not_match_a_count_of_zero() {
    case(
        "pods: pending
rows: [{name: failed-pattern, cel: false}, {name: failed-cel, cel: true}]
timeout: 1s
steps:
  - create: {apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 3, selector: {matchLabels: {app: a}},
      template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}}}
    timeout: 30s
  - {expect: {apiVersion: apps/v1, kind: Deployment, status: {unavailableReplicas: 0}}, if: '!row.cel'}
  - {expect: {apiVersion: apps/v1, kind: Deployment}, where: 'object.status.?unavailableReplicas.orValue(0) == 0', if: row.cel}",
    )
    .verdicts_as_named();
}

#[test]
#[ignore = "slow: runs many cases"]
fn a_stale_status_is_found_wherever_it_names_a_generation() {
    let thing = "apiVersion: generations.test/v1, kind: Thing, metadata: {name: t}";
    let ready = "type: Ready, status: 'True'";
    let mut cases = project("")
        .file("s/suite.yaml", format!("setup:\n  - create: {}", crd("generations.test")));
    std::fs::remove_file(cases.path("s/c.case.yaml")).unwrap();
    for (name, status, check) in [
        (
            "failed-text",
            "observedGeneration: '1', phase: Up".into(),
            "where: object.status.phase == 'Up'",
        ),
        (
            "failed-nested",
            format!("parents: [{{conditions: [{{{ready}, observedGeneration: 1}}]}}]"),
            "where: \"object.status.parents.all(p, p.conditions.exists(c, c.status == 'True'))\"",
        ),
        (
            "failed-by-a-template",
            format!("conditions: [{{{ready}, observedGeneration: 1}}]"),
            "where: \"object.status.conditions.exists(c, c.type == 'Re' + 'ady')\"",
        ),
        (
            "passed-beside-a-stale-one",
            format!(
                "conditions: [{{{ready}, observedGeneration: 1}}, {{type: ReadyToServe, observedGeneration: 2}}]"
            ),
            "where: \"object.status.conditions.exists(c, c.type == 'ReadyToServe')\"",
        ),
    ] {
        let case = format!(
            "steps:
  - create: {{{thing}, spec: {{size: 1}}}}
  - patch: {{{thing}, spec: {{size: 2}}, status: {{{status}}}}}
  - {{expect: {{{thing}}}, {check}, timeout: 1ms}}"
        );
        cases = cases.file(&format!("s/{name}.case.yaml"), case);
    }
    let stays = format!(
        "rows: [{{name: failed-left-stale, last: 1}}, {{name: passed-caught-up, last: 2}}]
steps:
  - create: {{{thing}, spec: {{size: 1}}, status: {{observedGeneration: 1, phase: Up}}}}
  - {{expect: {{{thing}, status: {{phase: Up}}}}, stays: true, timeout: 100ms}}
  - patch: {{{thing}, spec: {{size: 2}}}}
  - patch: {{{thing}, status: {{observedGeneration: '${{{{ row.last }}}}'}}}}"
    );
    let outcome = cases.file("s/stays.case.yaml", stays).run_shared(&["s"]);
    outcome.verdicts_as_named().says("the status is stale").says("to the end, but");
}
