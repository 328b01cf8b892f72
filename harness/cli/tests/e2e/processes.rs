//! Host processes, and how runs share the system on a kept cluster.

use std::fs;

use rustix::process::Signal;

use crate::clusters::exclusive;
use crate::sandbox::{Background, GATED, Sandbox};
use crate::support::{BIN, Kept, Outcome, Project, shared};

fn run(project: &Project, cluster: &Kept, case: &str, more: &[&str]) -> Outcome {
    project.run(&[&[case, "--system", "system.yaml", "--cluster", &cluster.name], more].concat())
}

fn background(project: &Project, cluster: &Kept, case: &str) -> Background {
    let command =
        project.command(&["run", case, "--system", "system.yaml", "--cluster", &cluster.name]);
    Background::start(command, project.path(&format!("{case}.out")))
}

/// These objects are in the namespace `default`, so that no test waits for a namespace's removal.
const MANIFESTS: &str = r#"
{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator}}
---
{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {key: first-secret}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {COLOUR: teal}}
---
apiVersion: v1
kind: Service
metadata: {name: operator}
spec: {selector: {app: operator}, ports: [{name: https, port: 443, targetPort: hooks}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  replicas: 3
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      serviceAccountName: operator
      volumes: [{name: keys, secret: {secretName: keys}}]
      containers:
        - name: main
          image: none
          ports: [{name: hooks, containerPort: 9443}]
          volumeMounts: [{name: keys, mountPath: /etc/keys}]
          envFrom: [{configMapRef: {name: settings}}]
          env:
            - {name: HOME_NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: GREETING, value: "$(COLOUR) in $(HOME_NS)"}
"#;

fn replacing(script: &str) -> Project {
    let system = "
name: operator
install: [{manifests: manifests.yaml}]
processes: [{name: operator, command: [sh, operator.sh], replaces: default/operator}]
";
    Project::new()
        .file("system.yaml", system)
        .file("manifests.yaml", MANIFESTS)
        .file("operator.sh", script)
}

#[test]
#[ignore = "slow"]
fn a_process_takes_the_place_of_its_deployment() {
    let script = r#"
if [ -e child ] && kill -0 "$(cat child)"; then echo "the last start's child is still there"; exit 1; fi
sleep 1000 & echo $! > child
cp "$KUBECONFIG" its-kubeconfig
echo "$GREETING, at $IP" > its-env
while sleep 0.05; do cat "$SEAWORTHY_ROOT/etc/keys/key"; echo; done
"#;
    let case = r#"
timeout: 2m
steps:
  - expect: {apiVersion: apps/v1, kind: Deployment, metadata: {name: operator, namespace: default}, status: {availableReplicas: 1}}
  - expect:
      apiVersion: discovery.k8s.io/v1
      kind: EndpointSlice
      metadata: {namespace: default, labels: {kubernetes.io/service-name: operator}}
      ports: [{name: https, port: 9443}]
      endpoints: [{conditions: {ready: true}}]
  - logs: first-secret
  - run: kubectl --kubeconfig its-kubeconfig auth whoami | grep system:serviceaccount:default:operator
  - run: grep -E '^teal in default, at 127\.[1-9]' its-env
  - run: kubectl -n default patch secret keys --patch '{"stringData":{"key":"second"}}'
  - logs: second
  - restart: operator
  - seen:
      apiVersion: v1
      kind: Pod
      metadata: {namespace: default, labels: {app: operator}}
      status: {conditions: [{type: Ready, status: "False"}]}
  - expect:
      apiVersion: v1
      kind: Pod
      metadata: {namespace: default, labels: {app: operator}}
      status: {containerStatuses: [{name: main, ready: true, restartCount: 1}]}
  - run: rm its-env; kubectl -n default rollout restart deployment operator; until [ -e its-env ]; do sleep 0.05; done
"#;
    let project = replacing(script).file("c.case.yaml", case);
    run(&project, &exclusive(), "c.case.yaml", &[]).exits(0);
}

#[test]
fn a_process_that_dies_ends_the_run_with_its_log_but_not_its_secrets() {
    let script = r#"
until grep -q rotated "$SEAWORTHY_ROOT/etc/keys/key"; do sleep 0.05; done
printf 'giving up on %s' "$(cat "$SEAWORTHY_ROOT/etc/keys/key")"; exit 7
"#;
    // No manifest and no step holds this value, so only the supervisor has seen it.
    let patch = r#"{"stringData": {"key": "rotated-value"}}"#;
    let case = "{timeout: 5m, steps: [{run: kubectl -n default patch secret keys --patch-file patch; sleep 1000}]}";
    let project = replacing(script).file("patch", patch).file("c.case.yaml", case);
    let outcome = run(&project, &exclusive(), "c.case.yaml", &[]);
    outcome.exits(1).says("exit status: 7").says("giving up on").never_says("rotated-value");
}

#[test]
fn only_its_probe_makes_a_process_ready() {
    let probe = "          readinessProbe: {httpGet: {port: hooks, path: /readyz}}\n";
    let project = (replacing("echo not serving; exec sleep 1000"))
        .file("manifests.yaml", format!("{MANIFESTS}{probe}"))
        .file("gated.case.yaml", GATED)
        .file("go", "");
    let outcome = run(&project, &exclusive(), "gated.case.yaml", &["--deploy-timeout", "3s"]);
    outcome.exits(3).says("process `operator` is not ready");
    assert!(!project.path("started").exists());
}

#[test]
fn another_programs_port_is_not_taken_for_the_process() {
    let other_program = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = other_program.local_addr().unwrap().port();
    let system = format!(
        "{{name: s, processes: [{{name: p, command: [sleep, '1000'], readiness: {{port: {port}}}}}]}}"
    );
    let project =
        Project::new().file("system.yaml", system).file("gated.case.yaml", GATED).file("go", "");
    run(&project, &exclusive(), "gated.case.yaml", &[])
        .exits(3)
        .says("another program already listens");
}

/// A project whose process appends `version` to the file `starts` each time that it starts.
fn counted(version: &str) -> Project {
    let system = "{name: counted, install: [{manifests: m.yaml}], processes: [{name: p, command: [sh, p.sh]}]}";
    (Project::new().file("system.yaml", system))
        .file(
            "m.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: counted}, data: {a: '1'}}",
        )
        .file("p.sh", format!("echo {version} >> starts; exec sleep 1000"))
        .file("gated.case.yaml", GATED)
        .file(
            "quick.case.yaml",
            "steps: [{run: 'until [ -s starts ]; do sleep 0.05; done; mv starts seen'}]",
        )
        .file("nothing.case.yaml", "steps: [{run: 'true'}]")
}

#[test]
fn the_same_system_is_joined_and_another_waits_its_turn() {
    let (cluster, first, other) = (exclusive(), counted("first"), counted("other"));
    let mut holder = background(&first, &cluster, "gated.case.yaml");
    holder.until(|_| first.path("started").exists());
    run(&first, &cluster, "nothing.case.yaml", &[]).exits(0).never_says("deploying");

    let mut waiter = background(&other, &cluster, "quick.case.yaml");
    waiter.until(|waiter| waiter.output().contains("waiting for other runs"));
    assert!(!other.path("starts").exists());
    fs::write(first.path("go"), "").unwrap();
    holder.finish().exits(0);
    waiter.finish().exits(0);
}

#[test]
fn a_kept_system_is_replaced_when_its_program_or_objects_change() {
    let (cluster, project) = (exclusive(), counted("old"));
    run(&project, &cluster, "quick.case.yaml", &["--keep"]).exits(0);
    run(&project, &cluster, "nothing.case.yaml", &[]).exits(0).never_says("deploying");

    let project = project.file("p.sh", "echo rebuilt >> starts; exec sleep 1000");
    run(&project, &cluster, "quick.case.yaml", &["--keep"]).exits(0);
    assert_eq!(fs::read_to_string(project.path("seen")).unwrap(), "rebuilt\n");

    let changed = "{apiVersion: v1, kind: ConfigMap, metadata: {name: counted, namespace: default}, data: {a: '2'}}";
    let project = project
        .file("m.yaml", changed)
        .file("c.case.yaml", format!("steps: [{{expect: {changed}}}]"));
    run(&project, &cluster, "c.case.yaml", &[]).exits(0);
}

#[tokio::test]
async fn a_killed_run_still_uninstalls_from_an_existing_cluster() {
    let name = format!("killed-{}", std::process::id());
    let manifest = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}");
    let sandbox = Sandbox::new(counted("any").file("m.yaml", manifest));
    let kubeconfig = shared().kubeconfig.to_str().unwrap();
    let command = sandbox.command(&[
        "run",
        "gated.case.yaml",
        "--system",
        "system.yaml",
        "--kubeconfig",
        kubeconfig,
    ]);
    let mut run = Background::start(command, sandbox.0.path("output"));
    run.until(|_| sandbox.0.path("started").exists());
    let maps = kube::Api::<k8s_openapi::api::core::v1::ConfigMap>::default_namespaced(
        shared().client().await,
    );
    assert!(maps.get_opt(&name).await.unwrap().is_some());

    run.signal(Signal::KILL);
    sandbox.await_empty();
    assert!(maps.get_opt(&name).await.unwrap().is_none());
}

/// The loopback interface of macOS has 127.0.0.1, and only those aliases that its user has added.
#[test]
fn without_the_loopback_range_of_linux_a_process_gets_an_alias_or_the_user_is_told_to_add_one() {
    let project = Project::new();
    let with_addresses = |last: &str, args: &str| {
        let script = format!(
            "ip link set lo up; ip address flush dev lo
             for n in {last}; do ip address add 127.0.0.$n/32 dev lo; done
             exec \"$0\" {args}"
        );
        let mut command = std::process::Command::new("unshare");
        command.args(["--map-root-user", "--net", "sh", "-ec", &script, BIN]);
        command.current_dir(project.path(".")).env("SEAWORTHY_STATE_DIR", project.path("."));
        Outcome::of(command.env_remove("SEAWORTHY_CLUSTER").env_remove("SEAWORTHY_PROVIDER"))
    };
    let run = "run serverless-fuse --filter sidecar/alluxio";
    with_addresses("1", "doctor").exits(0).says("lacking  POD_IP");
    with_addresses("1", run).exits(3).says("sudo ifconfig lo0 alias").never_says("passed ");
    with_addresses("1 7", run).exits(0);
}
