//! `explore` takes the tests of Chainsaw and KUTTL, and writes each finding as a case around one.

use crate::chainsaw_files::tests;
use crate::kuttl_files::own;
use crate::support::Project;

const LIST: &str = "{apiVersion: eraser.sh/v1, kind: ImageList, metadata: {name: imagelist}, spec: {images: [unused]}}";
const JOB: &str = "{apiVersion: eraser.sh/v1, kind: ImageJob, status: {phase: Running}}";

/// The defect makes a second job, which no check of the test sees.
fn finds_the_second_job(project: &Project) {
    let (system, defect) = ("--system=image-jobs", "--defect=job-created-twice");
    let outcome = project.reported(
        "explore",
        &["e2e", system, defect, "--only=apply `create imagejobs", "--out=found"],
    );
    let finding = &outcome.exits(1).report["exploration"]["findings"][0];
    assert_eq!(finding["symptom"], "end-state", "{outcome}");
    let file = finding["file"].as_str().unwrap();
    project.run(&[file, system, defect]).exits(1).says("end state has 1 of ImageJob");
    project.run(&[file, system]).exits(0);
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn a_chainsaw_test_finds_a_race() {
    let steps = format!("t:\n  - apply: {{resource: {LIST}}}\n  - assert: {{resource: {JOB}}}");
    finds_the_second_job(&tests(&steps).file("e2e/suite.yaml", "timeout: 3s"));
}

#[test]
#[ignore = "slow: explores a planted defect"]
fn a_kuttl_test_finds_a_race() {
    let project = (Project::new().file("e2e/t/00-list.yaml", format!("---\n{LIST}")))
        .file("e2e/t/00-assert.yaml", format!("---\n{JOB}"))
        .file("kuttl-test.yaml", own("TestSuite", ""));
    finds_the_second_job(&project.file("suite.yaml", "timeout: 3s"));
}

#[test]
fn the_steps_and_invariants_of_a_case_are_around_its_test() {
    let map = |name| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}");
    let case = |more: &str| {
        format!("test: {{path: ../e2e, id: e2e/t, before: [run: touch ../e2e/t/before]}}\n{more}")
    };
    let outcome = (tests("t:\n  - script: {content: test -f before}\n  - apply: {resource: {CM, metadata: {name: a}}}"))
        .file("s/passed.case.yaml", case(&format!("steps: [expect: {}]", map("a"))))
        .file("s/failed-step.case.yaml", case("steps: [run: 'false']"))
        .file("s/failed-invariant.case.yaml", case(&format!("invariants: [never: {}]", map("a"))))
        .run_shared(&["s"]);
    assert_eq!(outcome.exits(1).verdicts_as_named().cases().len(), 3);
}
