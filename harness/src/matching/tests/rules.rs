//! What a schema adds to matching, and what it rules out.

use serde_json::json;

use super::{assert_says, shape, yaml};
use crate::matching::{Difference, as_stored, differences, names};

#[test]
fn a_value_matches_as_the_server_stores_it() {
    let default = "{key: node.kubernetes.io/not-ready, tolerationSeconds: 300}";
    let (extended, other) =
        (format!("[{{key: a}}, {default}]"), "{key: b, tolerationSeconds: 300}");
    for (kind, pattern, object, paths) in [
        ("Pod", "spec: {nodeName: '', hostNetwork: false}", "spec: {}", ""),
        ("Pod", "spec: {nodeName: ''}", "{}", "spec.nodeName"),
        (
            "Pod",
            "spec: {nodeName: a, hostNetwork: true}",
            "spec: {}",
            "spec.hostNetwork spec.nodeName",
        ),
        (
            "Pod",
            "spec: {automount: false, priority: 0}",
            "spec: {}",
            "spec.automount spec.priority",
        ),
        (
            "Pod",
            "spec: {claim: {storageClassName: '', volumeName: ''}}",
            "spec: {claim: {}}",
            "spec.claim.storageClassName",
        ),
        ("Widget", "spec: {note: ''}", "spec: {}", "spec.note"),
        (
            "Widget",
            "status: {failed: 0, conditions: [{done: false}]}",
            "status: {conditions: [{}]}",
            "",
        ),
        ("Widget", "status: {failed: 0}", "{}", "status.failed"),
        ("Widget", "spec: {size: 2.0, level: 1}", "spec: {size: 2, level: 1.0}", ""),
        (
            "Widget",
            "spec: {size: 9007199254740993, level: 2.5}",
            "spec: {size: 9007199254740992, level: 1}",
            "spec.level spec.size",
        ),
        (
            "Widget",
            "spec: {quota: 1.5Gi, port: 1000, unit: 1024Mi}",
            "spec: {quota: 1536Mi, port: 1k, unit: 1Gi}",
            "spec.port spec.unit",
        ),
        (
            "Pod",
            "spec: {overhead: {a.b: 0.5, c: 1}}",
            "spec: {overhead: {a.b: 500m, c: '2'}}",
            "spec.overhead.c",
        ),
        (
            "Pod",
            "status: {startTime: '2030-01-01T02:00:00+02:00'}",
            "status: {startTime: '2030-01-01T00:00:00Z'}",
            "",
        ),
        (
            "Pod",
            "status: {startTime: '2030-01-01T02:00:00Z'}",
            "status: {startTime: '2030-01-01T00:00:00Z'}",
            "status.startTime",
        ),
        (
            "Secret",
            "data: {a: \"YW\\nJj\", b.c: YWJk}",
            "data: {a: YWJj, b.c: YWJj}",
            "data[\"b.c\"]",
        ),
        (
            "Pod",
            "spec: {tolerations: [{key: a}]}",
            &format!("spec: {{tolerations: {extended}}}"),
            "",
        ),
        (
            "Pod",
            "spec: {others: [{key: a}]}",
            &format!("spec: {{others: {extended}}}"),
            "spec.others",
        ),
        (
            "Pod",
            "spec: {tolerations: []}",
            &format!("spec: {{tolerations: [{other}]}}"),
            "spec.tolerations",
        ),
        (
            "Pod",
            "spec: {tolerations: []}",
            "spec: {tolerations: [{key: node.kubernetes.io/not-ready}]}",
            "spec.tolerations",
        ),
        (
            "Pod",
            "spec: {gates: [{name: b}, {name: ''}, {name: c}]}",
            "spec: {gates: [{}, {name: a}, {name: b}]}",
            "spec.gates[name=].name spec.gates[name=c]",
        ),
        (
            "Widget",
            "spec: {slots: [{id: 2, v: 1}, {id: 3}]}",
            "spec: {slots: [{id: 1, v: 1}, {id: 2}]}",
            "spec.slots[id=2].v spec.slots[id=3]",
        ),
        ("Widget", "spec: {slots: []}", "spec: {slots: [{id: 1}]}", "spec.slots"),
        ("Widget", "spec: {free: {}}", "spec: {free: {a: 1}}", ""),
        ("Old", "{a: {b: 1}, c: {}}", "{a: 1, c: 1}", "a c"),
    ] {
        let found = differences(&yaml(pattern), &yaml(object), shape(kind));
        assert_eq!(
            Vec::from_iter(found.into_iter().map(|it| it.path)).join(" "),
            paths,
            "{pattern}"
        );
    }
}

