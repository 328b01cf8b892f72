//! A check that nothing could contradict is refused, and one that may be meant gets a remark.

use crate::cases::{case, project};
use crate::clusters::exclusive;
use crate::support::{Outcome, Project};

const POD: &str = "apiVersion: v1, kind: Pod";

/// Runs each text as the fields of a case of its own, named by its index.
fn run_each<'a>(cases: impl IntoIterator<Item = &'a str>) -> Outcome {
    let project = cases.into_iter().enumerate().fold(Project::new(), |project, (index, text)| {
        let text = text.replace("POD", POD).replace("CM,", "apiVersion: v1, kind: ConfigMap,");
        project.file(&format!("s/{index:02}.case.yaml"), text)
    });
    project.run_shared(&["s"])
}

#[test]
fn what_the_servers_schema_rules_out_is_refused() {
    let table = [
        ("invariants: [never: {POD, status: {phase: failed}}]", "did you mean `Failed`"),
        (
            "steps: [absent: {POD, status: {conditions: [{type: Ready, status: 'false'}]}}]",
            "did you mean `False`",
        ),
        ("steps: [absent: {POD, metadata: {name: Web}}]", "lower-case"),
        ("steps: [{expect: {POD, spec: {overhead: {memory: 1GB}}}, count: 0}]", "is a quantity"),
        ("steps: [{seen: {POD, status: {startTime: today}}, count: 0}]", "is a time"),
        ("steps: [absent: {apiVersion: v1, kind: Secret, data: {k: 'plain text'}}]", "is base64"),
        (
            "steps: [{absent: {apiVersion: v1, kind: Secret}, where: has(object.stringData)}]",
            "never returns",
        ),
        (
            "steps: [{absent: {POD}, where: \"object.?status.?phse.orValue('') == 'Failed'\"}]",
            "did you mean `phase`",
        ),
        ("steps: [{absent: {POD}, where: \"object.?status.?phase == 'Failed'\"}]", "orValue"),
        (
            "steps: [{absent: {POD}, where: 'object.status.conditions.exists(c, c.status == false)'}]",
            "needs quotes",
        ),
        ("steps: [{absent: {POD}, where: \"object.spec.overhead.cpu == '0.5'\"}]", "quantity()"),
        ("steps: [{absent: {POD}, where: 'size(objects) < 0'}]", "always false"),
        (
            "steps: [{create: {CM, metadata: {name: a}}, where: '!has(object.dat)'}]",
            "did you mean `data`",
        ),
        (
            "steps: [{delete: {CM, metadata: {name: a}, dta: {}}}, run: 'true']",
            "did you mean `data`",
        ),
    ];
    let outcome = run_each(table.iter().map(|(case, _)| *case));
    for (report, (case, cause)) in outcome.exits(2).cases().iter().zip(table) {
        let message = report["finding"]["message"].as_str().unwrap_or_default();
        assert!(
            report["verdict"] == "inconclusive" && message.contains(cause),
            "{case}: {report:#}"
        );
    }
}

#[test]
fn a_check_that_may_be_meant_passes_with_a_remark_and_a_sound_one_without() {
    let made = "create: {CM, metadata: {name: settings, labels: {tier: web}, finalizers: []}, data: {mode: Broken}}";
    let table = [
        ("absent: {CM, metadata: {namespace: defualt}}", "did you mean `default`"),
        ("absent: {CM, metadata: {name: setings}}", "but it was \"settings\""),
        ("absent: {CM, metadata: {labels: {teir: web}}}", "there was a `tier`"),
        ("absent: {CM, data: {mode: broken}}", "but it was \"Broken\""),
        ("absent: {CM, data: {mode: 'Brok*'}}", "no wildcard"),
        (
            "absent: {CM, metadata: {name: kube-apiserver-legacy-service-account-token-tracking}}",
            "kube-system",
        ),
        (
            "absent: {CM, metadata: {name: settings, namespace: default}}",
            "there is a ConfigMap sw-",
        ),
        ("absent: {POD, status: {phase: Failed}}", "there never was a Pod"),
        (
            "absent: {POD}, where: 'has(object.spec.novelty) || has(object.spec.os)'",
            "no field `spec.novelty`",
        ),
        ("delete: {CM, metadata: {name: settings}, data: {mode: Other}}", "deleted by its name"),
        ("absent: {CM, metadata: {name: other}}", ""),
        ("absent: {CM, data: {mode: Working}}", ""),
        ("absent: {POD}", ""),
        (
            "absent: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: 'system:Any'}}",
            "",
        ),
    ];
    let cases = table.map(|(step, _)| format!("steps: [{made}, {{{step}}}, run: 'true']"));
    let outcome = run_each(cases.iter().map(String::as_str));
    for (report, (step, remark)) in outcome.exits(0).cases().iter().zip(table) {
        let remarks = report["remarks"].as_array().into_iter().flatten();
        let said: String = remarks.filter_map(|it| it.as_str()).collect();
        assert!(said.contains(remark) && said.is_empty() == remark.is_empty(), "{step}: {said}");
    }
}

