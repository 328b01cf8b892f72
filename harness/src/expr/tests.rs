use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::aggregate::Split;
use super::{Expression, Incremental, Scope};
use crate::matching::Claim;
use crate::matching::tests::{assert_says, shape};
use crate::support::error::Position;

fn compile(source: &str) -> Expression {
    Expression::compile(source, &Position::whole("c.yaml".as_ref())).unwrap()
}

fn scope() -> Scope {
    Scope::default().with("row", &json!({"phase": "Failed", "most": 3}))
}

#[test]
fn a_test_kept_up_to_date_gives_what_it_gives_when_evaluated_whole() {
    let tests = [
        "size(objects) <= row.most",
        "has(object.n) && objects.size() > 2",
        "sum(objects.filter(o, has(o.n)).map(o, o.n)) > 6",
        "sum(objects.map(o, o.n)) + 1 > 6",
        "sum(objects.map(o, quantity(o.q))) / 2.0 >= 0.25",
        "sum(objects.map(o, has(o.n), o.n)) % 2 == 0",
        "objects.exists(o, o.n == 3)",
        "objects.all(o, o.n > 0) || object.q == '100m'",
        "objects.exists_one(o, o.q == '100m')",
        "objects.filter(o, o.q == object.q).size() == 1",
        "objects.all(o, o.?n.orValue(0) <= object.n) && size(objects) > 1",
        "objects.all(a, objects.exists_one(b, a.q == b.q))",
        "objects.filter(o, size(objects) > o.n).size() > 1",
        "objects.map(o, o.q).distinct().size() == size(objects)",
        "objects[0] == object",
        "object in objects.slice(0, 1)",
        "[1, 2].exists(n, objects.exists(o, o.n == n))",
        "[objects].all(objects, size(objects) < 3)",
        "{'a': size(objects)}.a > object.n",
        "size(objects) > 2 || (size(objects) > 1 && object.q == undeclared)",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    for source in tests {
        let test = compile(source);
        let (mut kept, mut objects) =
            (Incremental::new(&test, &scope()), BTreeMap::<u8, Value>::new());
        let (mut before, mut results) = (BTreeMap::new(), Vec::new());
        for _ in 0..120 {
            let key = random.u8(..5);
            if random.u8(..3) == 0 {
                kept.remove(&key);
                objects.remove(&key);
            } else {
                let mut object =
                    json!({"q": format!("{}00m", random.u8(1..4)), "n": random.u8(..5)});
                if random.u8(..6) == 0 {
                    object.as_object_mut().unwrap().remove("n");
                }
                kept.put(key, &object);
                objects.insert(key, object);
            }
            let (changes_others, mut whole) = (kept.refresh(), scope());
            whole.set_list("objects", objects.values());
            before.remove(&key);
            for (key, object) in &objects {
                let result = test.test(&whole.with("object", object));
                assert_eq!(kept.test(key), result, "{source} on {object} of {objects:?}");
                let earlier = before.insert(*key, result.clone());
                assert!(changes_others || earlier.is_none_or(|it| it == result), "{source}");
                results.push(result);
            }
        }
        assert!(results.contains(&Ok(true)) && results.contains(&Ok(false)), "{source}");
    }
}

#[test]
fn a_change_that_leaves_the_totals_as_they_were_concerns_no_other_object() {
    for source in
        ["size(objects) < 9 && has(object.n)", "sum(objects.map(o, o.n)) < 9 && object.n > 0"]
    {
        let mut kept = Incremental::new(&compile(source), &scope());
        let changes = [1, 2].map(|key| {
            kept.put(key, &json!({"n": 1}));
            kept.refresh()
        });
        assert_eq!(changes, [true, false], "{source}");
    }
}

#[test]
fn sizes_sums_and_quantifiers_need_no_list_of_all_objects() {
    for (source, needs_list, is_entangled) in [
        ("size(objects.filter(o, o.n > 0)) < sum(objects.map(o, o.n))", false, false),
        (
            "objects.all(o, o.a) && objects.exists(o, o.b) && objects.exists_one(o, o.c)",
            false,
            false,
        ),
        ("objects[0] == object", true, false),
        ("object in objects", true, true),
    ] {
        let split = Split::of(&compile(source).parsed.tree);
        assert_eq!((split.needs_list, split.is_entangled), (needs_list, is_entangled), "{source}");
    }
}

#[test]
fn no_object_meets_only_a_test_that_asks_for_few() {
    for (source, result, is_met) in [
        ("size(objects) == 0", Some(true), true),
        ("!objects.exists(o, o.bad)", Some(true), true),
        ("[1].all(n, size(objects) < n)", Some(true), true),
        ("size(objects) > 0", Some(false), false),
        ("objects.all(o, o.good)", Some(true), false),
        ("size(objects.filter(o, o.good)) == size(objects)", Some(true), false),
        ("size(objects) == 0 && object.good", None, false),
        ("size(objects) > 0 && object.good", Some(false), false),
        ("size(objects) == 0 || objects.exists(o, o.n > object.n)", Some(true), true),
        ("objects.filter(o, o.n == object.n).size() == 1", None, false),
        ("objects.exists_one(o, o.n == object.n)", None, false),
        ("!objects.exists(o, o.n > object.n)", None, false),
        ("[1].all(n, sum(objects.map(o, o.n - object.n)) < n)", None, false),
        ("!objects.exists(object, object.bad)", Some(true), true),
        ("row.most == 3", None, false),
    ] {
        let test = compile(source);
        assert_eq!(
            (test.on_nothing(&scope()), test.is_met_by_nothing(&scope())),
            (result, is_met),
            "{source}"
        );
    }
}

#[test]
fn the_places_that_a_test_reads_come_from_its_tree() {
    for (source, places) in [
        ("object.status.phase == row.phase", "status.phase=\"Failed\""),
        ("'Failed' != object['status'].?phase.orValue('')", "status.phase=\"Failed\""),
        ("object.?status.?phase.orValue('') == ''", "status.phase"),
        (
            "object.status.phase in ['Failed', 'Running']",
            "status.phase=\"Failed\" status.phase=\"Running\"",
        ),
        ("has(object.spec.nodeName) && object.?status.hasValue()", "spec.nodeName? status?"),
        ("'a' in object.metadata.labels", "metadata.labels.a?"),
        ("'a' in object.spec.args", "spec.args spec.args[]=\"a\""),
        ("object.spec.args[0].startsWith('a')", "spec.args[]~a"),
        ("object.metadata.labels.all(k, k == 'a')", "metadata.labels"),
        (
            "objects.filter(o, has(o.spec)).map(o, o.status).exists(s, s.phase == 'Failed')",
            "spec? status.phase=\"Failed\"",
        ),
        ("size(objects) > 1 && size(object.spec.args) > 1", "spec.args"),
        (
            "object.spec.priority + 1 > object.metadata.generation",
            "spec.priority metadata.generation",
        ),
        ("object.?spec.optMap(s, s.priority).value() > 1", "spec spec? spec spec.priority"),
        ("sum(objects.map(o, o.spec.priority)) > 1", "spec.priority"),
        ("[1].exists(object, object == 1)", ""),
    ] {
        let mentions = compile(source).usage(&scope(), shape("Pod")).mentions;
        let shown = mentions.iter().map(|it| match &it.claim {
            Claim::Equals(value) => format!("{}={value}", it.path),
            Claim::Contains(part) => format!("{}~{part}", it.path),
            Claim::Presence => format!("{}?", it.path),
            Claim::Read | Claim::AnyMap => it.path.to_string(),
        });
        assert_eq!(Vec::from_iter(shown).join(" "), places, "{source}");
    }
}

/// Each row holds a test of objects of this kind, and part of what its lint must say.
fn assert_lints(kind: &str, rows: &[(&str, &str)]) {
    for (source, said) in rows {
        let outcome = match compile(source).lint(&scope(), shape(kind), kind) {
            Ok(linted) => linted.remarks.iter().map(|remark| format!("remark: {remark}")).collect(),
            Err(error) => format!("refused: {}", error.to_string().split_once(": ").unwrap().1),
        };
        assert_says(&outcome, said, source);
    }
}

#[test]
fn what_the_schema_rules_out_is_refused_unless_it_may_be_meant() {
    assert_lints(
        "Pod",
        &[
            ("has(object.spec.novelty)", "refused: in a Pod, there is no field `spec.novelty`"),
            (
                "has(object.spec.novelty) || has(object.spec.port)",
                "remark: in a Pod, there is no field",
            ),
            ("has(object.spec.prot) || has(object.spec.port)", "refused: "),
            ("(has(object.spec) || true) && has(object.spec.novelty)", "refused: "),
            ("object.?spec.orValue({'novelty': 1}).novelty == 1", ""),
            ("object.?spec.orValue({'priority': 'none'}).priority == 'none'", ""),
            ("object.spec.?args.orValue([1]).exists(a, a == 1)", ""),
            ("object.?status.?phase.orValue(object.metadata.name) == 'a'", ""),
            ("object.?status.?phase.orValue('None') == 'None'", ""),
            (
                "object.status.?phase.value() == 'Lost'",
                "refused: in a Pod, `status.phase` cannot be",
            ),
            ("object.status.phase in ['Lost', 'Failed']", "remark: "),
            ("object.status.phase in ['Lost', 'Gone']", "refused: "),
            ("object.?status.phase == 'Failed'", "is optional after `?`"),
            ("object.status[?'phase'] == 'Failed'", "is optional after `?`"),
            ("object.?spec.?priority == object.?metadata.?name", ""),
            ("object.status.phase.contains('Fail')", ""),
            ("object.status.phase.contains('fail')", "no value that"),
            ("object.spec.overhead.a == '500m' && object.spec.overhead.b != null", ""),
            ("object.spec.overhead.a == '0.5'", "quantity()"),
            (
                "object.spec.overhead.a == object.spec.priority",
                "string never equals one of type integer",
            ),
            ("object.spec.priority == size(object.spec.args)", ""),
            ("size(objects) == '1'", "number never equals one of type string"),
            ("has(object.spec) == 'true'", "boolean never equals"),
            ("objects.map(o, o.spec.priority) == 1", "array never equals"),
            ("objects.?status.hasValue()", "refused: in a Pod, a list has no field `status`"),
            ("has(objects.filter(o, true).status)", "a list has no field"),
            ("object.metadata.labels.a == '-'", "no label can have"),
            ("object.metadata.labels.a.contains('-') && object.metadata.namespace != ''", ""),
            ("'a b' in object.metadata.annotations", "can have the key"),
            ("object.metadata.namespace == 'A'", "no namespace can have"),
            ("object.spec.nodeName == '{{ row.phase }}'", "`${{ row.phase }}`"),
        ],
    );
}

#[test]
fn a_comparison_that_can_come_out_only_one_way_is_refused_or_remarked() {
    assert_lints(
        "Widget",
        &[
            ("object.spec.quota == '0.5' && object.spec.size >= 9 && object.spec.size <= 1", ""),
            ("object.spec.size > 9", "refused: in a Widget, a comparison is always false"),
            ("object.spec.size < 1", "always false"),
            ("10 <= object.spec.size", "always false"),
            ("object.spec.size >= 1", "remark: in a Widget, a comparison is always true"),
            ("object.spec.size > 1 && object.spec.size < 9", ""),
            ("object.spec.?size.orValue(0) < 1", ""),
            ("size(objects) < 0", "always false"),
            ("[1].exists(n, n > 2 && has(object.spec))", ""),
            ("object.spec.note > 'a'", ""),
            (
                "object.spec.note == 'a' && has(object.spec) && row.phase == object.spec.note",
                "refused: in a Widget, no value is both \"a\" and \"Failed\", so a part is always false",
            ),
            ("[object].all(o, o.spec.size != 1 || o.spec.size != 2)", "did you mean `&&`"),
            ("object.spec.size == 1 && object.spec.size == 2 || has(object.spec)", "remark: "),
            ("object.spec.size == 1 || object.spec.size == 2", ""),
            ("object.spec.size != 1 && object.spec.size != 2", ""),
            ("object.spec.size == 1 && object.spec.size == 1.0", ""),
            ("object.spec.note == 'a' && object.spec.note == 'a'", ""),
            ("object.spec.zones[0] == 'a' && object.spec.zones[1] == 'b'", ""),
            ("has(object.spec) && 'a' == row.phase && 'a' == 'b'", ""),
        ],
    );
}

#[test]
fn another_variable_is_checked_against_its_own_schema() {
    let lint = |source| compile(source).lint_variable("other", &scope(), shape("Pod"));
    assert_eq!(lint("has(other.spec)").unwrap().mentions.len(), 1);
    assert_says(&lint("has(other.spce)").err().unwrap().message, "did you mean `spec`", "spce");
}

#[test]
fn each_way_to_build_much_meets_the_budget() {
    let scope =
        scope().with("text", &"x".repeat(1 << 20).into()).with("list", &vec![0; 20_000].into());
    for (source, is_within) in [
        ("size(list.map(n, n + 1)) > 0", true),
        ("size(text + text) > 0 && size(text.replace('y', text)) > 0", true),
        ("size(list.map(n, text)) > 0", false),
        ("list.exists(n, size(text + 'y') == 0) || true", false),
        ("list.exists(n, size({'a': list}) == 0)", false),
        (
            "list.exists(n, list.exists(m, true) && false == true) || list.all(a, list.exists(b, true))",
            false,
        ),
        ("size(text.replace('x', text)) > 0", false),
        ("size(list.map(n, '').join(text)) > 0", false),
        ("size(list.distinct()) > 0", false),
    ] {
        let said = compile(source).test(&scope).err().unwrap_or_default();
        assert_says(&said, if is_within { "" } else { "than the limit" }, source);
    }
}

#[test]
fn a_scope_is_partial_until_each_declared_name_has_its_value() {
    let mut scope = scope();
    ["a", "a", "b"].into_iter().for_each(|name| scope.declare(name));
    assert_eq!(compile("a").settle(&scope).unwrap(), None);
    let one = scope.with("a", &json!("text"));
    assert!(one.is_partial() && !one.with("b", &json!(1)).is_partial());
    assert_eq!((one.text("a").as_deref(), scope.text("a")), (Some("text"), None));
}

#[test]
fn a_scope_adopts_the_names_of_a_used_file_but_not_its_arguments() {
    let mut outer = scope().with("args", &json!("outer"));
    outer.adopt(outer.with("args", &json!("inner")).with("made", &json!("there")));
    assert_eq!(["args", "made"].map(|name| outer.text(name).unwrap()), ["outer", "there"]);
}

#[test]
fn an_expression_is_refused_past_its_depth() {
    let nested = |depth: usize| format!("{}1{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    let compiles = |depth| Expression::compile(&nested(depth), compile("1").at()).is_ok();
    assert_eq!([48, 49].map(compiles), [true, false]);
}

#[test]
fn an_expression_is_refused_past_its_length_or_for_an_unknown_variable() {
    let of = |length: usize| Expression::compile(&format!("{:length$}", 1), compile("1").at());
    assert_eq!([16 << 10, (16 << 10) + 1, 17 << 10].map(|it| of(it).is_ok()), [true, false, false]);
    assert!(compile("row.most + item").check(&scope(), &["item"]).is_ok());
    let error = compile("rows.most").settle(&scope()).unwrap_err();
    assert_says(&error.message, "did you mean `row`", "rows");
    assert_eq!(compile("row.most + 1").settle(&scope()).unwrap(), Some(json!(4)));
}

#[test]
fn the_comparison_that_decides_a_test_is_shown_with_its_values() {
    for (source, result, shown) in [
        ("row.most < 4 && row.phase == 'Running'", false, Some(r#""Failed" == "Running""#)),
        ("row.most > 4 || row.most in [3]", true, Some("3 in [3]")),
        ("row.phase.startsWith('R')", false, None),
    ] {
        assert_eq!(compile(source).comparison(&scope(), result).as_deref(), shown, "{source}");
    }
}
