//! Where YAML may have lost part of what was typed, the row gets a remark.

use crate::support::{Outcome, Project};

/// Returns the file and line of each remark on a case.
#[track_caller]
fn remarked<'a>(outcome: &'a Outcome, id: &str) -> Vec<&'a str> {
    let case = outcome.cases().iter().find(|case| case["id"] == id).unwrap();
    let remarks = case["remarks"].as_array().into_iter().flatten();
    remarks.map(|it| it.as_str().unwrap().split_once(": ").unwrap().0).collect()
}

#[test]
fn arguments_arrive_as_typed_and_each_remark_goes_to_the_rows_that_it_concerns() {
    let words = r#"steps:
  - run: [sh, -c, 'test "$*" = "0755 1.10 no 1e3 ~ 7"', sh, 0755, 1.10, no, 1e3, ~, '${{ 3 + 4 }}']"#;
    let kuttl = "apiVersion: kuttl.dev/v1beta1\nkind: TestStep\ncommands:\n  - script: ! true\n";
    let negated = r#"steps:
  - run: "! true\ntrue"
  - run: "! false || exit 1\n! false\n# end""#;
    let outcome = (Project::new().file("s/words.case.yaml", words))
        .file("s/row.case.yaml", "steps: [run: 'true']\nrows: [{name: a, version: 1.10}]")
        .file("s/uses.case.yaml", "steps: [use: outer.steps.yaml]")
        .file("s/outer.steps.yaml", "- use: inner.steps.yaml")
        .file("s/inner.steps.yaml", "- run: echo issue #12")
        .file("s/not.case.yaml", negated)
        .file("k/t/00-step.yaml", kuttl)
        .run_shared(&["s", "k"]);
    outcome.exits(0).says("remark: s/inner.steps.yaml:1: YAML ends this value at ` #`");
    assert_eq!(remarked(&outcome, "s/words"), [""; 0]);
    assert_eq!(remarked(&outcome, "s/not"), ["s/not.case.yaml:2"]);
    assert_eq!(remarked(&outcome, "s/row/a"), ["s/row.case.yaml:2"]);
    assert_eq!(remarked(&outcome, "s/uses"), ["s/inner.steps.yaml:1"]);
    assert_eq!(remarked(&outcome, "k/t"), ["k/t/00-step.yaml:4"]);
}
