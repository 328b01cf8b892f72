//! `--jobs`, `--retries` and `--watch`.

use std::fs;

use rustix::process::Signal;

use crate::sandbox::{Background, Sandbox};
use crate::support::Project;

/// Appends each attempt's namespace to a file, and fails in the first `row.failures` attempts.
const FAILS_AT_FIRST: &str = "
rows: [{name: steady, failures: 0}, {name: flaky, failures: 2}, {name: broken, failures: 3}]
steps:
  - create: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: 'retried-${{ row.name }}'}, value: 1}
  - run: |
      echo $NAMESPACE >> ${{ row.name }}
      echo attempt number $(wc -l < ${{ row.name }})
      test $(wc -l < ${{ row.name }}) -gt ${{ row.failures }}
";

#[test]
fn a_row_that_passes_on_a_retry_is_flaky_and_keeps_its_first_failure() {
    let project = Project::new().file("s/c.case.yaml", FAILS_AT_FIRST);
    let outcome =
        project.run_shared(&["s", "--retries", "2", "--junit", "r.xml", "--markdown", "r.md"]);
    (outcome.exits(1).says("FLAKY         s/c/flaky").says("2 passed (1 flaky), 1 failed"))
        .says("attempt number 1")
        .never_says("attempt number 2");
    assert_eq!(outcome.with_verdict("failed"), ["s/c/broken"]);
    let read = |name: &str| fs::read_to_string(project.path(name)).unwrap();
    let [steady, flaky, _] = outcome.cases() else { panic!("{outcome}") };
    assert!(steady["flaky"].is_null() && flaky["flaky"] == true && flaky["retries"] == 2);
    assert_eq!(read("s/flaky").lines().next(), flaky["namespace"].as_str());
    let namespaces = |row| std::collections::HashSet::<_>::from_iter(read(row).lines()).len();
    assert_eq!(["s/steady", "s/flaky", "s/broken"].map(namespaces), [1, 3, 3]);
    assert_eq!(read("r.xml").matches("<flakyFailure").count(), 1);
    assert!(read("r.md").contains("### 1 flaky"));
}

#[test]
#[ignore = "slow"]
fn watch_reruns_on_one_cluster_after_each_kind_of_edit_and_leaves_nothing() {
    let program = |version| format!("echo {version} > version; exec sleep 3600");
    let case = "steps: [run: 'echo $KUBECONFIG >> ../used; until test -s ../version; do sleep 0.05; done; grep -q two ../version']";
    let project = Project::new()
        .file("s/c.case.yaml", case)
        .file("s/suite.yaml", "system: ../system.yaml")
        .file("system.yaml", "name: s\nprocesses: [{name: p, command: [sh, program.sh]}]")
        .file("program.sh", program("one"));
    let sandbox = Sandbox::new(project);
    let command = sandbox.command(&["run", "s", "--watch", "--json", "s/report.json"]);
    let mut watch = Background::start(command, sandbox.0.path("output"));
    let mut runs = 0;
    let mut next = |outcome: &str| {
        runs += 1;
        watch.until(|watch| watch.output().matches("waiting for a change").count() == runs);
        let output = watch.output();
        assert!(output.lines().rev().nth(1).unwrap().starts_with(outcome), "{output}");
    };
    let edit = |name, text: &str| {
        fs::write(sandbox.0.path("draft"), text).unwrap();
        fs::rename(sandbox.0.path("draft"), sandbox.0.path(name)).unwrap();
    };

    next("FAILED");
    fs::remove_file(sandbox.0.path("version")).unwrap();
    edit("program.sh", &program("two"));
    next("ok: 1 passed");
    edit("s/new.case.yaml", "stpes: []");
    next("BAD INPUT");
    edit("s/new.case.yaml", case);
    next("ok: 2 passed");

    watch.signal(Signal::INT);
    watch.finish().exits(0);
    let used = fs::read_to_string(sandbox.0.path("used")).unwrap();
    assert_eq!(used, format!("{}\n", used.lines().next().unwrap()).repeat(4));
    sandbox.await_empty();
}

#[test]
#[ignore = "slow"]
fn with_one_job_rows_run_in_their_order() {
    let names = Vec::from_iter((0..30).map(|row| row.to_string()));
    let rows = Vec::from_iter(names.iter().map(|name| format!("{{name: '{name}'}}"))).join(",");
    let case = format!("rows: [{rows}]\nsteps: [run: 'echo ${{{{ row.name }}}} >> order']");
    let project = Project::new().file("s/c.case.yaml", case);
    project.run_shared(&["s", "--jobs=1"]).exits(0);
    let order = std::fs::read_to_string(project.path("s/order")).unwrap();
    assert_eq!(Vec::from_iter(order.lines()), names);
}
