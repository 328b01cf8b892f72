//! How a search is refused, resumed, shared between pods and kept going.

use serde_json::json;

use super::{LIST, explore, plans};
use crate::support::{Outcome, Project, in_checkout, kubectl_path, shared};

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
$k $held -o yaml | sed '/finalizers:/,+1d' | $k replace -f -; exec $k $held --watch -o name";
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
