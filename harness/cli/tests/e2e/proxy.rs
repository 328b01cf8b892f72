//! The proxy's rules and counts, on a system that runs the kubectl commands that each case sends
//! it.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::clusters::exclusive;
use crate::sandbox::Background;
use crate::support::{Outcome, Project, eventually, kubectl_path};

/// Runs each line that comes down the pipe `commands`, without waiting for it.
const REMOTE_SHELL: &str = r#"
cp "$KUBECONFIG" its-kubeconfig; echo started; exec 3<>commands
k() { ./kubectl --cache-dir cache --namespace "$namespace" "$@"; }
while read -r namespace order <&3; do eval "$order" & done
"#;

/// The suite `s` and its system. In a case, `send: LINE` has the system run that line, in which
/// `k` is kubectl, and `SYSTEM` is a kubectl with the system's kubeconfig that a step can wait for.
pub fn remote_shell(cases: &[(&str, &str)]) -> Project {
    let system = "{name: shell, processes: [{name: shell, command: [sh, shell.sh]}]}";
    let send = r#"[{run: [sh, -c, 'echo "$NAMESPACE $0" > commands', "${{ args.line }}"]}]"#;
    let suite = "{system: system.yaml, timeout: 2m, setup: [{run: echo > commands}]}";
    let project = (Project::new().file("s/system.yaml", system).file("s/suite.yaml", suite))
        .file("s/shell.sh", REMOTE_SHELL)
        .file("s/send.steps.yaml", send);
    std::os::unix::fs::symlink(kubectl_path(), project.path("s/kubectl")).unwrap();
    duct::cmd!("mkfifo", project.path("s/commands")).run().unwrap();
    cases.iter().fold(project, |project, (name, text)| {
        let text = text
            .replace("- send: ", "- use: send.steps.yaml\n    with:\n      line: ")
            .replace("SYSTEM", "kubectl --kubeconfig its-kubeconfig --namespace $NAMESPACE")
            .replace("CM,", "apiVersion: v1, kind: ConfigMap,");
        project.file(&format!("s/{name}.case.yaml"), text)
    })
}

pub fn run(project: &Project, args: &[&str]) -> Outcome {
    project.run(&[&["s", "--cluster", &exclusive().name], args].concat())
}

/// The texts of a case's marked requests, without the namespace.
fn marked_requests(case: &Value) -> Vec<String> {
    let namespace = format!("{}/", case["namespace"].as_str().unwrap());
    (case["timeline"].as_array().unwrap().iter())
        .filter(|moment| moment["lane"] == "request" && moment["marked"] == true)
        .map(|moment| moment["text"].as_str().unwrap().replace(&namespace, ""))
        .collect()
}

#[test]
fn a_held_request_is_not_stored_and_a_held_reply_is() {
    let case = r#"
rows: [{name: request, stored: 0}, {name: reply, stored: 1}]
steps:
  - hold: {verb: create, resource: configmaps, name: a, at: "${{ row.name }}"}
    as: first
  - send: k create configmap a && k create configmap b
  - request: {caught: first}
  - expect: {CM, metadata: {name: a}}
    count: ${{ row.stored }}
    for: 300ms
  - request: {verb: create, resource: configmaps, at: reply, count: 0}
  - release: first
  - expect: [{CM, metadata: {name: a}}, {CM, metadata: {name: b}}]
  - request: {verb: create, resource: configmaps, code: 201, count: 2}
"#;
    let outcome = run(&remote_shell(&[("c", case)]), &["--html", "page.html"]);
    let mut texts: Vec<_> = outcome.exits(0).cases().iter().flat_map(marked_requests).collect();
    texts.sort();
    assert_eq!(
        texts,
        [
            "create configmaps a: answered by the server, then held, and released",
            "create configmaps a: held, and released"
        ]
    );
    let moments = outcome.cases()[0]["timeline"].as_array().unwrap();
    let lane: Vec<_> = moments.iter().filter(|it| it["subject"] == "create configmaps").collect();
    let [sent, held, next] = lane[..] else { panic!("{lane:?}") };
    let time = |moment: &Value, end: &str| moment[end].as_f64().unwrap();
    assert!(time(held, "until") - time(held, "at") >= 0.3, "{held}");
    assert!(time(sent, "until") >= time(held, "until"), "{sent} {held}");
    assert!(next["text"].as_str().unwrap().ends_with("/b: 201"), "{next}");
}

