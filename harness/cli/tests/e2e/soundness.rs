//! The rules that prevent a false pass.

use crate::cases::{case, crd, project};
use crate::support::Project;

#[test]
fn no_check_passes_on_state_older_than_the_last_write_or_command() {
    let run = case(
        r#"
rows: [{name: failed-after-write, how: write}, {name: failed-after-command, how: command}, {name: passed, how: none}]
steps:
  - create: {CM, metadata: {name: a}, data: {k: old}}
  - {patch: {CM, metadata: {name: a}, data: {k: new}}, if: row.how == 'write'}
  - {run: 'kubectl -n $NAMESPACE patch configmap a -p ''{"data":{"k":"new"}}''', if: row.how == 'command'}
  - seen: {CM, data: {k: old}}
  - {expect: {CM, data: {k: old}}, timeout: 200ms}
"#,
    );
    run.exits(1).verdicts_as_named();
}

#[test]
fn invariants_see_what_came_and_went() {
    let run = case(
        r#"
rows:
  - {name: failed-never, never: brief, most: 9, first: brief, second: last}
  - {name: failed-always, never: none, most: 1, first: brief, second: last}
  - {name: failed-order, never: none, most: 9, first: last, second: brief}
  - {name: inconclusive-order-of-nothing, never: none, most: 9, first: brief, second: none}
  - {name: passed, never: none, most: 2, first: brief, second: last}
invariants:
  - never: {CM, metadata: {name: "${{ row.never }}"}}
  - {always: {CM, metadata: {labels: {ours: x}}}, where: size(objects) <= row.most}
  - order: [{CM, metadata: {name: "${{ row.first }}"}}, {CM, metadata: {name: "${{ row.second }}"}}]
steps:
  - create: {CM, metadata: {name: brief, labels: {ours: x}}}
  - create: {CM, metadata: {name: last, labels: {ours: x}}}
  - delete: {CM, metadata: {name: brief}}
"#,
    );
    run.exits(1).verdicts_as_named();
}

#[test]
fn a_break_of_for_or_stays_fails_at_once() {
    let run = project(
        r#"
rows: [{name: failed, breaks: true}, {name: passed, breaks: false}]
steps:
  - create: {CM, metadata: {name: a}, data: {k: v}}
  - {expect: {CM, metadata: {name: a}, data: {k: v}}, stays: true}
  - {patch: {CM, metadata: {name: a}, data: {k: w}}, if: row.breaks}
  - patch: {CM, metadata: {name: a}, data: {k: v}}
  - {absent: {CM, metadata: {name: b}}, for: "${{ row.breaks ? '20h' : '10ms' }}"}
"#,
    );
    let collected = "steps:
  - {create: {apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}, as: owner}
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: owned, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: '${{ owner.metadata.uid }}'}]}}
  - delete: {apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}
  - {expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: owned}}, for: 20h, timeout: 100ms}";
    run.file("s/failed-for.case.yaml", collected).run_shared(&["s"]).exits(1).verdicts_as_named();
}

#[test]
fn a_stale_status_satisfies_nothing_but_is_still_seen() {
    let thing = "apiVersion: stale.test/v1, kind: Thing, metadata: {name: t}";
    let ready = "status: {conditions: [{type: Ready, status: 'True'}]}";
    let run = project(&format!(
        "rows:
  - {{name: failed-status, top: 1, own: 2, verb: expect}}
  - {{name: failed-condition, top: 2, own: 1, verb: expect}}
  - {{name: failed-absent, top: 1, own: 1, verb: absent}}
  - {{name: passed, top: 2, own: 2, verb: expect}}
timeout: 200ms
steps:
  - create: {{{thing}, spec: {{size: 1}}}}
  - patch: {{{thing}, spec: {{size: 2}}, status: {{observedGeneration: '${{{{ row.top }}}}', conditions: [{{type: Ready, status: 'True', observedGeneration: '${{{{ row.own }}}}'}}]}}}}
  - {{expect: {{{thing}, {ready}}}, if: row.verb == 'expect'}}
  - {{absent: {{{thing}, {ready}}}, if: row.verb == 'absent'}}"
    ));
    let run = run.file("s/suite.yaml", format!("setup:\n  - create: {}", crd("stale.test")));
    run.run_shared(&["s"]).exits(1).verdicts_as_named().says("the status is stale");
}

#[test]
fn a_deleted_object_satisfies_nothing_but_is_not_absent() {
    let claim = "apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: held}";
    let run = case(&format!(
        "rows: [{{name: failed-expect, absent: false}}, {{name: failed-absent, absent: true}}]
steps:
  - create: {{{claim}, spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1}}}}}}}}
  - create: {{apiVersion: v1, kind: Pod, metadata: {{name: user}}, spec: {{nodeName: shared, containers: [{{name: c, image: i}}], volumes: [{{name: v, persistentVolumeClaim: {{claimName: held}}}}]}}}}
  - delete: {{{claim}}}
  - {{expect: {{{claim}}}, timeout: 200ms, if: '!row.absent'}}
  - {{absent: {{{claim}}}, timeout: 200ms, if: row.absent}}"
    ));
    run.exits(1)
        .verdicts_as_named()
        .says("the case has deleted it")
        .says("pvc-protection")
        .never_says("cleanup");
}

