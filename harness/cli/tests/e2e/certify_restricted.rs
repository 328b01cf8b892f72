//! Certifying with few rights on an existing cluster. The API server's audit log shows which
//! requests were really sent.

use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;

use serde_json::json;

use crate::audit::Audited;
use crate::cases::project;
use crate::support::{Outcome, Project, eventually, kubectl};
use crate::webhook_server::Server;
use crate::webhook_support::{configuration, hook};

static HOST: LazyLock<Audited> = LazyLock::new(Audited::up);

const OWN: &str = "steps: [{create: &it {CM, metadata: {name: own}}}, {expect: *it}]";
const WIDE: &str = "steps:
  - create: &it {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: wide}, value: 1}
  - expect: *it";

/// A user who may edit the namespace of the same name, and do nothing else.
fn editor(project: Project, name: &str) -> Project {
    HOST.cluster.kubectl(&format!("create namespace {name}"));
    HOST.cluster
        .kubectl(&format!("-n {name} create rolebinding e --clusterrole=edit --user={name}"));
    HOST.cluster.await_right(name, &format!("-n {name} create configmaps"));
    HOST.cluster.await_right(name, &format!("-n {name} watch configmaps"));
    HOST.sign_in(project, name)
}

/// Gives a user the roles of a plan, and waits until one of their rights holds.
fn grant(host: &Audited, plan: &Outcome, user: &str, right: &str) {
    host.cluster.apply(&plan.exits(0).stdout);
    let binding = format!("{user} --clusterrole=seaworthy-certify --user={user}");
    host.cluster.kubectl(&format!("create clusterrolebinding {binding}"));
    host.cluster.await_right(user, right);
}

fn certify(project: &Project, args: &[&str]) -> Outcome {
    project.reported("certify", &[&["s", "--kubeconfig=kubeconfig"], args].concat())
}

#[test]
fn with_edit_in_one_namespace_the_rest_is_skipped_and_nothing_is_written_elsewhere() {
    let project = editor(project(OWN).file("s/wide.case.yaml", WIDE), "lent");
    let outcome = certify(&project, &["--namespace=lent"]);
    (outcome.certifies("incomplete").says("identity: lent").says("server: https://127.0.0.1"))
        .says("needs permission to create priorityclasses.scheduling.k8s.io cluster-wide");
    assert_eq!(outcome.with_verdict("passed"), ["s/c"]);
    certify(&project, &[]).certifies("incomplete").says("to create namespaces cluster-wide");

    let mut writes = HOST.requests("lent", "RequestReceived");
    writes.retain(|it| !["get", "list", "watch"].contains(&it["verb"].as_str().unwrap()));
    writes.retain(|it| !it["objectRef"]["resource"].as_str().unwrap().starts_with("selfsubject"));
    assert!(!writes.is_empty());
    assert!(writes.iter().all(|it| it["objectRef"]["namespace"] == "lent"), "{writes:#?}");
    assert_eq!(HOST.cluster.kubectl("-n lent get configmap own --ignore-not-found"), "");
}

#[test]
fn the_roles_of_the_plan_are_enough() {
    let project = HOST.sign_in(project(OWN).file("s/wide.case.yaml", WIDE), "planner");
    let plan = project.seaworthy(&["certify", "s", "--plan"]);
    plan.exits(0).says("creates PriorityClass wide, cluster-wide").never_says("*'");
    grant(&HOST, &plan, "planner", "create namespaces");
    certify(&project, &[]).certifies("conformant");
}

