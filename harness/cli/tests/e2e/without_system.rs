//! `run --without-system`, and kinds that only the system brings.

use crate::clusters::exclusive;
use crate::pods::deployment;
use crate::sandbox::Background;
use crate::support::{Project, kubectl_path, shared};

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: dials.control.example.com}
spec:
  group: control.example.com
  scope: Namespaced
  names: {kind: Dial, plural: dials}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
";

/// This text continues `CRD`. If any of its webhooks or policies were installed, no Dial could be
/// created.
const REST: &str = "
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: control}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: control, finalizers: [example.com/hold]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: control}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.served.example.com}
spec: {group: served.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: control}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: control}
webhooks:
  - name: control.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: control}}
    rules: [{apiGroups: [control.example.com], apiVersions: ['*'], operations: [CREATE], resources: [dials]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: control}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [control.example.com], apiVersions: ['*'], operations: [CREATE], resources: [dials]}]}
  validations: [{expression: 'false'}]
";

#[test]
fn only_crds_and_plain_objects_are_there_and_what_needs_the_system_fails() {
    let process = "processes: [{name: p, command: [sh, -c, 'echo $$ >s/id; exec sleep 600']}]";
    let plain = "
steps:
  - create: {apiVersion: control.example.com/v2, kind: Dial, metadata: {name: d, finalizers: [example.com/hold]}}
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: control, namespace: default}}
  - run: |
      test -z $(kubectl -n default get jobs,validatingadmissionpolicies --field-selector metadata.name=control -o name)
      if kill -0 $(cat id); then exit 1; fi
";
    // Each row waits for the other, so they pass only if they run at the same time.
    let quiet = "
rows: [{name: a, other: b}, {name: b, other: a}]
invariants: [{never: {log: panic}}]
steps: [{run: 'touch ${{ row.name }}; until [ -e ${{ row.other }} ]; do sleep 0.02; done'}]
";
    let needy = [
        ("kind", "expect: {apiVersion: served.example.com/v1, kind: Served}"),
        ("logs", "logs: {text: started, process: p}"),
        ("metrics", "metrics: errors_total, where: increase == 0"),
        ("request", "request: {verb: create, resource: pods, count: 0}"),
        ("restart", "restart: p"),
    ];
    let project = (Project::new().file("m.yaml", format!("{CRD}{REST}")))
        .file("system.yaml", format!("name: s\ninstall: [{{manifests: m.yaml}}]\n{process}"))
        .file("kept.yaml", format!("name: s\n{process}"))
        .file("kept.case.yaml", "steps: [{run: 'until [ -s s/id ]; do sleep 0.02; done'}]")
        .file("s/plain.case.yaml", plain)
        .file("s/quiet.case.yaml", quiet);
    let project = needy.iter().fold(project, |project, (name, step)| {
        project.file(&format!("s/{name}.case.yaml"), format!("steps: [{{{step}}}]"))
    });
    let cluster = exclusive();
    let run = |args: &[&str]| project.run(&[args, &["--cluster", &cluster.name]].concat());
    run(&["kept.case.yaml", "--system", "kept.yaml", "--keep"]).exits(0);

    let outcome = run(&["s", "--system", "system.yaml", "--without-system"]);
    assert_eq!(outcome.with_verdict("passed"), ["s/plain", "s/quiet/a", "s/quiet/b"], "{outcome}");
    assert_eq!(outcome.with_verdict("failed"), needy.map(|(name, _)| format!("s/{name}")));
    assert_eq!(outcome.report["problems"], serde_json::json!([]));
}

/// Most rows of the built-in suites wait out a timeout. These only read the reply to a write.
#[test]
#[ignore = "slow: boots a cluster of its own"]
fn a_built_in_row_that_expects_no_change_still_needs_the_webhook() {
    let rows = ["--filter", "*/flavor-defaults/*", "--filter", "*/job-defaults/*"];
    let outcome =
        Project::new().run(&[&["webhook-readiness", "--without-system"], &rows[..]].concat());
    assert_eq!(outcome.exits(0).with_verdict("failed").len(), 8, "{outcome}");
}

#[test]
fn a_cluster_that_may_run_the_system_already_is_refused() {
    let cluster = shared();
    cluster.apply(&format!("---\n{}", deployment("installed-by-hand")));
    let project = (Project::new().file("c.case.yaml", "steps: [{run: touch ran}]"))
        .file("m.yaml", deployment("installed-by-hand"))
        .file("installs.yaml", "{name: s, install: [{manifests: m.yaml}]}")
        .file("visits.yaml", "name: s");
    let existing = ["--kubeconfig", cluster.kubeconfig.to_str().unwrap()];
    for (place, system, cause) in [
        (existing, &["--system", "installs.yaml"][..], "has Deployment installed-by-hand/app"),
        (["--cluster", &cluster.name], &["--system", "installs.yaml"], "has Deployment"),
        (existing, &["--system", "visits.yaml"], "s installs nothing that runs"),
        (existing, &[], "names no system"),
    ] {
        let args = [&["c.case.yaml", "--without-system"], &place[..], system].concat();
        project.run(&args).exits(2).says(cause);
    }
    assert!(!project.path("ran").exists());
}

#[test]
fn a_kind_that_the_system_defines_after_its_start_is_awaited() {
    // The process acts only once the run has said that it waits.
    let script = format!(
        "until grep -q 'define Dial' output; do sleep 0.02; done; {} create -f crd.yaml; exec sleep 600",
        kubectl_path().display()
    );
    let dial = "{apiVersion: late.example.com/v1, kind: Dial, metadata: {name: d}}";
    let project = (Project::new().file("crd.yaml", CRD.replace("control.", "late.")))
        .file("p.sh", script)
        .file("system.yaml", "{name: s, processes: [{name: p, command: [sh, p.sh]}]}")
        .file("c.case.yaml", format!("steps: [{{create: {dial}}}, {{expect: {dial}}}]"));
    let cluster = exclusive();
    let args = ["run", "c.case.yaml", "--system", "system.yaml", "--cluster", &cluster.name];
    Background::start(project.command(&args), project.path("output")).finish().exits(0);
}
