//! One expression in parentheses, such as `(length(@))` or `(cel; object.size())`.

use std::path::Path;
use std::sync::LazyLock;

use cel::IdedExpr;
use regex::Regex;
use serde_json::Value;

use super::{Compiler, Evaluator};
use crate::expr::jmespath::{Error, Invalid, Query};
use crate::expr::{Expression, OBJECT, Scope, tree};
use crate::support::error::{InputError, Position};

/// The variable through which CEL reads bindings, as in `bindings.resolve("name")`.
const BINDINGS: &str = "bindings";

/// The functions of CEL that are the same here and in Chainsaw. Its other ones come from
/// Kubernetes' libraries.
const CEL_FUNCTIONS: &str = "bool bytes charAt contains double duration dyn endsWith format \
    getDate getDayOfMonth getDayOfWeek getDayOfYear getFullYear getHours getMilliseconds \
    getMinutes getMonth getSeconds hasValue indexOf int join lastIndexOf lowerAscii matches none \
    of ofNonZeroValue or orValue quote replace resolve reverse size split startsWith string \
    substring sum timestamp trim type uint upperAscii value";

#[derive(Debug)]
pub(super) enum Program {
    Jp(Query, String),
    Cel(Expression),
}

/// Returns the text without its parentheses or its escaping backslashes. If it is an expression,
/// also returns its language.
pub(super) fn unwrap(text: &str, default: Compiler) -> (Option<Compiler>, &str) {
    static WRAPPED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:\\(.+)\\|\((?:((?-u:\w)+);)?(.+)\))$").expect("a constant")
    });
    let Some(parts) = WRAPPED.captures(text) else { return (None, text) };
    let part = |index| parts.get(index).map(|it| it.as_str());
    let compiler = match part(2) {
        None | Some("default") => Some(default),
        Some("jp") => Some(Compiler::Jp),
        Some("cel") => Some(Compiler::Cel),
        Some(_) => None,
    };
    match part(3) {
        Some(statement) => (compiler, statement),
        None => (None, part(1).unwrap_or(text)),
    }
}

impl Program {
    pub fn compile(statement: &str, compiler: Compiler) -> Result<Self, Invalid> {
        match compiler {
            Compiler::Jp => match Query::parse(statement) {
                Ok(query) => Ok(Self::Jp(query, statement.to_owned())),
                Err(Invalid::Wrong(cause)) => Err(Invalid::Wrong(format!(
                    "`{statement:.200}` is not valid JMESPath: {cause}"
                ))),
                Err(unsupported) => Err(unsupported),
            },
            Compiler::Cel => {
                let wrong = |error: InputError| Invalid::Wrong(error.message);
                let expression = Expression::compile(statement, &Position::whole(Path::new("")))
                    .map_err(wrong)?;
                if let Some(name) = other_function(&expression.parsed.tree) {
                    return Err(Invalid::Unsupported(format!(
                        "the CEL function `{name}` is not supported"
                    )));
                }
                expression.check(&Scope::default(), &[OBJECT, BINDINGS]).map_err(wrong)?;
                Ok(Self::Cel(expression))
            }
        }
    }

    pub fn run(&self, input: &Value, evaluator: Evaluator) -> Result<Value, Error> {
        match self {
            Self::Jp(query, text) => query.search(input, &evaluator).map_err(|error| match error {
                Error::Failed(cause) => Error::Failed(format!("`{text:.200}`: {cause}")),
                pending => pending,
            }),
            Self::Cel(expression) => {
                let mut scope = Scope::default().with(OBJECT, input);
                if expression.uses(BINDINGS) {
                    let all = evaluator.bindings.0.iter();
                    let all = all.map(|(name, value)| (name.clone(), Value::clone(value)));
                    scope.set(BINDINGS, &all.collect());
                }
                expression.evaluate(&scope).map_err(Error::Failed)
            }
        }
    }

    /// Whether it may give another result for the same input and bindings.
    pub fn is_volatile(&self) -> bool {
        matches!(self, Self::Jp(query, _) if query.is_volatile())
    }

    /// Whether it reads nothing at all.
    pub fn is_constant(&self) -> bool {
        match self {
            Self::Jp(query, _) => query.is_constant(),
            Self::Cel(expression) => expression.parsed.variables.is_empty(),
        }
    }
}

/// Finds a call of a function that is not among the [`CEL_FUNCTIONS`]. Operators are calls too,
/// and their names do not start with a letter.
fn other_function(expression: &IdedExpr) -> Option<&str> {
    let is_other = |name: &&str| {
        name.starts_with(char::is_alphabetic)
            && !CEL_FUNCTIONS.split_whitespace().any(|known| known == *name)
    };
    let own = tree::as_call(expression).map(|(name, _)| name).filter(is_other);
    own.or_else(|| tree::parts(expression).into_iter().find_map(other_function))
}
