//! Each verb passes when it should and fails when it should.

use crate::cases::{case, crd, project};
use crate::clusters::exclusive;
use crate::support::{Project, shared};

#[test]
fn writes_and_checks_pass_and_fail_by_row() {
    let run = case(
        r#"
rows:
  - {name: passed, value: "2", count: 3, gone: b}
  - {name: failed-value, value: "1", count: 3, gone: b}
  - {name: failed-count, value: "2", count: 2, gone: b}
  - {name: failed-absent, value: "2", count: 3, gone: a}
timeout: 1s
steps:
  - create: {CM, metadata: {name: a}, data: {k: "1"}}
    as: first
  - apply: {CM, metadata: {name: b}, data: {from: "${{ first.metadata.uid }}"}}
  - patch: {CM, metadata: {name: a}, data: {k: "2"}}
  - create: {CM, metadata: {generateName: n-, labels: {set: x}}, data: {i: "${{ string(item) }}"}}
    each: 3
    as: many
  - patch: {CM, metadata: {labels: {set: x}}, data: {seen: "yes"}}
  - expect: {CM, metadata: {labels: {set: x}}, data: {seen: "yes"}}
    all: true
  - expect: {CM, metadata: {name: "${{ many[2].metadata.name }}"}, data: {i: "2"}}
  - expect: {CM, metadata: {name: b}}
    where: object.data.from == first.metadata.uid
  - delete: {CM, metadata: {name: b}}
  - expect: {CM, metadata: {name: a}, data: {k: "${{ row.value }}"}}
  - expect: {CM, metadata: {labels: {set: x}}}
    count: ${{ row.count }}
  - absent: {CM, metadata: {name: "${{ row.gone }}"}}
  - seen: {CM, metadata: {name: b}}
"#,
    );
    run.exits(1).verdicts_as_named();
    run.says("s/c.case.yaml:23: expect")
        .says("data.k")
        .says(r#"expected:  "1""#)
        .says(r#"last seen: "2""#);
    run.says("rerun: seaworthy run s/c.case.yaml --filter s/c/failed-value");
}

#[test]
fn used_files_get_args_and_keep_names() {
    project("steps:\n  - {use: make.steps.yaml, with: {name: x}}\n  - expect: {CM, metadata: {name: x, uid: '${{ made.metadata.uid }}'}, data: {literal: '$${{ x }}'}}")
        .file("s/make.steps.yaml", "steps:\n  - {apply: cm.yaml, as: made}")
        .file("s/cm.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${{ args.name }}\ndata:\n  literal: $${{ x }}\n")
        .run_shared(&["s"])
        .exits(0);
}

#[test]
fn commands_reach_the_cluster_and_fail_by_any_line() {
    let run = project(
        r#"
rows:
  - {name: passed, script: 'test -f beside; kubectl -n $NAMESPACE create configmap made'}
  - {name: failed-first-line, script: "false\nkubectl -n $NAMESPACE create configmap made"}
steps:
  - run: ${{ row.script }}
  - {run: [echo, "$HOME; x"], as: said}
  - {expect: {CM, metadata: {name: made}}, where: 'said.stdout == "$HOME; x\n"'}
"#,
    );
    run.file("s/beside", "").run_shared(&["s"]).exits(1).verdicts_as_named();
    case("steps: [{run: [sleep, 600], timeout: 100ms}]").exits(1).says("did not end within 100ms");
}

#[test]
fn lists_match_by_key_or_in_order() {
    let thing = "apiVersion: lists.test/v1, kind: Thing";
    let run = project(&format!(
        r#"
rows:
  - {{name: passed-one-of-three, ready: "True", args: [a, b]}}
  - {{name: failed-other-condition-is-true, ready: "False", args: [a, b]}}
  - {{name: failed-args-out-of-order, ready: "True", args: [b, a]}}
timeout: 300ms
steps:
  - create: {{{thing}, metadata: {{name: t}}, spec: {{args: [a, b]}},
      status: {{conditions: [{{type: Synced, status: "True"}}, {{type: Ready, status: "${{{{ row.ready }}}}"}}, {{type: Other, status: "False"}}]}}}}
  - expect: {{{thing}, spec: {{args: "${{{{ row.args }}}}"}}, status: {{conditions: [{{type: Ready, status: "True"}}]}}}}
"#
    ));
    let run = run.file("s/suite.yaml", format!("setup:\n  - create: {}", crd("lists.test")));
    run.run_shared(&["s"])
        .exits(1)
        .verdicts_as_named()
        .says("status.conditions[type=Ready].status");
}

const DEPLOYMENT: &str = "apiVersion: apps/v1, kind: Deployment, metadata: {name: d}";
const TEMPLATE: &str = "selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, resources: {limits: {cpu: '1.5'}}}]}}";

#[test]
#[ignore = "slow: runs many cases"]
fn a_zero_or_absent_field_can_be_asserted_and_a_misspelt_one_is_refused() {
    let run = |check: &str| {
        case(&format!(
            "steps:\n  - create: {{{DEPLOYMENT}, spec: {{replicas: 0, {TEMPLATE}}}}}\n  - expect: {{{DEPLOYMENT}, status: {{observedGeneration: 1}}}}\n{check}"
        ))
    };
    run(&format!(
        "  - expect: {{{DEPLOYMENT}, status: {{availableReplicas: 0, readyReplicas: null}}}}
  - expect: {{{DEPLOYMENT}, spec: {{template: {{spec: {{containers: [{{name: c, resources: {{limits: {{cpu: 1.5}}}}}}]}}}}}}}}"
    ))
    .exits(0);
    for verb in ["expect", "absent"] {
        run(&format!("  - {verb}: {{{DEPLOYMENT}, status: {{availableReplica: 0}}}}"))
            .exits(2)
            .says("c.case.yaml:4")
            .says("did you mean `availableReplicas`");
    }
    run(&format!("  - {{timeout: 100ms, expect: {{{DEPLOYMENT}, spec: {{template: {{spec: {{automountServiceAccountToken: false}}}}}}}}}}")).exits(1);
    run(&format!(
        "  - absent: {{{DEPLOYMENT}, status: {{conditions: [{{type: Available, status: True}}]}}}}"
    ))
    .exits(2)
    .says("needs quotes");
}

#[test]
fn only_a_denial_by_the_named_policy_satisfies_rejected() {
    let admission = "apiVersion: admissionregistration.k8s.io/v1";
    let own = "objectSelector: {matchLabels: {denial: strict}}";
    let rule =
        "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}";
    let policy = |name: &str, action: &str, expression: &str| {
        format!(
            "  - create: {{{admission}, kind: ValidatingAdmissionPolicy, metadata: {{name: {name}}}, spec: {{matchConstraints: {{{own}, resourceRules: [{rule}]}}, validations: [{{expression: \"{expression}\", message: not so}}]}}}}
  - create: {{{admission}, kind: ValidatingAdmissionPolicyBinding, metadata: {{name: {name}}}, spec: {{policyName: {name}, validationActions: [{action}]}}}}\n"
        )
    };
    let setup = format!(
        "setup:
  - create: {{{admission}, kind: ValidatingWebhookConfiguration, metadata: {{name: strict}}, webhooks: [{{name: down.strict.test, sideEffects: None, admissionReviewVersions: [v1],
      objectSelector: {{matchLabels: {{denial: strict-outage}}}}, rules: [{rule}], clientConfig: {{service: {{name: none, namespace: default}}}}}}]}}
{}{}{}  - create: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: bad, labels: {{denial: strict}}}}}}
    dryRun: true
    rejected: {{by: strict}}
    until: rejected",
        policy("strict-warns", "Warn", "object.metadata.name != 'odd'"),
        policy("strict-broken", "Deny", "object.metadata.name != 'broken' || object.data.none == 'x'"),
        policy("strict", "Deny", "object.metadata.name != 'bad'"),
    );
    let run = project(
        r#"
rows:
  - {name: passed, object: bad, label: strict, by: strict, text: not so}
  - {name: failed-other-text, object: bad, label: strict, by: strict, text: other}
  - {name: failed-other-policy, object: bad, label: strict, by: another, text: not so}
  - {name: failed-accepted, object: good, label: strict, by: strict, text: ""}
  - {name: failed-schema, object: NOT_A_NAME, label: strict, by: strict, text: ""}
  - {name: failed-outage, object: good, label: strict-outage, by: down.strict.test, text: ""}
  - {name: failed-policy-error, object: broken, label: strict, by: strict-broken, text: ""}
steps:
  - create: {CM, metadata: {name: "${{ row.object }}", labels: {denial: "${{ row.label }}"}}}
    rejected: {by: "${{ row.by }}", message: "${{ row.text }}"}
"#,
    );
    let warned = "rows: [{name: passed, object: odd}, {name: failed, object: even}]
