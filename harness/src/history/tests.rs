//! What a check sees when the changes of a watch are replayed, with no API server.

use std::sync::Arc;

use futures::FutureExt;
use serde_json::json;

use super::cursor::{Advance, Cursor, Objects, key};
use super::log::{Change, Log, Snapshot};
use super::{Revision, poll, selecting};
use crate::api::{Collection, Object, Request, Selector};

/// Makes an object from `NAMESPACE/NAME` or `NAME`, with the label `app`.
fn object(id: &str, revision: u128, app: &str) -> Arc<Object> {
    let (namespace, name) = id.split_once('/').map_or((None, id), |(a, b)| (Some(a), b));
    Arc::new(Object(json!({"metadata": {
        "namespace": namespace,
        "name": name,
        "resourceVersion": revision.to_string(),
        "labels": {"app": app},
    }})))
}

fn put(log: &Log, id: &str, revision: u128, app: &str) {
    log.add(Revision(revision), &Change::Put(object(id, revision, app)));
}

fn delete(log: &Log, id: &str, revision: u128, app: &str) {
    log.add(Revision(revision), &Change::Gone(object(id, revision, app)));
}

/// Selects the objects that are labelled `app=web`.
fn web() -> Selector {
    Selector {
        source: Collection { api_version: "v1".into(), kind: "Pod".into(), namespace: None },
        name: None,
        labels: [("app".into(), "web".into())].into(),
    }
}

fn from_nothing(log: &Log, selector: &Selector) -> Cursor {
    Cursor::at(&Snapshot::default(), log, selector)
}

fn show(object: &Object) -> String {
    let namespace = object.namespace().map(|it| format!("{it}/")).unwrap_or_default();
    format!("{namespace}{}@{}", object.name(), object.resource_version())
}

fn selected(cursor: &Cursor) -> String {
    Vec::from_iter(cursor.objects.values().map(|it| show(it))).join(" ")
}

/// Moves to the end of the log. Each line is `REVISION: WHAT HAPPENED [SELECTED OBJECTS]`.
fn replay(cursor: &mut Cursor, log: &Log) -> Vec<String> {
    let step = || {
        let what = match cursor.advance(log)? {
            Advance::Put(object) => format!("put {}", show(&object)),
            Advance::Left(object) => format!("left {}", show(&object)),
            Advance::Gap => "gap".to_owned(),
        };
        Some(format!("{}: {what} [{}]", cursor.revision, selected(cursor)))
    };
    std::iter::from_fn(step).collect()
}

#[test]
fn every_revision_is_seen_even_of_an_object_that_came_and_went() {
    let log = Log::new(None);
    put(&log, "a", 1, "web");
    put(&log, "b", 2, "web");
    put(&log, "a", 3, "web");
    delete(&log, "b", 4, "web");
    delete(&log, "a", 5, "web");
    put(&log, "a", 6, "web");
    assert_eq!(
        replay(&mut from_nothing(&log, &web()), &log),
        [
            "1: put a@1 [a@1]",
            "2: put b@2 [a@1 b@2]",
            "3: put a@3 [a@3 b@2]",
            "4: left b@4 [a@3]",
            "5: left a@5 []",
            "6: put a@6 [a@6]",
        ]
    );
}

#[test]
fn an_object_leaves_and_returns_with_its_labels() {
    let log = Log::new(None);
    put(&log, "a", 1, "web");
    put(&log, "a", 2, "db");
    put(&log, "a", 3, "db");
    put(&log, "a", 4, "web");
    // One write can both change the labels and remove the last finalizer.
    delete(&log, "a", 5, "db");
    assert_eq!(
        replay(&mut from_nothing(&log, &web()), &log),
        ["1: put a@1 [a@1]", "2: left a@2 []", "4: put a@4 [a@4]", "5: left a@5 []"]
    );
}

#[test]
fn changes_to_other_objects_are_passed_without_moving_the_revision() {
    let log = Log::new(None);
    put(&log, "a", 1, "web");
    put(&log, "b", 2, "web");
    delete(&log, "b", 3, "web");
    let mut cursor = from_nothing(&log, &Selector { name: Some("a".into()), ..web() });
    assert_eq!(replay(&mut cursor, &log), ["1: put a@1 [a@1]"]);
    assert_eq!((cursor.revision, cursor.next), (Revision(1), 3));
}

#[test]
fn a_cursor_starts_with_the_selected_objects_of_its_snapshot() {
    let log = Log::new(None);
    put(&log, "old", 3, "web");
    delete(&log, "old", 4, "web");
    put(&log, "a", 5, "web");
    delete(&log, "b", 6, "web");
    let objects = vec![object("a", 5, "web"), object("b", 1, "web"), object("c", 2, "db")];
    let mut cursor = Cursor::at(&Snapshot { revision: Revision(5), objects }, &log, &web());
    assert_eq!((cursor.revision, selected(&cursor).as_str()), (Revision(5), "a@5 b@1"));
    assert_eq!(replay(&mut cursor, &log), ["6: left b@6 [a@5]"]);
}

