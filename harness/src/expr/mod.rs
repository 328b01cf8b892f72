//! CEL expressions and the variables that they see, and the expressions of Chainsaw's tests.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use cel::common::ast::Expr;
use cel::{ExecutionError, IdedExpr};
use serde_json::Value;

use crate::support::error::{InputError, Position, suggest};

mod aggregate;
pub(crate) mod chainsaw;
mod cost;
mod functions;
mod incremental;
pub(crate) mod jmespath;
mod parse;
mod scope;
pub(crate) mod template;
#[cfg(test)]
mod tests;
mod tree;
mod usage;

use cost::Program;
pub(crate) use incremental::Incremental;
pub(crate) use parse::is_built_in;
pub(crate) use scope::Scope;
pub(crate) use usage::Usage;

/// The variable of a `where` that stands for one selected object.
const OBJECT: &str = "object";
/// The variable that stands for the list of all selected objects.
const OBJECTS: &str = "objects";

const MAX_LENGTH: usize = 16 << 10;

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
    program: Program,
    /// The test split into parts for [`Incremental`]. It is worked out on first use.
    split: OnceLock<aggregate::Split>,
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
        let parsed = Arc::new(Parsed {
            source: source.to_owned(),
            program: Program::new(&tree),
            split: OnceLock::new(),
            tree,
            variables,
        });
        known.insert(source.to_owned(), parsed.clone());
        Ok(Self { parsed, at: at.clone() })
    }

    pub fn at(&self) -> &Position {
        &self.at
    }

    pub fn source(&self) -> &str {
        &self.parsed.source
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.parsed.variables.contains(variable)
    }

    /// Refuses a variable that is neither in `scope` nor among `also`.
    pub fn check(&self, scope: &Scope, also: &[&str]) -> Result<(), InputError> {
        let is_known = |name: &str| scope.has(name) || also.contains(&name);
        match self.parsed.variables.iter().find(|name| !is_known(name)) {
            Some(name) => Err(self.at.error(format_args!(
                "unknown variable `{name}` in `{}`{}",
                self.source(),
                suggest(name, scope.names().chain(also.iter().copied()))
            ))),
            None => Ok(()),
        }
    }

    /// Evaluates the expression. Returns `None` if it uses a variable whose value is known only
    /// during a run.
    pub fn settle(&self, scope: &Scope) -> Result<Option<Value>, InputError> {
        self.check(scope, &[])?;
        if self.parsed.variables.iter().any(|name| scope.get(name).is_none()) {
            return Ok(None);
        }
        self.evaluate(scope).map(Some).map_err(|cause| self.at.error(cause))
    }

    /// Evaluates the expression as a condition. Any result but a boolean is an error.
    pub fn test(&self, scope: &Scope) -> Result<bool, String> {
        self.truth(self.parsed.program.run(scope))
    }

    fn truth(&self, result: Result<cel::Value, ExecutionError>) -> Result<bool, String> {
        match result.map_err(|error| self.explain(&error))? {
            cel::Value::Bool(truth) => Ok(truth),
            _ => Err(format!("`{}` gives neither true nor false", self.source())),
        }
    }

    fn evaluate(&self, scope: &Scope) -> Result<Value, String> {
        let value = self.parsed.program.run(scope).map_err(|error| self.explain(&error))?;
        value.json().map_err(|_| format!("`{}` gives a value that JSON cannot hold", self.source()))
    }

    fn explain(&self, error: &ExecutionError) -> String {
        match error {
            ExecutionError::NoSuchKey(key) => {
                format!("`{}`: there is no field `{key}`; test for it with has()", self.source())
            }
            error => format!("`{}`: {error}", self.source()),
        }
    }

    /// Shows the values on both sides of the first comparison that gives the whole expression its
    /// `result`.
    pub fn comparison(&self, scope: &Scope, result: bool) -> Option<String> {
        let mut tree = &self.parsed.tree;
        loop {
            let Expr::Call(call) = &tree.expr else { return None };
            let value = |side| Program::new(side).run(scope).ok()?.json().ok();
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
