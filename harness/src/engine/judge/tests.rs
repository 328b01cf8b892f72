mod explain;

use std::sync::Arc;

use serde_json::json;

use super::{Judge, Leftovers, Reading, Selection, Setting, Tense};
use crate::api::Object;
use crate::expr::Scope;
use crate::format::files::Files;
use crate::format::pattern::Goal;
use crate::format::pattern::Pattern;
use crate::format::reader::Reader;
use crate::matching::differences;
use crate::matching::tests::{SCHEMAS, api_version, assert_says, node, yaml};

const WRITTEN: &str = "managedFields: [{subresource: status}]";

fn setting() -> Setting {
    Setting { schemas: Some(SCHEMAS.clone()), has_status: true, ..Setting::default() }
}

/// Makes a judge. `check` holds the fields of a pattern, optionally followed by `where` and a test.
fn judge_in(setting: Setting, goal: Goal, kind: &str, check: &str) -> Arc<Judge> {
    let (fields, test) = check.split_once("where ").map_or((check, None), |(a, b)| (a, Some(b)));
    let test = test.map(|test| format!("where: {}", json!(test))).unwrap_or_default();
    let step =
        node(&format!("it: {{apiVersion: {}, kind: {kind}, {fields}}}\n{test}", api_version(kind)));
    let reader = Reader { node: &step, scope: &Scope::default(), files: &Files::default() };
    let pattern = Pattern::all_under("it", &reader).unwrap().remove(0);
    Arc::new(Judge::new(pattern, goal, setting).unwrap())
}

fn judge(goal: Goal, kind: &str, check: &str) -> Arc<Judge> {
    judge_in(setting(), goal, kind, check)
}

/// Makes objects in generation 2 whose names and UIDs are `a`, `b` and so on.
fn objects(kind: &str, all: &[&str]) -> Vec<Arc<Object>> {
    let object = |(fields, name): (&&str, char)| {
        let mut object =
            yaml(&format!("{{apiVersion: {}, kind: {kind}, {fields}}}", api_version(kind)));
        for (key, value) in [("name", json!(name)), ("uid", json!(name)), ("generation", json!(2))]
        {
            if object["metadata"][key].is_null() {
                object["metadata"][key] = value;
            }
        }
        Arc::new(Object(object))
    };
    all.iter().zip('a'..).map(object).collect()
}

fn select(judge: &Arc<Judge>, all: &[&str]) -> Selection {
    let mut selection = Selection::new(judge);
    objects(&judge.pattern.selector.source.kind, all).iter().for_each(|it| selection.put(it));
    while selection.judge_next() {}
    selection
}

/// Returns one letter for the reading under each goal, in the order `Some`, `All`, `Exactly(1)`,
/// `None` and `Always`.
fn readings(setting: &Setting, check: &str, all: &[&str]) -> String {
    let goals = [Goal::Some, Goal::All, Goal::Exactly(1), Goal::None, Goal::Always];
    let read = |goal| match select(&judge_in(setting.clone(), goal, "Old", check), all).read() {
        Reading::Met => 'y',
        Reading::Unmet => 'n',
        Reading::Stale => 's',
        Reading::Unknown(_) => '?',
    };
    goals.into_iter().map(read).collect()
}

const GOOD: &str = "status: {v: 1}";
const BAD: &str = "status: {v: 2}";
const STALE: &str = "status: {v: 1, observedGeneration: 1}";
const BROKEN: &str = "status: {}";

#[test]
fn each_goal_reads_each_selection() {
    let (test, all_good) = ("where object.status.v == 1", "where objects.all(o, o.status.v == 1)");
    for (check, all, expected) in [
        (test, &[][..], "nnnyy"),
        (test, &[GOOD], "yyyny"),
        (test, &[BAD], "nnnyn"),
        (test, &[GOOD, BAD], "ynynn"),
        (test, &[GOOD, GOOD], "yynny"),
        (test, &[STALE], "sssny"),
        (test, &[STALE, GOOD], "ysnny"),
        (test, &[BROKEN], "?????"),
        (test, &[BROKEN, GOOD], "y??n?"),
        (test, &[BROKEN, BAD], "?n??n"),
        (test, &[BROKEN, GOOD, GOOD], "y?nn?"),
        ("status: {v: 1}", &[STALE, BAD], "snsnn"),
        (all_good, &[], "nnnyy"),
        (all_good, &[GOOD, STALE], "ssnny"),
        (all_good, &[GOOD, BAD], "nnnyn"),
        ("where size(objects) == 0", &[], "ynnny"),
        ("status: {v: 1} where size(objects) == 0", &[], "nnnyy"),
        ("where size(objects) > 0", &[], "nnnyn"),
        ("where objects.exists_one(o, o.status.v == object.status.v)", &[], "nnnyy"),
        ("where !objects.exists(o, o.status.v > object.status.v)", &[], "nnnyy"),
    ] {
        assert_eq!(readings(&setting(), check, all), expected, "{check} on {all:?}");
    }
}

