//! No file that is meant as a case, a suite, a system or a test of Chainsaw is passed over in silence.

use crate::engine::project;
use crate::support::Project;

const CASE: &str = "steps: [run: 'true']";
const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";

#[test]
fn a_name_that_is_nearly_right_is_refused() {
    let settings =
        ["s/suite.yml", "s/Suite.YAML", "s/suite.yaml.txt", "s/w.suite.yaml", "suite.yml"];
    for name in settings {
        for target in ["s", "s/c.case.yaml"] {
            let outcome = project(CASE).file(name, "timeout: 1s").seaworthy(&["check", target]);
            outcome.exits(2).says(&format!("{name}: a suite's settings are read only from"));
        }
    }
    for name in
        ["a.cases.yaml", "a.case.yaml.txt", "a_case.yml", "a.case", "b/case.yaml", "a.case.json"]
    {
        let outcome = project(CASE).file(&format!("s/{name}"), CASE).seaworthy(&["check", "s"]);
        outcome.exits(2).says(&format!("{name}: a case in a directory must be named"));
    }
}

#[test]
fn other_files_are_remarked_only_if_they_seem_to_be_ours() {
    let outcome = (Project::new().file("sound/a.case.YAML", "steps: [use: edge-case.yaml]"))
        .file("sound/edge-case.yaml", CASE)
        .file("sound/a.case.yaml.disabled", CASE)
        .file("sound/spare.steps.yaml", CASE)
        .file("sound/cloudbuild.yaml", "steps: [{name: docker, args: [build]}]")
        .file("sound/suite.yml", MAP)
        .file("sound/system.yaml", MAP)
        .file("sound/use-case.yaml", MAP)
        .file("s/deep/a.case.yaml", CASE)
        .file("s/suite.yaml", "")
        .file("s/system.yaml", "name: forgotten")
        .file("s/deep/system.yml", "name: deeper")
        .file("s/smoke.yaml", CASE)
        .file("s/t/chainsaw-test.yaml", "")
        .run_shared(&["sound", "s"]);
    assert_eq!(outcome.exits(0).with_verdict("passed"), ["s/deep/a", "sound/a"]);
    (outcome.never_says("remark: sound"))
        .says("remark: s/system.yaml: nothing names this system")
        .says("remark: s/deep/system.yml: nothing names this system")
        .says("remark: s/smoke.yaml: this file has steps, and was not run")
        .says("remark: s/t/chainsaw-test.yaml: this file is Chainsaw's");
}

#[test]
fn a_chainsaw_folder_is_refused_by_name() {
    let test = "{apiVersion: chainsaw.kyverno.io/v1alpha1, kind: Test, metadata: {name: t}}";
    let suite = "{apiVersion: kuttl.dev/v1beta1, kind: TestSuite, testDirs: [s]}";
    for (name, content, target) in [
        ("s/t/chainsaw-test.yaml", "", "s"),
        ("s/t/chainsaw-test.yml", "", "s/t"),
        ("s/t/chainsaw-test.yaml", test, "s/t/chainsaw-test.yaml"),
        ("s/t/chainsaw-test.yaml", test, "kuttl-test.yaml"),
        ("s/.chainsaw.yaml", "", "s"),
        ("s/t/renamed.yaml", test, "s"),
        ("s/other/deep/chainsaw-test.yaml", test, "s"),
        ("alone/a/b/chainsaw-test.yaml", test, "alone"),
    ] {
        let folder = Project::new().file("s/t/00-assert.yaml", MAP).file("kuttl-test.yaml", suite);
        let outcome = folder.file(name, content).seaworthy(&["check", target]);
        outcome.exits(2).says(&format!("{name}: Chainsaw's tests are not supported"));
    }
}
