//! What `verify` and `merge` notice of a suite's files, a system's files and the repetitions.

use serde_json::Value;

use crate::support::{Outcome, Project, shared};

const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: m}}";

fn certify(project: &Project, args: &[&str]) -> Outcome {
    let common = ["certify", "s", "--allow=commands", "--cluster", &shared().name];
    project.seaworthy(&[&common, args].concat())
}

fn read(project: &Project, name: &str) -> String {
    std::fs::read_to_string(project.path(name)).unwrap()
}

#[test]
fn verify_names_each_edited_file_and_minds_nothing_that_a_run_leaves() {
    let case = "directory: scripts
rows: [{name: one}]
steps:
  - create: my map.yaml
  - expect: parts/${{ row.name }}/want.yaml
  - expect: ${{ row.name }}.json
  - run: sh check; cat ../../data/*; date >> written";
    let reached = [
        ("my map.yaml", MAP),
        ("parts/one/want.yaml", MAP),
        ("one.json", MAP),
        ("scripts/check", "eval \"$(cat $(echo bil | rev))\""),
        ("scripts/lib", "true"),
        ("../data/a", ""),
    ];
    let mut project = Project::new().file("s/c.case.yaml", case);
    for (name, text) in reached {
        project = project.file(&format!("s/{name}"), text);
    }
    // The second run finds the files of the first.
    let reports = ["--json=s/c.json", "--html=s/page", "--junit=s/r.xml", "--markdown=s/r.md"];
    (0..2).for_each(|_| _ = certify(&project, &reports).exits(0));
    let verify = |project: &Project| project.seaworthy(&["verify", "s/c.json", "s"]);
    verify(&project).exits(0).says("verified: conformant").says("scripts/written");

    for (name, text) in reached {
        project = project.file(&format!("s/{name}"), format!("{text}\n# edited"));
        verify(&project).exits(1).says(&format!("changed: {name}")).says("NOT VERIFIED");
        project = project.file(&format!("s/{name}"), text);
    }
    std::fs::remove_file(project.path("s/scripts/written")).unwrap();
    project = project.file("s/notes", "");
    verify(&project).exits(0).says("later files: notes");
    std::fs::remove_file(project.path("s/scripts/lib")).unwrap();
    (verify(&project.file("data/b", "")).exits(1))
        .says("added: ../data/b")
        .says("no longer reached: scripts/lib");
}

#[test]
fn a_certificate_that_has_lost_a_part_does_not_verify() {
    let steps = format!("steps: [{{create: {MAP}}}, {{expect: {MAP}}}]");
    let mut project = Project::new().file("s/c.case.yaml", steps);
    certify(&project, &["--repeat=3", "--json=whole.json"]).exits(0);
    project.seaworthy(&["verify", "whole.json", "s"]).exits(0).never_says("older rule");
    fn cases(report: &mut Value) -> &mut Vec<Value> {
        report["cases"].as_array_mut().unwrap()
    }
    type Edit = fn(&mut Value);
    let edits: [(&str, Edit); 6] = [
        ("repetition is missing", |report| drop(cases(report).pop())),
        ("repetition is missing", |report| drop(cases(report).remove(0))),
        ("given twice", |report| cases(report)[2] = report["cases"][1].clone()),
        ("repetition is missing", |report| {
            cases(report).pop();
            report["repeat"] = Value::Null;
        }),
        ("for other files", |report| report["suites"][0]["contents"] = Value::Null),
        ("not that of the files", |report| report["suites"][0]["digest"] = "sha256:0".into()),
    ];
    for (cause, edit) in edits {
        let mut report = serde_json::from_str(&read(&project, "whole.json")).unwrap();
        edit(&mut report);
        project = project.file("edited.json", report.to_string());
        project
            .seaworthy(&["verify", "edited.json", "s"])
            .exits(1)
            .says(cause)
            .says("NOT VERIFIED");
    }
}

#[test]
fn shards_merge_across_checkouts_but_not_across_systems_of_one_name() {
    let checkout = |values: &str| {
        Project::new()
            .file(
                "s/c.case.yaml",
                "rows: [{name: a}, {name: b}]\nsteps: [{run: 'sh check > ${{ row.name }}.log'}]",
            )
            .file("s/check", "true")
            .file("system.yaml", format!("{{name: op, values: {values}}}"))
    };
    let kubeconfig = shared().kubeconfig.to_str().unwrap();
    let shard = |project: Project, more: &[&str]| {
        let common = ["s", "--system=system.yaml", "--allow=commands", "--namespace=default"];
        let args = [&common, more, &["--kubeconfig", kubeconfig]].concat();
        project.reported("certify", &args).report.to_string()
    };
    let first = shard(checkout("{v: 1}"), &["--shard=1/2"]);
    let merge = |second: String| {
        let project = checkout("{v: 1}").file("1.json", &first).file("2.json", second);
        (project.seaworthy(&["merge", "1.json", "2.json", "--json=all.json"]), project)
    };
    let (merged, project) = merge(shard(checkout("{v: 1}"), &["--shard=2/2"]));
    merged.exits(0).says("conformant").never_says("older rule");
    project.seaworthy(&["verify", "all.json", "s"]).exits(0);

    for (project, flag, cause) in [
        (checkout("{v: 2}"), "--repeat=1", "different system than 1.json: see system.yaml#values"),
        (
            checkout("{v: 1}").file("s/check", ":"),
            "--repeat=1",
            "different suite than 1.json: see check",
        ),
        (checkout("{v: 1}"), "--repeat=2", "different --repeat"),
    ] {
        merge(shard(project, &["--shard=2/2", flag])).0.exits(2).says(cause);
    }
}
