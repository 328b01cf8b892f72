use std::sync::Arc;

use super::reach::Reached;
use super::{Reach, Requirements};
use crate::format::may_name_file;
use crate::format::row::Row;
use crate::format::suite::Suite;
use crate::support::secrets::{HIDDEN, scrub};

/// Checks a case that has these steps, after one whose result is `later`.
fn row(steps: &str) -> Result<Row, String> {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("a.case.yaml");
    std::fs::write(&path, format!("steps: [{{run: x, as: later}}, {steps}]")).unwrap();
    let suite = Arc::new(Suite::load(dir.path(), |_| Ok(None)).unwrap());
    Row::rows(&path, "a", &suite).unwrap().remove(0).check().map_err(|error| error.message)
}

fn requirements(steps: &str) -> Requirements {
    row(steps).unwrap().requirements().unwrap()
}

fn reaches(steps: &str) -> Vec<Reach> {
    row(steps).unwrap().settings.reaches
}

/// Returns the step with an open template for `X`, and with the same characters as plain text.
fn open_and_escaped(step: &str) -> [String; 2] {
    ["'${{ later }}'", "'$${{ later }}'"].map(|text| step.replace('X', text))
}

#[test]
fn an_escaped_template_is_checked_as_the_text_that_it_is() {
    for (step, refusal) in [
        ("{expect: {apiVersion: v1, kind: Pod}, count: X}", "`count`: invalid type"),
        ("{expect: {apiVersion: v1, kind: Pod, metadata: {name: X}}}", "name"),
        ("{absent: {apiVersion: v1, kind: Pod, metadata: {labels: {a: X}}}}", "no object can have"),
        ("{absent: {apiVersion: v1, kind: Pod, metadata: {labels: {X: a}}}}", "no object can have"),
        ("{absent: {apiVersion: v1, kind: Pod, metadata: {annotations: {X: a}}}}", "key"),
        ("{create: X}", "there is no file"),
        ("{create: {apiVersion: v1, kind: Pod, metadata: X}}", "expected a map"),
        ("{create: {kind: List, items: [[{apiVersion: v1, kind: Pod, metadata: X}]]}}", "a map"),
        ("{run: x, each: [X], timeout: '${{ item }}'}", "no length of time"),
        ("{metrics: '${{ args.a }}', with: {a: X}}", "write labels apart"),
        ("{metrics: X}", "write labels apart"),
        ("{logs: {matches: X}}", "regex parse error"),
    ] {
        let [open, escaped] = open_and_escaped(step).map(|step| row(&step).err());
        assert_eq!(open, None, "{step}");
        assert!(escaped.as_ref().is_some_and(|it| it.contains(refusal)), "{step}: {escaped:?}");
    }
}

#[test]
fn an_escaped_template_is_known_before_the_run() {
    let role = "{create: {apiVersion: a/v1, kind: Role, metadata: {name: X}}}";
    let [open, escaped] = open_and_escaped(role).map(|step| reaches(&step).remove(0).target);
    assert_eq!((open, escaped), (Reached::NamedLater, Reached::Named("${{ later }}".into())));

    let is_fixed = |step: String| requirements(&step).accesses.first().unwrap().is_fixed;
    assert_eq!(open_and_escaped(role).map(is_fixed), [false, true]);

    let list = "{create: {apiVersion: X, kind: PodList, items: [{metadata: {name: a}}]}}";
    assert_eq!(open_and_escaped(list).map(|it| requirements(&it).writes_anywhere), [true, false]);

    for step in
        ["{restart: X}", "{logs: {text: a, process: X}}", "{metrics: {name: a, process: X}}"]
    {
        let process = |step: String| requirements(&step).system_uses.remove(0).1;
        assert_eq!(open_and_escaped(step).map(process), [None, Some("${{ later }}".into())]);
    }
}

#[test]
fn a_secret_that_looks_like_a_template_is_hidden_and_an_open_template_is_not() {
    let values = "{a: 'pass$${{ word }}-7', b: '${{ later.stdout + later.stderr }}'}";
    row(&format!("{{create: {{apiVersion: v1, kind: Secret, stringData: {values}}}}}")).unwrap();
    assert_eq!(scrub("pass${{ word }}-7"), HIDDEN);
    let open = "${{ later.stdout + later.stderr }}";
    assert_eq!(scrub(open), open);
}

#[test]
fn only_a_name_that_is_made_from_the_namespace_needs_no_lock() {
    let role =
        |name| format!("{{create: {{apiVersion: a/v1, kind: R, metadata: {{name: {name}}}}}}}");
    assert_eq!(reaches(&role("'a${{ namespace }}b'")), []);
    for name in ["dev", "default", "sw-", "namespace"] {
        assert_eq!(reaches(&role(name))[0].target, Reached::Named(name.into()));
    }
}

#[test]
fn only_a_step_that_could_show_a_fault_is_a_check() {
    let is_check = |step: &str| {
        let step =
            crate::matching::tests::node(&step.replace("POD", "{apiVersion: v1, kind: Pod}"));
        let scope = crate::expr::Scope::default().with("namespace", &"own".into());
        let mut requirements = Requirements::default();
        requirements.add(&step, &scope, &Default::default()).unwrap();
        requirements.checks
    };
    for step in ["expect: POD", "{create: POD, warning: a}", "run: a", "logs: a", "restart: a"] {
        assert!(is_check(step), "{step}");
    }
    assert!(is_check("request: {resource: pods, count: 0}") && is_check("metrics: a"));
    for step in [
        "{create: POD, dryRun: true}",
        "kill: {resource: pods}",
        "request: {quiet: 1s}",
        "request: {resource: pods, atLeast: 0}",
    ] {
        assert!(!is_check(step), "{step}");
    }
}

#[test]
fn only_objects_patterns_and_used_steps_may_be_in_files() {
    let in_files = "apply create patch delete expect absent seen use never always";
    assert!(in_files.split(' ').all(may_name_file));
    assert!(!"run logs restart hold release where name order".split(' ').any(may_name_file));
}
