//! `clean RUN`.

use crate::support::{Project, kubectl, shared};

#[test]
#[ignore = "slow"]
fn only_the_named_runs_namespaces_and_nodes_go_and_finalizers_stay() {
    let left = "
- {apiVersion: v1, kind: Namespace, metadata: {name: clean-other, labels: {seaworthy.dev/run: other}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: clean-held, labels: {seaworthy.dev/run: held}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: clean-held, finalizers: [example.com/hold]}}
";
    let case = "nodes: 1\nsteps: [{run: 'echo $NAMESPACE > namespace; false'}]";
    let project = Project::new()
        .file("left.yaml", format!("apiVersion: v1\nkind: List\nitems:{left}"))
        .file("c.case.yaml", case);
    let cluster = shared();
    let kubectl = |line: &str| {
        let args: Vec<_> = line.split(' ').collect();
        kubectl(&cluster.kubeconfig, &args).dir(project.path("")).read().unwrap()
    };
    let clean =
        |args: &[&str]| project.seaworthy(&[&["clean", "--cluster", &cluster.name], args].concat());
    kubectl("create -f left.yaml");
    project.run_shared(&["c.case.yaml", "--keep"]).exits(1);
    let namespace = std::fs::read_to_string(project.path("namespace")).unwrap().trim().to_owned();
    let run = kubectl(&format!(
        r"get ns {namespace} -o jsonpath={{.metadata.labels.seaworthy\.dev/run}}"
    ));
    let nodes = || kubectl(&format!("get nodes -o name -l seaworthy.dev/namespace={namespace}"));
    assert_ne!(nodes(), "");

    clean(&["held,x"]).exits(2).says("is not the id of a run");
    project.seaworthy(&["clean", &run]).exits(2);
    clean(&["held", "--timeout", "0s"]).exits(3).says("Namespace clean-held is still there");
    clean(&[&run]).exits(0).says("namespaces removed: 1");
    assert_eq!(nodes(), "");
    assert_eq!(kubectl(&format!("get ns {namespace} --ignore-not-found")), "");
    assert_eq!(kubectl("get ns clean-other -o jsonpath={.status.phase}"), "Active");
    assert!(kubectl("get cm c -n clean-held -o jsonpath={.metadata.finalizers}").contains("hold"));
}
