//! A row fails only for a fault of the system, and not for a missing right or for another row.

use crate::cases::{case, project};
use crate::clusters::exclusive;
use crate::support::{Project, shared};

#[test]
fn an_excused_item_of_each_hides_no_other() {
    let case = "rows: [{name: failed, made: none}, {name: known-failure, made: other}]
steps:
  - create: {CM, metadata: {name: '${{ row.made }}'}}
  - expect: {CM, metadata: {name: '${{ item }}'}}
    each: [excused, other]
    name: ${{ item }}
    timeout: \"${{ item == 'other' ? '1s' : '1ms' }}\"";
    let system = "{name: s, knownFailures: {s/c/*: {at: excused, reason: old}}}";
    let project = project(case).file("system.yaml", system);
    project.run(&["s", "--system=system.yaml", "--cluster", &exclusive().name]).verdicts_as_named();
}

#[test]
fn count_means_the_same_with_for() {
    case(
        "steps:
  - create: {CM, metadata: {name: a, labels: {g: x}, finalizers: [example.com/hold]}}
  - create: {CM, metadata: {name: b, labels: {g: x}}}
  - delete: {CM, metadata: {name: a}}
  - {expect: {CM, metadata: {labels: {g: x}}}, count: 1}
  - {expect: {CM, metadata: {labels: {g: x}}}, count: 1, for: 10ms}
  - {expect: {CM, metadata: {labels: {g: x}}}, count: 1, stays: true}
  - patch: {CM, metadata: {name: a, finalizers: null}}",
    )
    .exits(0);
}

#[test]
fn rows_take_turns_on_a_name_that_only_the_run_gives() {
    let role = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: '${{ made.data.name }}'}";
    case(&format!(
        "rows: [{{name: a}}, {{name: b}}, {{name: c}}, {{name: d}}]
steps:
  - {{create: {{CM, metadata: {{name: a}}, data: {{name: named-late}}}}, as: made}}
  - create: {{{role}}}
  - {{expect: {{{role}}}, for: 200ms}}"
    ))
    .exits(0);
}

#[test]
fn a_lack_of_rights_is_not_the_systems_fault_whatever_the_name() {
    let cluster = shared();
    cluster.kubectl("create namespace no-rights");
    cluster.kubectl("-n no-rights create role r --verb=get,list,watch --resource=configmaps");
    cluster.kubectl("-n no-rights create rolebinding r --role=r --user=reader");
    cluster.await_right("reader", "-n no-rights watch configmaps");
    let mut config = cluster.config();
    config["users"][0]["user"]["as"] = "reader".into();
    let case = "rows: [{name: inconclusive}, {name: inconclusive-webhook}]
steps: [{apply: {CM, metadata: {name: '${{ row.name }}'}}, where: has(object.metadata)}]";
    let project = project(case).file("kubeconfig", config.to_string());
    let outcome = project.run(&["s", "--kubeconfig=kubeconfig", "--namespace=no-rights"]);
    outcome.exits(3).verdicts_as_named().says(r#"-webhook" is forbidden: User "reader""#);
}

#[test]
fn a_kind_with_no_watch_can_be_expected_but_not_held() {
    let status = "apiVersion: v1, kind: ComponentStatus";
    let etcd = format!("{{{status}, metadata: {{name: etcd-0}}}}");
    let none = format!("{{{status}, metadata: {{name: none}}}}");
    (Project::new()
        .file("s/passed-expect.case.yaml", format!("steps: [expect: {etcd}, absent: {none}]")))
    .file("s/failed-absent.case.yaml", format!("steps: [{{absent: {etcd}, timeout: 1ms}}]"))
    .file("s/failed-never.case.yaml", format!("invariants: [never: {etcd}]"))
    .file("s/inconclusive-never.case.yaml", format!("invariants: [never: {none}]"))
    .run_shared(&["s"])
    .verdicts_as_named()
    .says("offers no watch of ComponentStatus");
}
