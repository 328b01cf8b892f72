//! Evaluates a tree, borrowing from the data wherever it only selects.

use std::borrow::Cow::{self, Borrowed, Owned};

use serde_json::Value;

use super::ast::{Elements, Node, Operator};
use super::functions::{Arguments, Function};
use super::value::{bounded, float, slice, truthy};
use super::{Fault, Host, Outcome, soft};

const NULL: Cow<'static, Value> = Owned(Value::Null);

/// The variables of one `let`, and the scope around it.
pub(super) struct Scope<'s> {
    host: &'s dyn Host,
    variables: Vec<(&'s str, Cow<'s, Value>)>,
    outer: Option<&'s Scope<'s>>,
}

impl<'s> Scope<'s> {
    pub(super) fn new(host: &'s dyn Host) -> Self {
        Self { host, variables: Vec::new(), outer: None }
    }

    pub(super) fn eval<'a>(&'a self, node: &'a Node, data: &'a Value) -> Outcome<Cow<'a, Value>> {
        match node {
            Node::Current => Ok(Borrowed(data)),
            Node::Literal(value) => Ok(Borrowed(value)),
            Node::Variable(name) => self.variable(name),
            Node::Field(name) => Ok(data.get(name).map_or(NULL, Borrowed)),
            Node::Index(at) => Ok(index(data, *at).map_or(NULL, Borrowed)),
            Node::Path(left, right) | Node::Pipe(left, right) => match self.eval(left, data)? {
                left if left.is_null() && matches!(node, Node::Path(..)) => Ok(NULL),
                Borrowed(left) => self.eval(right, left),
                Owned(left) => self.owned(right, &left).map(Owned),
            },
            Node::Project(left, elements, right) => {
                self.project(left, elements, right, data).map(Owned)
            }
            Node::Or(left, right) | Node::And(left, right) => match self.eval(left, data)? {
                left if truthy(&left) == matches!(node, Node::Or(..)) => Ok(left),
                _ => self.eval(right, data),
            },
            Node::Not(inner) => self.eval(inner, data).map(|value| Owned((!truthy(&value)).into())),
            Node::Binary(operator, left, right) => {
                binary(*operator, &*self.eval(left, data)?, &*self.eval(right, data)?).map(Owned)
            }
            Node::List(items) => {
                let items = items.iter().map(|item| self.owned(item, data));
                items.collect::<Outcome>().and_then(bounded).map(Owned)
            }
            Node::Object(pairs) => {
                let pairs = pairs.iter().map(|(key, item)| Ok((key, self.owned(item, data)?)));
                pairs.collect::<Outcome>().and_then(bounded).map(Owned)
            }
            Node::Let(pairs, body) => self.bind(pairs, body, data).map(Owned),
            Node::Call(function, arguments, key) => {
                self.call(function, arguments, key.as_deref(), data).map(Owned)
            }
        }
    }

    fn owned(&self, node: &Node, data: &Value) -> Outcome {
        self.eval(node, data).map(Cow::into_owned)
    }

    fn variable(&self, name: &str) -> Outcome<Cow<'_, Value>> {
        match (self.variables.iter().rfind(|(bound, _)| *bound == name), self.outer) {
            (Some((_, value)), _) => Ok(Borrowed(value)),
            (None, Some(outer)) => outer.variable(name),
            (None, None) => Ok(Owned(self.host.binding(name)?)),
        }
    }

    fn bind(&self, pairs: &[(String, Node)], body: &Node, data: &Value) -> Outcome {
        let variables = pairs.iter().map(|(name, node)| Ok((&**name, self.eval(node, data)?)));
        let variables = variables.collect::<Outcome<_>>()?;
        Scope { host: self.host, variables, outer: Some(self) }.owned(body, data)
    }

    fn call(
        &self,
        function: &Function,
        nodes: &[Node],
        key: Option<&Node>,
        data: &Value,
    ) -> Outcome {
        let values = nodes.iter().map(|node| self.eval(node, data)).collect::<Outcome<_>>()?;
        let key = &|item: &Value| self.owned(key.unwrap_or(&Node::Current), item);
        function.call(&Arguments { values, key, host: self.host }).and_then(bounded)
    }

    fn project(&self, left: &Node, elements: &Elements, right: &Node, data: &Value) -> Outcome {
        let forgiving = !matches!(elements, Elements::List | Elements::Slice(_));
        let left = match self.eval(left, data) {
            Err(Fault::Soft(_)) if forgiving => return Ok(Value::Null),
            other => other?,
        };
        let items: Vec<&Value> = match (elements, &*left) {
            (Elements::List | Elements::Filtered(_), Value::Array(items)) => items.iter().collect(),
            (Elements::Values, Value::Object(fields)) => fields.values().collect(),
            (Elements::Flattened, Value::Array(items)) => items
                .iter()
                .flat_map(|item| item.as_array().map_or(std::slice::from_ref(item), Vec::as_slice))
                .collect(),
            (Elements::Slice(parts), Value::Array(items)) => {
                slice(items, *parts).ok_or_else(|| soft("the step of a slice cannot be 0"))?
            }
            // Go ignores whatever is projected from the slice of a string.
            (Elements::Slice(parts), Value::String(text)) => {
                let characters: Vec<char> = text.chars().collect();
                return Ok(slice(&characters, *parts).map(String::from_iter).into());
            }
            _ => return Ok(Value::Null),
        };
        let mut results = Vec::new();
        for item in items {
            if let Elements::Filtered(test) = elements
                && !truthy(&*self.eval(test, item)?)
            {
                continue;
            }
            results.extend(Some(self.owned(right, item)?).filter(|result| !result.is_null()));
        }
        bounded(results.into())
    }
}

fn index(data: &Value, at: i64) -> Option<&Value> {
    let items = data.as_array()?;
    items.get(usize::try_from(if at < 0 { at + items.len() as i64 } else { at }).ok()?)
}

fn binary(operator: Operator, left: &Value, right: &Value) -> Outcome {
    match (operator, left.as_f64().zip(right.as_f64())) {
        // As in Go, an integer never equals a float, though the two can be ordered.
        (Operator::Equal, _) => Ok((left == right).into()),
        (Operator::Unequal, _) => Ok((left != right).into()),
        (_, None) => Ok(Value::Null),
        (Operator::Less, Some((a, b))) => Ok((a < b).into()),
        (Operator::AtMost, Some((a, b))) => Ok((a <= b).into()),
        (Operator::Greater, Some((a, b))) => Ok((a > b).into()),
        (Operator::AtLeast, Some((a, b))) => Ok((a >= b).into()),
        (Operator::Plus, Some((a, b))) => float(a + b),
        (Operator::Minus, Some((a, b))) => float(a - b),
        (Operator::Times, Some((a, b))) => float(a * b),
        (Operator::Divide, Some((a, b))) => float(a / b),
        (Operator::FloorDivide, Some((a, b))) => float((a / b).floor()),
        (Operator::Remainder, Some((a, b))) => float(a % b),
    }
}