#[test]
fn a_watch_that_lags_behind_the_snapshot_does_not_bring_back_the_past() {
    let log = Log::new(None);
    let snapshot = Snapshot { revision: Revision(10), objects: vec![object("a", 10, "web")] };
    let mut cursor = Cursor::at(&snapshot, &log, &web());
    delete(&log, "a", 7, "web");
    put(&log, "a", 8, "web");
    put(&log, "a", 10, "web");
    put(&log, "b", 11, "web");
    assert_eq!(replay(&mut cursor, &log), ["11: put b@11 [a@10 b@11]"]);
}

#[test]
fn a_gap_is_reported_whatever_the_selector_and_the_namespace() {
    let log = Log::new(Some("ours".into()));
    put(&log, "ours/a", 1, "db");
    log.add(Revision(5), &Change::Gap);
    put(&log, "ours/b", 6, "web");
    assert_eq!(
        replay(&mut from_nothing(&log, &web()), &log),
        ["5: gap []", "6: put ours/b@6 [ours/b@6]"]
    );
}

#[test]
fn only_a_snapshot_from_the_end_of_a_gap_or_later_makes_up_for_it() {
    let log = Log::new(None);
    log.add(Revision(5), &Change::Gap);
    let gaps_after = |revision| {
        let snapshot = Snapshot { revision: Revision(revision), objects: Vec::new() };
        replay(&mut Cursor::at(&snapshot, &log, &web()), &log).len()
    };
    assert_eq!([4, 5, 6].map(gaps_after), [1, 0, 0]);
}

#[test]
fn namespaces_are_kept_apart_by_the_log_the_selector_and_the_key() {
    let end = |logged: Option<&str>, wanted: Option<&str>| {
        let log = Log::new(logged.map(Into::into));
        put(&log, "x/a", 1, "web");
        put(&log, "y/a", 2, "web");
        put(&log, "z/a", 3, "web");
        delete(&log, "z/a", 4, "web");
        let mut selector = web();
        selector.source.namespace = wanted.map(Into::into);
        let mut cursor = from_nothing(&log, &selector);
        replay(&mut cursor, &log);
        selected(&cursor)
    };
    assert_eq!(end(None, None), "x/a@1 y/a@2");
    assert_eq!(end(Some("x"), None), "x/a@1");
    assert_eq!(end(None, Some("y")), "y/a@2");
}

/// A check that follows a write starts to read at the revision of that write.
#[test]
fn reading_from_a_revision_includes_it_and_nothing_older() {
    let log = Log::new(None);
    for revision in [3, 5, 8] {
        put(&log, "a", revision, "web");
    }
    assert_eq!([0, 3, 4, 5, 8, 9].map(|it| log.first_at(Revision(it))), [0, 0, 1, 1, 2, 3]);
}

#[test]
fn a_cursor_at_the_end_is_woken_by_the_next_entry_and_resumes_there() {
    let log = Log::new(Some("ours".into()));
    put(&log, "ours/a", 1, "web");
    let mut cursor = from_nothing(&log, &web());
    replay(&mut cursor, &log);
    let mut arrival = Box::pin(log.arrival(cursor.next));
    put(&log, "theirs/a", 2, "web");
    assert_eq!((&mut arrival).now_or_never(), None);
    delete(&log, "ours/a", 3, "web");
    assert_eq!(arrival.now_or_never(), Some(()));
    assert_eq!(replay(&mut cursor, &log), ["3: left ours/a@3 []"]);
}

#[test]
fn revisions_are_ordered_as_numbers_and_other_versions_are_refused() {
    let [nine, ten] = ["9", "10"].map(|text| Revision::parse(text).unwrap());
    assert!(nine < ten);
    for text in ["", "-1", "1.5", "abc"] {
        assert!(Revision::parse(text).is_err(), "{text:?}");
    }
}

#[test]
fn polling_turns_the_difference_between_two_lists_into_changes() {
    let list = |all: [(&str, &str); 3]| -> Objects {
        all.map(|(name, app)| object(name, 0, app)).map(|it| (key(&it), it)).into()
    };
    // The objects of a kind with no watch often have no revisions, so their content is compared.
    let before = list([("changed", "web"), ("gone", "web"), ("same", "web")]);
    let after = list([("changed", "db"), ("new", "web"), ("same", "web")]);
    let changes = poll::changes(&before, &after).into_iter().map(|change| match change {
        Change::Put(it) => format!("put {} {}", it.name(), it.label("app").unwrap()),
        Change::Gone(it) => format!("gone {}", it.name()),
        Change::Gap => "gap".to_owned(),
    });
    assert_eq!(Vec::from_iter(changes), ["gone gone", "put changed db", "put new web"]);
}

#[test]
fn a_list_asks_for_the_labels_and_the_escaped_name_of_its_selector() {
    let list = || Request::get("/pods");
    assert_eq!(selecting(list(), None), list());
    let named = Selector { name: Some(r"a,b=c\d".into()), ..web() };
    assert_eq!(
        selecting(list(), Some(&named)),
        list().with("fieldSelector", r"metadata.name=a\,b\=c\\d").with("labelSelector", "app=web")
    );
}
