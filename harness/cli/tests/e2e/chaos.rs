//! Things break in the middle of a run. The verdict is right or inconclusive, and the run ends.

use std::net::TcpListener;
use std::sync::LazyLock;

use crate::audit::Audited;
use crate::cases::project;
use crate::sandbox::{Background, GATED, Sandbox};
use crate::support::{BIN, Kept, Outcome, Project, eventually, kubectl};

static HOST: LazyLock<Audited> = LazyLock::new(Audited::up);

/// The case stops after its first write, until the test lets it go on.
const INTERRUPTED: &str = "
timeout: 5m
invariants: [{never: {CM, metadata: {name: brief}}}]
steps:
  - create: {CM, metadata: {name: first}}
  - run: touch started; until [ -e go ]; do sleep 0.05; done
  - expect: {CM, metadata: {name: first}}
";

/// A second API server on a cluster's etcd, which a test may kill while the cluster lives on.
struct Replica {
    line: Vec<String>,
    project: Project,
    server: Option<duct::Handle>,
}

impl Replica {
    /// Starts the server, and gives `project` the file `kubeconfig` that leads to it.
    fn start(project: Project, flags: &[&str]) -> Self {
        // It has an address of its own, so that nothing takes its port while it is down.
        let [a, b, ..] =
            std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0).to_le_bytes();
        let host = format!("127.77.{a}.{}", b | 1);
        let port = TcpListener::bind((&*host, 0)).unwrap().local_addr().unwrap().port();
        let mut line = HOST.cluster.server("kube-apiserver").1;
        line.retain(|flag| !flag.starts_with("--audit"));
        line.extend([format!("--bind-address={host}"), format!("--secure-port={port}")]);
        line.extend(flags.iter().map(|&flag| flag.to_owned()));
        let mut config = HOST.cluster.config();
        config["clusters"][0]["cluster"]["server"] = format!("https://{host}:{port}").into();
        config["clusters"][0]["cluster"]["tls-server-name"] = "localhost".into();
        let project = project.file("kubeconfig", config.to_string());
        let mut replica = Self { line, project, server: None };
        replica.restart();
        replica
    }

    fn restart(&mut self) {
        let server = duct::cmd(&self.line[0], &self.line[1..]).stderr_null().unchecked();
        self.server = Some(server.dir(HOST.cluster.kubeconfig.parent().unwrap()).start().unwrap());
        let ready = kubectl(&self.project.path("kubeconfig"), &["get", "--raw=/readyz"]);
        assert!(eventually(|| ready.stderr_null().read().is_ok()));
    }

    fn kill(&mut self) {
        if let Some(server) = self.server.take() {
            server.kill().unwrap();
            server.wait().unwrap();
        }
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs `command` on `INTERRUPTED` in a new namespace, until the case has stopped.
fn begin(project: &Project, command: &[&str], namespace: &str) -> Background {
    HOST.cluster.kubectl(&format!("create namespace {namespace}"));
    let mut command = project.command(command);
    command.args(["s", "--kubeconfig=kubeconfig", "--json=r.json", "--namespace", namespace]);
    let mut run = Background::start(command, project.path("output"));
    run.until(|_| project.path("s/started").exists());
    run
}

fn finish(project: &Project, run: Background) -> Outcome {
    std::fs::write(project.path("s/go"), "").unwrap();
    let outcome = run.finish();
    outcome.with_report(&project.path("r.json"))
}

fn create_and_delete(cluster: &Kept, namespace: &str) {
    cluster.kubectl(&format!("-n {namespace} create configmap brief"));
    cluster.kubectl(&format!("-n {namespace} delete configmap brief"));
}

#[test]
#[ignore = "slow: breaks a cluster of its own"]
fn what_happens_while_the_api_server_restarts_is_not_passed_over() {
    let mut replica = Replica::start(project(INTERRUPTED), &[]);
    let run = begin(&replica.project, &["run"], "restart");
    replica.kill();
    create_and_delete(&HOST.cluster, "restart");
    replica.restart();
    let outcome = finish(&replica.project, run);
    assert_eq!(outcome.exits(3).with_verdict("inconclusive"), ["s/c"]);
}

#[test]
#[ignore = "slow: breaks a cluster of its own"]
fn what_etcd_has_compacted_away_is_not_passed_over() {
    // Without its cache the server could replay what it missed, were it not for the compaction.
    let flags = ["--watch-cache=false", "--etcd-compaction-interval=200ms"];
    let mut replica = Replica::start(project(INTERRUPTED), &flags);
    let run = begin(&replica.project, &["run"], "compacted");
    replica.kill();
    create_and_delete(&HOST.cluster, "compacted");
    replica.restart();
    let outcome = finish(&replica.project, run);
    assert!(outcome.with_verdict("passed").is_empty() && outcome.code != 0, "{outcome}");
}

#[test]
#[ignore = "slow: breaks a cluster of its own"]
fn a_lost_connection_is_incomplete_and_clean_removes_that_run_alone() {
    let mut replica = Replica::start(project(INTERRUPTED), &[]);
    let run = begin(&replica.project, &["certify", "--allow=commands"], "lost");
    replica.kill();
    let outcome = finish(&replica.project, run);
    let id = outcome.certifies("incomplete").report["run"].as_str().unwrap();
    outcome.says(&format!("seaworthy clean {id}"));

    HOST.cluster.kubectl("-n lost create configmap theirs");
    let kubeconfig = HOST.cluster.kubeconfig.to_str().unwrap();
    replica.project.seaworthy(&["clean", id, "--kubeconfig", kubeconfig]).exits(0);
    let left = HOST.cluster.kubectl("-n lost get configmaps -o name");
    assert!(left.contains("theirs") && !left.contains("first"), "{left}");
}

#[test]
fn a_server_that_answers_429_fails_no_case() {
    let rejecting = "
{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, metadata: {name: rejecting},
 spec: {type: Limited, limited: {nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: {type: Reject}}}}
---
{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {name: rejecting},
 spec: {matchingPrecedence: 100, priorityLevelConfiguration: {name: rejecting}, rules: [{
   subjects: [{kind: User, user: {name: throttled}}],
   resourceRules: [{verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*']}]}]}}";
    HOST.cluster
        .kubectl("create clusterrolebinding t --clusterrole=cluster-admin --user=throttled");
    HOST.cluster.await_right("throttled", "create configmaps");
    let burst = "  - {each: 40, create: {CM, metadata: {name: 'm${{ item }}'}}}
  - {expect: {CM, metadata: {name: m39}}}";
    let project = HOST.sign_in(project(&format!("{INTERRUPTED}{burst}")), "throttled");
    let run = begin(&project, &["run"], "throttled");
    HOST.cluster.apply(&format!("---{rejecting}"));
    let flow = || HOST.cluster.kubectl("get flowschema rejecting -o jsonpath={.status.conditions}");
    assert!(eventually(|| flow().contains("Found")));
    std::fs::write(project.path("s/go"), "").unwrap();
    let refused = || {
        let answered = HOST.requests("throttled", "ResponseComplete");
        answered.iter().any(|it| it["responseStatus"]["code"] == 429)
    };
    assert!(eventually(refused));
    HOST.cluster.kubectl("delete flowschema rejecting");
    finish(&project, run).exits(0);
}

#[test]
fn the_death_of_our_own_api_server_is_inconclusive() {
    let sandbox = Sandbox::new(Project::new().file("s/c.case.yaml", GATED));
    let mut run = Background::start(sandbox.command(&["run", "s"]), sandbox.0.path("output"));
    run.until(|_| sandbox.0.path("s/started").exists());
    sandbox.kill("kube-apiserver");
    run.finish().exits(3).says("kube-apiserver stopped");
    sandbox.await_empty();
}

#[test]
fn a_full_disk_leaves_no_half_report_and_no_pass() {
    let case = "steps: [{run: 'cat /dev/zero > $TMPDIR/filler || true'}, {create: &it {CM, metadata: {name: a}}}, {expect: *it}]";
    let sandbox = Sandbox::new(project(case));
    // The cluster frees room when it goes, so the report has a disk of its own.
    let script = r#"mkdir out && mount -t tmpfs -o size=256m - tmp && mount -t tmpfs -o size=4k - out || exit 99
        echo > out/filler
        TMPDIR=$PWD/tmp "$0" run s --json out/report.json; code=$?
        find tmp out -mindepth 1 > left; exit $code"#;
    let mut command = std::process::Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, BIN]);
    let outcome = Outcome::of(command.current_dir(sandbox.0.path("")));
    outcome.exits(3).says("No space left on device");
    assert_eq!(
        std::fs::read_to_string(sandbox.0.path("left")).unwrap(),
        "tmp/filler\nout/filler\n"
    );
}
