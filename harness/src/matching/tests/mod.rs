mod rules;
mod slips;

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::{Quantity, Schemas, Shape, differences};
use crate::yaml::{Node, Repeats};

pub(crate) static SCHEMAS: LazyLock<Arc<Schemas>> =
    LazyLock::new(|| serde_json::from_value(yaml(include_str!("schemas.yaml"))).unwrap());

pub(crate) fn node(text: &str) -> Node {
    crate::yaml::parse(text, "c.yaml".as_ref(), Repeats::LastWins).unwrap().remove(0)
}

pub(crate) fn yaml(text: &str) -> Value {
    node(text).to_json()
}

pub(crate) fn api_version(kind: &str) -> &'static str {
    match kind {
        "Pod" | "Secret" | "Service" | "Namespace" => "v1",
        "Deployment" => "apps/v1",
        "Job" => "batch/v1",
        _ => "test/v1",
    }
}

pub(crate) fn shape(kind: &str) -> Shape<'static> {
    SCHEMAS.shape_of(api_version(kind), kind).unwrap_or(Shape::unknown())
}

/// Asserts that `said` holds `wanted`, and is empty only if that is.
#[track_caller]
pub(crate) fn assert_says(said: &str, wanted: &str, about: &str) {
    assert!(said.contains(wanted) && said.is_empty() == wanted.is_empty(), "{about}: {said:?}");
}

fn paths(pattern: Value, object: Value) -> Vec<String> {
    differences(&pattern, &object, Shape::unknown()).into_iter().map(|it| it.path).collect()
}

#[test]
fn null_and_empty_mean_absent() {
    let absent = json!({"status": {"phase": null, "list": []}});
    assert!(paths(absent.clone(), json!({})).is_empty());
    assert_eq!(
        paths(absent, json!({"status": {"phase": "", "list": [1]}})),
        ["status.list", "status.phase"]
    );
    assert_eq!(paths(json!({"emptyDir": {}}), json!({})), ["emptyDir"]);
    assert_eq!(paths(json!({"status": {"n": 0}}), json!({"status": {}})), ["status.n"]);
}

#[test]
fn init_containers_keep_their_order_and_containers_need_not() {
    let [ab, ba] = [["a", "b"], ["b", "a"]].map(|names| names.map(|name| json!({"name": name})));
    assert!(paths(json!({"containers": ba}), json!({"containers": ab})).is_empty());
    assert_eq!(
        paths(json!({"initContainers": ba}), json!({"initContainers": ab})),
        ["initContainers[name=a]"]
    );
    let twice = json!({"initContainers": [{"name": "a"}, {"name": "a"}]});
    assert_eq!(paths(twice, json!({"initContainers": ab})), ["initContainers[name=a]"]);
}

#[test]
fn a_whole_number_is_the_same_with_a_decimal_point() {
    assert_eq!(
        paths(json!({"a": 2.0, "b": 2, "c": 2.5}), json!({"a": 2, "b": 2.0, "c": 2})),
        ["c"]
    );
}

#[test]
fn only_amounts_match_by_value() {
    let object = json!({"limits": {"cpu": "1500m"}, "data": {"cpu": "1500m"}});
    assert_eq!(
        paths(json!({"limits": {"cpu": 1.5}, "data": {"cpu": "1.5"}}), object),
        ["data.cpu"]
    );
}

#[test]
fn quantities_are_exact() {
    let of = |text: &str| Quantity::of(&text.into());
    for (left, right) in [
        ("1.5Gi", "1536Mi"),
        ("1e3", "1k"),
        ("1E", "1E18"),
        (".1", "100m"),
        ("0.1n", "1n"),
        ("-1Ki", "-1024"),
    ] {
        assert_eq!(of(left).unwrap(), of(right).unwrap(), "{left}");
    }
    assert_ne!(of("9007199254740993"), of("9007199254740992"));
    for text in ["", "m", "1K", "1.2.3", "1e", "1e999", "1 m", "--1"] {
        assert_eq!(of(text), None, "{text}");
    }
}

