//! Shapes a probe so that a webhook's selectors and `matchConditions` let it through.
//!
//! The shaping is only a guess. Whether the webhook was called is decided by the API server's
//! evidence.

use std::collections::BTreeMap;

use cel::common::ast::{CallExpr, Expr, LiteralValue, operators};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde_json::{Value, json};

pub(super) type Labels = BTreeMap<String, String>;

pub(super) fn selects(selector: &LabelSelector, labels: &Labels) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels))
}

/// Builds labels that the selector selects. If no labels can satisfy it, neither do these.
pub(super) fn labels_for(selector: &LabelSelector) -> Labels {
    let mut labels = selector.match_labels.clone().unwrap_or_default();
    let requirements = || selector.match_expressions.iter().flatten();
    for wanted in requirements().filter(|r| matches!(r.operator.as_str(), "In" | "Exists")) {
        let on_key = LabelSelector {
            match_expressions: Some(
                requirements().filter(|r| r.key == wanted.key).cloned().collect(),
            ),
            match_labels: None,
        };
        let listed = requirements().flat_map(|r| r.values.iter().flatten()).map(String::as_str);
        let fits = |v: &&str| selects(&on_key, &[(wanted.key.clone(), (*v).to_owned())].into());
        if let Some(value) = ["true", "probe"].into_iter().chain(listed).find(fits) {
            labels.entry(wanted.key.clone()).or_insert_with(|| value.to_owned());
        }
    }
    labels
}

/// Gives the object the values that a condition asks for by `==`, `in`, `has`, `startsWith`,
/// `endsWith` and `contains`. Conditions that only rule things out need nothing.
pub(super) fn satisfy(condition: &str, object: &mut Value) {
    if let Ok(parsed) = cel::parser::Parser::new().enable_optional_syntax(true).parse(condition) {
        make_true(&parsed.expr, object);
    }
}

fn make_true(expr: &Expr, object: &mut Value) -> Option<()> {
    let call = match expr {
        Expr::Call(call) => call,
        Expr::Select(select) if select.test => {
            let path = path(expr)?;
            let is_text = path.len() == 3 && path[0] == "metadata";
            let field = field(object, &path).filter(|field| field.is_null())?;
            *field = if is_text { "probe".into() } else { json!({}) };
            return Some(());
        }
        _ => return set(object, &path(expr)?, true.into()),
    };
    let CallExpr { func_name, target, args } = call;
    let args: Vec<&Expr> = target.as_deref().into_iter().chain(args).map(|a| &a.expr).collect();
    let &[left, right] = args.as_slice() else { return None };
    match func_name.as_str() {
        operators::LOGICAL_AND => {
            // The right side goes first, so that in `has(a.b) && a.b == 1` the field gets its type
            // from the comparison.
            let right = make_true(right, object);
            make_true(left, object).or(right)
        }
        operators::LOGICAL_OR => make_true(left, object).or_else(|| make_true(right, object)),
        operators::EQUALS | operators::GREATER_EQUALS | operators::LESS_EQUALS => {
            match path(left) {
                Some(path) => set(object, &path, literal(right)?),
                None => set(object, &path(right)?, literal(left)?),
            }
        }
        operators::GREATER => {
            set(object, &path(left)?, literal(right)?.as_i64()?.checked_add(1)?.into())
        }
        operators::IN => match right {
            Expr::List(list) => set(object, &path(left)?, literal(&list.elements.first()?.expr)?),
            _ => {
                let mut path = path(right).filter(|path| path[0] == "metadata")?;
                path.push(literal(left)?.as_str()?.to_owned());
                *field(object, &path).filter(|field| field.is_null())? = "true".into();
                Some(())
            }
        },
        "startsWith" | "endsWith" | "contains" => {
            let part = literal(right)?.as_str()?.to_owned();
            let field = field(object, &path(left)?)?;
            let old = field.as_str().unwrap_or("probe");
            *field = match func_name.as_str() {
                "startsWith" => format!("{part}{old}"),
                "endsWith" => format!("{old}{part}"),
                _ => format!("{old}{part}x"),
            }
            .into();
            Some(())
        }
        _ => None,
    }
}

/// The path of the object's field that an expression reads.
fn path(expr: &Expr) -> Option<Vec<String>> {
    let (parent, key) = match expr {
        Expr::Select(select) => (&select.operand.expr, select.field.clone()),
        Expr::Call(call) => match (call.func_name.as_str(), call.args.as_slice()) {
            ("orValue", _) => return path(&call.target.as_ref()?.expr),
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [parent, key]) => {
                (&parent.expr, literal(&key.expr)?.as_str()?.to_owned())
            }
            _ => return None,
        },
        _ => return None,
    };
    let mut path = match parent {
        Expr::Ident(name) if name == "object" || name == "oldObject" => vec![],
        Expr::Ident(name) if name == "request" && (key == "name" || key == "namespace") => {
            vec!["metadata".to_owned()]
        }
        _ => path(parent)?,
    };
    path.push(key);
    Some(path)
}

fn literal(expr: &Expr) -> Option<Value> {
    match expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner().into()),
        Expr::Literal(LiteralValue::Int(number)) => Some((*number.inner()).into()),
        Expr::Literal(LiteralValue::Boolean(truth)) => Some((*truth.inner()).into()),
        _ => None,
    }
}

fn set(object: &mut Value, path: &[String], value: Value) -> Option<()> {
    *field(object, path)? = value;
    Some(())
}

/// The field at that path, which is added as `null` if it is missing.
fn field<'a>(object: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(object, |parent, key| {
        (parent.is_object() || parent.is_null()).then(|| &mut parent[key])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_meet_every_requirement() {
        let selector = serde_json::from_value(json!({
            "matchLabels": {"a": "1"},
            "matchExpressions": [
                {"key": "b", "operator": "In", "values": ["x", "y"]},
                {"key": "b", "operator": "NotIn", "values": ["x"]},
                {"key": "c", "operator": "Exists"},
                {"key": "c", "operator": "NotIn", "values": ["true"]},
                {"key": "d", "operator": "DoesNotExist"},
            ],
        }))
        .unwrap();
        assert!(!selects(&selector, &Labels::new()));
        assert!(selects(&selector, &labels_for(&selector)));
    }

    #[test]
    fn conditions_shape_the_object() {
        for (condition, expected) in [
            ("has(object.spec.size) && object.spec.size > 3", json!({"spec": {"size": 4}})),
            (
                "'a/b' in object.metadata.annotations",
                json!({"metadata": {"annotations": {"a/b": "true"}}}),
            ),
            ("object.metadata.labels['k'] == 'v'", json!({"metadata": {"labels": {"k": "v"}}})),
            ("request.namespace in ['x', 'y']", json!({"metadata": {"namespace": "x"}})),
            ("request.name.startsWith('db-')", json!({"metadata": {"name": "db-probe"}})),
            ("request.userInfo.username == 'a' || object.spec.on", json!({"spec": {"on": true}})),
            ("!('system:nodes' in request.userInfo.groups)", json!({})),
            ("object.?spec.?mode.orValue('') == 'a'", json!({"spec": {"mode": "a"}})),
            ("not CEL at all", json!({})),
        ] {
            let mut object = json!({});
            satisfy(condition, &mut object);
            assert_eq!(object, expected, "{condition}");
        }
    }
}
