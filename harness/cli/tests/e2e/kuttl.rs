//! KUTTL's test directories run as they do under KUTTL.

use crate::kuttl_files::{map, own, step};
use crate::support::{Outcome, Project, kubectl, shared};

/// An assert file whose objects must match within a second.
fn quickly(rest: &str) -> String {
    format!("{}---\n{rest}", own("TestAssert", "timeout: 1"))
}

fn pod(rest: &str) -> String {
    format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: p, labels: {{app: a}}}}\n{rest}\n")
}

const TWO_CONTAINERS: &str = "spec:
  containers:
    - {name: a, image: a, resources: {limits: {cpu: 1500m}}}
    - {name: b, image: b}";

/// Each test is in a directory named `pass-*` or `fail-*`.
#[track_caller]
fn verdicts_are_as_named(outcome: &Outcome, count: usize) {
    assert_eq!(outcome.cases().len(), count, "{outcome}");
    for case in outcome.cases() {
        let id = case["id"].as_str().unwrap();
        let verdict = if id.contains("/pass-") { "passed" } else { "failed" };
        assert_eq!(case["verdict"], verdict, "{id}\n{outcome}");
    }
}

#[test]
fn matching_is_kuttls() {
    let unnamed =
        |app| format!("apiVersion: v1\nkind: Pod\nmetadata: {{labels: {{app: {app}}}}}\n");
    let tests = [
        ("pass-subset", "assert", pod("spec: {containers: [{name: a}, {}]}")),
        ("pass-pending", "assert", pod("status: {phase: Pending}")),
        ("pass-by-label", "assert", unnamed("a")),
        ("pass-other-phase", "errors", pod("status: {phase: Running}")),
        ("pass-other-label", "errors", unnamed("b")),
        ("fail-part-of-list", "assert", pod("spec: {containers: [{name: a}]}")),
        ("fail-order", "assert", pod("spec: {containers: [{name: b}, {name: a}]}")),
        ("fail-null", "assert", pod("spec: {hostname: null}")),
        ("fail-empty-list", "assert", pod("spec: {initContainers: []}")),
        ("fail-by-label", "assert", unnamed("b")),
        ("fail-there", "errors", unnamed("a")),
        ("fail-no-kind", "errors", "{apiVersion: no.example.com/v1, kind: No1}".to_owned()),
        (
            "fail-quantity",
            "assert",
            pod("spec: {containers: [{resources: {limits: {cpu: '1.5'}}}, {}]}"),
        ),
    ];
    let mut project = Project::new();
    for (name, role, pattern) in &tests {
        project = project
            .file(&format!("e2e/{name}/00-pod.yaml"), pod(TWO_CONTAINERS))
            .file(&format!("e2e/{name}/00-assert.yaml"), quickly(""))
            .file(&format!("e2e/{name}/00-{role}-pod.yaml"), pattern);
    }
    let outcome = project.run_shared(&["e2e"]);
    verdicts_are_as_named(outcome.exits(1), tests.len());
    outcome
        .says("e2e/fail-order/00-assert-pod.yaml:1: 0-pod (assert)")
        .says("spec.containers[0].name")
        .says("rerun: seaworthy run e2e --filter e2e/fail-order");
}

#[test]
fn steps_delete_then_run_then_patch_in_the_order_of_their_numbers() {
    let second = step(
        "delete: [{apiVersion: v1, kind: ConfigMap, name: old}, {apiVersion: v1, kind: pod}]
commands:
  - script: '! kubectl get -n $NAMESPACE configmap/old && test -z \"$(kubectl get -n $NAMESPACE pods)\"'
  - {command: 'kubectl create configmap made --from-literal=ns=$NAMESPACE', namespaced: true}
  - {command: 'false', ignoreFailure: true}
apply: [more]
error: [more/gone.txt]",
    );
    let project = Project::new()
        .file("t/9-first/maps.yaml", map("old", "---") + &map("kept", "data: {a: '1', b: '1'}"))
        .file("t/9-first/pod.yaml", pod(&format!("{TWO_CONTAINERS}\nunknown: field")))
        .file("t/10-second.yaml", second)
        .file("t/more/patch.yaml", map("kept", "data: {b: null, c: '${{ text }}'}"))
        .file("t/more/gone.txt", map("kept", "data: {b: '1'}"))
        .file(
            "t/10-assert.yaml",
            map("made", "---") + &map("kept", "data: {a: '1', c: '${{ text }}'}"),
        )
        .file("t/11-assert.yml", map("never", ""));
    let outcome = project.run_shared(&["t"]);
    assert_eq!(outcome.exits(0).cases().len(), 1);
    outcome.says("KUTTL ignores the file 11-assert.yml");
}