#[test]
fn what_is_deleted_or_left_over_satisfies_nothing() {
    let names = |name: &str| [name.to_owned()].into();
    let deleted = Setting { deleted: Arc::new(names("a")), ..setting() };
    let left = |leftovers| Setting { leftovers: Arc::new(leftovers), ..setting() };
    let hidden = left(Leftovers { namespaces: names("other"), ..Leftovers::default() });
    let garbage = left(Leftovers { garbage: names("a"), ..Leftovers::default() });
    for (setting, all, expected) in [
        (&deleted, &[""][..], "nnnny"),
        (&deleted, &["", ""], "yyyny"),
        (&Setting { tense: Tense::Past, ..deleted.clone() }, &[""], "yyyny"),
        (&garbage, &[""], "nnnny"),
        (&hidden, &["metadata: {namespace: other}"], "nnnyy"),
        (&hidden, &["metadata: {name: other}"], "yyyny"),
    ] {
        assert_eq!(readings(setting, "", all), expected, "{all:?}");
    }
    let namespaces = judge_in(hidden, Goal::None, "Namespace", "");
    assert_eq!(select(&namespaces, &["metadata: {name: other}"]).read(), Reading::Met);
}

#[test]
fn a_selection_follows_changes_and_removals() {
    let all = objects("Old", &[STALE, BROKEN, GOOD]);
    for check in ["where object.status.v == 1", "where objects.all(o, o.status.v == 1)"] {
        let mut selection = select(&judge(Goal::All, "Old", check), &[STALE, BROKEN, GOOD]);
        assert_eq!(selection.take_judged().len(), 3);
        let mut after = |change: &dyn Fn(&mut Selection)| {
            change(&mut selection);
            while selection.judge_next() {}
            selection.read()
        };
        assert_eq!(after(&|it| it.remove(&all[1])), Reading::Stale);
        assert_eq!(after(&|it| it.put(&objects("Old", &[GOOD])[0])), Reading::Met);
        assert_eq!(after(&|it| it.put(&objects("Old", &[BAD])[0])), Reading::Unmet);
        let judged = selection.take_judged();
        assert_eq!((judged[0].0.name(), &judged[0].1), ("a", &Ok(false)));
        assert_eq!(selection.objects().count(), 2);
        selection.put(&all[2]);
        while selection.judge_next() {}
        assert_eq!(selection.take_judged().len(), 1, "only what has changed is judged again");
    }
    let named = judge(Goal::Some, "Old", "metadata: {name: c}, status: {v: 1}");
    let others = objects("Old", &[GOOD, GOOD, BAD]);
    assert_eq!(
        [&all[2], &others[0], &others[2]].map(|it| named.is_met_by(it)),
        [true, false, false]
    );
}

/// Returns `stale`, `unwritten` or `current`, for an object that otherwise matches.
fn freshness(judge: &Arc<Judge>, object: &str) -> &'static str {
    let selection = select(judge, &[object]);
    match (selection.read(), judge.doubts(&selection.matched()).is_empty()) {
        (Reading::Stale, _) => "stale",
        (Reading::Met, false) => "unwritten",
        (Reading::Met, true) => "current",
        (other, _) => panic!("{other:?} on {object}"),
    }
}

