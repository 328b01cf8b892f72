//! `explore` finds a planted bug of each kind, and nothing in the correct systems.

mod disturbances;
mod inputs;
mod search;

use serde_json::{Value, json};

use crate::support::{Outcome, Project, in_checkout};

const LIST: &str = "image-list/one-list.case.yaml";

fn explore(project: &Project, example: &str, args: &[&str]) -> Outcome {
    let path = in_checkout("examples/explore").join(example);
    project.reported("explore", &[&[path.to_str().unwrap(), "--out=found"], args].concat())
}

/// Returns the plans that have this outcome.
fn plans<'a>(search: &'a Outcome, outcome: &str) -> Vec<&'a Value> {
    let all = search.report["exploration"]["plans"].as_array().unwrap();
    all.iter().filter(|plan| plan["outcome"] == outcome).collect()
}

/// Asserts that all of `plans` give the same one finding, and returns the search.
#[track_caller]
fn finds(
    project: &Project,
    example: &str,
    flags: &[&str],
    plans: &[&str],
    symptom: &str,
) -> Outcome {
    let only = plans.iter().flat_map(|plan| ["--only", plan]);
    let outcome = explore(project, example, &Vec::from_iter(flags.iter().copied().chain(only)));
    let findings = outcome.exits(1).report["exploration"]["findings"].as_array().unwrap();
    let [finding] = findings.as_slice() else { panic!("{outcome}") };
    let found = (&finding["symptom"], finding["plans"].as_array().unwrap().len());
    assert_eq!(found, (&json!(symptom), plans.len()), "{outcome}");
    outcome
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn a_write_that_is_never_repeated_is_one_finding_whose_file_fails_until_it_is_mended() {
    let (project, defect) = (Project::new(), "--defect=podtemplate-written-once");
    let only = ["fail `create podtemplates", "fail `create configmaps", "after `create imagejobs"];
    let search = finds(&project, LIST, &[defect], &only, "check");
    // Only the second of the two failed writes is known to fail so, and need not wait as long.
    let mut shortened = plans(&search, "failed");
    shortened.retain(|it| it["reason"].as_str().is_some_and(|it| it.starts_with("with a timeout")));
    let [only] = shortened.as_slice() else { panic!("{}", search.report["exploration"]) };
    assert!(only["plan"].as_str().unwrap().starts_with("fail "));
    let file = search.report["exploration"]["findings"][0]["file"].as_str().unwrap();
    let text = std::fs::read_to_string(project.path(file)).unwrap();
    assert!(text.contains("job-starts") && !text.contains("pod-starts"), "not shrunk:\n{text}");
    project.run(&[file, defect]).exits(1).says("job-starts");
    project.run(&[file]).exits(0);
}

#[test]
fn a_create_that_is_repeated_though_it_was_stored_is_found() {
    let plans = ["apply `create imagejobs"];
    finds(&Project::new(), LIST, &["--defect=job-created-twice"], &plans, "check");
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn a_leak_is_found() {
    let plans = ["fail `delete podtemplates"];
    finds(&Project::new(), LIST, &["--defect=template-leaked"], &plans, "end-state");
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn a_crash_is_found() {
    let plans = ["fail `create imagejobs"];
    finds(&Project::new(), LIST, &["--defect=exit-on-error"], &plans, "crash");
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn a_pause_in_place_of_a_wait_is_found_and_our_own_delay_fails_no_step() {
    // The system retries and so is never quiet. Each hold then lasts as long as the case's timeout.
    let flags = ["--defect=podtemplate-sleep", "--quiet=1500ms"];
    let plans = ["hold `create podtemplates", "lag from `ADDED of podtemplates"];
    finds(&Project::new(), LIST, &flags, &plans, "error-logged");
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn a_deletion_that_a_relist_hides_is_found() {
    let plans = ["drop events from `DELETED of appwrappers"];
    let case = "quota/take-turns.case.yaml";
    finds(&Project::new(), case, &["--defect=quota-freed-by-event"], &plans, "check");
}

/// Each correct system's example, and the number of plans that it has at least.
const CORRECT: [(&str, usize); 3] = [("image-list", 110), ("quota", 90), ("greetings", 50)];

/// Tries one of so many `parts` of an example's plans, and returns how many were equivalent.
#[track_caller]
fn finds_nothing((example, at_least): (&str, usize), parts: usize) -> usize {
    let shard = format!("--shard=1/{parts}");
    let flags = ["--budget=30m", "--clusters=2", "--pairs=3", &shard];
    let outcome = explore(&Project::new(), example, &flags);
    let tally = &outcome.exits(0).report["exploration"];
    assert_eq!((&tally["left"], &tally["unconfirmed"]), (&json!(0), &json!([])), "{outcome}");
    let [passed, equivalent] = ["passed", "equivalent"].map(|it| plans(&outcome, it).len());
    // The parts differ in size.
    let at_least = at_least / (2 * parts - 1);
    assert!(passed + equivalent >= at_least && equivalent < passed / 2, "{outcome}");
    equivalent
}

#[test]
#[ignore = "slow: explores a sixth of the plans"]
fn nothing_is_found_in_the_correct_image_jobs() {
    finds_nothing(CORRECT[0], 6);
}

#[test]
#[ignore = "slow: explores a sixth of the plans"]
fn nothing_is_found_in_the_correct_dispatcher() {
    finds_nothing(CORRECT[1], 6);
}

#[test]
#[ignore = "slow: explores a quarter of the plans"]
fn nothing_is_found_in_the_correct_greetings() {
    finds_nothing(CORRECT[2], 4);
}

#[test]
#[ignore = "too slow for CI: explores every plan"]
fn every_plan_passes_on_the_correct_systems() {
    for example in CORRECT {
        assert!(finds_nothing(example, 1) > 0, "no plan of {example:?} was skipped as equivalent");
    }
}