#[test]
fn an_object_that_a_command_has_deleted_is_created_again() {
    let delete = step("commands: [{command: kubectl delete configmap m, namespaced: true}]");
    let project = Project::new()
        .file("t/00-map.yaml", map("m", "data: {a: '1'}"))
        .file("t/01-again.yaml", format!("{delete}---\n{}", map("m", "data: {b: '1'}")))
        .file("t/01-assert.yaml", map("m", "data: {b: '1'}"))
        .file("t/01-errors.yaml", map("m", "data: {a: '1'}"));
    project.run_shared(&["t"]).exits(0);
}

#[test]
fn a_go_template_sees_the_tests_namespace_and_the_variables() {
    let written = map(
        "'{{ .Vars.name }}-{{ .Namespace }}', namespace: {{ .Namespace }}",
        "data:\n  encoded: {{ .Namespace | b64enc }}\n  size: {{ .Vars.size | default 1 | quote }}
{{- range .Vars.keys }}\n  {{ . }}: x\n{{- end }}",
    );
    let compare = step(
        "commands: [{script: 'test $(kubectl get -n $NAMESPACE cm a-$NAMESPACE -o jsonpath={.data.encoded} | base64 -d) = $NAMESPACE'}]",
    );
    let expected =
        |size| map("a-{{ .Namespace }}", &format!("data: {{size: '{size}', k: x, l: x}}"));
    let tests = [
        ("pass-same", "01-assert.gotmpl.yaml", expected(1)),
        ("pass-command", "01-compare.yaml", compare),
        ("fail-other", "01-assert.gotmpl.yaml", quickly(&expected(2))),
        ("fail-there", "00-errors.gotmpl.yaml", expected(1)),
    ];
    let mut project = Project::new().file("e2e/fail-there/00-assert.yaml", quickly(""));
    for (name, file, content) in &tests {
        project = project
            .file(&format!("e2e/{name}/00-map.gotmpl.yaml"), &written)
            .file(&format!("e2e/{name}/{file}"), content);
    }
    let outcome =
        project.run_shared(&["e2e", "--template-var=name=a", "--template-var=keys=[k, l]"]);
    verdicts_are_as_named(outcome.exits(1), tests.len());
    outcome.says("--template-var 'name=a'");
}