#[test]
fn held_events_keep_their_order_and_are_lost_with_410() {
    let case = r#"
rows: [{name: released}, {name: expired}]
steps:
  - send: k get configmaps --watch --output jsonpath='{.metadata.name}{.code} ' > $namespace; echo end >> $namespace
  - request: {verb: watch, resource: configmaps, code: 200}
  - hold: {resource: configmaps, name: second, at: events}
    as: late
  - create: [{CM, metadata: {name: first}}]
  - create: [{CM, metadata: {name: second}}]
  - create: [{CM, metadata: {name: third}}]
  - request: {caught: late}
  - run: until grep -q first $NAMESPACE; do sleep 0.05; done; ! grep -e second -e third $NAMESPACE
  - if: row.name == "released"
    release: late
  - if: row.name == "released"
    run: until grep -q third $NAMESPACE; do sleep 0.05; done; grep 'second.*third' $NAMESPACE
  - if: row.name == "expired"
    release: {hold: late, code: 410}
  - if: row.name == "expired"
    run: until grep -q end $NAMESPACE; do sleep 0.05; done; grep 410 $NAMESPACE && ! grep -e second -e third $NAMESPACE
  - request: {resource: configmaps, at: events, count: '${{ row.name == "released" ? 2 : 0 }}'}
    where: object.metadata.name in ["second", "third"]
"#;
    run(&remote_shell(&[("c", case)]), &[]).exits(0);
}

#[test]
fn a_failed_write_is_stored_only_if_applied() {
    let case = r#"
rows:
  - {name: lost, applied: false, code: 500, reason: InternalError, stored: 0}
  - {name: applied, applied: true, code: 504, reason: Timeout, stored: 1}
steps:
  - fail: {verb: create, resource: configmaps, code: "${{ row.code }}", applied: "${{ row.applied }}"}
  - run: |
      echo '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}' |
        SYSTEM create --validate=false --filename - 2>&1 | grep -F '(${{ row.reason }})'
  - expect: {CM, metadata: {name: a}}
    count: ${{ row.stored }}
  - run: SYSTEM create configmap b
"#;
    let throttled = r#"
steps:
  - fail: {verb: create, resource: configmaps, code: 429, retryAfter: 0, times: 2}
  - run: SYSTEM create configmap a
  - request: {verb: create, resource: configmaps, count: 3}
"#;
    let outcome =
        run(&remote_shell(&[("c", case), ("throttled", throttled)]), &["--html", "page.html"]);
    let mut texts: Vec<_> = outcome.exits(0).cases().iter().flat_map(marked_requests).collect();
    texts.sort();
    let ends =
        ["answered by the server, then failed with 504", "failed with 429", "failed with 429"];
    let ends = ends.into_iter().chain(["failed with 500"]);
    assert_eq!(texts, ends.map(|end| format!("create configmaps a: {end}")).collect::<Vec<_>>());
}

#[test]
fn a_rule_applies_only_to_what_all_its_fields_select() {
    let case = r#"
steps:
  - create: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: a}}, {apiVersion: v1, kind: ResourceQuota, metadata: {name: b}}]
  - fail: {verb: patch, group: "", resource: resourcequotas, subresource: status, name: a, skip: 1, times: 9}
    where: object.status.used.pods == "1"
  - run: |
      set -e
      patch() { SYSTEM patch quota $1 --type merge --patch '{"status": {"used": {"pods": "'$2'"}}}' $3; }
      patch a 1 --subresource=status
      patch b 1 --subresource=status
      patch a 2 --subresource=status
      patch a 1
      ! patch a 1 --subresource=status
  - request: {resource: resourcequotas, subresource: "*", code: 500, count: 1}
"#;
    run(&remote_shell(&[("c", case)]), &[]).exits(0);
}

#[test]
fn a_process_is_killed_before_or_after_its_write() {
    let case = r#"
rows: [{name: request, stored: 0}, {name: reply, stored: 1}]
steps:
  - kill: {verb: create, resource: configmaps, name: b, at: "${{ row.name }}"}
    as: crash
  - send: k create configmap a; k create configmap b; k create configmap c
  - request: {caught: crash}
  - logs: started
  - send: k create configmap d
  - expect: [{CM, metadata: {name: a}}, {CM, metadata: {name: d}}]
  - expect: {CM, metadata: {name: b}}
    count: ${{ row.stored }}
  - absent: {CM, metadata: {name: c}}
"#;
    run(&remote_shell(&[("c", case)]), &[]).exits(0);
}

