//! Charts are installed as Helm would install them.

use crate::clusters::{exclusive, host};
use crate::image_support::Image;
use crate::install::crd;
use crate::support::{Kept, Outcome, Project};

const CHART: &str = "{apiVersion: v2, name: c, version: 1.0.0}";

fn chart(templates: &str, system: &str, case: &str) -> Project {
    Project::new()
        .file("c/Chart.yaml", CHART)
        .file("c/templates/all.yaml", templates)
        .file("system.yaml", system)
        .file("a.case.yaml", case)
}

fn run(project: &Project, cluster: &Kept, args: &[&str]) -> Outcome {
    project.run(&[&["a.case.yaml", "--system=.", "--cluster", &cluster.name], args].concat())
}

fn config_map(metadata: &str, data: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{ {metadata} }}\ndata: {{ {data} }}\n"
    )
}

fn job(metadata: &str, pod_annotations: &str) -> String {
    format!(
        "---
apiVersion: batch/v1
kind: Job
metadata: {{ {metadata} }}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 0
  template:
    metadata: {{labels: {{app: hook}}, annotations: {{ {pod_annotations} }} }}
    spec: {{restartPolicy: Never, containers: [{{name: main, image: i}}]}}
"
    )
}

#[test]
fn a_chart_sees_the_cluster_runs_its_hooks_in_order_and_can_be_upgraded() {
    let has = |api: &str| format!("'{{{{ .Capabilities.APIVersions.Has \"{api}\" }}}}'");
    let seen = format!(
        "kind: {}, removed: {}, earlier: {}, own: {}, later: {}, round: '{{{{ .Release.Revision }}}}', found: {}",
        has("batch/v1/CronJob"),
        has("policy/v1beta1"),
        has("earlier.test/v1"),
        has("own.test/v1/Widget"),
        has("later.test/v1"),
        r#"{{ (lookup "v1" "ConfigMap" "default" "given").data.by | required "no ConfigMap" }}"#,
    );
    let hook = |name: &str, annotations: &str| {
        config_map(&format!("{name}, annotations: {{helm.sh/hook: {annotations} }}"), "")
    };
    let templates = [
        config_map("name: seen", &seen),
        hook("name: a-second", "pre-install, helm.sh/hook-weight: '10'"),
        hook("name: b-first", "pre-install, helm.sh/hook-weight: '9'"),
        hook("generateName: after-, labels: {hook: after}", "post-install"),
        hook(
            "name: passing",
            "'pre-install,post-install', helm.sh/hook-delete-policy: hook-succeeded",
        ),
        hook("name: on-upgrade", "pre-upgrade"),
        job("name: migrate, annotations: {helm.sh/hook: pre-install}", ""),
        "---\n{apiVersion: absent.test/v1, kind: Monitor, metadata: {name: m} }\n".to_owned(),
    ];
    let system = "
name: full
install:
  - manifests: earlier.yaml
  - helm: {chart: c}
    exclude: [{kind: Monitor}]
    patches: [{target: {kind: ConfigMap, name: b-first}, merge: {data: {by: patch}}}]
  - manifests: later.yaml
";
    let case = "
timeout: 60s
steps:
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: seen, namespace: default}
      data: {kind: 'true', removed: 'false', earlier: 'true', own: 'true', later: 'false', found: earlier}
    as: seen
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: b-first, namespace: default}, data: {by: patch}}
    as: first
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: a-second, namespace: default}}
    where: >-
      int(first.metadata.resourceVersion) < int(object.metadata.resourceVersion) &&
      int(object.metadata.resourceVersion) < int(seen.metadata.resourceVersion)
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, labels: {hook: after}}}
    where: >-
      object.metadata.name.matches('^after-.{5}$') &&
      int(seen.metadata.resourceVersion) < int(object.metadata.resourceVersion)
  - run: test -z \"$(kubectl -n default get configmap passing on-upgrade --ignore-not-found -o name)\"
  - run: sed '/Monitor/d' -i c/templates/all.yaml && helm -n default upgrade --no-hooks full ./c
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: seen, namespace: default}, data: {round: '2'}}
";
    // A file of `crds` may have been rendered from a template itself.
    let own = crd("own.test").replace("---", "---\n# Source: c/templates/crd.yaml");
    let project = chart(&templates.concat(), system, case)
        .file("c/crds/own.yaml", own)
        .file("earlier.yaml", crd("earlier.test") + &config_map("name: given", "by: earlier"))
        .file("later.yaml", crd("later.test"));
    let cluster = exclusive();
    run(&project, &cluster, &[]).exits(0).says("Job default/migrate: nothing runs this hook");
    assert_eq!(cluster.kubectl("get configmaps,secrets -l seaworthy.dev/install -o name"), "");
    assert_eq!(cluster.kubectl("get secrets -l owner=helm -o name"), "");
}

