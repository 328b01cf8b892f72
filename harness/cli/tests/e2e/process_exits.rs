//! A process of the system that exits as a run ends, and one that leaves child processes behind.

use crate::clusters::exclusive;
use crate::support::{Outcome, Project};

/// A process that waits for a line or the end of the pipe `cue`, computes for a moment and exits.
/// It never sleeps after the cue, so the harness can tell that it is still busy.
const EXITS_WHEN_TOLD: &str = r#"
mkfifo s/cue; read _ <s/cue
i=0; while [ $i -lt 3000 ]; do i=$((i + 1)); done
echo "panic: boom"; exit 3
"#;

fn run(project: Project, script: &str) -> Outcome {
    let system = "{name: s, processes: [{name: p, command: [sh, p.sh]}]}";
    let project = project.file("system.yaml", system).file("p.sh", script);
    project.run(&["s", "--system", "system.yaml", "--cluster", &exclusive().name])
}

#[test]
fn a_case_whose_system_dies_in_its_last_step_has_not_passed() {
    let case = "steps: [{run: 'until [ -p cue ]; do sleep 0.02; done; echo >cue'}]";
    let outcome = run(Project::new().file("s/c.case.yaml", case), EXITS_WHEN_TOLD);
    assert_eq!(outcome.with_verdict("failed"), ["s/c"], "{outcome}");
    outcome.exits(1).says("exit status: 3").says("panic: boom");
}

#[test]
fn a_death_just_before_the_release_spoils_the_run() {
    // The suite's command holds the pipe open until the harness ends it, after the last case.
    let suite = "
apiVersion: kuttl.dev/v1beta1
kind: TestSuite
testDirs: [tests]
commands: [{script: 'until [ -p cue ]; do sleep 0.02; done; exec 3>cue; sleep 600 &'}]
";
    let step = "{apiVersion: kuttl.dev/v1beta1, kind: TestStep, commands: [{command: 'true'}]}";
    let project =
        Project::new().file("s/kuttl-test.yaml", suite).file("s/tests/t/00-step.yaml", step);
    let outcome = run(project, EXITS_WHEN_TOLD);
    assert_eq!(outcome.with_verdict("passed").len(), 1, "{outcome}");
    outcome.exits(3).says("exit status: 3");
}

#[test]
fn a_busy_system_lives_its_orphans_are_reaped_and_a_restart_ends_its_daemons() {
    let script = r#"
if [ -e s/daemon ]; then exec sleep 600; fi
(sh -c 'echo $$ >s/orphan' &)
setsid --fork sh -c 'echo $$ >s/daemon; exec sleep 600'
while :; do :; done
"#;
    let reaped = "
steps:
  - run: until [ -s orphan ] && [ -s daemon ]; do sleep 0.02; done; while kill -0 $(cat orphan); do sleep 0.02; done
";
    let restarted = "steps: [{restart: p}, {run: 'if kill -0 $(cat daemon); then exit 1; fi'}]";
    let project =
        Project::new().file("s/reaped.case.yaml", reaped).file("s/restarted.case.yaml", restarted);
    run(project, script).exits(0);
}

#[test]
fn a_process_can_stand_for_a_job_or_exit_on_purpose_and_claims_only_its_own_replica() {
    let template = "{metadata: {labels: {app: NAME}}, spec: {restartPolicy: POLICY, containers: [{name: c, image: c}]}}";
    let template = |name, policy| template.replace("NAME", name).replace("POLICY", policy);
    let objects = format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: once}}, spec: {{template: {}}}}}
---
{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: set}}, spec: {{podManagementPolicy: Parallel, selector: {{matchLabels: {{app: set}}}}, template: {}}}}}",
        template("once", "Never"),
        template("set", "Always"),
    );
    let system = "
name: s
install: [{manifests: objects.yaml}]
processes:
  - {name: once, command: ['true'], replaces: default/once}
  - {name: set, command: [sh, -c, 'until rm s/cue 2>/dev/null; do sleep 0.02; done'], replaces: default/set, mayExit: true}
";
    let case = "
steps:
  - expect: {apiVersion: batch/v1, kind: Job, metadata: {name: once, namespace: default}, status: {succeeded: 1}}
  - run: touch cue
  - expect: {apiVersion: v1, kind: Pod, metadata: {name: set-0, namespace: default}, status: {containerStatuses: [{restartCount: 1, ready: true}]}}
  - patch: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: set, namespace: default}, spec: {replicas: 3}}
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: set, namespace: default}, status: {replicas: 3, readyReplicas: 1}}
    for: 1s
";
    let project = Project::new().file("objects.yaml", objects).file("system.yaml", system);
    let project = project.file("s/c.case.yaml", case);
    project.run(&["s", "--system", "system.yaml", "--cluster", &exclusive().name]).exits(0);
}
