use serde_json::json;

use super::Pattern;
use crate::api::Object;
use crate::expr::Scope;
use crate::format::files::Files;
use crate::format::reader::Reader;
use crate::matching::tests::{assert_says, node, yaml};

fn scope() -> Scope {
    Scope::default().with("namespace", &json!("own"))
}

/// Reads a pattern before a run, when `later` has no value yet.
fn read(fields: &str) -> Result<Pattern, String> {
    let fields = fields.replace("POD", "apiVersion: v1, kind: Pod");
    let step = node(&format!("it: {{{}}}", fields.replace("LATER", "'${{ later }}'")));
    let mut scope = scope();
    scope.declare("later");
    let reader = Reader { node: &step, scope: &scope, files: &Files::default() };
    Ok(Pattern::all_under("it", &reader).map_err(|error| error.message)?.remove(0))
}

#[test]
fn a_pattern_is_parted_into_what_selects_and_what_must_match() {
    for (fields, namespace, selector, body) in [
        ("metadata: null", Some("own"), "Pod", "{}"),
        ("metadata: {name: a, namespace: ''}, spec: {}", Some("own"), "Pod a", "{spec: {}}"),
        ("metadata: {namespace: b, labels: {}}, spec: null", Some("b"), "Pod", "{spec: null}"),
        ("metadata: {namespace: '*', uid: u}", None, "Pod", "{metadata: {uid: u}}"),
        ("metadata: {namespace: LATER, name: LATER}", None, "Pod ${{ later }}", "{}"),
        (
            "metadata: {labels: {a: b, c.d/e: LATER}}",
            Some("own"),
            "Pod labelled a=b,c.d/e=${{ later }}",
            "{}",
        ),
        (
            "metadata: {labels: {a: b, c: null}}",
            Some("own"),
            "Pod labelled a=b",
            "{metadata: {labels: {c: null}}}",
        ),
        ("metadata: LATER", Some("own"), "Pod", "{metadata: '${{ later }}'}"),
        ("metadata: {labels: LATER}", Some("own"), "Pod", "{metadata: {labels: '${{ later }}'}}"),
    ] {
        let pattern = read(&format!("POD, {fields}")).unwrap();
        assert_eq!(pattern.selector.source.namespace.as_deref(), namespace, "{fields}");
        assert_eq!((&*pattern.selector.to_string(), &pattern.body), (selector, &yaml(body)));
        assert_eq!(pattern.has_body(), body != "{}", "{fields}");
    }
}

#[test]
fn what_could_select_nothing_is_refused() {
    for (fields, cause) in [
        ("apiVersion: v1, kind: ''", "has no `kind`"),
        ("apiVersion: v1, kind: LATER", "must be known"),
        ("apiVersion: LATER, kind: Pod", "must be known"),
        ("POD, metadata: a", "map"),
        ("POD, metadata: {labels: a}", "map"),
        ("POD, metadata: {name: ''}", "the name is empty"),
        ("POD, metadata: {name: null}", "`name` has no value"),
        ("POD, metadata: {name: 1}", "put its value in quotes"),
        ("POD, metadata: {name: 'a*'}", "no wildcards"),
        ("POD, metadata: {namespace: A}", "no namespace can have"),
        ("POD, metadata: {labels: {'': a}}", "no object can have the label"),
        ("POD, metadata: {labels: {'a,b': c}}", "no object can have the label"),
        ("POD, metadata: {labels: {a: 'b,c'}}", "no object can have the label"),
        ("POD, metadata: {labels: {a: -b}}", "no label can have"),
        ("POD, metadata: {labels: {-a: null}}", "can have the key"),
        ("POD, spec: {a: '{{ namespace }}'}", "as it stands"),
        ("POD, metadata: {labels: {a: '', LATER: b}}", ""),
    ] {
        assert_says(&read(fields).err().unwrap_or_default(), cause, fields);
    }
}

#[test]
fn a_selector_needs_the_name_the_namespace_and_each_label() {
    let selector = read("POD, metadata: {name: a, labels: {k: v, l: w}}").unwrap().selector;
    for (metadata, is_selected) in [
        ("name: a, namespace: own, labels: {k: v, l: w, m: x}", true),
        ("name: a, labels: {k: v, l: w}", true),
        ("name: b, namespace: own, labels: {k: v, l: w}", false),
        ("name: a, namespace: other, labels: {k: v, l: w}", false),
        ("name: a, namespace: own, labels: {k: v, l: x}", false),
    ] {
        let object = Object(yaml(&format!("metadata: {{{metadata}}}")));
        assert_eq!(selector.selects(&object), is_selected, "{metadata}");
    }
}

#[test]
fn a_pattern_with_no_namespace_is_placed_in_that_of_the_row() {
    let placed = |namespace| {
        let pattern =
            read(&format!("apiVersion: a.b/v1, kind: C, metadata: {{namespace: {namespace}}}"));
        let placed = pattern.unwrap().placed(&scope());
        assert!(!placed.scope.is_partial() && placed.selector.source.group() == "a.b");
        placed.selector.source.namespace.unwrap()
    };
    assert_eq!(["LATER", "other"].map(placed), ["own", "other"]);
}
