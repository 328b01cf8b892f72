//! A file that is nearly a case or a suite, or is a test of Chainsaw, is refused by name.

use crate::cases::project;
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
