//! Pods that really run on `local`.

use std::path::Path;

use crate::image_support::{Image, Layer};
use crate::sandbox::Sandbox;
use crate::support::{BIN, Kept, Outcome, Project};

const TRIVIAL: &str = "steps: [{expect: {apiVersion: v1, kind: Node}}]";

/// An image whose arguments are a script. As in Debian's, its `/var/run` is a link to `/run`.
fn image() -> Vec<u8> {
    let links = Layer::new().directory("run", 0o755).symlink("var/run", "/run");
    let image = Image::busybox("example.test/shop:1").layer(links);
    image.entrypoint(&["sh", "-c"]).env("FROM_IMAGE=yes").archive()
}

fn copy(from: &str, project: &Project) {
    let from = Path::new(env!("CARGO_MANIFEST_DIR")).join(from).join(".");
    duct::cmd!("cp", "-R", from, project.path(".")).run().unwrap();
}

/// A system of one Deployment, whose container has these fields beside its name and image.
fn one_container(fields: &str) -> Project {
    let deployment = format!(
        "apiVersion: apps/v1
kind: Deployment
metadata: {{name: app}}
spec:
  selector: {{matchLabels: {{app: app}}}}
  template:
    metadata: {{labels: {{app: app}}}}
    spec:
      volumes: [{{name: order, configMap: {{name: order, optional: true}}}}]
      containers:
        - {{name: app, image: 'example.test/shop:1', volumeMounts: [{{name: order, mountPath: /order}}], {fields}}}
"
    );
    Project::new()
        .file("system.yaml", "{name: app, install: [{manifests: app.yaml}], images: [image.tar]}")
        .file("app.yaml", deployment)
        .file("image.tar", image())
        .file("s/c.case.yaml", TRIVIAL)
}

#[test]
fn pods_get_what_they_would_under_a_kubelet_and_leave_nothing_behind() {
    let project = Project::new().file("image.tar", image());
    copy("tests/e2e/containers", &project);
    let sandbox = Sandbox::new(project);
    let outcome = sandbox.seaworthy(&["run", "cases", "--system", "."]);
    outcome.exits(0).says("5 passed").says("container extra of Deployment shop/web");
    sandbox.assert_empty();
}

#[test]
fn a_binary_runs_in_its_pod_with_its_traffic_through_the_proxy() {
    let project = Project::new();
    copy("../../fixtures/systems/queue-admission", &project);
    let system = "name: queue-admission
install: [{manifests: crds.yaml}, {manifests: manager.yaml}]
processes: [{name: manager, binary: seaworthy, replaces: kueue-system/manager}]
";
    let proxied = "
steps:
  - restart: manager
  - request: {verb: [list, watch], resource: validatingwebhookconfigurations, namespace: '*'}
";
    let project = project.file("system.yaml", system).file("s/proxied.case.yaml", proxied);
    let outcome = project.run(&["webhook-readiness", "s", "--system", "."]);
    outcome.exits(0);
    assert_eq!(outcome.with_verdict("passed").len(), 29, "{outcome}");
}

#[test]
fn a_container_that_stops_or_cannot_start_is_never_a_pass() {
    let cluster = Kept::up();
    let run = |project: &Project| project.run(&["s", "--system", ".", "--cluster", &cluster.name]);
    let order = "{create: {apiVersion: v1, kind: ConfigMap, metadata: {name: order, namespace: default}, data: {go: ''}}}";
    let waits = "until test -e /order/go; do sleep 0.05; done";

    // The case ends with the container's last line, before any status can tell of the exit.
    let exits = one_container(&format!("args: ['{waits}; echo last words; exit 0']"))
        .file("s/c.case.yaml", format!("steps: [{order}, {{logs: last words}}]"));
    let outcome = run(&exits);
    outcome.says("`app` died: container app of pod app-").says("exited with 0").says("last words");
    assert_eq!(outcome.with_verdict("failed"), ["s/c"]);

    let once = format!("args: ['test -e /order/go && exec sleep 600; {waits}; echo last words']");
    let case = |name| format!("{{mayExit: [{name}], steps: [{order}, {{logs: last words}}]}}");
    run(&one_container(&once).file("s/c.case.yaml", case("app"))).exits(0);
    run(&one_container(&once).file("s/c.case.yaml", case("apq"))).exits(2).says("no process `apq`");

    let probe =
        "{exec: {command: [test, '!', -e, /order/go]}, periodSeconds: 1, failureThreshold: 1}";
    let unhealthy = one_container(&format!("args: [sleep 600], livenessProbe: {probe}"))
        .file("s/c.case.yaml", format!("steps: [{order}, {{logs: never written}}]"));
    run(&unhealthy).says("was killed, since its liveness probe failed");

    let rollout = "
steps:
  - run: kubectl -n default set image deployment/app app=example.test/shop:2
  - expect: {apiVersion: v1, kind: Pod, metadata: {namespace: default}, status: {containerStatuses: [{state: {waiting: {reason: ErrImageNeverPull}}}]}}
";
    run(&one_container("args: [sleep 600]").file("s/c.case.yaml", rollout)).exits(0);

    let root = one_container("args: [sleep 600], securityContext: {runAsNonRoot: true}");
    run(&root).exits(3).says("it has `runAsNonRoot`, and would run as root");

    let other_tag = one_container("args: [sleep 600]")
        .file("image.tar", Image::busybox("example.test/shop:2").archive());
    let outcome = other_tag.seaworthy(&["run", "s", "--system", ".", "--cluster", &cluster.name]);
    outcome.exits(2).says("example.test/shop:2").says("no image example.test/shop:1");

    let system = "{name: app, install: [{manifests: app.yaml}], images: [image.tar, old.tar]}";
    let twice = one_container("args: [sleep 600]")
        .file("system.yaml", system)
        .file("old.tar", Image::busybox("example.test/shop:1").archive());
    run(&twice).exits(2).says("two different images that are named example.test/shop:1");
}