steps: [{create: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${{ row.object }}', labels: {denial: strict}}}, warning: not so}]";
    let run = run.file("s/suite.yaml", setup).file("s/warned.case.yaml", warned).run_shared(&["s"]);
    run.exits(1).verdicts_as_named().says("failed calling webhook").says("resulted in error");
}

#[test]
fn the_namespace_fills_manifests_and_patterns() {
    let binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: '${{ namespace }}'}, subjects: [{kind: ServiceAccount, name: default, namespace: '${{ namespace }}'}], roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}}";
    let yaml = format!("steps:\n  - create: {binding}\n  - expect: {binding}");
    case(&yaml).exits(0);
    project(&yaml.replace("namespace }}'}]", "namespce }}'}]"))
        .seaworthy(&["check", "s"])
        .exits(2)
        .says("c.case.yaml:2: unknown variable `namespce`");
}

#[test]
fn a_dry_run_is_judged_and_stores_nothing() {
    let run = case(
        r#"
rows: [{name: passed, test: "differences(sent, object) == []"}, {name: failed, test: "object.data.k == 'w'"}]
steps:
  - {create: {CM, metadata: {name: a}, data: {k: v}}, dryRun: true, where: "${{ row.test }}"}
  - {absent: {CM, metadata: {name: a}}, timeout: 1ms}
  - create: {CM, metadata: {name: a}}
  - {delete: {CM, metadata: {name: a}}, dryRun: true}
  - {expect: {CM, metadata: {name: a}}, for: 10ms}
"#,
    );
    run.exits(1).verdicts_as_named().says(r#"false: "v" == "w""#);
}

#[test]
fn a_failed_job_ends_the_wait_for_its_completion() {
    let job = "apiVersion: batch/v1, kind: Job, metadata: {name: j}";
    case(&format!(
        "pods: failed
steps:
  - create: {{{job}, spec: {{backoffLimit: 0, template: {{spec: {{restartPolicy: Never, containers: [{{name: c, image: i}}]}}}}}}}}
  - {{expect: {{{job}, status: {{conditions: [{{type: Complete, status: 'True'}}]}}}}, timeout: 10m}}"
    ))
    .exits(1)
    .says("it has ended as Failed: BackoffLimitExceeded");
}

#[test]
fn a_case_gets_its_own_nodes_and_its_status_stays() {
    case(&format!(
        "nodes: 2
steps:
  - create: {{{DEPLOYMENT}, spec: {{replicas: 3, {TEMPLATE}}}}}
  - {{expect: {{apiVersion: v1, kind: Pod, status: {{phase: Running}}}}, where: object.spec.nodeName in nodes, count: 3}}
  - create: {{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {{nodeName: '${{{{ nodes[0] }}}}', containers: [{{name: c, image: i}}]}}, status: {{phase: Pending, message: mine}}}}
  - {{expect: {{apiVersion: v1, kind: Pod, metadata: {{name: p}}, status: {{phase: Pending, message: mine}}}}, for: 1s}}"
    ))
    .exits(0);
}

#[test]
fn logs_count_from_the_start_of_the_case_and_restart_restarts() {
    let system = "name: talker\nprocesses: [{name: talk, command: [sh, -c, 'echo >>starts; echo started $$; touch s/up; exec sleep 3000']}]";
    let run = project(
        r#"
rows:
  - {name: passed-restarted, restart: true, wanted: started, banned: unsaid}
  - {name: failed-only-before-the-case, restart: false, wanted: started, banned: unsaid}
  - {name: failed-banned, restart: true, wanted: started, banned: started}
invariants: [{never: {log: "${{ row.banned }}"}}]
steps:
  - {restart: talk, if: row.restart}
  - {logs: "${{ row.wanted }}", timeout: "${{ row.restart ? '30s' : '200ms' }}"}
"#,
    );
    // The process has no probe, so the setup waits until its first start has been logged.
    let suite = "setup: [run: 'until [ -e up ]; do sleep 0.02; done']";
    let run = run.file("system.yaml", system).file("s/suite.yaml", suite);
    run.run(&["s", "--system", "system.yaml", "--cluster", &exclusive().name])
        .exits(1)
        .verdicts_as_named();
    assert_eq!(std::fs::read_to_string(run.path("starts")).unwrap().lines().count(), 3);
}

#[test]
fn a_known_failure_excuses_only_its_own_check() {
    let system = "name: known\nknownFailures:\n  s/c/*: {at: flaw, reason: fixed in 2.1}";
    let run = project(
        r#"
rows:
  - {name: known-failure, flaw: true, other: false}
  - {name: failed-elsewhere-too, flaw: true, other: true}
  - {name: passed-unexpectedly, flaw: false, other: false}
invariants: [{name: flaw, never: {CM, metadata: {name: flaw}}}]
steps:
  - {create: {CM, metadata: {name: flaw}}, if: row.flaw}
  - {absent: {CM, metadata: {name: other}}, for: 100ms}
  - {run: "false", if: row.other}
"#,
    );
    let run = run.file("system.yaml", system).run(&[
        "s",
        "--system",
        "system.yaml",
        "--cluster",
        &exclusive().name,
    ]);
    run.exits(1).verdicts_as_named().says("fixed in 2.1").says("but it passes");
}

#[tokio::test]
async fn under_namespace_only_what_was_created_goes() {
    use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
    let client = shared().client().await;
    let named =
        |name: &str| kube::api::ObjectMeta { name: Some(name.into()), ..Default::default() };
    let namespace = Namespace { metadata: named("granted"), ..Default::default() };
    kube::Api::all(client.clone()).create(&Default::default(), &namespace).await.unwrap();
    let maps = kube::Api::namespaced(client, "granted");
    maps.create(
        &Default::default(),
        &ConfigMap { metadata: named("theirs"), ..Default::default() },
    )
    .await
    .unwrap();
    let cases: Project = project(
        "rows: [{name: a}, {name: b}]\nsteps:\n  - create: {CM, metadata: {name: ours}}\n  - apply: {CM, metadata: {name: theirs}}\n  - expect: {CM, metadata: {name: ours, namespace: granted}}",
    );
    cases.run_shared(&["s", "--namespace", "granted"]).exits(0);
    assert!(maps.get_opt("theirs").await.unwrap().is_some());
    assert!(maps.get_opt("ours").await.unwrap().is_none());
}
