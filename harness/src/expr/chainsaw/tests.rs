use serde_json::{Value, json};

use super::*;

fn with<T>(work: impl FnOnce(Evaluator) -> T) -> T {
    let bindings = Bindings::default().with("a", json!({"b": [1.0]}));
    work(Evaluator { bindings: &bindings, replies: &Replies::new() })
}

/// Returns the paths that differ, or `None` for an error.
fn differences(tree: &Value, actual: &Value) -> Option<Vec<String>> {
    let assertion = Assertion::compile(tree, Compiler::Jp).ok()?;
    let found = with(|it| assertion.compare(actual, it)).ok()?;
    Some(found.differences.into_iter().map(|it| it.path).collect())
}

#[test]
fn a_tree_matches_differs_or_breaks_as_in_chainsaw() {
    let actual = json!({"n": 1, "s": "(x)", "z": null, "l": [{"k": 1}, {"k": 2}], "m": {"b": [1]}});
    for (tree, expected) in [
        (json!({"n": 1.0, "s": r"\(x)\", "z": null, "l": [{}, {"k": 2}]}), Some(vec![])),
        (json!({"m": "($a)", "~key.m": {"($key)": "b"}, "n->n": {"($n)": 1}}), Some(vec![])),
        (json!({"s": {}, "(cel; object.n + 1)": 2, "(other;n)": 1}), Some(vec![])),
        (json!({"l": [{}], "n": 2, "z": {}, "absent": null}), Some(vec!["absent", "l", "n", "z"])),
        (json!({"z": {"below": 1}, "~.l": {"k": 1}}), Some(vec!["z.below", "~.l[1].k"])),
        (json!({"z": []}), Some(vec!["z"])),
        (json!({"n": "1"}), None),
        (json!({"n": {"below": 1}}), None),
        (json!({"m": []}), None),
        (json!({"z": "($a)"}), None),
        (json!({"~.z": {}}), None),
        (json!({"s": "a -> b"}), None),
        (json!({"absent": {"(a ==)": 1}}), None),
    ] {
        let expected = expected.map(|paths| Vec::from_iter(paths.into_iter().map(str::to_owned)));
        assert_eq!(differences(&tree, &actual), expected, "{tree}");
    }
}

#[test]
fn a_template_fills_values_and_leaves_keys_and_other_texts() {
    let template = json!({"($a)": ["($a.b[0])", r"\($a)\", "($a)\n", "x ($a)"], "in": "(@)"});
    let filled = with(|it| it.fill(&template, &json!({"in": 2}), Compiler::Jp));
    assert_eq!(filled, Ok(json!({"($a)": [1.0, r"\($a)\", "($a)\n", "x ($a)"], "in": 2})));
}

#[test]
fn metrics_are_sorted_and_a_line_that_is_none_is_an_error() {
    let samples = with(|it| it.metrics("# TYPE b counter\nb{l=\"x y\"} 2 7\r\n\na 1 5\n"));
    let sample = |metric, value, time| json!({"metric": metric, "value": value, "timestamp": time});
    let (a, b) = (json!({"__name__": "a"}), json!({"__name__": "b", "l": "x y"}));
    assert_eq!(samples, Ok(json!([sample(a, 1.0, 5), sample(b, 2.0, 7)])));
    assert!(with(|it| it.metrics("404 page not found")).is_err());
}