#[test]
#[ignore = "slow: runs many cases"]
fn commands_and_expressions_are_asserted() {
    let assert = |rest: &str| own("TestAssert", rest);
    let cel = |timeout, tests| {
        let reference = "resourceRefs: [{apiVersion: v1, kind: ConfigMap, name: m, ref: m}]";
        assert(&format!("timeout: {timeout}\n{reference}\n{tests}"))
    };
    let tests = [
        ("pass-third-time", assert("commands: [{script: 'echo >>n; test $(wc -l <n) = 3'}]")),
        ("pass-any", cel(30, "assertAny: [{celExpr: m.no == 1}, {celExpr: m.data.a == '1'}]")),
        ("fail-any", cel(1, "assertAny: [{celExpr: m.no == 1}, {celExpr: m.data.a}]")),
        ("fail-all", cel(1, "assertAll: [{celExpr: 'true'}, {celExpr: m.data.a == '2'}]")),
        ("fail-slow", assert("timeout: 1\ncommands: [{command: sleep 60}]")),
        ("fail-no-program", assert("timeout: 1\ncommands: [{command: ./none}]")),
        (
            "fail-collected",
            assert(
                "timeout: 1\ncommands: [{script: 'echo $((6*7))x; false', skipLogOutput: true}]
collectors: [{command: 'expr 1200 + 34'}]",
            ),
        ),
    ];
    let mut project = Project::new()
        .file("e2e/fail-step/00-run.yaml", step("commands: [{script: exit 3}]"))
        .file("e2e/fail-step/01-run.yaml", step("commands: [{script: touch reached}]"))
        // The command and the object each match at some time, but never at the same time.
        .file("e2e/fail-not-at-once/00-map.yaml", map("m", ""))
        .file("e2e/fail-not-at-once/00-assert.yaml", assert(
            "timeout: 2\ncommands: [{script: 'test ! -e once && touch once && kubectl -n $NAMESPACE create configmap late'}]\n---",
        ) + &map("late", ""));
    for (name, assertion) in &tests {
        project = project
            .file(&format!("e2e/{name}/00-map.yaml"), map("m", "data: {a: '1'}"))
            .file(&format!("e2e/{name}/00-assert.yaml"), assertion);
    }
    let outcome = project.run_shared(&["e2e"]);
    verdicts_are_as_named(outcome.exits(1), tests.len() + 2);
    outcome.says("1234").says(r#"false: "1" == "2""#).never_says("42x");
    assert!(!project.path("e2e/fail-step/reached").exists());
}

#[test]
#[ignore = "slow: runs many cases"]
fn a_test_suite_sets_up_once_and_keeps_its_background_command_to_the_end() {
    let crd = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: knots.kuttl.example.com}
spec:
  group: kuttl.example.com
  scope: Namespaced
  names: {kind: Knot, plural: knots}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";
    let knot = "apiVersion: kuttl.example.com/v1\nkind: Knot\nmetadata: {name: k}\n";
    let suite = "testDirs: [e2e]
crdDir: crds
namespace: kuttl-shared
commands:
  - script: echo $NAMESPACE >>setups
  - {command: sh operator.sh, background: true}";
    let operator = "echo $$ >pid
until kubectl -n kuttl-shared label knot/k tied=yes; do sleep 0.1; done
exec sleep 600";
    let project = Project::new()
        .file("op/kuttl-test.yaml", own("TestSuite", suite))
        .file("op/operator.sh", operator)
        .file("op/crds/deep/knots.yml", format!("{crd}---\n{}", map("Not_Applied", "")))
        .file("op/e2e/common/notes.txt", "")
        .file("op/e2e/runs/00-pod.yaml", pod(TWO_CONTAINERS))
        .file("op/e2e/runs/00-assert.yaml", pod("status: {phase: Running}"))
        .file("op/e2e/tied/00-knot.yaml", knot)
        .file("op/e2e/tied/00-assert.yaml", knot.replace("k}", "k, labels: {tied: 'yes'}}"));
    let outcome = project.run_shared(&["op/kuttl-test.yaml"]);
    assert_eq!(outcome.exits(0).with_verdict("passed"), ["e2e/runs", "e2e/tied"]);
    assert_eq!(outcome.with_verdict("skipped"), ["e2e/common"]);
    let read = |name| std::fs::read_to_string(project.path(name)).unwrap();
    assert_eq!(read("op/setups"), "default\n");
    let state = std::fs::read_to_string(format!("/proc/{}/cmdline", read("op/pid").trim()));
    assert_eq!(state.unwrap_or_default(), "");
    let get = ["get", "--ignore-not-found", "crd/knots.kuttl.example.com"];
    assert_eq!(kubectl(&shared().kubeconfig, &get).read().unwrap(), "");
}

#[test]
fn with_skip_delete_a_later_test_finds_what_an_earlier_one_made() {
    let suite = "testDirs: [e2e]\nparallel: 1\nnamespace: kuttl-kept\nskipDelete: true";
    let project = Project::new()
        .file("kuttl-test.yaml", own("TestSuite", suite))
        .file("e2e/1-make/00-map.yaml", map("m", ""))
        .file("e2e/2-find/00-assert.yaml", map("m", ""));
    // As in KUTTL, a directory is run under the TestSuite of the working directory.
    assert_eq!(project.run_shared(&["e2e"]).exits(0).with_verdict("passed").len(), 2);
}

/// With a timeout of a day, this would not end if the apply waited for its kind.
#[test]
fn an_unknown_kind_fails_an_apply_at_once_but_one_whose_crd_comes_before_it_is_found() {
    let thing =
        |group| format!("---\n{{apiVersion: {group}/v1, kind: Thing, metadata: {{name: a}}}}");
    let known =
        format!("---\n{}\n{}", crate::cases::crd("kuttl.example.com"), thing("kuttl.example.com"));
    let outcome = (Project::new().file("e2e/fail-unknown/00-a.yaml", thing("none.example.com")))
        .file("e2e/pass-new/00-a.yaml", known)
        .file("kuttl-test.yaml", own("TestSuite", "timeout: 86400"))
        .run_shared(&["e2e"]);
    verdicts_are_as_named(outcome.says("the cluster has no kind `Thing`"), 2);
}