#[test]
fn a_missing_field_proves_nothing_until_a_controller_has_written() {
    let zero = "where object.?status.?failed.orValue(0) == 0";
    let written = |status: &str| format!("metadata: {{{WRITTEN}}}, status: {{{status}}}");
    for (kind, check, object, expected) in [
        ("Deployment", "status: {unavailable: 0}", "status: {}", "stale"),
        ("Deployment", "status: {ready: 0}", "status: {ready: 0}", "stale"),
        ("Deployment", "status: {unavailable: 0}", &written("ready: 1"), "stale"),
        ("Deployment", "status: {ready: 1}", &written("ready: 1"), "current"),
        ("Deployment", "status: {unavailable: 0}", &written("observedGeneration: 2"), "current"),
        ("Deployment", "status: {}", "status: {}", "current"),
        ("Deployment", "where has(object.status)", "status: {}", "current"),
        ("Job", "status: {failed: 0}", "status: {}", "stale"),
        ("Job", "status: {failed: null}", "status: {}", "unwritten"),
        ("Job", "status: {failed: 0}", &written(""), "current"),
        (
            "Service",
            "status: {failed: 0}",
            "status: {a: [], b: {c: 0, d: false, e: '', f: null}}",
            "unwritten",
        ),
        ("Service", "status: {failed: 0}", "status: {a: [0]}", "current"),
        ("Service", "status: {failed: 0}", "status: {failed: 0}", "unwritten"),
        ("Pod", "status: {startTime: null}", "status: {phase: Pending}", "current"),
        ("Widget", zero, "", "stale"),
        ("Gadget", zero, "", "stale"),
        ("Plain", zero, "", "unwritten"),
        ("Plain", zero, &written("phase: Up"), "current"),
        ("Widget", zero, "status: {phase: Default}", "stale"),
        ("Widget", zero, &written("phase: Up"), "unwritten"),
        ("Widget", zero, &written("observedGeneration: 2"), "current"),
        ("Widget", "status: {phase: Default}", "status: {phase: Default}", "current"),
        ("Widget", "status: {phase: null}", "", "unwritten"),
        ("Widget", "where !has(object.status) || object.status.failed == 0", "", "unwritten"),
        ("Widget", "where !objects.exists(o, o.?status.?failed.orValue(0) > 0)", "", "unwritten"),
    ] {
        assert_eq!(
            freshness(&judge(Goal::Some, kind, check), object),
            expected,
            "{kind}: {check} on {object}"
        );
    }
    let without = judge_in(Setting { has_status: false, ..setting() }, Goal::Some, "Plain", zero);
    assert_eq!(freshness(&without, "status: {phase: Up}"), "current");
}

#[test]
fn a_stale_part_counts_only_if_the_check_relies_on_it() {
    let conditions = "spec: {size: 1}, status: {phase: Up, conditions: [
        {type: Old, status: 'False', message: all well, tries: 0, done: false, observedGeneration: 1},
        {type: New, status: 'True', message: fine, tries: 1, done: true, observedGeneration: 2}]}";
    let (all, top) = (
        "where object.status.conditions",
        "spec: {size: 1}, status: {phase: Up, observedGeneration: '1'}",
    );
    for (check, object, expected) in [
        ("status: {phase: Up}", top, "stale"),
        ("where object.status != {}", top, "stale"),
        ("spec: {size: 1} where has(object.status)", top, "stale"),
        ("spec: {size: 1}", top, "current"),
        ("status: {phase: Up}", "status: {phase: Up, observedGeneration: 3}", "current"),
        ("status: {phase: Up}", conditions, "current"),
        ("status: {conditions: [{type: Old}]}", conditions, "stale"),
        ("status: {conditions: [{type: New, status: 'True'}]}", conditions, "current"),
        (&format!("{all}.exists(c, c.type == 'New' && c.status == 'True')"), conditions, "current"),
        (&format!("{all}.exists(c, c.type.startsWith('O'))"), conditions, "stale"),
        (&format!("{all}.size() == 2"), conditions, "stale"),
        (&format!("{all}.all(c, c.status != 'Unknown')"), conditions, "stale"),
        (&format!("{all}.all(c, c.type != 'Old' || c.status == 'False')"), conditions, "stale"),
        (&format!("{all}.all(c, !c.message.contains('error'))"), conditions, "stale"),
        (
            &format!("{all}.all(c, c.type != 'Old' || c.message.contains('well'))"),
            conditions,
            "stale",
        ),
        (&format!("{all}.all(c, c.type != 'Old' || c.tries < 1)"), conditions, "stale"),
        (&format!("{all}.all(c, c.type != 'Old' || !c.done)"), conditions, "stale"),
        (
            &format!("{all}.all(c, c.type != 'Old' || c.tries != object.spec.size)"),
            conditions,
            "stale",
        ),
        (
            &format!("{all}.all(c, c.type != 'Old' || c.done != has(object.spec))"),
            conditions,
            "stale",
        ),
        (
            &format!("{all}.all(c, c.type != 'Old' || c.status == 'True')"),
            &conditions.replace("False", "True"),
            "stale",
        ),
        (&format!("{all}.all(c, c.type != 'Gone')"), conditions, "current"),
        ("where objects[0].spec.size > 0", conditions, "current"),
        (
            "where objects.exists(o, o.status.conditions.exists(c, c.type == 'New'))",
            conditions,
            "current",
        ),
        ("where objects[0].status.conditions.exists(c, c.type == 'New')", conditions, "stale"),
    ] {
        assert_eq!(freshness(&judge(Goal::Some, "Old", check), object), expected, "{check}");
    }
    let past = |check| {
        freshness(
            &judge_in(Setting { tense: Tense::Past, ..setting() }, Goal::Some, "Old", check),
            top,
        )
    };
    assert_eq!(
        ["status: {phase: Up}", "spec: {size: 1}, status: {phase: Up}"].map(past),
        ["current", "stale"]
    );
}