#[test]
fn a_test_of_objects_is_evaluated_when_nothing_is_selected() {
    let none = "{CM, metadata: {labels: {none: x}}}";
    let twin = "objects.exists(o, o != object && o.data == object.data)";
    let unique = "objects.exists_one(o, o.data == object.data)";
    let create = "{create: {CM, metadata: {name: a, labels: {none: x}}, data: {k: v}}}";
    let cases = [
        (
            "passed",
            format!("invariants: [{{always: {none}, where: '{unique}'}}]\nsteps: [{create}]"),
        ),
        ("failed", format!("steps: [{{expect: {none}, where: '!{twin}', timeout: 1ms}}]")),
        ("failed", format!("invariants: [{{never: {none}, where: size(objects) == 0}}]")),
        ("failed", format!("invariants: [{{always: {none}, where: size(objects) > 0}}]")),
        ("failed", format!("steps: [{{absent: {none}, where: size(objects) < 2, timeout: 1ms}}]")),
        (
            "failed",
            format!(
                "steps: [{{expect: {none}, where: 'objects.all(o, has(o.data))', timeout: 1ms}}]"
            ),
        ),
        ("passed", format!("steps: [{{expect: {none}, where: size(objects) == 0}}]")),
        ("passed", format!("steps: [{{seen: {none}, where: size(objects) <= 3}}]")),
        ("passed", format!("invariants: [{{always: {none}, where: size(objects) == 0}}]")),
        ("inconclusive", format!("invariants: [{{always: {none}, where: size(objects) <= 3}}]")),
    ];
    let outcome = run_each(cases.iter().map(|(_, case)| case.as_str()));
    for (report, (verdict, case)) in outcome.cases().iter().zip(&cases) {
        assert_eq!(report["verdict"], *verdict, "{case}\n{outcome}");
    }
}

#[test]
fn a_deletion_by_labels_is_narrowed_by_the_rest_of_its_body() {
    case(
        "steps:
  - create: {CM, metadata: {name: '${{ item }}', labels: {g: x}}, data: {state: '${{ item }}'}}
    each: [old, new]
  - delete: {CM, metadata: {labels: {g: x}}, data: {state: old}}
  - absent: {CM, metadata: {name: old}}
  - {expect: {CM, metadata: {name: new}}, timeout: 1ms}",
    )
    .exits(0);
}

#[test]
fn a_log_is_searched_without_its_colours_and_a_near_line_is_remarked() {
    let script = r"printf '\033[31mERROR\033[0m cannot reach db\n'; exec sleep 600";
    let system = serde_json::json!({"name": "s", "processes": [{"name": "p", "command": ["sh", "-c", script]}]});
    let case = "rows:
  - {name: failed-colour, text: ERROR cannot}
  - {name: passed-glob, text: 'cannot*db'}
  - {name: passed-regex, text: '(WARN|ERROR) can'}
  - {name: passed-typo, text: cannot raech}
  - {name: passed-other, text: panic}
invariants: [never: {log: '${{ row.text }}'}]
steps: [restart: p, logs: reach]";
    let outcome = project(case).file("system.yaml", system.to_string()).run(&[
        "s",
        "--system=system.yaml",
        "--cluster",
        &exclusive().name,
    ]);
    let reports = outcome.exits(1).verdicts_as_named().cases();
    let remarked = reports.iter().map(|it| it["remarks"].to_string().contains("but p logged"));
    assert_eq!(Vec::from_iter(remarked), [false, true, true, true, false], "{outcome}");
}

#[test]
fn a_request_that_nothing_could_match_is_refused_or_remarked() {
    let script = "while read -r place <cue; do $0 -n $place create configmap written; done";
    let system = serde_json::json!({"name": "s", "processes": [{"name": "p",
        "command": ["sh", "-c", format!("mkfifo cue; {script}"), crate::support::kubectl_path()]}]});
    let table = [
        ("name: 'writ*'}", "no wildcards"),
        ("namespace: $NAMESPACE}", "${{ namespace }}"),
        ("verb: create}, where: \"request.verb == 'CREATE'\"", "did you mean `create`"),
        ("verb: create}, where: has(object.dta)", "did you mean `data`"),
        ("name: writen}", "remark: s/4.case.yaml:1: in a request for configmaps, `name` was never"),
        ("namespace: defualt}", "there is no namespace `defualt`"),
    ];
    let mut project = Project::new().file("system.yaml", system.to_string());
    for (index, (fields, _)) in table.iter().enumerate() {
        let steps = "run: echo $NAMESPACE >../cue, request: {verb: create, resource: configmaps}";
        let case =
            format!("steps: [{steps}, {{request: {{resource: configmaps, count: 0, {fields}}}]");
        project = project.file(&format!("s/{index}.case.yaml"), case);
    }
    let cluster = exclusive();
    let outcome =
        project.run(&["s", "--system=system.yaml", "--jobs=1", "--cluster", &cluster.name]);
    assert_eq!(outcome.exits(2).with_verdict("passed"), ["s/4", "s/5"], "{outcome}");
    table.iter().for_each(|(_, cause)| _ = outcome.says(cause));
}
