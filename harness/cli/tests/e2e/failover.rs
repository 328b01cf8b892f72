//! Replicas are stopped, frozen and disconnected, on the reference operator.

use crate::cases::table;
use crate::clusters::{exclusive, host};
use crate::pods::deployment;
use crate::support::{Outcome, Project};

const APP: &str = "apiVersion: reference.seaworthy.dev/v1, kind: WebApp, metadata: {name: a}";

pub const OUT_OF_SERVICE: &str = "
passed-stopped:
  - stop: operator
  - create: SAMPLE
  - {absent: READY, for: 500ms, timeout: 0s}
  - start: operator
  - expect: READY
passed-frozen:
  - freeze: operator
  - create: SAMPLE
  - {absent: READY, for: 500ms, timeout: 0s}
  - resume: operator
  - expect: READY
passed-disconnected:
  - disconnect: operator
  - create: SAMPLE
  - {absent: READY, for: 500ms, timeout: 0s}
  - resume: operator
  - expect: READY
failed-left-stopped:
  - {stop: operator, signal: KILL}
  - create: SAMPLE
  - {expect: READY, timeout: 500ms}
passed-undisturbed:
  - create: SAMPLE
  - expect: READY
";

pub const BY_LEASE: &str = "
passed-frozen-leader:
  - {freeze: {replica: leader}, as: frozen}
  - {leader: operator, as: next}
  - {run: 'true', where: frozen == first && next != first}
  - resume: {}
  - create: SAMPLE
  - expect: READY
  - request: {verb: patch, resource: '*', replica: '${{ next }}'}
  - request: {verb: [create, patch], resource: '*', replica: '${{ first }}', since: next, count: 0}
passed-follower:
  - {stop: {replica: follower}, as: stopped}
  - {restart: {replica: leader}}
  - {run: 'true', where: stopped != first}
  - start: {}
passed-rule-for-another-replica:
  - fail: {verb: [create, patch], resource: configmaps, replica: leader}
  - create: SAMPLE
  - expect: READY
  - request: {resource: configmaps, replica: leader, code: 500, count: 1}
failed-leader-does-write:
  - create: SAMPLE
  - expect: READY
  - request: {verb: [create, patch], resource: '*', replica: leader, count: 0}
inconclusive-nobody-could-lead:
  - freeze: operator
  - {leader: operator, timeout: 1s}
";

/// The step that comes before each case of [`BY_LEASE`].
pub const FIRST_LEADER: &str = "  - {leader: operator, as: first}";

/// Like [`table`], where `SAMPLE` is a WebApp and `READY` is its reconciled state.
pub fn web_app_table(before: &str, cases: &str) -> Project {
    let cases = cases
        .replace("SAMPLE", &format!("{{{APP}, spec: {{greeting: hello}}}}"))
        .replace("READY", &format!("{{{APP}, status: {{observedGeneration: 1}}}}"));
    table(before, &cases)
}

fn run(system: &str, before: &str, cases: &str) -> Outcome {
    web_app_table(before, cases).run(&["s", "--system", system, "--cluster", &exclusive().name])
}

#[test]
fn a_process_does_nothing_while_it_is_out_of_service_and_is_back_for_the_next_case() {
    run("web-apps", "", OUT_OF_SERVICE).verdicts_as_named();
    let unpaired = "start:\n  - start: operator";
    run("web-apps", "", unpaired).exits(2).says("stopped");
}

#[test]
#[ignore = "slow: waits for Leases to run out"]
fn a_replica_is_chosen_by_its_lease_and_rules_tell_replicas_apart() {
    run("web-apps-replicated", FIRST_LEADER, BY_LEASE).verdicts_as_named();
    let misspelt = "typo:\n  - request: {verb: patch, resource: '*', replica: laeder, count: 0}";
    run("web-apps-replicated", "", misspelt).exits(2).says("did you mean `leader`?");
}

#[test]
#[ignore = "slow: deploys a replicated system"]
fn a_kill_releases_the_lease_only_if_it_is_asked_to() {
    let case = |name, releases| {
        format!(
            "{name}:
  - absent: {{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {{namespace: reference-web-apps}}, spec: {{holderIdentity: ''}}}}
    stays: true
  - kill: {{verb: [create, patch], resource: configmaps, replica: leader, releaseLease: {releases}}}
    as: killed
  - create: SAMPLE
  - request: {{caught: killed}}
  - expect: READY
"
        )
    };
    let cases = case("failed-released", true) + &case("passed-expired", false);
    run("web-apps-replicated", FIRST_LEADER, &cases).verdicts_as_named().says("no matching Lease");
}

#[test]
#[ignore = "slow"]
fn on_other_clusters_a_workload_is_stopped_whole_and_the_rest_is_skipped() {
    let cases = "
passed-stopped:
  - stop: app
  - {run: kubectl get pods --namespace stopped --output name, where: stdout == ''}
  - start: app
  - {expect: {apiVersion: v1, kind: Pod, metadata: {namespace: stopped}}, count: 2, timeout: 0s}
passed-one-restarted:
  - {expect: {apiVersion: v1, kind: Pod, metadata: {namespace: stopped}}, count: 2, as: old}
  - restart: {replica: 0}
  - get: {apiVersion: v1, kind: Pod, metadata: {namespace: stopped}}
    where: size(objects.filter(pod, old.exists(it, it.metadata.uid == pod.metadata.uid))) == 1
skipped-frozen:
  - freeze: app
  - run: 'true'
";
    let project = table("", cases)
        .file("system.yaml", "{name: app, install: [{manifests: app.yaml}]}")
        .file("app.yaml", deployment("stopped"));
    let kubeconfig = host().kubeconfig.to_str().unwrap();
    project.run(&["s", "--system", ".", "--kubeconfig", kubeconfig]).verdicts_as_named();
}
