//! `upgrade` installs one system over another, and later cases get the first one back.

use serde_json::{Value, json};

use crate::cases::table;
use crate::clusters::exclusive;
use crate::image_support::Image;
use crate::support::Project;
use crate::webhook_support::crd;

/// Adds a system of a CRD whose spec has these text fields, a ConfigMap and a process.
fn release(project: Project, name: &str, fields: &[&str], script: &str) -> Project {
    let properties: Value = fields.iter().map(|it| (*it, json!({"type": "string"}))).collect();
    let map = |name, data| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
    let objects = json!([
        crd("upgrade.test", json!({"type": "object", "properties": properties}), None),
        map("release".to_owned(), json!({name: "yes"})),
        map(format!("only-{name}"), json!({})),
    ]);
    let system = json!({
        "name": "widgets", "install": [{"manifests": "all.json"}],
        "processes": [{"name": "operator", "command": ["sh", "-c", script], "readiness": {"port": 8080}}],
    });
    (project.file(&format!("{name}/system.yaml"), system.to_string()))
        .file(&format!("{name}/all.json"), objects.to_string())
}

#[test]
fn objects_and_invariants_last_through_an_upgrade_and_the_first_system_comes_back() {
    let before = "
  - {get: {CM, metadata: {name: release, namespace: default}}, where: \"object.data == {'old': 'yes'}\"}
  - absent: {CM, metadata: {name: only-new, namespace: default}}
  - expect: {apiVersion: upgrade.test/v1, kind: Widget, metadata: {name: from-setup, namespace: default}}
  - {create: {W, spec: {colour: red}}, as: made}";
    let cases = "
passed-up-and-down:
  - upgrade: ../new
  - logs: new runs
  - {get: {CM, metadata: {name: release, namespace: default}}, where: \"object.data == {'new': 'yes'}\"}
  - expect: {CM, metadata: {name: only-old, namespace: default}}
  - {patch: {W, spec: {shape: round}}, where: object.metadata.uid == made.metadata.uid}
  - upgrade: ../old/system.yaml
  - logs: old runs
  - {patch: {W, spec: {shape: square}}, rejected: {by: Decoding}}
invariants: [{always: {W}, where: has(object.spec.colour)}]
failed-field-lost:
  - upgrade: ../lossy
invariants: [{always: {W}, where: has(object.spec.colour)}]
failed-field-does-not-stay:
  - {expect: {W}, where: has(object.spec.colour), stays: true}
  - upgrade: ../lossy
failed-never-starts:
  - upgrade: ../broken
passed-untouched:
  - run: 'true'
";
    let widget = "{apiVersion: upgrade.test/v1, kind: Widget, metadata: {name: w}";
    let setup = "setup: [create: {apiVersion: upgrade.test/v1, kind: Widget, metadata: {name: from-setup, namespace: default}}]";
    let runs = |name| {
        format!("echo {name} runs; exec python3 -m http.server --bind 127.0.0.1 $(PORT_8080)")
    };
    let mut project = table(&before.replace("{W", widget), &cases.replace("{W", widget));
    project = release(project, "old", &["colour"], &runs("old"));
    project = release(project, "new", &["colour", "shape"], &runs("new"));
    project = release(project, "lossy", &["shape"], &runs("lossy"));
    project = release(project, "broken", &["colour"], "echo cannot migrate; exit 1");
    let (project, cluster) = (project.file("s/suite.yaml", setup), exclusive());
    let run = |more: &[&str]| {
        project.run(&[&["s", "--system", "old", "--cluster", &cluster.name], more].concat())
    };
    run(&[]).verdicts_as_named().says("cannot migrate");

    let project = project.file("k/up.case.yaml", "steps: [upgrade: ../new]");
    project.run(&["k", "--system", "old", "--cluster", &cluster.name, "--keep"]).exits(0);
    assert_eq!(cluster.kubectl("get configmap release -o jsonpath={.data}"), r#"{"old":"yes"}"#);
}

const TEMPLATES: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: app, image: 'example.test/app:dev', command: [sh, -c, 'echo build $BUILD; touch /tmp/up; exec sleep 600'], readinessProbe: {exec: {command: [test, -e, /tmp/up]}, periodSeconds: 1}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: 'for-{{ .Values.edition }}'}
data: {upgrade: '{{ .Release.IsUpgrade }}', revision: '{{ .Release.Revision }}'}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: before-upgrade, annotations: {helm.sh/hook: pre-upgrade}}
";

/// Returns the suite `s`, which upgrades the chart and the image of the system `old.yaml`.
pub fn chart_upgrade() -> Project {
    let cases = "
passed-upgraded:
  - absent: {CM, metadata: {name: before-upgrade, namespace: default}}
  - {expect: {apiVersion: v1, kind: Pod, metadata: {namespace: default, labels: {app: app}}}, as: old}
  - upgrade: ../new.yaml
  - get: {apiVersion: v1, kind: Pod, metadata: {namespace: default, labels: {app: app}}}
    where: size(objects) == 1 && objects[0].metadata.uid != old.metadata.uid
  - logs: build new
  - expect: {CM, metadata: {name: for-new, namespace: default}, data: {upgrade: 'true', revision: '2'}}
  - expect: {CM, metadata: {name: before-upgrade, namespace: default}}
  - {absent: {CM, metadata: {name: for-old, namespace: default}}, timeout: 0s}
passed-without-upgrade:
  - {expect: {apiVersion: v1, kind: Pod, metadata: {namespace: default, labels: {app: app}}}, as: pod}
  - get: {apiVersion: v1, kind: Pod, metadata: {namespace: default, name: '${{ pod.metadata.name }}'}}
    subresource: log
    where: object.contains('build old')
";
    let project = table("", cases)
        .file("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
        .file("c/templates/all.yaml", TEMPLATES);
    ["old", "new"].into_iter().fold(project, |project, name| {
        let image = Image::busybox("example.test/app:dev").env(&format!("BUILD={name}"));
        let install = json!([{"helm": {"chart": "c", "values": {"edition": name}}}]);
        let system = json!({"name": "app", "install": install, "images": [format!("{name}.tar")]});
        (project.file(&format!("{name}.yaml"), system.to_string()))
            .file(&format!("{name}.tar"), image.archive())
    })
}

#[test]
fn a_chart_is_upgraded_as_helm_would_and_a_new_build_of_one_tag_is_rolled_out() {
    let cluster = exclusive();
    chart_upgrade()
        .run(&["s", "--system=old.yaml", "--cluster", &cluster.name])
        .verdicts_as_named();
}