#[test]
#[ignore = "slow: waits for timeouts"]
fn a_crash_loop_stops_the_run_with_its_log() {
    let project = one_container("command: [/missing]");
    project
        .run(&["s", "--system", "."])
        .exits(3)
        .says("again and again")
        .says("/missing: No such file");
}

#[test]
#[ignore = "slow: waits for timeouts"]
fn a_container_with_no_probe_that_has_exited_must_outlast_its_last_run() {
    // It is Ready whenever it runs, and is in the second of its three runs when the Job ends.
    let job = "---
apiVersion: batch/v1
kind: Job
metadata: {name: wait}
spec:
  template:
    spec:
      restartPolicy: Never
      volumes: [{name: order, hostPath: {path: /runs}}]
      containers:
        - name: wait
          image: example.test/shop:1
          args: ['until test `wc -l < /order/runs` -ge 2; do sleep 0.01; done']
          volumeMounts: [{name: order, mountPath: /order}]
";
    let script = "echo >> /order/runs; case `wc -l < /order/runs` in 1) sleep 5;; 2) sleep 4;; *) sleep 600;; esac";
    let third = "{apiVersion: v1, kind: Pod, metadata: {namespace: default}, status: {containerStatuses: [{restartCount: 2}]}}";
    let project = one_container(&format!("args: ['{script}']"))
        .file("s/c.case.yaml", format!("steps: [{{expect: {third}}}]"));
    let app = std::fs::read_to_string(project.path("app.yaml")).unwrap();
    let app = app.replace("configMap: {name: order, optional: true}", "hostPath: {path: /runs}");
    project.file("app.yaml", app + job).run(&["s", "--system", "."]).exits(0);
}

#[test]
fn a_machine_that_forbids_user_namespaces_is_told_what_to_do() {
    let project = one_container("args: [sleep 600]");
    let forbidden = |args: &str| {
        let script = format!("echo 0 > /proc/sys/user/max_user_namespaces && exec \"$0\" {args}");
        let mut command = std::process::Command::new("unshare");
        command.args(["--map-root-user", "sh", "-c", &script, BIN]).current_dir(project.path("."));
        Outcome::of(command.env_remove("SEAWORTHY_CLUSTER").env_remove("SEAWORTHY_PROVIDER"))
    };
    forbidden("run s --system .").exits(3).says("user.max_user_namespaces").never_says("passed ");
    forbidden("doctor").says("lacking  pods").says("user.max_user_namespaces");
    project.seaworthy(&["doctor"]).says("ok       pods");
}

#[test]
fn a_grpc_probe_asks_the_health_service_and_a_removed_system_leaves_no_pod() {
    let cluster = Kept::up();
    let etcd = &cluster.server("etcd").1[0];
    let run = |service: &str, timeout: &str| {
        let urls = "--listen-client-urls=http://0.0.0.0:2379, --advertise-client-urls=http://localhost:2379";
        let probe = format!("readinessProbe: {{grpc: {{port: 2379, service: '{service}'}}}}");
        let system = format!(
            "{{name: app, install: [{{manifests: app.yaml}}], processes: [{{name: app, binary: '{etcd}', replaces: default/app}}]}}"
        );
        let project =
            one_container(&format!("args: [{urls}], {probe}")).file("system.yaml", system);
        project.run(&[
            "s",
            "--system",
            ".",
            "--cluster",
            &cluster.name,
            "--deploy-timeout",
            timeout,
        ])
    };
    run("", "3m").exits(0);
    assert_eq!(cluster.kubectl("get pods --output=name"), "");
    run("unknown", "3s").exits(3).says("not ready after 3s");
}

#[test]
fn a_certificate_names_the_image_that_ran() {
    let suite = "{features: {core: {up: it comes up}}}";
    let project = one_container("args: [sleep 600]").file("s/suite.yaml", suite);
    let project = project.file("s/c.case.yaml", format!("needs: [feature/up]\n{TRIVIAL}"));
    let outcome = project.reported("certify", &["s", "--system", "."]);
    outcome.exits(0).says("example.test/shop:1 sha256:");
}

#[test]
fn a_chart_that_renders_only_against_the_cluster_runs_from_its_image() {
    let project = one_container("args: ['echo up; exec sleep 600']");
    let needs_cluster =
        r#"# {{ required "no cluster" (lookup "v1" "Namespace" "" "default").kind }}"#;
    let app = std::fs::read_to_string(project.path("app.yaml")).unwrap();
    let project = project
        .file("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 0.1.0}")
        .file("chart/templates/app.yaml", format!("{needs_cluster}\n{app}"))
        .file("system.yaml", "{name: app, install: [{helm: {chart: chart}}], images: [image.tar]}")
        .file("s/c.case.yaml", "steps: [{restart: app}, {logs: up}]");
    project.run(&["s", "--system", "."]).exits(0).never_says("only simulated");
}
