//! A system's pods on a real node: the proxy, failover, upgrades, logs and metrics.

use serde_json::json;

use super::on_kind;
use crate::cases::table;
use crate::failover::{BY_LEASE, FIRST_LEADER, OUT_OF_SERVICE, web_app_table};
use crate::image_support::Image;
use crate::support::{Outcome, Project};
use crate::upgrade::chart_upgrade;

#[test]
#[ignore = "needs a node"]
fn their_requests_are_held_failed_and_killed() {
    let project = Project::new().copying("fixtures/systems/image-jobs", "jobs").with_pods("jobs");
    let outcome = project.run(&["podtemplate-timing", "--system=./jobs", &on_kind()]);
    assert_eq!(outcome.exits(0).with_verdict("passed").len(), 12, "{outcome}");
}

fn with_two_operators(project: Project, args: &[&str]) -> Outcome {
    (project.copying("fixtures/systems/web-apps", "web-apps"))
        .copying("fixtures/systems/web-apps-replicated", "two")
        .with_pods("two")
        .run(&[args, &["--system=./two", &on_kind()]].concat())
}

#[test]
#[ignore = "needs a node"]
fn they_keep_their_own_rights_and_do_nothing_while_out_of_service() {
    let rights = "
passed-own-rights:
  - patch: &role {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reference-web-apps}}
    json: [{op: replace, path: /rules/0/verbs, value: [get, list, watch]}]
  - run: while kubectl auth can-i patch configmaps --as system:serviceaccount:reference-web-apps:operator; do true; done
  - create: SAMPLE
  - request: {verb: [create, patch], resource: configmaps, code: 403}
finally: [{patch: *role, json: [{op: replace, path: /rules/0/verbs, value: [get, list, watch, create, patch]}]}]
";
    let project = web_app_table("", &format!("{OUT_OF_SERVICE}{rights}"));
    with_two_operators(project, &["s"]).verdicts_as_named();
}

#[test]
#[ignore = "needs a node"]
fn a_second_replica_takes_over() {
    let project = web_app_table(FIRST_LEADER, BY_LEASE);
    with_two_operators(project, &["s"]).verdicts_as_named();
    let args = ["operator-basics", "--filter=operator-basics/failover"];
    assert_eq!(with_two_operators(Project::new(), &args).exits(0).with_verdict("passed").len(), 2);
}

#[test]
#[ignore = "needs a node"]
fn a_chart_and_its_image_are_upgraded() {
    chart_upgrade().run(&["s", "--system=old.yaml", &on_kind()]).verdicts_as_named();
}

/// Each pod serves a counter at 21, and `/cgi-bin/touch` adds 1 and logs the pod's name.
const SERVER: &str = r#"
trap 'echo $(hostname) got TERM; exit' TERM
mkdir -p /tmp/www/cgi-bin && cd /tmp/www && echo touches_total 21 > metrics
cat > cgi-bin/touch <<'END'
#!/bin/sh
read -r name count < ../metrics && echo $name $((count + 1)) > ../next && mv ../next ../metrics
echo $(hostname) was touched > /proc/1/fd/1
printf 'Content-Type: text/plain\r\n\r\n'
END
chmod +x cgi-bin/touch
httpd -f -p 8080 & wait"#;

fn with_servers(kind: &str, host_network: bool, cases: &str) -> Outcome {
    let container = json!({
        "name": "app", "image": "localhost/server:1", "command": ["sh", "/server"],
        "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
    });
    let labels = json!({"app": "server"});
    let workload = json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "server"},
        "spec": {
            "replicas": if host_network { 1 } else { 2 }, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"hostNetwork": host_network, "containers": [container]}},
        },
    });
    let system = "{name: server, install: [{manifests: all.json}], images: [server.tar], processes: [
        {name: server, command: [absent], replaces: default/server, metrics: {port: 8080, path: /metrics}}]}";
    (table("", cases).file("system.yaml", system).file("all.json", workload.to_string()))
        .file(
            "server.tar",
            Image::busybox("localhost/server:1").file("server", 0o644, SERVER).archive(),
        )
        .run(&["s", "--system=.", &on_kind()])
}

#[test]
#[ignore = "needs a node"]
fn logs_and_metrics_cover_both_replicas_and_one_of_a_stateful_set_stays_stopped() {
    let cases = "
passed-both:
  - {metrics: {name: touches_total}, where: value >= 42}
  - {each: 2, http: {process: server, replica: '${{ item }}', port: 8080, path: /cgi-bin/touch, method: POST}}
  - {metrics: {name: touches_total}, where: increase == 2}
  - logs: server-0 was touched
  - logs: server-1 was touched
failed-second-replica-logs:
  - http: {process: server, replica: 1, port: 8080, path: /cgi-bin/touch, method: POST}
invariants: [{never: {log: server-1 was touched}}]
passed-one-stopped:
  - {stop: {replica: 1}}
  - {absent: &running {apiVersion: v1, kind: Pod, metadata: {name: server-1, namespace: default}, status: {phase: Running}}, for: 3s, timeout: 0s}
  - start: {}
  - {expect: *running, timeout: 0s}
passed-killed-without-warning:
  - {stop: {replica: 1}, signal: KILL}
  - start: {}
  - restart: {replica: 0}
invariants: [{never: {log: got TERM}}]
failed-warned:
  - {stop: {replica: 1}}
invariants: [{never: {log: got TERM}}]
";
    with_servers("StatefulSet", false, cases).verdicts_as_named();
}

#[test]
#[ignore = "needs a node"]
fn those_on_the_hosts_network_bypass_the_proxy_and_so_pass_no_check_of_it() {
    let cases = "skipped-silent:\n  - request: {verb: create, resource: '*', count: 0}";
    with_servers("Deployment", true, cases).verdicts_as_named().says("has `hostNetwork`");
}
