//! Installing a system, waiting for its workloads, and removing it.

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use serde_json::json;

use crate::clusters::{exclusive, host};
use crate::support::{Outcome, Project, kubectl};

const SYSTEM: &str = "name: s\ninstall:\n  - manifests: all.yaml\n";

fn run(project: &Project, args: &[&str]) -> Outcome {
    let kubeconfig = host().kubeconfig.to_str().unwrap();
    project.run(
        &[&["a.case.yaml", "--system", "system.yaml", "--kubeconfig", kubeconfig], args].concat(),
    )
}

fn config_map(name: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{by: system}}\n"
    )
}

fn expecting(pattern: &str) -> Project {
    Project::new().file("a.case.yaml", format!("steps:\n  - expect: {pattern}\n"))
}

fn expecting_config_map(name: &str, by: &str) -> Project {
    expecting(&format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: default}}, data: {{by: {by}}}}}"
    ))
}

pub fn crd(group: &str) -> String {
    format!(
        "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: widgets.{group}}}
spec:
  group: {group}
  scope: Cluster
  names: {{kind: Widget, plural: widgets}}
  versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]
"
    )
}

fn deployment(name: &str, outcome: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  strategy: {{rollingUpdate: {{maxUnavailable: 1}}}}
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}, annotations: {{seaworthy.dev/pod-outcome: {outcome}}}}}
    spec: {{containers: [{{name: main, image: i}}]}}
"
    )
}

async fn config_maps() -> Api<ConfigMap> {
    Api::namespaced(host().client().await, "default")
}

#[tokio::test]
async fn crds_come_first_workloads_are_ready_and_everything_goes_afterwards() {
    let widget = "apiVersion: order.test/v1\nkind: Widget\nmetadata: {name: w}\n";
    let all = [widget, &deployment("order", "running"), &config_map("order"), &crd("order.test")]
        .concat();
    // `seen` and an invariant look at the state in which the case began.
    let case = "
invariants:
  - always: {apiVersion: apps/v1, kind: Deployment, metadata: {name: order, namespace: default}, status: {availableReplicas: 1}}
steps:
  - expect: {apiVersion: order.test/v1, kind: Widget, metadata: {name: w}}
";
    let project =
        Project::new().file("a.case.yaml", case).file("system.yaml", SYSTEM).file("all.yaml", all);
    run(&project, &[]).exits(0);
    assert!(config_maps().await.get_opt("order").await.unwrap().is_none());
    let crds = Api::<CustomResourceDefinition>::all(host().client().await);
    assert!(crds.get_opt("widgets.order.test").await.unwrap().is_none());
}

#[tokio::test]
async fn an_object_of_somebody_elses_is_refused_by_name_and_nothing_is_touched() {
    let theirs =
        serde_json::from_value(json!({"metadata": {"name": "theirs"}, "data": {"by": "them"}}));
    let theirs = config_maps().await.create(&Default::default(), &theirs.unwrap()).await.unwrap();
    let project = expecting_config_map("theirs", "system")
        .file("system.yaml", SYSTEM)
        .file("all.yaml", config_map("before-theirs") + &config_map("theirs"));
    run(&project, &[]).exits(3).says("ConfigMap default/theirs");
    assert_eq!(config_maps().await.get("theirs").await.unwrap(), theirs);
    assert!(config_maps().await.get_opt("before-theirs").await.unwrap().is_none());
}

#[tokio::test]
async fn an_object_that_another_has_put_in_the_place_of_ours_stays() {
    let case = "
steps:
  - run: kubectl -n default delete configmap swapped && kubectl -n default create configmap swapped
";
    let project = Project::new()
        .file("a.case.yaml", case)
        .file("system.yaml", SYSTEM)
        .file("all.yaml", config_map("swapped"));
    run(&project, &[]).exits(0);
    assert!(config_maps().await.get_opt("swapped").await.unwrap().is_some());
}

#[tokio::test]
async fn a_manifest_that_the_server_refuses_is_bad_input_and_the_rest_is_removed() {
    let project = expecting_config_map("before-typo", "system").file("system.yaml", SYSTEM).file(
        "all.yaml",
        config_map("before-typo") + &config_map("typo").replace("\ndata:", "\ndate:"),
    );
    run(&project, &[]).exits(2).says("all.yaml:7").says(r#"unknown field "date""#);
    assert!(config_maps().await.get_opt("before-typo").await.unwrap().is_none());
}

#[test]
fn a_crash_loop_ends_the_run_with_its_reason() {
    let project = expecting_config_map("never", "system")
        .file("system.yaml", SYSTEM)
        .file("all.yaml", deployment("crashing", "failed"));
    run(&project, &[])
        .exits(3)
        .says("Deployment default/crashing cannot start")
        .says("CrashLoopBackOff");
}

#[test]
fn kustomize_builds_an_overlay() {
    let project = expecting_config_map("overlay-base", "system")
        .file("system.yaml", "name: s\ninstall:\n  - kustomize: overlay\n")
        .file("overlay/kustomization.yaml", "namePrefix: overlay-\nresources: [base.yaml]\n")
        .file("overlay/base.yaml", config_map("base"));
    run(&project, &[]).exits(0);
}

#[test]
fn helm_gets_its_values_as_text_and_its_deletion_hooks_are_left_out() {
    let case = "
steps:
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: chart, namespace: charted}, data: {first: file, second: 'yes'}}
  - absent: {apiVersion: v1, kind: ConfigMap, metadata: {name: hook, namespace: charted}}
