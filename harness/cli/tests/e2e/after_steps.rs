//! `finally` and `onFailure` run after the steps, and `skip` and `serial` order them.

use std::fs;

use crate::cases::table;

#[test]
fn finally_always_runs_and_on_failure_only_after_a_failure() {
    let before = "  - {create: {CM, metadata: {name: a}, data: {a: kept-until-the-end}}, as: made}";
    let cases = "
passed-plain:
  - run: 'true'
onFailure: [run: touch plain-failure]
finally: [run: 'echo ${{ made.data.a }} > plain-finally']
failed-step:
  - run: 'false'
  - {get: {CM, metadata: {name: a}}, as: late}
onFailure: [run: kubectl get configmap a -n $NAMESPACE -o yaml, run: echo diagnosed >> order]
finally: [run: 'echo ${{ late.data.a }}', run: exit 7, run: echo tidied | tee -a order]
failed-invariant:
  - run: 'true'
invariants: [never: {CM, metadata: {name: a}}]
onFailure: [run: touch invariant-failure]
failed-in-finally:
  - run: 'true'
finally: [run: 'false']
";
    let project = table(before, cases);
    let outcome = project.run_shared(&["s", "--evidence", "out"]);
    outcome.verdicts_as_named();
    let read = |name: &str| fs::read_to_string(project.path(name)).unwrap_or_default();
    assert_eq!(read("s/plain-finally"), "kept-until-the-end\n");
    assert_eq!(read("s/order"), "diagnosed\ntidied\n");
    assert!(!project.path("s/plain-failure").exists());
    assert!(project.path("s/invariant-failure").exists());
    let failed = outcome.cases().iter().find(|case| case["id"] == "s/failed-step").unwrap();
    assert!(failed["finding"]["message"].as_str().unwrap().contains("exit status: 1"), "{failed}");
    let evidence = |file| duct::cmd!("sh", "-c", format!("cat out/*/*-failed-step/{file}"));
    let evidence = |file| evidence(file).dir(project.path(".")).read().unwrap();
    assert!(evidence("onFailure.txt").contains("a: kept-until-the-end"), "{outcome}");
    assert!(evidence("finally.txt").contains("tidied"), "{outcome}");
}

#[test]
fn a_skip_is_reported_and_hides_no_failure_and_serial_items_take_turns() {
    let cases = "
skipped-at-run-time:
  - {run: echo old, as: version}
  - {skip: the server is too old, if: version.stdout.contains('old')}
  - run: 'false'
passed-not-skipped:
  - {skip: never, if: 'false'}
  - run: 'true'
failed-before-the-skip:
  - create: {CM, metadata: {name: a}}
  - skip: too late
  - run: 'true'
invariants: [never: {CM, metadata: {name: a}}]
passed-serial:
  - {run: 'mkdir turn; kubectl get configmaps; rmdir turn; echo ${{ item }} >> turns', each: [a, b, c], serial: true}
  - {run: cat turns, where: stdout == 'a\\nb\\nc\\n'}
";
    table("", cases).run_shared(&["s"]).verdicts_as_named().says("the server is too old");
}
