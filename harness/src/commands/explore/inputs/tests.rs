use serde_json::{Value, json};

use super::super::moments::OWN;
use super::{edits, plan, rename, symptoms};
use crate::matching::Schemas;

fn edits_of(spec: &Value, properties: &Value) -> Vec<String> {
    let spec_schema = json!({"type": "object", "required": ["size"], "properties": properties});
    let schema = json!({
        "x-kubernetes-group-version-kind": [{"group": "a", "version": "v1", "kind": "B"}],
        "required": ["spec"],
        "properties": {"spec": spec_schema, "status": {"type": "object"}},
    });
    let schemas: Schemas = serde_json::from_value(json!({"definitions": {"b": schema}})).unwrap();
    let object = json!({"metadata": {"name": "b"}, "spec": spec, "status": {"ready": true}});
    let edits = edits::of(&object, schemas.shape_of("a/v1", "B").unwrap());
    for edit in &edits {
        let mut edited = object.clone();
        edit.apply(&mut edited);
        assert_ne!(edited, object, "{edit}");
        let undo = plan::merge_patch(&edited, &object);
        json_patch::merge(&mut edited, &undo);
        assert_eq!(edited, object, "{edit}");
    }
    edits.iter().map(|edit| edit.to_string().replace("spec.", "")).collect()
}

#[test]
fn edits_stay_within_the_schema_and_can_be_undone() {
    let properties = json!({
        "size": {"type": "integer", "minimum": 0, "exclusiveMinimum": true, "maximum": 3},
        "a/b": {"type": "string", "minLength": 2, "maxLength": 50, "pattern": "^[a-z]+$"},
        "mode": {"type": "string", "enum": ["x", "y"], "default": "x"},
        "tls": {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}, "on": {"type": "boolean"}}},
    });
    let expected = [
        "no a/b",
        r#"a/b: "na""#,
        "50 characters in a/b",
        "size: 1",
        r#"mode: "y""#,
        r#"tls: {"id":1}"#,
        r#"tls: {"id":1,"on":true}"#,
    ];
    assert_eq!(edits_of(&json!({"size": 3, "a/b": "name"}), &properties), expected);
}

#[test]
fn no_edit_asks_for_a_great_many_of_anything() {
    let number = json!({"type": "integer", "maximum": 2_147_483_647});
    let properties = json!({"size": number, "webPort": {"type": "integer", "minimum": 1}});
    let expected = [
        "size: 0",
        "size: -1",
        "size: 2",
        "no webPort",
        "webPort: 1",
        "webPort: 65535",
        "webPort: 81",
    ];
    assert_eq!(edits_of(&json!({"size": 1, "webPort": 80}), &properties), expected);
}

#[test]
fn a_new_name_reaches_the_mentions_of_the_old_one_and_nothing_else() {
    let object = |name: &str| {
        json!({
            "apiVersion": "data/v1",
            "metadata": {"name": name, "labels": {format!("of-{OWN}-{name}"): "yes"}},
            "data": [format!("{name}-fuse"), format!("/mnt/{name}"), "database", "data.example.com"],
        })
    };
    assert_eq!(rename::renamed(&object("data"), "data", "other"), object("other"));
}

#[test]
fn a_panic_is_known_by_the_first_place_in_the_systems_own_code() {
    let place =
        |log: &str| symptoms::place_of_panic(&Vec::from_iter(log.lines().map(String::from)));
    let trace = "runtime/panic.go:860 +0x13a\n\tsigs.k8s.io/controller-runtime@v0.19.0/pkg/controller.go:105\n\texample.com/op/runtime.go:42 +0x1";
    let structured = json!({"caller": "main.go:7", "msg": "Observed a panic", "stacktrace": trace});
    for log in [format!("I0101 main.go:7] up\npanic: nil map\n\t{trace}"), structured.to_string()] {
        assert_eq!(place(&log).unwrap(), "a panic at example.com/op/runtime.go:42", "{log}");
    }
    assert_eq!(place("I0101 main.go:7] do not panic: all is well"), None);
}