#[test]
fn a_pass_that_may_not_show_what_was_meant_is_remarked() {
    let object = "metadata: {name: first, labels: {app: web}}, spec: {list: [1, 2], mode: Fast}";
    for (goal, check, remark) in [
        (
            Goal::None,
            "metadata: {name: frist}, spec: {}",
            "in a Old, `metadata.name` was never \"frist\", but it was \"first\"",
        ),
        (Goal::None, "metadata: {name: other}", ""),
        (Goal::None, "metadata: {name: other}, spec: {mode: Slow}", "there never was a Old other"),
        (Goal::None, "spec: {list: [2]}", "only matches whole"),
        (Goal::None, "spec: {list: [2], mode: Slow}", ""),
        (Goal::None, "spec: {list: [1, 2]}", ""),
        (Goal::Always, "where object.spec.mode != 'fast'", "but it was \"Fast\""),
        (Goal::Some, "spec: {mdoe: null}", "there was a `mode`"),
        (Goal::Some, "where 1 < 2", "uses neither"),
        (Goal::Some, "metadata: {name: frist} where size(objects) == 0", ""),
        (Goal::Some, "metadata: {name: other} where !objects.exists(o, has(o.spec))", ""),
    ] {
        let judge = judge(goal, "Old", check);
        assert!(judge.needs_review(), "{check}");
        let said = judge.review(&objects("Old", &[object])).concat();
        assert_says(&said, remark, check);
        assert!(said.matches("never").count() < 2, "{said}");
    }
    assert!(!judge(Goal::Some, "Old", GOOD).needs_review());
    let secret = objects("Secret", &["data: {k: YWJjZA==}, type: Opaque"]);
    for (check, remark) in
        [("data: {k: abcd}", "mind that `data` is in base64"), ("type: opaque", "\"Opaque\"")]
    {
        assert_says(&judge(Goal::None, "Secret", check).review(&secret).concat(), remark, check);
    }
}

#[test]
fn an_expectation_is_remarked_for_what_it_passed_on() {
    let unexplained = [("a".to_owned(), "7".to_owned())].into();
    let left = Setting {
        leftovers: Arc::new(Leftovers { unexplained, ..Leftovers::default() }),
        ..setting()
    };
    let any = judge_in(left, Goal::Some, "Old", "");
    for (version, remark) in [("7", "appeared while earlier rows ran"), ("8", "")] {
        let object = format!("metadata: {{resourceVersion: '{version}'}}");
        assert_says(&any.doubts(&objects("Old", &[&object])).concat(), remark, version);
    }
    for (check, remark) in
        [("where size(objects) == 0", ""), ("where !objects.exists(o, o.bad)", "there was no Old")]
    {
        assert_says(&judge(Goal::Some, "Old", check).doubts(&[]).concat(), remark, check);
    }
    for (check, status, remark) in [
        ("status: {v: 1}", "doneGeneration: '1'", "`status.doneGeneration` was behind"),
        ("status: {v: 1}", "doneGeneration: 2", ""),
        ("status: {v: 1}", "doneGeneration: 1, observedGeneration: 2", ""),
        ("spec: null", "doneGeneration: 1", ""),
    ] {
        let object = objects("Old", &[&format!("status: {{v: 1, {status}}}")]);
        assert_says(&judge(Goal::Some, "Old", check).doubts(&object).concat(), remark, status);
    }

    // What the server has rewritten in one object counts as a match for that one alone.
    let mut judge = Arc::unwrap_or_clone(judge(Goal::Some, "Old", "spec: {v: 1}"));
    let stored = objects("Old", &["spec: {v: 2}", "spec: {v: 2}"]);
    judge
        .rewrites
        .insert("a".into(), differences(&judge.pattern.body, &stored[0].0, judge.shape()));
    assert_eq!([0, 1].map(|index| judge.differences(&stored[index].0).len()), [0, 1]);
    assert_says(&judge.doubts(&stored[..1]).concat(), "did not store `spec.v` of Old a", "");
}

#[test]
fn only_a_test_that_any_object_breaks_is_of_use_with_none() {
    for (check, forbids) in [
        ("where size(objects) == 0", true),
        ("where size(objects) < 2", false),
        ("where !objects.exists(o, o == null || o.bad)", false),
        ("", false),
    ] {
        assert_eq!(judge(Goal::Always, "Old", check).forbids_any(), forbids, "{check}");
    }
}
