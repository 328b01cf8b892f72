//! Bugs that need a stale view, a conflict or several faults, and that no check of the case sees.

use serde_json::json;

use super::{explore, finds, plans};
use crate::support::{Outcome, Project, in_checkout};

const CHANGE: &str = "greetings/change.case.yaml";
const TOGGLE: &str = "greetings/toggle.case.yaml";
const LAST_UPDATE: &str = r#"`update configmaps shop with data.greeting == "welcome"`"#;

/// Asserts that the finding's file fails with the defect and passes without, and returns its text.
#[track_caller]
fn replays(project: &Project, search: &Outcome, defect: &str, check: &str) -> String {
    let file = search.report["exploration"]["findings"][0]["file"].as_str().unwrap();
    project.run(&[file, defect]).exits(1).says(check);
    project.run(&[file]).exits(0);
    std::fs::read_to_string(project.path(file)).unwrap()
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn a_deletion_that_a_stale_view_repeats_shows_in_the_history() {
    let (project, defect) = (Project::new(), "--defect=deletes-unchecked");
    let search = finds(
        &project,
        TOGGLE,
        &[defect],
        &["the view that led to `delete", "view of webapps alone"],
        "history",
    );
    replays(&project, &search, defect, "ConfigMap shop is made 2 time(s)");
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn a_pair_is_shrunk_to_the_conflict_that_leaves_a_field_wrong() {
    let (project, defect) = (Project::new(), "--defect=ignores-conflict");
    let pair = format!("fail `create configmaps shop`, and cause a conflict for {LAST_UPDATE}");
    let search = finds(&project, CHANGE, &[defect, "--pairs=1"], &[&pair], "end-state");
    let text = replays(&project, &search, defect, "the usual data.greeting in ConfigMap shop");
    assert!(text.contains("conflict:") && !text.contains("fail:"), "not shrunk:\n{text}");
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn what_one_failure_does_not_show_is_found_by_repeating_it_and_by_a_pair() {
    let repeated = format!("keep failing {LAST_UPDATE}");
    let pair = format!("fail `create configmaps shop`, and fail {LAST_UPDATE}");
    let flags = ["--defect=retries-once", "--pairs=1"];
    let search = finds(&Project::new(), CHANGE, &flags, &[&repeated, &pair], "end-state");
    assert!(plans(&search, "failed").iter().any(|it| it["plan"] == *pair), "{search}");
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn a_system_that_never_settles_after_an_error_is_found() {
    let (project, defect) = (Project::new(), "--defect=restless-after-error");
    let search = finds(&project, CHANGE, &[defect], &["fail `create configmaps"], "never-settles");
    search.says("but it sent update configmaps");
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn a_result_that_depends_on_a_state_that_has_passed_is_found() {
    let flags = ["--defect=never-shortens"];
    finds(&Project::new(), CHANGE, &flags, &["hide step 3's write"], "end-state");
}

#[test]
#[ignore = "slow: deploys a replicated system"]
fn a_replicated_system_is_tried_under_a_failover() {
    let app = "apiVersion: reference.seaworthy.dev/v1, kind: WebApp, metadata: {name: a}";
    let case = format!(
        "steps:
  - {{leader: operator, as: first}}
  - create: {{{app}, spec: {{greeting: hello}}}}
  - expect: {{{app}, status: {{observedGeneration: 1}}}}
  - {{name: same-leader, request: {{verb: create, resource: deployments, replica: '${{{{ first }}}}'}}, timeout: 0s}}"
    );
    let only = "--only=kill the leader of operator after `create configmaps";
    let project = Project::new().file("s/a.case.yaml", case);
    let search = project.reported("explore", &["s", "--system=web-apps-replicated", only]);
    search.exits(1).says("same-leader").says("1 finding(s)");
}

#[test]
#[ignore = "slow: takes many runs"]
fn no_plan_is_credited_with_what_an_undisturbed_run_shows_too() {
    // Once it is restarted after the learning runs, the system ends with another greeting.
    let script =
        "echo >> starts; [ $(wc -l < starts) -gt 3 ] && export SEAWORTHY_DEFECT=never-shortens
exec \"$0\" reference greetings";
    let command = json!(["sh", "-c", script, env!("CARGO_BIN_EXE_seaworthy")]);
    let system = json!({
        "name": "s",
        "install": [{"manifests": in_checkout("fixtures/systems/web-apps/crd.yaml")}],
        "processes": [{"name": "p", "command": command}],
    });
    let project = Project::new().file("system.yaml", system.to_string());
    let search =
        explore(&project, CHANGE, &["--system=system.yaml", "--only=kill p after `create"]);
    assert_eq!(plans(search.exits(0), "passed").len(), 1, "{search}");
    let starts = std::fs::read_to_string(project.path("starts")).unwrap();
    assert!(starts.len() > 6, "there was no control run");
}
