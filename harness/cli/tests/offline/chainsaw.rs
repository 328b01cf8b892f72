//! How Chainsaw's tests are found, and what of them is refused or remarked before a run.

use crate::chainsaw_files::{document, tests, trying};
use crate::kuttl_files::{map, own, step};
use crate::support::Project;

const GOOD: &str = "good:\n  - script: {content: 'true'}\n";

#[test]
fn what_is_left_out_or_misspelt_is_refused_by_name() {
    for (spec, message) in [
        ("  - aply: {file: a.yaml}", ":7: unknown field `aply`; did you mean `apply`?"),
        ("  - assert: {file: a.yaml, timeot: 1s}", ":7: unknown field `timeot`"),
        ("  - assert: {file: a.yaml, timeout: 5}", "`5` is no length of time"),
        ("  - assert: {}", "`file` or `resource` is missing here"),
        ("  - assert: {file: a.yaml, resource: {}}", "give `file` or `resource`, not both"),
        (
            "  - apply: {file: a.yaml}\n    assert: {file: a.yaml}",
            ":8: `apply` and `assert` are in one entry",
        ),
        ("  - description: nothing", "this entry has no operation"),
        ("  - apply: {file: 'https://example.com/a'}", "a URL is not supported"),
        ("  - apply: {file: a.yaml, cluster: other}", "`cluster` is not supported"),
        ("  - assert: {resource: {(x509_decode('a')): a}}", "`x509_decode` is not supported"),
        (
            "  - assert: {resource: {(lenght(@)): 1}}",
            "unknown function `lenght`; did you mean `length`?",
        ),
        (
            "  - assert: {resource: {(cel; isURL('a')): true}}",
            "the CEL function `isURL` is not supported",
        ),
        ("  - wait: {CM, for: {}}", "give one of `creation: {}`"),
        ("  clusters: {a: {kubeconfig: a}}\n  steps: []", ":5: `clusters` is not supported"),
        ("  cluster: ($values.cluster)\n  steps: []", "`cluster` is not supported"),
        (
            "  steps: [{try: [sleep: {duration: 1s}], finally: [assert: {file: a}]}]",
            "unknown field `assert`",
        ),
        ("  steps: []\n  steps: []", ":6: `steps` is here a second time"),
        ("  steps: [try: []]", "`try` is empty"),
        ("  steps: [use: {template: a.yaml}]", "there is no file a.yaml"),
        ("  bindings: [{name: a-b, value: c}]\n  steps: []", "a name has only letters"),
    ] {
        let project = tests(&format!("{GOOD}bad:\n{spec}"));
        project
            .seaworthy(&["check", "e2e"])
            .exits(2)
            .says("e2e/bad/chainsaw-test.yaml:")
            .says(message);
        project.seaworthy(&["list", "e2e", "--filter", "good"]).exits(0).says("e2e/good");
    }
}

#[test]
fn what_would_fail_a_test_is_remarked_unless_a_command_may_mend_it() {
    let project = tests(
        "
missing:
  - apply: {file: nope.yaml}
syntax:
  - assert: {resource: {(a ==): b}}
generated:
  - script: {content: touch later.yaml}
  - apply: {file: later.yaml}",
    );
    let project = (project.file("e2e/other/test.yaml", trying("t", "sleep: {duration: 1s}")))
        .file("e2e/numbered/01-assert-map.yaml", map("m", ""));
    (project.seaworthy(&["check", "e2e"]).exits(0))
        .says("e2e/missing/chainsaw-test.yaml:7: there is no file nope.yaml")
        .says("e2e/syntax/chainsaw-test.yaml:7: `a ==` is not valid JMESPath")
        .says("e2e/other/test.yaml: this test was not run")
        .says("e2e/numbered/01-assert-map.yaml: this file is applied")
        .never_says("later.yaml");
}