#[test]
fn a_cel_error_satisfies_nothing() {
    let run = case(
        r#"
rows: [{name: failed-expect}, {name: inconclusive-absent}, {name: inconclusive-never}, {name: inconclusive-always}]
invariants:
  - {never: {CM, metadata: {name: a}}, where: object.data.k == 'v', if: row.name.endsWith('never')}
  - {always: {CM, metadata: {name: a}}, where: object.data.k == 'v', if: row.name.endsWith('always')}
steps:
  - create: {CM, metadata: {name: a}}
  - {expect: {CM, metadata: {name: a}}, where: object.data.k != 'v', timeout: 100ms, if: row.name.endsWith('expect')}
  - {absent: {CM, metadata: {name: a}}, where: object.data.k == 'v', if: row.name.endsWith('absent')}
"#,
    );
    run.exits(1).verdicts_as_named().says("has()");
}

#[test]
fn checking_nothing_is_no_pass() {
    let write = "  - {create: {CM, metadata: {name: a}}, as: a}\n";
    case(&format!("steps:\n{write}")).exits(2).says("checks nothing");
    case(&format!(
        "steps:\n{write}  - {{expect: {{CM, metadata: {{name: a}}}}, if: a.kind == 'Pod'}}"
    ))
    .exits(3)
    .says("checked nothing");
    case("invariants: [{always: {CM, metadata: {name: none}, data: {k: v}}}]")
        .exits(3)
        .says("nothing was checked");
    let skipped = case("needs: [kubelet]\nsteps: [{run: 'true'}]");
    assert_eq!(skipped.exits(3).says("needs kubelet").with_verdict("skipped"), ["s/c"]);
    project("steps: [{run: 'true'}]")
        .run_shared(&["s", "--filter", "other"])
        .exits(3)
        .says("nothing ran")
        .says("`other` selects none");
}

#[test]
fn an_unknown_kind_is_bad_input_even_for_absent() {
    case("steps:\n  - absent: {apiVersion: v1, kind: Configmap}")
        .exits(2)
        .says("c.case.yaml:2")
        .says("did you mean `ConfigMap`");
}

#[test]
#[ignore = "slow: runs many cases"]
fn a_kind_that_the_case_adds_is_watched_from_its_start() {
    let thing = "{apiVersion: late.test/v1, kind: Thing, metadata: {name: t}}";
    let run = case(&format!(
        "rows: [{{name: failed, makes: true}}, {{name: passed, makes: false}}]
invariants: [{{never: {thing}}}]
steps:
  - create: {}
  - {{create: {thing}, if: row.makes}}
  - {{delete: {thing}, if: row.makes}}",
        crd("late.test")
    ));
    run.exits(1).verdicts_as_named().says("expected no matching Thing");
}

#[test]
#[ignore = "slow: runs many cases"]
fn rows_cannot_change_each_others_verdicts() {
    let role = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: one-for-all}";
    let same_name =
        format!("steps:\n  - create: {{{role}}}\n  - {{expect: {{{role}}}, for: 50ms}}");
    let marked = "apiVersion: v1, kind: ConfigMap, metadata: {namespace: '*', labels: {crowd: x}}";
    Project::new()
        .file("s/same-name.case.yaml", same_name)
        .file("s/crowd.case.yaml", "steps: [{create: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {crowd: x}}}}, {run: 'true'}]")
        .file("s/a-loner.case.yaml", format!("invariants: [{{never: {{{marked}}}}}]\nsteps: [{{absent: {{{marked}}}, for: 100ms}}]"))
        .run_shared(&["s", "--repeat", "5"])
        .exits(0)
        .says("15 passed");
}

#[test]
fn secrets_appear_in_no_output() {
    let secret = "apiVersion: v1, kind: Secret, metadata: {name: s}";
    let run = project(&format!(
        "rows: [{{name: failed-diff}}, {{name: failed-cel}}, {{name: failed-command}}]
timeout: 200ms
steps:
  - create: {{{secret}, stringData: {{k: hunter-two}}}}
  - {{expect: {{{secret}, data: {{k: d3Jvbmc=}}}}, if: row.name.endsWith('diff')}}
  - {{expect: {{{secret}}}, where: int(object.data.k) == 1, if: row.name.endsWith('cel')}}
  - timeout: 60s
    run: |
      kubectl -n $NAMESPACE create secret generic made --from-file=k=value -o jsonpath={{.data.k}}
      cat value
      false"
    ));
    let run = run.file("s/value", "made-by-command").run_shared(&["s", "-vv"]);
    run.exits(1).verdicts_as_named().says("<secret>");
    for value in ["hunter-two", "aHVudGVyLXR3bw", "made-by-command", "bWFkZS1ieS1jb21tYW5k"] {
        run.never_says(value);
    }
}

#[test]
fn a_case_for_a_later_kubernetes_is_skipped() {
    let needing = |version| case(&format!("needs: [kubernetes/{version}]\nsteps: [run: 'true']"));
    needing("1.100").exits(3).says("needs Kubernetes 1.100, and the cluster has v1.34.");
    needing("1.34").exits(0);
    needing("1.9").exits(0);
    needing("1.34.1").exits(2).says("c.case.yaml:1").says("name a minor version");
}
