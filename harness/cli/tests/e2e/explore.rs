//! `explore` finds a planted bug of each kind, and nothing in the correct systems.

use serde_json::{Value, json};

use crate::support::{Outcome, Project, in_checkout, kubectl_path, shared};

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

#[track_caller]
fn finds_nothing(example: &str, at_least: usize) {
    let outcome = explore(&Project::new(), example, &["--budget=30m", "--clusters=2"]);
    let tally = &outcome.exits(0).report["exploration"];
    assert_eq!((&tally["left"], &tally["unconfirmed"]), (&json!(0), &json!([])), "{outcome}");
    let [passed, equivalent] = ["passed", "equivalent"].map(|it| plans(&outcome, it).len());
    assert!(passed + equivalent >= at_least && (1..passed / 2).contains(&equivalent), "{outcome}");
}

#[test]
#[ignore = "slow: explores every plan"]
fn nothing_is_found_in_the_correct_image_jobs() {
    finds_nothing("image-list", 110);
}

#[test]
#[ignore = "slow: explores every plan"]
fn nothing_is_found_in_the_correct_dispatcher() {
    finds_nothing("quota", 90);
}

#[test]
#[ignore = "slow: takes many runs"]
fn what_cannot_be_explored_is_no_pass() {
    explore(&Project::new(), LIST, &["--only=no such plan"]).exits(3).says("no plan was tried");
    Project::new().seaworthy(&["explore", "podtemplate-timing"]).exits(2).says("a plain case");
    let kept = ["--clusters=2", "--cluster", &shared().name];
    explore(&Project::new(), LIST, &kept).exits(2).says("--clusters needs `local` clusters");
}

#[test]
#[ignore = "slow: takes many runs"]
fn a_search_is_resumed_with_its_findings_and_tries_no_plan_twice() {
    let (project, defect) = (Project::new(), "--defect=job-created-twice");
    let (harmless, harmful) = ("--only=fail `create imagejobs", "--only=apply `create imagejobs");
    let resume =
        |flags: &[&str]| explore(&project, LIST, &[&["--resume=report.json"], flags].concat());

    let spent = explore(&project, LIST, &[defect, harmless, "--budget=1ms"]);
    spent.exits(3).says("not tried: fail `create imagejobs`").says("the search ended first");
    let first = resume(&[defect, harmless]);
    first.exits(0).says("ok for 1 of ").says("left out by --only");
    let second = resume(&[defect, harmless, harmful]);
    assert_eq!(plans(second.exits(1), "passed"), plans(&first, "passed"));
    let third = resume(&[defect, harmless, harmful]);
    third.exits(1).says("one-list/finding-1: the case fails");
    assert_eq!(plans(&third, "failed"), plans(&second, "failed"));
    resume(&[harmless]).exits(2).says("the suite or the system has changed");
    resume(&[defect]).exits(2).says("this is not a report of `explore`");
}

#[test]
#[ignore = "slow: takes many runs"]
fn the_pods_of_a_job_share_the_plans_and_their_logs_merge_into_one_finding() {
    let (project, case) = (Project::new(), in_checkout("examples/explore").join(LIST));
    let flags = [case.to_str().unwrap(), "--defect=exit-on-error", "--only=fail `create"];
    let job = project.seaworthy(&[&["job", "--explore", "--image=i", "--"], &flags[..]].concat());
    job.exits(0).says("explore-worker");
    let log = |index| {
        let mut pod = project.command(&[&["explore-worker", "--of=2"], &flags[..]].concat());
        Outcome::of(pod.env("JOB_COMPLETION_INDEX", index))
            .exits(0)
            .says("in other shards")
            .to_string()
    };
    let (first, second) = (log("0"), log("1"));
    let whole = project.file("all.log", first + &second).reported("merge", &["all.log"]);
    let search = &whole.exits(1).report["exploration"];
    let [finding] = search["findings"].as_array().unwrap().as_slice() else { panic!("{whole}") };
    assert_eq!(finding["plans"].as_array().unwrap().len(), plans(&whole, "failed").len());
    assert_eq!((&search["tried"], &search["left"], whole.cases().len()), (&json!(4), &json!(0), 2));
}

#[test]
#[ignore = "slow: waits for blocked cleanups"]
fn a_finalizer_that_only_a_restart_lifts_does_not_end_the_search_and_is_no_pass() {
    let script = "k='./kubectl --cache-dir=cache'; held='get configmaps -A --selector=held'
$k $held -o yaml | sed '/finalizers:/,+1d' | $k replace -f -; exec $k $held --watch";
    let system =
        json!({"name": "s", "processes": [{"name": "p", "command": ["sh", "-c", script]}]});
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {held: a}, finalizers: [example.com/a]}}";
    let project = (Project::new().file("system.yaml", system.to_string()))
        .file("s/a.case.yaml", format!("steps: [create: {map}, expect: {map}]"));
    std::os::unix::fs::symlink(kubectl_path(), project.path("kubectl")).unwrap();
    let flags = ["s", "--system=system.yaml", "--cleanup-timeout=5s", "--only=lag from `ADDED"];
    let search = project.reported("explore", &flags);
    search.exits(3).says("held by the finalizer example.com/a, until the system was restarted");
    assert_eq!(plans(&search, "not-judged")[0]["reason"], "its cleanup was blocked");
}