#[test]
#[ignore = "slow: waits for timeouts"]
fn counts_and_idle_rules_never_pass_by_default() {
    let counts = [
        ("passed-exact", "count: 2", "true"),
        ("passed-protobuf-metadata", "count: 1", "object.metadata.name == \"a\""),
        ("passed-body-not-needed", "count: 0", "request.verb == \"patch\" && has(object.data)"),
        ("failed-too-many", "count: 1", "true"),
        ("failed-too-few", "atLeast: 3", "true"),
        ("inconclusive-protobuf-body", "count: 0", "has(object.data)"),
        ("inconclusive-error", "count: 0", "object.metadata.labels.a == \"b\""),
    ];
    let mut cases = Vec::from(counts.map(|(name, count, test)| {
        let case = format!(
            "steps:
  - run: for name in a b; do SYSTEM create configmap $name --from-literal k=v; done
  - request: {{verb: create, resource: configmaps, {count}}}
    timeout: 1s
    where: '{test}'"
        );
        (name.to_owned(), case)
    }));
    for verb in ["hold", "fail", "kill"] {
        let case = format!("steps: [{{{verb}: {{resource: pods}}}}, {{run: SYSTEM get secrets}}]");
        cases.push((format!("inconclusive-idle-{verb}"), case));
    }
    let release = "steps: [{hold: {resource: pods}, as: h}, {release: h, timeout: 9ms}, {run: id}]";
    cases.push(("inconclusive-idle-release".into(), release.into()));
    let cases: Vec<_> = cases.iter().map(|(name, case)| (name.as_str(), case.as_str())).collect();
    run(&remote_shell(&cases), &[])
        .verdicts_as_named()
        .says("expected exactly 1 create of configmaps")
        .says("the rule caught nothing: there was no request for pods")
        .says("only its metadata");
}

#[test]
fn a_system_that_bypasses_the_proxy_sends_no_provable_zero() {
    let case = "steps: [{request: {verb: delete, resource: pods, count: 0}}]";
    run(&remote_shell(&[("c", case)]), &[]).exits(3).says("never used the proxy");
}

#[test]
fn rules_and_counts_keep_to_their_own_case() {
    let strict = r#"
steps:
  - fail: {verb: create, resource: configmaps, times: 9}
  - run: touch armed; until [ -e spared ]; do sleep 0.05; done; ! SYSTEM create configmap a
  - request: {verb: create, resource: configmaps, count: 1}
"#;
    let beside = r#"
steps:
  - run: until [ -e armed ]; do sleep 0.05; done; SYSTEM create configmap a; made=$?; touch spared; exit $made
"#;
    let project = remote_shell(&[("strict", strict), ("beside", beside)]);
    run(&project, &["--jobs", "2"]).exits(0);

    let project =
        project.file("s/strict.case.yaml", "steps: [{fail: {resource: nodes}}, {run: id}]");
    run(&project, &["--filter", "strict"]).exits(2).says("must say `alone: true`");
}

#[test]
fn what_is_held_goes_on_however_the_case_ends() {
    let case = r#"
steps:
  - hold: {verb: list, resource: secrets}
    as: read
  - send: k get secrets && touch answered
  - request: {caught: read}
  - run: test ! -e answered && touch held && . ./ending
"#;
    let (cluster, project) = (exclusive(), remote_shell(&[("c", case)]));
    for (ending, signal) in [
        ("true", None),
        ("false", None),
        ("sleep 1000", Some(Signal::INT)),
        ("sleep 1000", Some(Signal::KILL)),
    ] {
        fs::write(project.path("s/ending"), ending).unwrap();
        let command = project.command(&["run", "s", "--cluster", &cluster.name, "--keep"]);
        let mut run = Background::start(command, project.path("output"));
        run.until(|_| project.path("s/held").exists());
        signal.inspect(|signal| run.signal(*signal));
        let outcome = run.finish();
        assert!(eventually(|| project.path("s/answered").exists()), "{ending}\n{outcome}");
        for file in ["s/held", "s/answered"] {
            fs::remove_file(project.path(file)).unwrap();
        }
    }
}

#[test]
#[ignore = "slow: waits for timeouts"]
fn a_hold_until_quiet_ends_by_itself_and_its_time_is_not_the_systems() {
    let case = "
steps:
  - hold: {verb: create, resource: configmaps, untilQuiet: 6s}
  - send: k create configmap a
  - request: {verb: create, resource: configmaps}
  - {expect: {CM, metadata: {name: a}}, timeout: 3s}
  - request: {quiet: 100ms}
";
    let outcome = run(&remote_shell(&[("c", case)]), &["--html", "page.html"]);
    assert!(marked_requests(&outcome.exits(0).cases()[0])[0].contains("held"), "{outcome}");
}
