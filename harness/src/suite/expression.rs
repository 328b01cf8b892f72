//! CEL expressions and the variables that they see.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex};

use cel::common::ast::Expr;
use cel::objects::{Key, Map};
use cel::{Context, ExecutionError, IdedExpr};
use serde_json::Value;

use crate::error::{InputError, Position, suggest};

mod functions;
mod parse;

pub(crate) use parse::is_built_in;

const MAX_LENGTH: usize = 16 << 10;

/// Names and their values. A clone is cheap.
#[derive(Debug, Clone, Default)]
pub(crate) struct Scope(BTreeMap<String, Option<cel::Value>>);

impl Scope {
    pub fn set(&mut self, name: &str, value: &Value) {
        self.0.insert(name.to_owned(), Some(to_cel(value)));
    }

    /// Declares a name whose value only a run can give.
    pub fn declare(&mut self, name: &str) {
        self.0.insert(name.to_owned(), None);
    }

    pub fn with(&self, name: &str, value: &Value) -> Self {
        let mut scope = self.clone();
        scope.set(name, value);
        scope
    }

    /// Binds `name` to the list of these values.
    pub fn set_list<'a>(&mut self, name: &str, values: impl Iterator<Item = &'a Value>) {
        self.0.insert(
            name.to_owned(),
            Some(cel::Value::List(Arc::new(values.map(to_cel).collect()))),
        );
    }

    /// Takes over the names that the steps of a used file made.
    pub fn adopt(&mut self, mut inner: Scope) {
        inner.0.remove("args");
        self.0.extend(inner.0);
    }

    /// Whether some value is still to come.
    pub fn is_partial(&self) -> bool {
        self.0.values().any(Option::is_none)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        match self.0.get(name) {
            Some(Some(cel::Value::String(text))) => Some(text.to_string()),
            _ => None,
        }
    }
}

/// A parsed expression and the place where it was written.
#[derive(Debug, Clone)]
pub(crate) struct Expression {
    parsed: Arc<Parsed>,
    at: Position,
}

#[derive(Debug)]
struct Parsed {
    source: String,
    tree: IdedExpr,
    variables: BTreeSet<String>,
}

impl Expression {
    pub fn compile(source: &str, at: &Position) -> Result<Self, InputError> {
        // Parsing is slow, and every row of a table has the same expressions.
        static PARSED: LazyLock<Mutex<HashMap<String, Arc<Parsed>>>> =
            LazyLock::new(Mutex::default);
        if source.len() > MAX_LENGTH {
            return Err(at.error(format_args!(
                "this expression is longer than the limit of {} KiB",
                MAX_LENGTH >> 10
            )));
        }
        let mut known = PARSED.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(parsed) = known.get(source) {
            return Ok(Self { parsed: parsed.clone(), at: at.clone() });
        }
        let (tree, variables) = parse::parse(source).map_err(|cause| at.error(cause))?;
        let parsed = Arc::new(Parsed { source: source.to_owned(), tree, variables });
        known.insert(source.to_owned(), parsed.clone());
        Ok(Self { parsed, at: at.clone() })
    }

    pub fn source(&self) -> &str {
        &self.parsed.source
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.parsed.variables.contains(variable)
    }

    /// Refuses a variable that is neither in `scope` nor among `also`.
    pub fn check(&self, scope: &Scope, also: &[&str]) -> Result<(), InputError> {
        let known = || scope.0.keys().map(String::as_str).chain(also.iter().copied());
        match self.parsed.variables.iter().find(|name| !known().any(|known| known == *name)) {
            Some(name) => Err(self.at.error(format_args!(
                "unknown variable `{name}` in `{}`{}",
                self.source(),
                suggest(name, known())
            ))),
            None => Ok(()),
        }
    }

    /// The value, or `None` if it needs one that only a run can give.
    pub fn settle(&self, scope: &Scope) -> Result<Option<Value>, InputError> {
        self.check(scope, &[])?;
        if self.parsed.variables.iter().any(|name| matches!(scope.0.get(name), Some(None))) {
            return Ok(None);
        }
        self.evaluate(scope).map(Some).map_err(|cause| self.at.error(cause))
    }

    /// Whether it is true. Any result but a boolean is an error.
    pub fn test(&self, scope: &Scope) -> Result<bool, String> {
        self.evaluate(scope)?
            .as_bool()
            .ok_or_else(|| format!("`{}` gives neither true nor false", self.source()))
    }

    fn evaluate(&self, scope: &Scope) -> Result<Value, String> {
        let value = self.resolve(&self.parsed.tree, scope).map_err(|error| match error {
            ExecutionError::NoSuchKey(key) => {
                format!("`{}`: there is no field `{key}`; test for it with has()", self.source())
            }
            error => format!("`{}`: {error}", self.source()),
        })?;
        value.json().map_err(|_| format!("`{}` gives a value that JSON cannot hold", self.source()))
    }

    fn resolve(&self, tree: &IdedExpr, scope: &Scope) -> Result<cel::Value, ExecutionError> {
        let root: &Context = &functions::ROOT;
        let mut context = root.new_inner_scope();
        for name in &self.parsed.variables {
            if let Some(Some(value)) = scope.0.get(name) {
                context.add_variable_from_value(parse::spelling(name), value.clone());
            }
        }
        context.resolve(tree)
    }

    /// The two sides of the first comparison that gives the whole expression its `result`.
    pub fn comparison(&self, scope: &Scope, result: bool) -> Option<String> {
        let mut tree = &self.parsed.tree;
        loop {
            let Expr::Call(call) = &tree.expr else { return None };
            let value = |side| self.resolve(side, scope).ok()?.json().ok();
            match (call.func_name.trim_matches(['_', '@']), call.args.as_slice()) {
                ("&&" | "||", sides) => {
                    tree = sides.iter().find(|side| value(side) == Some(result.into()))?
                }
                (sign @ ("==" | "!=" | "<" | "<=" | ">" | ">=" | "in"), [left, right]) => {
                    return Some(format!("{} {sign} {}", value(left)?, value(right)?));
                }
                _ => return None,
            }
        }
    }
}

/// Whole numbers become `int`, as in Kubernetes' CEL; serde would make them `uint`.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => cel::Value::Bool(*value),
        Value::Number(number) => number.as_i64().map_or_else(
            || cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)),
            cel::Value::Int,
        ),
        Value::String(text) => cel::Value::String(Arc::new(text.clone())),
        Value::Array(items) => cel::Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Value::Object(fields) => cel::Value::Map(Map {
            map: Arc::new(
                fields
                    .iter()
                    .map(|(key, value)| (Key::String(Arc::new(key.clone())), to_cel(value)))
                    .collect(),
            ),
        }),
    }
}
