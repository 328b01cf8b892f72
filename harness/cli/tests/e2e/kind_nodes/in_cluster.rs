//! Seaworthy itself in the pods of a real node.

use std::fs;

use serde_json::json;

use super::{REFERENCE_IMAGE, on_kind};
use crate::support::Project;

/// Returns a project whose system only loads the reference image.
fn with_image(case: &str) -> Project {
    (Project::new().file("s/c.case.yaml", case))
        .file("system.yaml", format!("{{name: image, images: [{REFERENCE_IMAGE}]}}"))
}

#[test]
#[ignore = "needs a node"]
fn a_pod_with_a_client_certificate_is_still_its_user_behind_the_proxy() {
    let case = r#"
timeout: 2m
steps:
  - {get: {apiVersion: v1, kind: Service, metadata: {name: kubernetes, namespace: default}}, as: api}
  - run: |
      sed 's|server: .*|server: https://${{ api.spec.clusterIP }}|' "$KUBECONFIG" > kubeconfig
      kubectl create secret generic files --namespace $NAMESPACE --from-file=kubeconfig \
        --from-literal='c.case.yaml=steps: [expect: {apiVersion: v1, kind: Node}]'
  - create:
      apiVersion: v1
      kind: Pod
      metadata: {name: client}
      spec:
        restartPolicy: Never
        automountServiceAccountToken: false
        volumes: [{name: files, secret: {secretName: files}}]
        containers:
          - name: client
            image: localhost/seaworthy-reference:dev
            args: [certify, /files/c.case.yaml, --kubeconfig=/files/kubeconfig]
            volumeMounts: [{name: files, mountPath: /files}]
  - logs: {pod: client, text: "identity: kubernetes-admin"}
"#;
    with_image(case).run(&["s", "--system=.", &on_kind()]).exits(0);
}

/// The reference image has neither a suite nor a control plane, so the pods get them as volumes.
#[test]
#[ignore = "needs a node"]
fn an_indexed_job_that_loses_a_pod_still_merges_into_a_whole_report() {
    let case = r#"
timeout: 5m
steps:
  - create:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: suite}
      data:
        c.case.yaml: |
          rows: [{name: a}, {name: b}, {name: c}, {name: d}]
          steps: [{create: &it {apiVersion: v1, kind: ConfigMap, metadata: {name: it}}}, {expect: *it}]
  - run: |
      node=$(kubectl get nodes --selector '!seaworthy.dev/simulated' --output 'jsonpath={.items[0].metadata.name}')
      docker cp "$(seaworthy fetch)" "$node:/var/cache-$NAMESPACE"
      kubectl patch --local --filename ../job.yaml --output json --patch-file ../volumes.json |
        sed "s/NAMESPACE/$NAMESPACE/" | kubectl create --namespace $NAMESPACE --filename -
  - expect: {apiVersion: v1, kind: Pod, metadata: {labels: {batch.kubernetes.io/job-completion-index: "0"}}, status: {phase: Running}}
    as: first
  - logs: {pod: "${{ first.metadata.name }}", text: booting}
  - delete: {apiVersion: v1, kind: Pod, metadata: {name: "${{ first.metadata.name }}"}}
  - expect: {apiVersion: batch/v1, kind: Job, status: {succeeded: 2, failed: 1}}
  - run: kubectl logs --namespace $NAMESPACE --selector job-name=seaworthy --tail=-1 > ../pods.log
"#;
    let volumes = json!({"spec": {"template": {"spec": {
        "volumes": [
            {"name": "suite", "configMap": {"name": "suite"}},
            {"name": "cache", "hostPath": {"path": "/var/cache-NAMESPACE"}},
        ],
        "containers": [{
            "name": "shard",
            "env": [{"name": "SEAWORTHY_CACHE", "value": "/cache"}, {"name": "SEAWORTHY_TIMEOUT_SCALE", "value": "10"}],
            "volumeMounts": [{"name": "suite", "mountPath": "/suite"}, {"name": "cache", "mountPath": "/cache"}],
        }],
    }}}});
    let project =
        with_image(&case.replace("seaworthy fetch", &format!("{} fetch", crate::support::BIN)));
    let job = project.seaworthy(&["job", "--image", REFERENCE_IMAGE, "--", "/suite/c.case.yaml"]);
    fs::write(project.path("job.yaml"), &job.exits(0).stdout).unwrap();
    let project = project.file("volumes.json", volumes.to_string());
    project.run(&["s", "--system=.", &on_kind()]).exits(0);
    let merged = project.reported("merge", &["pods.log"]);
    assert_eq!(merged.exits(0).with_verdict("passed").len(), 4, "{merged}");
}