#[test]
fn a_pattern_that_the_schema_rules_out_is_refused() {
    for (kind, pattern, cause) in [
        ("Pod", "spec: {nodName: a}", "no field `spec.nodName`; did you mean `nodeName`"),
        ("Pod", "spec: {nodName: ''}", "no field"),
        ("Pod", "spce: {}", "did you mean `spec`"),
        ("Pod", "status: {conditions: [{typ: a}]}", "`status.conditions[].typ`"),
        ("Pod", "status: {phase: failed}", "did you mean `Failed`"),
        ("Pod", "status: {conditions: [{status: Yes please}]}", "only \"True\""),
        ("Pod", "status: {phase: '', status: any, startTime: '2030-01-01T00:00:00Z'}", ""),
        ("Pod", "status: {startTime: today}", "is a time"),
        ("Pod", "metadata: {selfLink: /a}", "never returns"),
        ("Pod", "metadata: {selfLink: ''}", ""),
        ("Pod", "spec: {nodeName: 1}", "needs quotes"),
        ("Pod", "spec: {priority: a}", "has type integer, not string"),
        ("Pod", "spec: {args: {}}", "has type array, not object"),
        ("Pod", "spec: {priority: 1.5}", "is an integer, so"),
        ("Pod", "spec: {port: true}", "an integer or a string"),
        (
            "Pod",
            "spec: {port: 80, raw: {any: [1]}, priority: null, others: [{any: 1}], overhead: {a: 1.5}}",
            "",
        ),
        ("Pod", "spec: {raw: [1]}", ""),
        ("Pod", "spec: {overhead: {a: 1GB}}", "is a quantity"),
        ("Secret", "data: {a: '!'}", "is base64"),
        ("Secret", "data: {a: YWJj}", ""),
        ("Secret", "stringData: {a: b}", "test `data`"),
        ("Widget", "spec: {size: 10}", "between 1 and 9"),
        ("Widget", "spec: {size: -1}", "between 1 and 9"),
        (
            "Widget",
            "spec: {size: 1, owner: ab, level: 1.0, zones: [a, b], port: a, free: {a: [1]}}",
            "",
        ),
        ("Widget", "spec: {size: 9, owner: abcd, level: 2.5, port: 1}", ""),
        ("Widget", "spec: {level: 2}", "only 1, 2.5"),
        ("Widget", "spec: {owner: a}", "at least 2"),
        ("Widget", "spec: {owner: abcde}", "at most 4"),
        ("Widget", "spec: {owner: AB}", "always matches"),
        ("Widget", "spec: {zones: [a, b, c]}", "at most 2 element"),
        ("Widget", "spec: {port: []}", "an integer or a string"),
        ("Old", "any: thing", ""),
    ] {
        let said = shape(kind).check(&yaml(pattern), "").err().map(|flaw| flaw.message);
        assert_says(&said.unwrap_or_default(), cause, pattern);
    }
}

#[test]
fn a_manifest_is_read_as_it_will_be_stored() {
    for (kind, manifest, stored) in [
        ("Secret", "data: {a: x, b: z}, stringData: {a: abc, c: 1}", "data: {a: YWJj, b: z, c: 1}"),
        ("Secret", "data: null, stringData: {a: abc}", "data: {a: YWJj}"),
        ("Secret", "stringData: null", ""),
        ("Secret", "data: 1, stringData: {a: b}", "data: 1, stringData: {a: b}"),
        ("Pod", "stringData: {a: b}", "stringData: {a: b}"),
        ("Pod", "metadata: {creationTimestamp: null, uid: null}", "metadata: {uid: null}"),
        ("Pod", "metadata: {creationTimestamp: a}", "metadata: {creationTimestamp: a}"),
    ] {
        let whole = |fields| yaml(&format!("{{apiVersion: v1, kind: {kind}, {fields}}}"));
        let mut manifest = whole(manifest);
        as_stored(&mut manifest);
        assert_eq!(manifest, whole(stored));
    }
}

#[test]
fn a_rewrite_is_told_by_what_it_loses_and_who_can_have_made_it() {
    for (path, expected, actual, partial_own_loses) in [
        ("a", json!([1]), json!([2, 1]), [true, false, false]),
        ("a", json!([3]), json!([2, 1]), [false, false, true]),
        ("a", json!([]), json!([1]), [false, false, false]),
        ("a", json!({}), json!(null), [false, true, false]),
        ("a", json!({}), json!(1), [false, false, false]),
        ("a", json!(""), json!("default"), [false, false, false]),
        ("a", json!("b"), json!(null), [false, false, true]),
        ("metadata.managedFields[0].time", json!("a"), json!("b"), [false, true, false]),
        ("metadata.name", json!("a"), json!("b"), [false, false, true]),
    ] {
        let it = Difference { path: path.into(), expected, actual };
        assert_eq!(
            [it.is_partial_list(), it.is_servers_own(), it.loses_value()],
            partial_own_loses,
            "{it:?}"
        );
    }
}

#[test]
fn names_follow_the_rules_of_their_kind() {
    let rbac = "rbac.authorization.k8s.io";
    let long = |length| "a".repeat(length);
    for (group, kind, name, cause) in [
        ("", "Pod", "a-1.b", ""),
        ("", "Pod", &long(253), ""),
        ("", "Pod", &long(254), "at most 253"),
        ("", "Pod", "A", "lower-case"),
        ("", "Pod", "a_b", "lower-case"),
        ("", "Pod", "-a", "lower-case"),
        ("", "Pod", "a-", "lower-case"),
        ("", "Pod", "pod/a", "fields of their own"),
        ("", "Event", "A:b", ""),
        ("", "Service", "a", ""),
        ("", "Service", "a.b", "no dots"),
        ("", "Namespace", &long(63), ""),
        ("", "Namespace", &long(64), "at most 63"),
        ("", "Namespace", "$A", "${{ namespace }}"),
        (rbac, "Role", "system:A", ""),
        (rbac, "Role", "a*", "wildcards"),
        (rbac, "Role", "{a}", "a template is"),
        (rbac, "Role", "a ", "space"),
    ] {
        assert_says(
            &names::check_name_of(group, kind, name).err().unwrap_or_default(),
            cause,
            name,
        );
    }
    for (key, cause) in
        [("A.b/C_d", ""), ("a", ""), ("a_b/c", "key"), ("a/b/c", "key"), ("a:b", "with a space")]
    {
        assert_says(&names::check_key(key).err().unwrap_or_default(), cause, key);
    }
    for (value, cause) in
        [("", ""), (&long(63), ""), (&long(64), "at most 63"), ("$a", "a template is")]
    {
        assert_says(&names::check_label_value(value).err().unwrap_or_default(), cause, value);
    }
}
