//! A file that seems meant as a case, a system or a test of Chainsaw gets a remark if it is not
//! run.

use crate::support::Project;

const CASE: &str = "steps: [run: 'true']";
const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";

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
