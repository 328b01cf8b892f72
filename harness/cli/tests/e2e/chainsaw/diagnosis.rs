//! What is said beside the verdict of a Chainsaw test.

use crate::chainsaw_files::tests;

#[test]
fn a_check_that_could_hardly_have_failed_passes_with_a_remark() {
    let outcome = tests(
        "
constant:
  - assert: {resource: {\"(`1` < `2`)\": true}}
empty-loop:
  - assert: {resource: {\"~.([$namespace][?@ == 'x'])\": {a: b}}}
no-kind:
  - error: {resource: {apiVersion: v1, knid: ConfigMap}}
typo-for-denial:
  - apply: {resource: {CM, metadata: {name: a}, date: {}}, expect: [check: {($error != null): true}]}
nothing-to-delete:
  - delete: {ref: {CM, name: a}, expect: [check: {($error != null): true}]}
status-ignored:
  - script: {content: exit 1, check: {($stdout): ''}}
not-started:
  - script: {content: no-such-program, check: {($error != null): true}}
sound:
  - apply: {resource: {CM, metadata: {name: A}}, expect: [check: {($error != null): true}]}
  - apply: {resource: {CM, metadata: {name: a}, date: {}}, expect: [check: {\"(contains($error, 'date'))\": true}]}
  - script: {content: exit 1, check: {($error != null): true}}
  - error: {resource: {CM, metadata: {name: a}}}",
    )
    .run_shared(&["e2e"]);
    for (name, remark) in [
        ("constant", "this tree reads no object and no binding"),
        ("empty-loop", "`~.([$namespace][?@ == 'x'])` had no item"),
        ("no-kind", "this tree has no `kind`"),
        ("typo-for-denial", "`expect` takes any error, and this one is no denial"),
        ("nothing-to-delete", "there was no ConfigMap a, so `expect` judged nothing"),
        ("status-ignored", "the command ended with exit status: 1, and its `check` does not test"),
        ("not-started", "the command could not start a program"),
    ] {
        outcome.exits(0).says(&format!("e2e/{name}/chainsaw-test.yaml:7: {remark}"));
    }
    outcome.never_says("e2e/sound/chainsaw-test.yaml");
}

#[test]
fn a_failure_keeps_the_output_of_catch_and_no_value_of_a_secret() {
    let project = tests(
        "
a:
  catch: [script: {content: echo of the test}]
  steps:
  - try:
    - script: {content: 'kubectl -n $NAMESPACE create secret generic s --from-literal k=pass$((6 * 7))word'}
    - assert:
        timeout: 1s
        resource: {apiVersion: v1, kind: Secret, data: {'(to_upper(base64_decode(k)))': other}}
    catch:
    - script: {content: echo of the step}
    - script: {content: echo unlogged$((6 * 7)), skipLogOutput: true}
    - get: {apiVersion: v1, kind: Secret, name: s, format: yaml}",
    );
    let outcome = project.run_shared(&["e2e", "--evidence", "out"]);
    outcome.exits(1).says("data.(to_upper(base64_decode(k)))").never_says("PASS42WORD");
    let kept =
        duct::cmd!("find", project.path("out"), "-name", "catch.txt", "-exec", "cat", "{}", "+");
    let kept = kept.read().unwrap();
    let place = |text| kept.find(text).unwrap_or_else(|| panic!("no {text} in\n{kept}"));
    assert!(
        place("of the test") < place("of the step") && place("of the step") < place("kind: Secret")
    );
    assert!(!kept.contains("unlogged42") && !kept.contains("cGFzczQyd29yZA"), "{kept}");
}
