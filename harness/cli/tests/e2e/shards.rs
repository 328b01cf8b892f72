//! Splitting a run into shards, merging their reports, and the Job that runs shards.

use serde_json::{Value, json};

use crate::support::{Outcome, Project, kubectl, shared};

const TABLE: &str = "
rows: [{name: a}, {name: b}, {name: c}, {name: d}, {name: e}]
steps: [{run: 'test ${{ row.name }} != e'}]
";

fn table() -> Project {
    Project::new().file("s/t.case.yaml", TABLE)
}

fn shard(project: Project, part: &str, file: &str) -> Project {
    let report = project.run_shared(&["s", "--shard", part]).report;
    project.file(file, report.to_string())
}

#[test]
#[ignore = "slow: takes many runs"]
fn merge_takes_every_shard_of_one_suite_and_nothing_less() {
    let project = shard(shard(table(), "1/2", "1.json"), "2/2", "2.json");
    let whole = project.reported("merge", &["2.json", "1.json"]);
    assert_eq!(whole.exits(1).with_verdict("passed"), ["s/t/a", "s/t/b", "s/t/c", "s/t/d"]);
    assert_eq!(whole.with_verdict("failed"), ["s/t/e"]);

    project.seaworthy(&["merge", "2.json"]).exits(2).says("shard 1/2 is missing");
    project.seaworthy(&["merge", "2.json", "2.json"]).exits(2).says("given twice");
    project.seaworthy(&["merge", "report.json"]).exits(2).says("not the report of a shard");
    let project =
        shard(project.file("s/t.case.yaml", TABLE.replace("!= e", "!= f")), "1/2", "1.json");
    project.seaworthy(&["merge", "1.json", "2.json"]).exits(2).says("different suite");
}

#[test]
#[ignore = "slow: takes many runs"]
fn an_earlier_report_balances_by_time() {
    let mut earlier = table().run_shared(&["s"]).report;
    for case in earlier["cases"].as_array_mut().unwrap() {
        case["seconds"] = json!(if case["id"] == "s/t/c" { 60 } else { 1 });
    }
    let project = table().file("earlier.json", earlier.to_string());
    let list = |part| project.seaworthy(&["list", "s", "--balance=earlier.json", "--shard", part]);
    assert_eq!(list("1/2").stdout, "s/t/c\n");
    assert_eq!(list("2/2").stdout, "s/t/a\ns/t/b\ns/t/d\ns/t/e\n");

    let balanced = project.run_shared(&["s", "--balance=earlier.json", "--shard=1/2"]).report;
    let project = shard(project.file("1.json", balanced.to_string()), "2/2", "2.json");
    project.seaworthy(&["merge", "1.json", "2.json"]).exits(2).says("each row once");
}

#[test]
fn the_server_takes_the_job_and_the_logs_of_its_pods_merge() {
    let project = table();
    project.seaworthy(&["job", "--image=i", "--", "--jbos=2"]).exits(2).says("--jobs");
    let job = project.seaworthy(&["job", "--image=i", "--", "s", "--cluster", &shared().name]);
    let create = ["create", "--dry-run=server", "--validate=strict", "-ojson", "-f-"];
    let stored = kubectl(&shared().kubeconfig, &create).stdin_bytes(&*job.exits(0).stdout).read();
    let spec = &serde_json::from_str::<Value>(&stored.unwrap()).unwrap()["spec"];
    assert_eq!((&spec["completionMode"], &spec["completions"]), (&json!("Indexed"), &json!(2)));

    let container = &spec["template"]["spec"]["containers"][0];
    let words = ["command", "args"].iter().flat_map(|key| container[key].as_array().unwrap());
    let words: Vec<_> = words.skip(1).map(|word| word.as_str().unwrap()).collect();
    let log = |index| {
        let pod = Outcome::of(project.command(&words).env("JOB_COMPLETION_INDEX", index));
        pod.exits(0).to_string()
    };
    let (first, second) = (log("0"), log("1"));
    // A pod that is killed leaves part of its lines.
    let killed = first.lines().next().unwrap();
    let project = (project.file("all.log", format!("{killed}\n{second}{first}")))
        .file("part.log", format!("{killed}\n{second}"));
    assert_eq!(project.reported("merge", &["all.log"]).exits(1).cases().len(), 5);
    project.seaworthy(&["merge", "part.log"]).exits(2).says("shard 1/2 is missing");
}
