//! What `clean` finds of a run that was killed, and that its labels change no verdict.

use rustix::process::Signal;

use crate::sandbox::Background;
use crate::support::{Project, shared};

const CASE: &str = r#"
timeout: 5m
steps:
  - create: {ROLE, metadata: {name: killed-created}}
    where: "!has(object.metadata.labels) && !has(sent.metadata.labels)"
  - apply: {ROLE, metadata: {name: killed-applied, labels: {a: b}}}
    each: 4
  - apply: {ROLE, metadata: {name: killed-applied, labels: {a: c}}}
  - expect: {ROLE, metadata: {name: killed-applied}}
    where: "object.metadata.labels == {'a': 'c'}"
  - apply: {ROLE, metadata: {name: killed-foreign}, rules: []}
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {generateName: killed-, namespace: default}}
  - create:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: killed-job, namespace: default}
      spec:
        suspend: true
        template: {metadata: {labels: {from: template}}, spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}
    where: object.metadata.labels.from == "template" && !has(object.metadata.annotations)
  - create: {apiVersion: authentication.k8s.io/v1, kind: SelfSubjectReview, metadata: {name: me}}
  - run: echo $NAMESPACE >home.new; mv home.new home; sleep 600
"#;

#[test]
fn clean_removes_all_that_the_run_created_and_nothing_else() {
    let (cluster, role) = (shared(), "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole");
    cluster.apply(&format!("---\n{{{role}, metadata: {{name: killed-foreign}}}}"));
    let project = Project::new().file("c.case.yaml", CASE.replace("ROLE", role));
    let command = project.command(&["run", "c.case.yaml", "--cluster", &cluster.name]);
    let mut run = Background::start(command, project.path("output"));
    run.until(|_| project.path("home").exists());
    run.signal(Signal::KILL);
    run.finish();

    // As a controller might, this copies the labels of one object to another.
    let labels = cluster.kubectl("get clusterrole killed-created -o jsonpath={.metadata.labels}");
    cluster.apply(&format!("---\n{{{role}, metadata: {{name: killed-copy, labels: {labels}}}}}"));
    let home = std::fs::read_to_string(project.path("home")).unwrap();
    let label = r"jsonpath={.metadata.labels.seaworthy\.dev/run}";
    let id = cluster.kubectl(&format!("get namespace {} -o {label}", home.trim()));
    assert_eq!(cluster.kubectl(&format!("get clusterrole killed-foreign -o {label}")), "");

    project.seaworthy(&["clean", &id, "--cluster", &cluster.name]).exits(0);
    let all = cluster.kubectl("get clusterroles,configmaps,jobs -n default -o name");
    let left: Vec<_> =
        all.lines().filter_map(|line| Some(line.split_once("/killed-")?.1)).collect();
    assert_eq!(left, ["copy", "foreign"]);
}