#[test]
fn a_hook_that_fails_stops_the_run_by_name_and_a_control_leaves_it_out() {
    let hook = |pod| job("name: preflight, annotations: {helm.sh/hook: pre-install}", pod);
    let system = "name: gated\ninstall: [{helm: {chart: c}}]\n";
    let case = "steps: [{expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: gated, namespace: default}}}]";
    let gated = config_map("name: gated", "");
    let cluster = exclusive();

    let simulated = chart(&(hook("seaworthy.dev/pod-outcome: failed") + &gated), system, case);
    run(&simulated, &cluster, &[])
        .exits(3)
        .says("the pre-install hook Job default/preflight failed");
    let control = run(&simulated, &cluster, &["--without-system"]);
    assert_eq!(control.exits(1).with_verdict("passed").len(), 1, "{control}");

    let process = "processes: [{name: p, command: [sh, -c, 'echo no database; exit 7'], replaces: default/preflight}]";
    let real = chart(&(hook("") + &gated), &format!("{system}{process}"), case);
    run(&real, &cluster, &[]).exits(3).says("Job default/preflight failed").says("no database");

    let mistyped =
        format!("{}, exclude: [{{kind: Job, name: prefligt}}]}}]", system.trim_end_matches("}]\n"));
    run(&chart(&hook(""), &mistyped, case), &cluster, &[])
        .exits(2)
        .says("system.yaml:2: this entry has no Job `prefligt`; it has Job preflight");
}

#[test]
fn hooks_run_from_their_image_and_the_log_of_a_failed_one_outlasts_it() {
    let hook = |name: &str, event: &str, script: &str| {
        let container = format!(
            "image: 'example.test/hook:1', command: [sh, -c, '{script}'], env: [{{name: SAID, valueFrom: {{configMapKeyRef: {{name: said, key: it, optional: true}} }} }}]"
        );
        job(&format!("generateName: {name}-, annotations: {{helm.sh/hook: {event} }}"), "")
            .replace("image: i", &container)
    };
    let templates = [
        hook("before", "pre-install", r#"test -z "$SAID""#),
        config_map("name: said", "it: installed"),
        hook("after", "post-install", r#"echo "found it $SAID"; exit 1"#),
    ];
    let system = "{name: real, install: [{helm: {chart: c}}], images: [hook.tar]}";
    let project = chart(&templates.concat(), system, "steps: [{run: 'true'}]")
        .file("hook.tar", Image::busybox("example.test/hook:1").archive());
    run(&project, &exclusive(), &[])
        .exits(3)
        .says("the post-install hook Job default/after-")
        .says("found it installed");
}

#[test]
fn on_anothers_cluster_neither_their_release_nor_their_object_gives_way() {
    host().apply(
        "---\n{apiVersion: v1, kind: Secret, metadata: {name: their-release, labels: {owner: helm, name: theirs}}}",
    );
    host().apply(&config_map("name: their-hook", "by: them"));
    // Only the rendering against the cluster has the hook, so the early look at names misses it.
    let hook = config_map("name: their-hook, annotations: {helm.sh/hook: pre-install}", "");
    let templates =
        format!("{{{{ if lookup \"v1\" \"Namespace\" \"\" \"default\" }}}}\n{hook}{{{{ end }}}}");
    for (name, refused) in
        [("theirs", "the Helm release default/theirs"), ("ours", "ConfigMap default/their-hook")]
    {
        let system = format!("name: {name}\ninstall: [{{helm: {{chart: c}}}}]");
        let kubeconfig = host().kubeconfig.to_str().unwrap();
        chart(&templates, &system, "steps: [{run: 'true'}]")
            .run(&["a.case.yaml", "--system=.", "--kubeconfig", kubeconfig])
            .exits(3)
            .says(refused);
    }
    assert_eq!(host().kubectl("get configmap their-hook -o jsonpath={.data.by}"), "them");
}
