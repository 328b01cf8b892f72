use serde_json::{Value, json};

use crate::expr::Scope;
use crate::expr::template::fill;
use crate::support::error::Position;
use crate::support::noise;
use crate::yaml;
use crate::yaml::{Node, Repeats};

fn filled(template: Value, row: Value) -> Result<Value, String> {
    let scope = Scope::default().with("row", &row).with("namespace", &"ns".into());
    let node = Node::from_json(template, &Position::whole("t".as_ref()));
    fill(&node, &scope).map(|node| node.to_json()).map_err(|error| error.message)
}

#[test]
fn templates_keep_types_and_fill_keys() {
    let template = json!({"${{ row.key }}": ["${{ row.n + 1 }}", "n=${{ row.n }}", "${{ {'a': {'b': '}}'}} }}", "$${{ row }}"]});
    assert_eq!(
        filled(template, json!({"key": "k", "n": 1})),
        Ok(json!({"k": [2, "n=1", {"a": {"b": "}}"}}, "${{ row }}"]}))
    );
    assert!(
        filled(json!({"a": 1, "${{ 'a' }}": 2}), json!({})).unwrap_err().contains("has already")
    );
    assert!(
        filled(json!("x${{ row }}"), json!({})).unwrap_err().contains("cannot be part of a text")
    );
}

#[test]
fn namespace_is_a_variable_a_field_and_text() {
    let template = json!(
        "${{ [namespace, row.namespace, 'namespace', \"a'\" + namespace, row.?namespace.orValue('')] }}"
    );
    assert_eq!(
        filled(template, json!({"namespace": "field"})),
        Ok(json!(["ns", "field", "namespace", "a'ns", "field"]))
    );
}

#[test]
fn sums_of_quantities_are_exact() {
    let template = json!(
        "${{ [sum(row.map(it, quantity(it))) == quantity('300m'), sum([1, 2]), sum([]), sum([0.5]) <= 1] }}"
    );
    assert_eq!(filled(template, json!(["100m", "0.1", 0.1])), Ok(json!([true, 3, 0, true])));
}

#[test]
fn the_deepest_expression_fits_a_small_stack() {
    let nested =
        |levels| json!(format!("${{{{ {}1{} }}}}", "size([".repeat(levels), "])".repeat(levels)));
    assert_eq!(filled(nested(23), json!({})), Ok(json!(1)));
    assert!(filled(nested(24), json!({})).unwrap_err().contains("nested deeper"));
}

#[test]
fn any_text_that_a_template_gives_stays_text() {
    for text in noise::templates(2000) {
        assert_eq!(
            filled(json!(["${{ row }}", "<${{ row }}>"]), json!(text)),
            Ok(json!([text, format!("<{text}>")]))
        );
    }
}

#[test]
fn noise_gives_a_value_or_an_error_with_a_line() {
    let mut outcomes = [0; 2];
    for text in noise::templates(20_000) {
        let read = yaml::parse(&text, "t".as_ref(), Repeats::Refuse);
        let result = read.and_then(|documents| {
            documents.iter().try_for_each(|node| fill(node, &Scope::default()).map(drop))
        });
        assert!(
            result
                .as_ref()
                .err()
                .is_none_or(|error| error.at.as_ref().is_some_and(|at| at.line > 0)),
            "{text:?}"
        );
        outcomes[usize::from(result.is_ok())] += 1;
    }
    assert!(outcomes.iter().all(|count| *count > 1000), "{outcomes:?}");
}