#[test]
fn numbered_files_never_run_without_the_scripts_beside_them() {
    let test = trying("t", "script: {content: exit 1}");
    let numbered = || tests(GOOD).file("e2e/t/00-assert.yaml", map("m", ""));
    let check = |project: Project, target| project.seaworthy(&["check", target]);
    (check(numbered().file("e2e/t/renamed.yaml", &test), "e2e").exits(2))
        .says("e2e/t/renamed.yaml: the numbered files beside this test would run without it");
    (check(numbered().file("e2e/t/chainsaw-test.yaml", ""), "e2e/t").exits(2))
        .says("this file holds no Test");
    let suite = numbered().file("kuttl-test.yaml", own("TestSuite", "testDirs: [e2e]"));
    (check(suite, "kuttl-test.yaml").exits(2))
        .says("e2e/good/chainsaw-test.yaml: this file is Chainsaw's");
    let mixed = || numbered().file("e2e/t/01-a.yaml", step(""));
    mixed().seaworthy(&["list", "e2e", "--filter", "e2e/t"]).exits(0);
    (check(mixed().file("e2e/.chainsaw.yaml", document("Configuration", "c", "  {}")), "e2e")
        .exits(2))
    .says("e2e/t/01-a.yaml: this file is KUTTL's");
}

#[test]
fn a_configuration_is_found_and_selects_tests() {
    let config = |spec: &str| document("Configuration", "c", spec);
    let test = trying("t", "script: {content: 'true'}");
    for (place, args) in [
        (".chainsaw.yaml", &["e2e"][..]),
        ("e2e/.chainsaw.yaml", &["e2e"]),
        ("e2e/other.yaml", &["e2e/other.yaml"]),
        ("other.yaml", &["e2e", "--config", "other.yaml"]),
    ] {
        let project =
            tests(GOOD).file("e2e/a/.b/mine.yml", &test).file(place, config("  testFile: mine"));
        let outcome = project.seaworthy(&[&["list"], args].concat());
        assert_eq!(outcome.exits(0).stdout.trim(), "e2e/a/.b", "{place}");
    }
    for (spec, message) in [
        ("  repeatCount: 2", "use --repeat"),
        ("  paralel: 1", "`parallel`?"),
        ("  parallel: 0", "nonzero"),
    ] {
        let project = tests(GOOD).file(".chainsaw.yaml", config(spec));
        project.seaworthy(&["check", "e2e"]).exits(2).says(".chainsaw.yaml:5: ").says(message);
    }
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused() {
    let project = tests(GOOD).file("s/c.case.yaml", "steps: [run: 'true']");
    let check = |args: &[&str]| project.seaworthy(&[&["check"], args].concat());
    check(&["s", "--set", "a=b"]).exits(2).says("--set is for Chainsaw tests, and there are none");
    check(&["e2e", "--config", "nope.yaml"]).exits(2).says("nope.yaml: --config names this file");
    check(&["e2e", "--values", "nope.yaml"]).exits(2).says("nope.yaml: cannot read");
    check(&["e2e", "--set", "a[0]=b"]).exits(2).says("is not of the form a.b=c");
}

#[test]
fn a_case_must_name_a_test_that_is_there() {
    for (test, message) in [
        (
            "{path: ../e2e, id: e2e/god}",
            "no test there has the id `e2e/god`; did you mean `e2e/good`?",
        ),
        ("{path: ., id: e2e/good}", "there is no KUTTL or Chainsaw test at ."),
        ("{path: ../e2e}", "`id`"),
    ] {
        let project = tests(GOOD).file("s/c.case.yaml", format!("test: {test}"));
        project.seaworthy(&["check", "s"]).exits(2).says("c.case.yaml:1: ").says(message);
    }
}

#[test]
fn numbered_files_alone_are_kuttls_with_a_remark_unless_config_says_otherwise() {
    let project = (Project::new().file("e2e/t/01-assert.yaml", map("m", "")))
        .file(".chainsaw.yaml", document("Configuration", "c", "  {}"));
    let remark = ".chainsaw.yaml: these tests are read as KUTTL's";
    project.seaworthy(&["check", "e2e"]).exits(0).says(remark);
    project.seaworthy(&["check", "e2e", "--config=.chainsaw.yaml"]).exits(0).never_says(remark);
}