#[test]
fn the_plan_covers_other_users_and_subresources_and_lets_nobody_else_be_impersonated() {
    let case = "steps:
  - create: [&it {CM, metadata: {name: own}}, &robot {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}]
  - replace: {CM, metadata: {name: own}, data: {a: b}}
  - {get: *it, where: object.data.a == 'b'}
  - {create: *robot, subresource: token}
  - {delete: *it, user: {name: ann, groups: [guests]}, rejected: {by: RBAC}}
  - {delete: *it, user: 'system:serviceaccount:${{ namespace }}:robot', rejected: {by: RBAC}}
finally: [create: {apiVersion: v1, kind: Secret, metadata: {name: last}}]";
    let cluster = Audited::up();
    let project = cluster.sign_in(project(case), "tester");
    let plan = project.seaworthy(&["certify", "s", "--plan"]);
    grant(&cluster, &plan, "tester", "impersonate users/ann");
    certify(&project, &[]).certifies("conformant");
    for other in ["users/admin", "groups/system:masters", "serviceaccounts/default"] {
        let ask = ["auth", "can-i", "--quiet", "--as=tester", "impersonate", other];
        assert!(kubectl(&cluster.cluster.kubeconfig, &ask).stderr_null().run().is_err(), "{other}");
    }
}

/// Each validating webhook is behind a slow one that denies its probes, and so stays unproved.
#[test]
#[ignore = "slow: waits for slow replies"]
fn a_slow_reply_to_the_probe_of_an_unproved_webhook_is_no_outage_but_a_hang_is() {
    let (cluster, server) = (Audited::up(), Server::start());
    let (mut slow, mut shielded) = (Vec::new(), Vec::new());
    for name in (0..16).map(|n| format!("deny-after-{}", 2000 + n * 130)) {
        slow.push(hook(&name, server.at(&name), json!({})));
        let selector = json!({"objectSelector": {"matchLabels": {&name: "yes"}}});
        shielded.push(hook(&format!("behind-{name}"), server.at("allow"), selector));
    }
    let install = |project: Project, role, hooks: &[_]| {
        let hooks = configuration(role, "slow", hooks).to_string();
        cluster.cluster.apply(&hooks);
        project.file(&format!("hooks/{role}.json"), hooks)
    };
    let project = (cluster.sign_in(project(OWN), "patient"))
        .file("system.yaml", "{name: hooks, install: [{manifests: hooks}]}");
    let project = install(install(project, "Mutating", &slow), "Validating", &shielded);
    let plan = project.seaworthy(&["certify", "s", "--system=.", "--plan"]);
    grant(&cluster, &plan, "patient", "create namespaces");
    let flags = ["--system=.", "--deploy-timeout=25s"];
    certify(&project, &flags).certifies("conformant").says("16 webhooks ready, 16 unproved");

    shielded.push(hook("hang", server.at("hang"), json!({"timeoutSeconds": 30})));
    let outcome = certify(&install(project, "Validating", &shielded), &flags);
    assert_ne!(outcome.says("hang.test.io").says("has had no reply").code, 0);
}

#[test]
fn an_object_that_was_there_is_never_changed() {
    let cases = project(
        "rows: [{name: create}, {name: apply}, {name: patch}, {name: delete}]
steps:
  - {if: row.name == 'create', create: &it {CM, metadata: {name: theirs}, data: {by: us}}}
  - {if: row.name == 'apply', apply: *it}
  - {if: row.name == 'patch', patch: *it}
  - {if: row.name == 'delete', delete: {CM, metadata: {labels: {whose: theirs}}}}
  - expect: {apiVersion: v1, kind: ServiceAccount}",
    );
    let project = editor(cases, "taken");
    HOST.cluster.kubectl("-n taken create configmap theirs --from-literal=by=them");
    let theirs = || HOST.cluster.kubectl("-n taken get configmap theirs -o yaml");
    HOST.cluster.kubectl("-n taken label configmap theirs whose=theirs");
    let before = theirs();
    let outcome = certify(&project, &["--namespace=taken"]);
    assert_eq!(outcome.certifies("incomplete").with_verdict("inconclusive").len(), 4, "{outcome}");
    assert_eq!(theirs(), before);
}

