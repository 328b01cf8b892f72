//! What the report of `run --without-system` says, and that it is never taken for another.

use crate::cases::project;
use crate::support::Project;

fn rows() -> Project {
    project(
        "rows: [{name: idle, wants: mine}, {name: sound, wants: theirs}]
steps:
  - create: {CM, metadata: {name: mine}}
  - {expect: {CM, metadata: {name: '${{ row.wants }}'}}, timeout: 200ms}",
    )
}

fn read(project: &Project, name: &str) -> String {
    std::fs::read_to_string(project.path(name)).unwrap()
}

#[test]
fn a_row_that_passes_fails_a_control_run_in_every_form() {
    let project = rows();
    let files = ["--junit=r.xml", "--markdown=r.md", "--html=r.html"];
    let run = project.run_shared(&[&["s", "--without-system"], &files[..]].concat());
    (run.exits(1).says("passes without the system: s/c/idle").says("control run FAILED"))
        .says("as it should, at s/c.case.yaml:4: expect");
    assert!(!run.to_string().contains("rerun:"), "{run}");
    assert_eq!((&run.report["withoutSystem"], &run.report["exitCode"]), (&true.into(), &1.into()));
    let rerun = run.cases()[1]["finding"]["rerun"].as_str().unwrap();
    assert!(rerun.ends_with(" --without-system"), "{rerun}");

    let xml = read(&project, "r.xml");
    assert!(xml.contains(r#"<failure message="passes without the system""#), "{xml}");
    assert!(xml.contains("withoutSystem") && xml.contains(r#"errors="0" failures="1""#), "{xml}");
    for file in ["r.md", "r.html"] {
        assert!(read(&project, file).contains("Seaworthy: control run FAILED"), "{file}");
    }
}

#[test]
fn a_control_run_is_ok_only_if_rows_ran_and_none_passed() {
    let project = rows()
        .file("s/skipped.case.yaml", "needs: [kubelet]\nsteps: [{run: 'true'}]")
        .file("s/slip.case.yaml", "steps: [{absent: {apiVersion: v1, kind: Configmap}}]")
        .file("t/suite.yaml", "setup: [{run: 'false'}]")
        .file("t/c.case.yaml", "steps: [{run: 'false'}]");
    for (filter, code) in [("sound", 0), ("skipped", 3), ("slip", 2), ("t/c", 3)] {
        project.run_shared(&["s", "t", "--without-system", "--filter", filter]).exits(code);
    }
}

#[test]
fn no_audit_takes_a_control_run_for_a_real_one() {
    let mut project = rows();
    for (file, flags) in [
        ("real.json", &["--shard=1/2"][..]),
        ("1.json", &["--shard=1/2", "--without-system"]),
        ("2.json", &["--shard=2/2", "--without-system"]),
    ] {
        let report = project.run_shared(&[&["s"], flags].concat()).report;
        project = project.file(file, report.to_string());
    }
    for args in [
        ["merge", "real.json", "2.json"],
        ["compare", "real.json", "1.json"],
        ["compare", "1.json", "real.json"],
        ["verify", "1.json", "s"],
    ] {
        project.seaworthy(&args).exits(2).says("control run");
    }
    let merged = project.reported("merge", &["1.json", "2.json"]);
    assert_eq!(merged.exits(1).says("without the system: s/c/idle").report["withoutSystem"], true);
    project.seaworthy(&["compare", "2.json", "report.json"]).exits(1).says("absent -> passed");
}
