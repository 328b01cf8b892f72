//! Tests what counts as a typo, and what as another name.

use super::{assert_says, shape, yaml};
use crate::matching::near::is_near;
use crate::matching::{Claim, Mention, Path, near_miss, nearly_contains};

#[test]
fn one_typo_is_near_and_a_sibling_is_not() {
    for (a, b) in [
        ("Ready", "ready"),
        ("a-b", "a_b"),
        ("web", "we"),
        ("we", "web"),
        ("redy", "ready"),
        ("raedy", "ready"),
        ("reedy", "ready"),
        ("pod1", "podl"),
        ("podl", "pod1"),
    ] {
        assert!(is_near(a, b), "{a} {b}");
    }
    for (a, b) in [
        ("pod-1", "pod-2"),
        ("pod1", "pod2"),
        ("pod", "pod1"),
        ("job-a", "job-b"),
        ("ready", "roody"),
        ("ready", "real"),
        ("-", "_"),
    ] {
        assert!(!is_near(a, b), "{a} {b}");
    }
}

#[test]
fn a_line_nearly_holds_a_text_with_one_typo() {
    let line = "error: Connection refused (pod 1)";
    for part in [
        "ERROR",
        "conection",
        "connnection",
        "xonnection",
        "connectiox",
        "refuesd",
        "connection-refused",
        "refusd",
    ] {
        assert!(nearly_contains(line, part), "{part}");
    }
    for (line, part) in [("refused", "refuseed"), ("refused", "xefused"), ("refused", "rxfused")] {
        assert!(nearly_contains(line, part), "{part}");
    }
    for part in ["", "errer", "connection reset", "refused pod 2"] {
        assert!(!nearly_contains(line, part), "{part}");
    }
}

#[test]
fn a_near_miss_says_what_there_was() {
    let object = yaml(
        "{metadata: {name: web-x7, generateName: web-, labels: {app: web}, annotations: {note: 'all is well'}},
        spec: {size: 3, text: '4', key: YWJj, list: [{type: Ready}], inner: {mode: a}, deep: {er: {far: 1}}, word: finished},
        limits: {memory: 1, example.com/gpu: 1, disk-1: 1},
        status: {message: 'error: no quota'}}",
    );
    for (pattern, remark) in [
        ("spec: {size: 3, list: [{type: Ready}], inner: {}, none: null}", ""),
        ("spec: {size: 4, list: [{type: Done}]}", ""),
        (
            "spec: {list: [{type: Redy}]}",
            "`spec.list[].type` was never \"Redy\", but it was \"Ready\"",
        ),
        ("spec: {sise: null}", "never was a `spec.sise`, but there was a `size` in its place"),
        ("limits: {mem: 1}", "there was a `memory` in its place"),
        ("limits: {gpu: 1}", "there was a `example.com/gpu` in its place"),
        ("limits: {me: 1, disk: 1, cpu: 1}", ""),
        ("spec: {list: {type: Ready}}", "a list in place of a map"),
        ("spec: {mode: a}", "there was a `spec.inner.mode`"),
        ("spec: {far: 1, name: a}", ""),
        ("spec: {size: '3'}", "but it was 3"),
        ("spec: {text: 4}", "but it was \"4\""),
        ("spec: {key: abc}", "but it was \"YWJj\""),
        ("status: {message: quota}", "but it was \"error: no quota\""),
        ("status: {message: quo}", ""),
        ("status: {message: other}", ""),
        ("spec: {word: finis}", ""),
        ("metadata: {annotations: {note: well}}", ""),
        ("metadata: {name: web}", "but it was \"web-x7\""),
        ("metadata: {name: db, namespace: web}", ""),
        ("spec: {word: 'a*'}", "no wildcard"),
        ("spec: {other: $A}", "no wildcard or template"),
        ("spec: {word: 'a {{ b }}'}", "no wildcard or template"),
        ("spec: {list: ['*']}", ""),
    ] {
        let mentions = Mention::in_pattern(&yaml(pattern), shape("Old"));
        let said: String = mentions.iter().filter_map(|it| near_miss(it, &[&object])).collect();
        assert_says(&said, remark, pattern);
    }
    for (part, remark) in [
        ("no quota", ""),
        ("No Quota", "never held \"No Quota\""),
        ("other", ""),
        ("no*", "never held"),
        ("x*", "no wildcard"),
    ] {
        let mention = Mention {
            path: Path::of_fields(&["status", "message"]),
            claim: Claim::Contains(part.into()),
        };
        assert_says(&near_miss(&mention, &[&object]).unwrap_or_default(), remark, part);
    }
}

#[test]
fn a_field_that_the_schema_declares_is_no_slip_for_its_neighbour() {
    let object = yaml("spec: {ports: 1}");
    let mentions = Mention::in_pattern(&yaml("spec: {port: 1}"), shape("Widget"));
    assert_eq!(near_miss(&mentions[0], &[&object]), None);
}

#[test]
fn an_empty_map_or_list_is_a_claim_of_its_own() {
    let mentions = Mention::in_pattern(&yaml("{a: {}, b: [], c: [1]}"), shape("Old"));
    assert_eq!(
        Vec::from_iter(mentions.into_iter().map(|it| it.claim)),
        [Claim::AnyMap, Claim::Presence, Claim::Equals(1.into())]
    );
}
