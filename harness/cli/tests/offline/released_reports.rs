//! Reports that the first release wrote. They are in `tests/released/`.

use crate::released::{mergeable_reports, read, released};
use crate::support::Project;

#[test]
fn a_released_certificate_verifies_by_its_own_rule_and_says_so() {
    let project = released();
    let verify = |project: &Project| project.seaworthy(&["verify", "certificate.json", "s"]);
    verify(&project).exits(0).says("verified: conformant").says("by the older rule");
    project.seaworthy(&["compare", "certificate.json", "certificate.json"]).exits(0);

    let mut report = read(&project, "certificate.json");
    report["cases"].as_array_mut().unwrap().retain(|case| case["repetition"] == 1);
    verify(&project.file("certificate.json", report.to_string())).exits(1).says("repetition");
    let edited =
        released().file("s/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}");
    verify(&edited).exits(1).says("for other files");
}

#[test]
fn a_released_certificate_of_a_built_in_suite_verifies() {
    let project = released();
    project.seaworthy(&["verify", "built-in.json"]).exits(3).says("verified: incomplete");
    let changed = project.seaworthy(&["verify", "changed-suite.json"]);
    changed.exits(3).says("verified: incomplete").says("an older form of this built-in suite");
    let mut report = read(&project, "built-in.json");
    report["certificate"]["profiles"][0]["required"].as_array_mut().unwrap().pop();
    let project = project.file("built-in.json", report.to_string());
    project.seaworthy(&["verify", "built-in.json"]).exits(1).says("requires other cases");
}

#[test]
fn released_shards_merge_whole_and_only_with_each_other() {
    let project = released();
    let merged = project.reported("merge", &["shard-1.json", "shard-2.json"]);
    assert_eq!(merged.report["certificate"]["result"], "conformant", "{merged}");
    merged.exits(0).says("by the older rule");
    for shard in ["shard-1.json", "shard-2.json"].map(|name| read(&project, name)) {
        assert_eq!(merged.report["suites"], shard["suites"]);
        assert!(shard["cases"].as_array().unwrap().iter().all(|it| merged.cases().contains(it)));
    }
    project.seaworthy(&["verify", "report.json", "s"]).exits(0);

    // A shard that reaches no cluster still has a report.
    project.reported("certify", &["s", "--system=system.yaml", "--shard=2/2", "--kubeconfig=none"]);
    project.seaworthy(&["merge", "shard-1.json", "report.json"]).exits(2).says("different release");
}

#[test]
fn remarks_show_in_every_form_of_a_stored_report() {
    let project = released();
    let mut shard = read(&project, "shard-1.json");
    shard["cases"][0]["remarks"] = serde_json::json!(["s/kept.case.yaml:5: look twice"]);
    let project = project.file("shard-1.json", shard.to_string());
    let files = ["--junit=r.xml", "--markdown=r.md", "--html=r.html"];
    let merged =
        project.reported("merge", &[&["shard-1.json", "shard-2.json"], &files[..]].concat());
    let line = "remark on s/kept/a: s/kept.case.yaml:5: look twice";
    merged.exits(0).says("2 passed (1 with remarks)").says(line);
    project.seaworthy(&["verify", "report.json", "s"]).exits(0).says(line);
    for (file, text) in [
        ("r.xml", "<system-out>remark: s/kept.case.yaml:5: look twice"),
        ("r.md", "### 1 passed with remarks"),
        ("r.html", line),
    ] {
        assert!(std::fs::read_to_string(project.path(file)).unwrap().contains(text), "{file}");
    }
}

#[test]
fn released_reports_of_runs_and_explorations_are_compared_and_balance_shards() {
    let project = released();
    project
        .seaworthy(&["compare", "plain.json", "verdicts.json"])
        .exits(0)
        .says("0 worse, 0 better");
    project.seaworthy(&["compare", "exploration.json", "exploration.json"]).exits(0);
    let mut better = read(&project, "plain.json");
    let mut cases = better["cases"].as_array_mut().unwrap().iter_mut();
    let case = cases.find(|case| case["id"] == "verdicts/command").unwrap();
    (case["verdict"], case["seconds"]) = ("passed".into(), 60.into());
    let project = project.file("better.json", better.to_string());
    (project.seaworthy(&["compare", "better.json", "plain.json"]).exits(1))
        .says("verdicts/command: passed -> failed");
    let first = project.seaworthy(&["list", "verdicts", "--balance=better.json", "--shard=1/2"]);
    assert_eq!(first.exits(0).stdout, "verdicts/command\n");
}

#[test]
fn merge_keeps_every_field_of_a_released_report() {
    let project = released();
    for (file, mut stored) in mergeable_reports(&project) {
        let merged = project.reported("merge", &[file]);
        let cases = stored["cases"].as_array_mut().unwrap();
        cases.sort_by_key(|case| case["id"].as_str().unwrap().to_owned());
        stored.as_object_mut().unwrap().remove("shard");
        stored["notes"] = merged.exits(1).report["notes"].clone();
        assert_eq!(merged.report, stored, "{file}");
    }
}
