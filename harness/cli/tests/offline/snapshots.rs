//! What the command prints and writes, compared with the files in `tests/snapshots/`.
//!
//! To accept a change, run the test with `SNAPSHOTS=overwrite` and review the files' diff.

use std::fs;

use serde_json::json;

use crate::released::{assert_snapshot, mergeable_reports, released};
use crate::support::{Outcome, Project};

const HIDDEN_COMMANDS: [&str; 4] = ["job-worker", "explore-worker", "sonobuoy-worker", "reference"];

/// The help shows the values of variables, so none is set.
fn help(command: &[&str]) -> String {
    let project = Project::new();
    Outcome::of(project.command(command).arg("--help").env_clear()).exits(0).stdout.clone()
}

#[test]
fn help_of_every_command() {
    let overview = help(&[]);
    assert_snapshot("help/seaworthy.txt", &overview);
    let table = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = table.map_while(|line| line.split_whitespace().next());
    for command in listed.filter(|name| *name != "help").chain(HIDDEN_COMMANDS) {
        assert_snapshot(&format!("help/{command}.txt"), &help(&[command]));
    }
}

#[track_caller]
fn assert_schema(format: &str) {
    let schema = Project::new().seaworthy(&["schema", format]);
    assert_snapshot(&format!("schema/{format}.json"), &schema.exits(0).stdout);
}

#[test]
fn schema_of_reports() {
    assert_schema("report");
}

#[test]
fn schema_of_cases() {
    assert_schema("case");
}

#[test]
fn schema_of_suites() {
    assert_schema("suite");
}

#[test]
fn schema_of_systems() {
    assert_schema("system");
}

#[test]
fn every_form_of_a_stored_report() {
    let project = released();
    for (file, _) in mergeable_reports(&project) {
        let name = file.trim_end_matches(".json");
        let files = ["--json=r.json", "--junit=r.xml", "--markdown=r.md", "--html=r.html"];
        let merged = project.seaworthy(&[&["merge", file], &files[..]].concat());
        assert_snapshot(&format!("report/{name}.txt"), &merged.exits(1).to_string());
        // The page and the JSON hold the whole report, so one example of each is enough.
        let forms =
            if name == "verdicts" { &["xml", "md", "json", "html"][..] } else { &["xml", "md"] };
        for form in forms {
            let text = fs::read_to_string(project.path(&format!("r.{form}"))).unwrap();
            assert_snapshot(&format!("report/{name}.{form}"), &text);
        }
    }
}

#[test]
fn every_form_of_a_stored_certificate() {
    let project = released();
    let merge = ["merge", "shard-1.json", "shard-2.json", "--junit=r.xml", "--markdown=r.md"];
    assert_snapshot("report/certificate.txt", &project.seaworthy(&merge).exits(0).to_string());
    for form in ["xml", "md"] {
        let text = fs::read_to_string(project.path(&format!("r.{form}"))).unwrap();
        assert_snapshot(&format!("report/certificate.{form}"), &text);
    }
}

/// Shards and certificates of different builds are matched by these digests.
#[test]
fn digests_of_a_suite_and_its_system() {
    let project = released();
    let args = ["certify", "every", "--shard=1/2", "--kubeconfig=none", "--json=r.json"];
    Outcome::of(project.command(&args).env("KUBECTL", "kubectl")).exits(2);
    let report = crate::released::read(&project, "r.json");
    let digests = json!({"suites": report["suites"], "shard": report["shard"]});
    assert_snapshot("output/digests.json", &format!("{digests:#}\n"));
}

#[test]
fn the_plan_of_a_certification() {
    let project = released();
    let plan = project.seaworthy(&["certify", "s", "verdicts", "--plan"]);
    assert_snapshot("output/certify-plan.yaml", &plan.exits(0).stdout);
}

#[test]
fn the_job_that_runs_shards() {
    let job = Project::new().seaworthy(&["job", "--image=example", "--", "suite", "--repeat=2"]);
    assert_snapshot("output/job.yaml", &job.exits(0).stdout);
}