";
    let template = "
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data: {first: {{ .Values.first }}, second: {{ .Values.second | quote }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hook, annotations: {helm.sh/hook: pre-delete}}
";
    let project = Project::new()
        .file("a.case.yaml", case)
        .file("system.yaml", "name: chart\ninstall:\n  - helm: {chart: c, namespace: charted, values: [v.yaml, {second: 'yes'}]}\n")
        .file("v.yaml", "first: file\nsecond: file\n")
        .file("c/Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.0.0\nkubeVersion: '>= 1.30.0-0'\n")
        .file("c/templates/all.yaml", template);
    run(&project, &[]).exits(0);
}

#[test]
fn a_deployment_that_may_lose_its_only_pod_is_not_ready_without_it() {
    let project = expecting_config_map("never", "system")
        .file("system.yaml", SYSTEM)
        .file("all.yaml", deployment("podless", "pending"));
    run(&project, &["--deploy-timeout=5s"])
        .exits(3)
        .says("Deployment default/podless")
        .says("0 of 1");
}

#[test]
fn an_object_waits_for_the_crd_that_the_operator_makes_but_no_longer_than_the_timeout() {
    let widget = "{apiVersion: made.test/v1, kind: Widget, metadata: {name: w}}";
    let cluster = exclusive();
    let run = |operator: &str, timeout: &str| {
        let process =
            format!("processes: [{{name: p, command: [sh, -c, '{operator} exec sleep 600']}}]");
        expecting(widget)
            .file("system.yaml", format!("{SYSTEM}{process}"))
            .file("all.yaml", widget)
            .file("crd.yaml", crd("made.test"))
            .run(&["a.case.yaml", "--system=.", "--cluster", &cluster.name, timeout])
    };
    run("", "--deploy-timeout=1s").exits(2).says("no kind `Widget`").says("tried for 1s");
    run("kubectl create -f crd.yaml;", "--deploy-timeout=3m").exits(0);
    cluster.kubectl("delete crd widgets.made.test");
}

#[test]
fn a_job_that_runs_is_awaited_and_one_that_is_simulated_is_only_named() {
    let job = |name: &str| {
        format!(
            "---
apiVersion: batch/v1
kind: Job
metadata: {{name: {name}}}
spec:
  backoffLimit: 0
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec: {{restartPolicy: Never, containers: [{{name: main, image: i}}]}}
"
        )
    };
    let case = "steps: [{run: \"kubectl -n default get job seed -o 'jsonpath={.status.succeeded}' | grep 1\"}]";
    let cluster = exclusive();
    let run = |script: &str| {
        let process = format!("{{name: p, command: [sh, -c, '{script}'], replaces: default/seed}}");
        Project::new()
            .file("a.case.yaml", case)
            .file("system.yaml", format!("{SYSTEM}processes: [{process}]"))
            .file("all.yaml", job("seed") + &job("endless"))
            .run(&["a.case.yaml", "--system=.", "--cluster", &cluster.name])
    };
    run("sleep 1").exits(0).says("Job default/endless: nothing runs it");
    run("echo no rows; exit 1").exits(3).says("Job default/seed failed").says("no rows");
}

#[test]
#[ignore = "slow: has a large input"]
fn a_crd_bundle_of_20_mb_is_installed() {
    let text = "Says what the field is for, at the length that generated schemas do. ".repeat(6);
    let fields: String = (0..1200)
        .map(|n| {
            format!("\n          f{n}:\n            type: string\n            description: {text}")
        })
        .collect();
    let schema = format!(
        "\n  - name: v1\n    served: true\n    storage: true\n    schema:\n      openAPIV3Schema:\n        type: object\n        properties:{fields}\n"
    );
    let definition = |n| {
        let small = crd(&format!("large{n}.test"));
        format!("{}{schema}", &small[..small.find(" [{name: v1").unwrap()])
    };
    let bundle: String = (0..36).map(definition).collect();
    assert!(bundle.len() > 20_000_000);
    let case = "
steps:
  - create: {apiVersion: large35.test/v1, kind: Widget, metadata: {name: w}, f1199: last}
    where: object.f1199 == 'last'
";
    let project = Project::new()
        .file("a.case.yaml", case)
        .file("system.yaml", SYSTEM)
        .file("all.yaml", bundle);
    project.run(&["a.case.yaml", "--system", "system.yaml"]).exits(0);
}

#[test]
#[ignore = "slow"]
fn nothing_is_installed_over_a_crd_that_is_being_deleted() {
    let held = "---\n{apiVersion: going.example.com/v1, kind: Widget, metadata: {name: held, finalizers: [example.com/hold]}}";
    let project = expecting("{apiVersion: v1, kind: Namespace, metadata: {name: default}}")
        .file("system.yaml", SYSTEM)
        .file("all.yaml", crd("going.example.com"))
        .file("held.yaml", held);
    let cluster = exclusive();
    let kubectl = |line: &str| {
        let args = Vec::from_iter(line.split(' '));
        kubectl(&cluster.kubeconfig, &args).dir(project.path("")).read().unwrap()
    };
    kubectl("create -f all.yaml");
    kubectl("wait --for=condition=Established -f all.yaml");
    kubectl("create -f held.yaml");
    kubectl("delete --wait=false -f all.yaml");
    let args = ["a.case.yaml", "--system=.", "--cluster", &cluster.name];
    let refused = project.run(&[&args[..], &["--deploy-timeout=1s"]].concat());
    refused.exits(3).says("the objects of its kind have lost their finalizers");
    kubectl(r#"patch -f held.yaml --type=merge --patch={"metadata":{"finalizers":null}}"#);
    project.run(&args).exits(0);
}