#[test]
fn the_clusters_own_policy_is_not_the_systems_fault() {
    let pod = "steps:
  - create: &it {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}
  - expect: *it";
    let project = editor(project(pod), "strict");
    HOST.cluster.kubectl("label namespace strict pod-security.kubernetes.io/enforce=restricted");
    // The API server reads a namespace's labels from a cache.
    let try_pod = ["run", "probe", "--image=i", "--namespace=strict", "--dry-run=server"];
    let try_pod = kubectl(&HOST.cluster.kubeconfig, &try_pod).stderr_to_stdout().unchecked();
    assert!(eventually(|| try_pod.read().unwrap().contains("violates PodSecurity")));
    certify(&project, &["--namespace=strict"]).certifies("incomplete").says("Pod Security");
}

#[test]
#[ignore = "slow: waits for timeouts"]
fn requests_keep_to_the_rate_and_none_is_sent_while_an_expectation_waits() {
    let cases = project(
        "steps:
  - {each: 60, create: {CM, metadata: {name: 'm${{ item }}'}}, dryRun: true}
  - {expect: {CM, metadata: {name: never}}, timeout: 4s}",
    );
    let project = editor(cases, "paced");
    certify(&project, &["--namespace=paced", "--qps=10"]).certifies("not-conformant");
    let mut requests = HOST.requests("paced", "RequestReceived");
    requests.retain(|it| it["objectRef"]["resource"] == "configmaps");
    let seconds = |verb: &str| -> Vec<f64> {
        let times = requests.iter().filter(|it| it["verb"] == verb).map(|it| {
            it["requestReceivedTimestamp"].as_str().unwrap().parse::<k8s_openapi::jiff::Timestamp>()
        });
        times.map(|time| time.unwrap().as_duration().as_secs_f64()).collect()
    };
    // At 10 a second, 60 requests take 6 s. A busy machine makes that longer, and the margin allows
    // for a first request that arrives late.
    let creates = seconds("create");
    assert!(creates.len() == 60 && creates[59] - creates[0] > 4.0, "{creates:?}");
    assert!(requests.len() - 60 <= 8, "{requests:#?}");
}

#[test]
fn a_plugins_certificate_is_renewed() {
    let cases = project(
        "steps: [{run: cp ../second ../credential}, {create: &it {CM, metadata: {name: own}}}, {expect: *it}]",
    );
    let project = editor(cases, "renewed");
    let credential = |user| {
        let (certificate, key) = HOST.certificate(user);
        let ends = k8s_openapi::jiff::Timestamp::now().to_string();
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status":
            {"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": ends}})
        .to_string()
    };
    HOST.cluster.kubectl("-n renewed create rolebinding l --clusterrole=edit --user=later");
    HOST.cluster.await_right("later", "-n renewed create configmaps");
    let mut config = HOST.cluster.config();
    config["users"][0]["user"] = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1",
        "command": "./sign-in", "interactiveMode": "Never"}});
    let plugin = format!("#!/bin/sh\ncat '{}'", project.path("credential").display());
    let project = (project.file("kubeconfig", config.to_string()).file("sign-in", plugin))
        .file("credential", credential("renewed"))
        .file("second", credential("later"));
    std::fs::set_permissions(project.path("sign-in"), PermissionsExt::from_mode(0o755)).unwrap();
    let outcome = certify(&project, &["--namespace=renewed", "--allow=commands"]);
    outcome.certifies("conformant").never_says("PRIVATE KEY");
    assert!(HOST.requests("later", "RequestReceived").iter().any(|it| it["verb"] == "create"));
}

#[test]
fn a_sonobuoy_plugin_leaves_an_archive_and_names_it() {
    let project = editor(project(OWN), "sonobuoy").file("results/.keep", "");
    let mut worker = project.command(&["sonobuoy-worker", "s", "--kubeconfig=kubeconfig"]);
    worker.arg("--namespace=sonobuoy").env("SONOBUOY_RESULTS_DIR", "results");
    Outcome::of(&mut worker).exits(0);
    let archive = std::fs::read_to_string(project.path("results/done")).unwrap();
    let junit = duct::cmd!("tar", "-xzOf", archive, "junit.xml").read().unwrap();
    assert!(junit.contains(r#"tests="1""#) && junit.contains(r#"failures="0""#), "{junit}");
}