fn tree(random: &mut fastrand::Rng, depth: usize) -> Value {
    match if depth == 0 { 0 } else { random.u8(..4) } {
        0 => random.u32(1..).into(),
        1 => (0..random.usize(1..4)).map(|_| tree(random, depth - 1)).collect(),
        2 => {
            json!({"env": (0..random.usize(1..4)).map(|name| json!({"name": format!("n{name}"), "v": tree(random, depth - 1)})).collect::<Value>()})
        }
        _ => (0..random.usize(1..4))
            .map(|key| (format!("k{key}"), tree(random, depth - 1)))
            .collect(),
    }
}

/// Drops fields and keyed elements, and shuffles the latter. The first of each stays.
fn subset(random: &mut fastrand::Rng, value: &Value, keyed: bool) -> Value {
    match value {
        Value::Object(fields) => {
            let kept: Vec<_> = fields
                .iter()
                .filter(|(key, _)| !key.starts_with('k') || *key == "k0" || random.bool())
                .collect();
            kept.into_iter()
                .map(|(key, value)| (key.clone(), subset(random, value, key == "env")))
                .collect()
        }
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(|item| subset(random, item, false)).collect();
            if keyed {
                random.shuffle(&mut items);
                items.truncate(random.usize(1..=items.len()));
            }
            items.into()
        }
        leaf => leaf.clone(),
    }
}

fn leaf<'a>(random: &mut fastrand::Rng, value: &'a mut Value) -> &'a mut Value {
    let mut children: Vec<&mut Value> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        leaf => return leaf,
    };
    let child = children.swap_remove(random.usize(..children.len()));
    leaf(random, child)
}

#[test]
fn every_subset_matches_and_no_changed_leaf_does() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let object = tree(&mut random, 4);
        let mut pattern = subset(&mut random, &object, false);
        assert_eq!(paths(pattern.clone(), object.clone()), [""; 0], "{pattern} in {object}");
        *leaf(&mut random, &mut pattern) = "changed".into();
        assert_eq!(paths(pattern.clone(), object.clone()).len(), 1, "{pattern} in {object}");
    }
}

#[test]
fn a_noisy_quantity_is_refused_or_is_a_number_that_scales_its_digits() {
    let pieces = ["9", "99999999999", "0", ".", "-", "+", "e", "E", "i", "m", "Ki", "é", " "];
    let mut read = 0;
    for text in crate::support::noise::texts(&pieces, 50_000) {
        let Some(value) = Quantity::of(&json!(text)).map(Quantity::to_f64) else { continue };
        let plain = text.parse::<f64>().ok().filter(|it| it.is_normal());
        assert!(plain.is_none_or(|it| (value / it - 1.0).abs() < 1e-9), "{text} gave {value}");
        read += 1;
    }
    assert!(read > 1000, "{read}");
}

#[test]
fn only_one_spelling_of_a_quantity_is_the_servers() {
    for text in ["0", "1", "-1", "1500m", "1000Mi", "1024k", "1e3"] {
        assert!(Quantity::is_canonical(text), "{text}");
    }
    for text in ["0m", "1000", "1000m", "1024Mi", "1.5", "1.5Gi", "m", "-0"] {
        assert!(!Quantity::is_canonical(text), "{text}");
    }
}

#[test]
fn kuttls_matching_takes_lists_whole_and_values_as_they_are() {
    let object = yaml("{a: [{b: 1, c: 2}, 3], d: null}");
    for (pattern, paths) in [
        ("{a: [{b: 1}, 3], d: null}", ""),
        ("{a: [{b: 2}, 3], e: null}", "a[0].b e"),
        ("{a: [{b: 1}]}", "a"),
    ] {
        let pattern = yaml(pattern);
        let found = super::literal_differences("", &pattern, Some(&object));
        assert_eq!(Vec::from_iter(found.into_iter().map(|it| it.0)).join(" "), paths);
    }
}
