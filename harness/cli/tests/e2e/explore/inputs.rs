//! `explore --inputs` finds a planted bug of each kind, and takes no refusal for one.

use serde_json::{Value, json};

use super::{explore, finds, plans};
use crate::support::{Outcome, Project};

const THEMED: &str = "sites/themed.case.yaml";

fn search(project: &Project, defect: &str, only: &[&str]) -> Outcome {
    let only = only.iter().flat_map(|plan| ["--only", plan]);
    explore(project, THEMED, &Vec::from_iter(only.chain(["--inputs", "--defect", defect])))
}

/// Returns the finding of the plan that holds this text.
#[track_caller]
fn finding<'a>(search: &'a Outcome, plan: &str) -> &'a Value {
    let findings = search.exits(1).report["exploration"]["findings"].as_array().unwrap();
    let found = findings.iter().find(|finding| finding["plans"].to_string().contains(plan));
    found.unwrap_or_else(|| panic!("nothing is found when we {plan}:\n{search}"))
}

fn text(project: &Project, finding: &Value) -> String {
    std::fs::read_to_string(project.path(finding["file"].as_str().unwrap())).unwrap()
}

#[test]
#[ignore = "slow: explores planted defects"]
fn two_crashes_are_two_findings_and_each_is_shrunk() {
    let project = Project::new();
    let (least, crossed) = ("and `no spec.theme`", "\"wide\"` and `spec.cache: true`");
    let search = search(&project, "panics", &[least, crossed]);
    search.says("2 finding(s)");
    assert_eq!(finding(&search, "spec.cache: true")["symptom"], "crash");
    // It needs neither the theme nor the other field that the plan has left out.
    let text = text(&project, finding(&search, least));
    assert!(!text.contains("ConfigMap") && text.contains("columns: 2"), "not shrunk:\n{text}");
    project.run(&["found", "--jobs=1"]).exits(0).says("2 passed");
}

#[test]
#[ignore = "slow: explores planted defects"]
fn a_webhooks_5xx_and_a_name_that_is_too_long_for_a_child_are_found() {
    let only = ["give Site", "with `spec.columns: 0`"];
    let search = search(&Project::new(), "unchecked-input", &only);
    search.says("2 finding(s)").says("the server accepts the system's services");
    let symptoms = only.map(|plan| finding(&search, plan)["symptom"].clone());
    assert_eq!(symptoms, ["not-acted-on", "webhook-error"]);
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn an_object_that_is_passed_over_in_silence_is_found() {
    let project = Project::new();
    let search = search(&project, "skips-unsized", &["and `no spec.theme`"]);
    let file = finding(&search, "no spec.columns")["file"].as_str().unwrap();
    project.run(&[file, "--defect=skips-unsized"]).exits(1).says("the system acts on the Site");
    project.run(&[file]).exits(0);
}

#[test]
#[ignore = "slow: explores planted defects"]
fn what_an_earlier_spec_leaves_behind_is_found() {
    let project = Project::new();
    let only = ["`spec.cache: true`, and undo", "to have `no spec.columns`"];
    let search = search(&project, "keeps-settings", &only);
    search.says("end state has 0 of Secret").says("the usual data.columns in ConfigMap shop");
    for plan in only {
        assert_eq!(finding(&search, plan)["symptom"], "depends-on-history");
    }
    project.run(&["found", "--jobs=1"]).exits(0).says("2 passed");
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn a_result_that_depends_on_what_another_object_has_been_is_found() {
    let (project, flags) = (Project::new(), ["--inputs", "--defect=remembers-theme"]);
    let only = ["\"red2\"`, and then anew", "after the object that follows"];
    let search = finds(&project, THEMED, &flags, &only, "depends-on-history");
    let file = finding(&search, "anew")["file"].as_str().unwrap();
    project.run(&[file, flags[1]]).exits(1).says("data.colour");
    project.run(&[file]).exits(0);
}

#[test]
#[ignore = "slow: explores every plan"]
fn nothing_is_found_in_the_correct_sites_and_refusals_are_told_from_passes() {
    let search = explore(&Project::new(), THEMED, &["--inputs", "--budget=30m"]);
    let tally = &search.exits(0).report["exploration"];
    let open = [&tally["left"], &tally["notTried"], &tally["unconfirmed"]];
    assert_eq!(json!(open), json!([0, 0, []]), "{search}");
    let refused = json!(plans(&search, "refused"));
    let has_both = ["needs a column", "is immutable"].map(|it| refused.to_string().contains(it));
    assert_eq!((refused.as_array().unwrap().len(), has_both), (2, [true; 2]), "{refused}");
    let passed = plans(&search, "passed");
    let named = passed.iter().find(|it| it["plan"].as_str().unwrap().starts_with("give Site"));
    assert_eq!(named.unwrap()["reason"], "at 63 characters");
    assert!(passed.len() >= 30, "{search}");
}

#[test]
fn an_object_that_the_case_has_not_made_is_never_varied() {
    let case = "steps:
  - apply: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, automountServiceAccountToken: false}
  - expect: {apiVersion: v1, kind: ServiceAccount, automountServiceAccountToken: false}";
    let project = Project::new().file("s/a.case.yaml", case);
    let search = project.reported("explore", &["s", "--system=sites", "--inputs"]);
    search.exits(3).says("before that of ServiceAccount default").says("no plan was tried");
}
