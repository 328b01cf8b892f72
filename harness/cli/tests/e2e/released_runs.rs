//! Runs of the first release's suites, and its view of a kept cluster.
//!
//! To accept a change of the failure screen, run its test with `SNAPSHOTS=overwrite` and review the
//! diff.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use regex::Regex;
use serde_json::{Value, json};

use crate::clusters::exclusive;
use crate::released::{assert_snapshot, read, released, restore_kept};
use crate::sandbox::Sandbox;
use crate::support::{Outcome, Project, kubectl_path};

/// Replaces what differs from one run to the next.
fn normalized(text: &str) -> String {
    [
        (r"\d+\.\d+s\b", "[time]"),
        (r"sw-[a-z0-9]{10}", "[namespace]"),
        (r"revision \d+", "revision [number]"),
        (r"--cluster \S+", "--cluster [name]"),
        (r"evidence/[a-z0-9]{10}", "evidence/[run]"),
    ]
    .iter()
    .fold(text.to_owned(), |text, (pattern, name)| {
        Regex::new(pattern).unwrap().replace_all(&text, *name).into_owned()
    })
}

/// Returns each row's id and verdict, where it failed, and the steps of its timeline.
fn essentials(report: &Value) -> Value {
    let of_case = |case: &Value| {
        let moments = case["timeline"].as_array().into_iter().flatten();
        let steps = moments.filter(|it| it["lane"] == "step").map(|it| &it["subject"]);
        let finding = &case["finding"];
        let place = [&finding["file"], &finding["line"], &finding["check"]];
        json!([case["id"], case["verdict"], place, Vec::from_iter(steps)])
    };
    report["cases"].as_array().unwrap().iter().map(of_case).collect()
}

#[test]
fn the_failure_screen_matches_its_snapshot_and_the_report_agrees_with_the_releases() {
    let project = released();
    let flags = ["verdicts", "--jobs=1", "--evidence=evidence", "--html=r.html", "--cluster"];
    let outcome = project.run(&[&flags[..], &[&exclusive().name]].concat());
    assert_snapshot("output/failures.txt", &normalized(&outcome.exits(1).stdout));
    let stored = read(&project, "plain.json");
    assert_eq!(outcome.report["suites"], stored["suites"]);
    assert_eq!(essentials(&outcome.report), essentials(&stored));
}

#[test]
fn a_suite_with_every_released_verb_and_field_passes() {
    let (project, kubectl) = (released(), kubectl_path());
    let cluster = exclusive();
    let args = ["run", "every", "--defect=unused", "--cluster", &cluster.name];
    (Outcome::of(project.command(&args).env("KUBECTL", kubectl)).exits(0))
        .says("ok: 13 passed, 0 failed, 3 skipped, 1 known-failure");
}

#[test]
fn what_the_released_init_wrote_passes() {
    let outcome = released().run(&["init/e2e", "init/gadgets", "--cluster", &exclusive().name]);
    assert_eq!(outcome.exits(0).with_verdict("passed").len(), 3);
}

/// Sends each request on one connection, and asserts that it gets the answer that the release
/// expects.
#[track_caller]
fn assert_answers(socket: &std::path::Path, exchanges: &[(Value, Value)]) {
    let mut connection = BufReader::new(UnixStream::connect(socket).unwrap());
    for (request, expected) in exchanges {
        writeln!(connection.get_mut(), "{request}").unwrap();
        let mut line = String::new();
        connection.read_line(&mut line).unwrap();
        assert_eq!(line.parse::<Value>().unwrap(), json!({"Answer": {"Ok": expected}}));
    }
}

#[test]
#[ignore = "slow: starts and stops clusters"]
fn a_released_cluster_is_rebuilt_in_a_form_that_the_release_can_join_and_take_down() {
    let sandbox = Sandbox::new(Project::new());
    let dir = restore_kept(&sandbox.0, "old", &[("local-state.json", "state.json")]);
    let state = || fs::read_to_string(dir.join("state.json")).unwrap().parse::<Value>().unwrap();
    let mut stored = state();
    let up = |flag: &str| sandbox.seaworthy(&["up", "--name=old", "--api-server-flag", flag]);
    up("--v=1").exits(0).says("booting");

    // Only the programs' paths, the process and the failure may differ from the released file.
    let written = state();
    for (name, path) in stored["plan"]["local"]["programs"].as_object_mut().unwrap() {
        *path = written["plan"]["local"]["programs"][name].as_str().unwrap().into();
    }
    (stored["supervisor"], stored["failure"]) = (written["supervisor"].clone(), Value::Null);
    assert_eq!(written, stored);
    up("--v=1").exits(0).never_says("booting");
    up("--v=2").exits(2).says("made with another --api-server-flag");

    let socket = dir.join("control.sock");
    let left = |last| json!({"last": last, "broken": null, "teardown": {"Ok": null}});
    // The release does not know `runs_pods`, and passes over it.
    let leased = json!({"provider": "local", "capabilities": ["simulated-nodes", "proxy"], "runs_pods": true});
    let lease = [(json!({"Lease": {"keep": false}}), leased), (json!("Release"), left(false))];
    assert_answers(&socket, &lease);
    assert_answers(&socket, &[(json!({"Turn": {"alone": true}}), Value::Null)]);
    assert_answers(&socket, &[(json!("Down"), left(true))]);
    sandbox.await_empty();
}
