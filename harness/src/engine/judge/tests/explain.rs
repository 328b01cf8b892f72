//! What a failed check says about the objects that it selected.

use super::*;

const TEST: &str = "where object.status.v == 1";

/// Returns the failure's message, followed by each mismatch as `| OBJECT: PATH: EXPECTED / ACTUAL`.
fn explain(judge: &Arc<Judge>, all: &[&str]) -> String {
    let (summary, found) = select(judge, all).explain();
    let found = found
        .iter()
        .map(|it| format!(" | {}: {}: {} / {}", it.object, it.path, it.expected, it.actual));
    format!("{}, {summary}{}", judge.expectation(), found.collect::<String>())
}

/// Each row holds a goal, a check, the selected objects and the explanation that they must give.
fn assert_explains(rows: &[(Goal, &str, &[&str], &str)]) {
    for (goal, check, all, expected) in rows {
        assert_eq!(explain(&judge(*goal, "Old", check), all), *expected);
    }
}

#[test]
fn a_failure_to_find_a_match_says_where_each_object_differs() {
    let two_stale = "status: {conditions: [{type: A, observedGeneration: 1}, {type: B, observedGeneration: 0}]}";
    assert_explains(&[
        (Goal::Some, GOOD, &[], "expected a matching Old, there is no Old"),
        (Goal::Some, GOOD, &[BAD], "expected a matching Old, it differs | Old a: status.v: 1 / 2"),
        (
            Goal::Some,
            GOOD,
            &[BROKEN, BAD],
            "expected a matching Old, all 2 differ | Old a: status.v: 1 / absent | Old b: status.v: 1 / 2",
        ),
        (
            Goal::Some,
            GOOD,
            &[STALE],
            "expected a matching Old, it differs | Old a: status.observedGeneration: 2, the object's generation / 1, so the status is stale",
        ),
        (
            Goal::Some,
            "status: {conditions: [{type: B}]}",
            &[two_stale],
            "expected a matching Old, it differs | Old a: status.conditions[type=B].observedGeneration: 2, the object's generation / 0, so the status is stale",
        ),
        (
            Goal::Some,
            "status: {type: A}",
            &["status: {type: A, observedGeneration: 1}"],
            "expected a matching Old, it differs | Old a: status.observedGeneration: 2, the object's generation / 1, so the status is stale",
        ),
        (
            Goal::Some,
            "where size(objects) > 1",
            &[GOOD],
            "expected a matching Old, it differs | the selected Old objects: size(objects) > 1: true / false: 1 > 1",
        ),
        (
            Goal::Some,
            "where object.status.v > size(objects)",
            &[GOOD],
            "expected a matching Old, it differs | Old a: object.status.v > size(objects): true / false: 1 > 1",
        ),
        (
            Goal::Some,
            "where objects.all(o, o.status.v == 1)",
            &[GOOD, STALE],
            "expected a matching Old, 1 of 2 match | Old b: status.observedGeneration: 2, the object's generation / 1, so the status is stale",
        ),
    ]);
}

#[test]
fn a_failure_of_all_or_of_a_count_says_how_many_differ() {
    assert_explains(&[
        (
            Goal::All,
            TEST,
            &[GOOD, GOOD, BROKEN, BAD],
            "expected every Old to match, 1 of 4 differ | Old d: object.status.v == 1: true / false: 2 == 1",
        ),
        (
            Goal::All,
            TEST,
            &[GOOD, BROKEN],
            "expected every Old to match, on Old b, `object.status.v == 1`: there is no field `v`; test for it with has()",
        ),
        (
            Goal::Always,
            "where size(objects) > 0",
            &[],
            "expected every Old to match, there is none, and `where` is false",
        ),
        (
            Goal::Always,
            TEST,
            &[GOOD, BAD],
            "expected every Old to match, 1 of 2 differ | Old b: object.status.v == 1: true / false: 2 == 1",
        ),
        (
            Goal::Exactly(1),
            "",
            &[GOOD; 4],
            "expected exactly 1 matching Old, 4 match: Old a, Old b, Old c, Old d",
        ),
        (
            Goal::All,
            GOOD,
            &[BAD; 5],
            "expected every Old to match, 5 of 5 differ; besides those below, these differ: Old d, Old e | Old a: status.v: 1 / 2 | Old b: status.v: 1 / 2 | Old c: status.v: 1 / 2",
        ),
        (
            Goal::Exactly(2),
            GOOD,
            &[GOOD, BAD],
            "expected exactly 2 matching Old, 1 of 2 match | Old b: status.v: 1 / 2",
        ),
    ]);
}

#[test]
fn a_failure_of_absence_shows_what_matched() {
    let held = "metadata: {deletionTimestamp: t, finalizers: [f]}";
    assert_explains(&[
        (
            Goal::None,
            "where size(objects) == 0",
            &[],
            "expected no matching Old, there is none, and `where` is true",
        ),
        (
            Goal::None,
            GOOD,
            &[GOOD],
            "expected no matching Old, Old a matches | Old a: (pattern): no match / {\"status\":{\"v\":1}}",
        ),
        (
            Goal::None,
            TEST,
            &[GOOD],
            "expected no matching Old, Old a matches | Old a: object.status.v == 1: false / 1 == 1",
        ),
        (
            Goal::None,
            "",
            &[held],
            "expected no matching Old, Old a matches | Old a: metadata.finalizers: absent / [\"f\"]",
        ),
        (
            Goal::None,
            "",
            &["metadata: {finalizers: [f]}"],
            "expected no matching Old, Old a matches",
        ),
    ]);
}

#[test]
fn a_failure_names_an_error_in_the_test_or_a_deletion() {
    for (goal, all) in [(Goal::None, [BROKEN, BAD]), (Goal::Exactly(1), [BROKEN, GOOD])] {
        assert_says(&explain(&judge(goal, "Old", TEST), &all), "there is no field `v`", "");
    }
    let empty = select(&judge(Goal::Some, "Old", TEST), &[]);
    let found = objects("Old", &[GOOD, BAD]).into_iter().map(|it| empty.mismatches(&it).len());
    assert_eq!(Vec::from_iter(found), [0, 1]);
    let deleted = Setting { deleted: Arc::new(["a".to_owned()].into()), ..setting() };
    assert_says(
        &explain(&judge_in(deleted, Goal::Some, "Old", GOOD), &[STALE]),
        "has deleted it",
        "",
    );
}

#[test]
fn a_failure_hides_the_values_of_a_secret() {
    for (goal, check, shown) in [
        (
            Goal::Some,
            "data: {k: YWJk}, type: x",
            "data.k: <secret> / <secret> | Secret a: type: \"x\" / \"t\"",
        ),
        (Goal::Some, "where object.data.k == ''", "true / false"),
        (Goal::None, "data: {k: YWJj}", "no match / <secret>"),
        (Goal::None, "type: t", "no match / {\"type\":\"t\"}"),
        (Goal::None, "where object.data.k != ''", "false / true"),
    ] {
        let said = explain(&judge(goal, "Secret", check), &["data: {k: YWJj}, type: t"]);
        assert!(said.ends_with(shown), "{said}");
    }
}
