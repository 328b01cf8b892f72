//! What failures and reports say about the simulation.

use std::fs;

use super::with_cases;
use crate::clusters::exclusive;
use crate::support::{Outcome, Project};

const KIND: &str = "`--provider kind`";

/// An operator that has no image. It may create Secrets, and has a webhook for labelled ConfigMaps.
const OPERATOR: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: op}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: op}, rules: [{apiGroups: [''], resources: [secrets], verbs: [create]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: op}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: op}
subjects: [{kind: ServiceAccount, name: op, namespace: default}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: op}
spec:
  selector: {matchLabels: {app: op}}
  template: {metadata: {labels: {app: op}}, spec: {serviceAccountName: op, containers: [{name: c, image: i}]}}";

const SYSTEM: &str = "{name: half, install: [{manifests: op.yaml}], processes: [{name: real, command: [sleep, '1000']}]}";

const ONCE: &str = "
  - create: {apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {template: {spec: {restartPolicy: Never, IMAGE}}}}
  - expect: {POD, status: {phase: Running}}
    as: pod";

const WEBHOOK: &str = r#"
  - create:
      - {apiVersion: v1, kind: Service, metadata: {name: s}, spec: {selector: {job-name: j}, ports: [{port: 443}]}}
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingWebhookConfiguration
        metadata: {name: "${{ namespace }}"}
        webhooks:
          - name: a.b.c
            admissionReviewVersions: [v1]
            sideEffects: None
            objectSelector: {matchLabels: {of: "${{ namespace }}"}}
            clientConfig: {service: {name: s, namespace: "${{ namespace }}"}}
            rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  - run: |
      map() { kubectl create configmap a --dry-run=client -o yaml | kubectl label --local -f - of=$NAMESPACE -o yaml; }
      until map | kubectl -n $NAMESPACE create --dry-run=server -f - 2>&1 | grep 127.255; do :; done
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {of: "${{ namespace }}"}}}"#;

fn message<'a>(outcome: &'a Outcome, id: &str) -> &'a str {
    let case = outcome.cases().iter().find(|case| case["id"].as_str().unwrap().ends_with(id));
    case.and_then(|case| case["finding"]["message"].as_str()).unwrap_or_else(|| panic!("{outcome}"))
}

fn half() -> Project {
    Project::new().file("op.yaml", OPERATOR).file("system.yaml", SYSTEM)
}

#[test]
fn a_failure_names_kind_only_if_it_waited_on_a_simulated_pod() {
    let soon = |step: &str| format!("\n  - {{{step}, timeout: 300ms}}");
    let run = |command: &str| format!("\n  - run: {command}");
    let rows = [
        ("pod-ends", soon("expect: {POD, status: {phase: Succeeded}}"), Some("so it ends only if")),
        (
            "job-ends",
            soon("seen: {apiVersion: batch/v1, kind: Job, status: {succeeded: 1}}"),
            Some("so it ends only if"),
        ),
        (
            "wait",
            run("kubectl -n $NAMESPACE wait --for=condition=complete job/j --timeout=1s"),
            Some("so it ends only if"),
        ),
        ("log", run("kubectl -n $NAMESPACE logs job/j"), Some("no log")),
        ("exec", run("kubectl -n $NAMESPACE exec job/j -- true"), Some("")),
        (
            "dial",
            run("kubectl --server https://${{ pod.status.podIP }}:1 get --raw /"),
            Some("nothing answers"),
        ),
        ("webhook", WEBHOOK.to_owned(), Some("nothing answers")),
        (
            "made",
            soon("expect: {apiVersion: v1, kind: Secret}"),
            Some("the right to create secrets"),
        ),
        ("logged", soon("logs: {text: hello}"), Some("Deployment default/op is simulated")),
        ("not-its-kind", soon("expect: {apiVersion: v1, kind: LimitRange}"), None),
        ("not-an-end", soon("expect: {POD, status: {qosClass: Guaranteed}}"), None),
        ("not-a-wait", run("kubectl -n $NAMESPACE logs job/typo"), None),
        ("not-its-log", soon("logs: {text: hello, process: real}"), None),
    ];
    let project = rows.iter().fold(half(), |project, (name, last, _)| {
        with_cases(project, &[(name, &format!("steps:{ONCE}{last}"))])
    });
    let outcome = project.run(&["s", "--system=.", "--cluster", &exclusive().name]);
    assert_eq!(outcome.with_verdict("failed").len(), rows.len(), "{outcome}");
    for (name, _, cause) in rows {
        let message = message(&outcome, &format!("/{name}"));
        assert_eq!(message.contains(KIND), cause.is_some(), "{name}: {message}");
        assert!(message.contains(cause.unwrap_or_default()), "{name}: {message}");
    }
}

#[test]
fn a_kuttl_test_that_needs_a_container_says_so() {
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}";
    let assert = |status| {
        format!(
            "{{apiVersion: kuttl.dev/v1beta1, kind: TestAssert, timeout: 2}}\n---\n{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, status: {status}}}"
        )
    };
    let outcome = (Project::new().file("t/ends/00-pod.yaml", pod).file("t/other/00-pod.yaml", pod))
        .file("t/ends/00-assert.yaml", assert("{phase: Succeeded}"))
        .file("t/other/00-assert.yaml", assert("{qosClass: Guaranteed}"))
        .run_shared(&["t"]);
    assert!(message(outcome.exits(1), "/ends").contains(KIND), "{outcome}");
    assert!(!message(&outcome, "/other").contains(KIND), "{outcome}");
}

#[test]
fn every_form_of_report_names_what_was_only_simulated() {
    const LINE: &str = "only simulated in half: Deployment default/op";
    let case =
        "rows: [{name: a}, {name: b}]\nsteps: [{expect: {apiVersion: v1, kind: ServiceAccount}}]";
    let (mut project, cluster) = (with_cases(half(), &[("c", case)]), exclusive());
    for part in ["1", "2"] {
        let args = ["s", "--system=.", "--cluster", &cluster.name, "--shard", &format!("{part}/2")];
        let shard = project.reported("certify", &args);
        shard.says(&format!("limit: {LINE}"));
        project = project.file(part, shard.report.to_string());
    }
    let whole =
        project.reported("merge", &["1", "2", "--junit=xml", "--markdown=md", "--html=html"]);
    assert_eq!(whole.exits(0).to_string().matches(LINE).count(), 1, "{whole}");
    assert_eq!(whole.report["simulated"].as_array().unwrap().len(), 1);
    for form in ["xml", "md", "html"] {
        assert!(fs::read_to_string(project.path(form)).unwrap().contains(LINE), "{form}");
    }
    project.seaworthy(&["verify", "report.json", "s"]).exits(0);
    project.run(&["s", "--system=.", "--cluster", &cluster.name]).exits(0).says(LINE);
}
