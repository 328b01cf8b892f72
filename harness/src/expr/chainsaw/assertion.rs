//! Assertion trees. A key picks a field or computes a value, and what is below it judges that.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::program::{Program, unwrap};
use super::{Compiler, Evaluator};
use crate::expr::jmespath::{Error, Invalid};

/// A compiled assertion tree.
#[derive(Debug)]
pub(crate) struct Assertion(Tree);

#[derive(Debug)]
enum Tree {
    Literal(Value),
    Computed(Program),
    /// A list matches whole and in order.
    List(Vec<Tree>),
    Map(Vec<Branch>),
}

#[derive(Debug)]
struct Branch {
    /// The key as it is written.
    key: String,
    pick: Pick,
    /// Set by `~.`, which judges each item. It holds the name of the index, which may be empty.
    each: Option<String>,
    /// The name after `->`.
    binding: Option<String>,
    below: Tree,
}

#[derive(Debug)]
enum Pick {
    Field(String),
    Computed(Program),
}

/// What an assertion has found in one value.
#[derive(Debug, Default)]
pub(crate) struct Comparison {
    /// It is empty if the assertion holds.
    pub differences: Vec<Difference>,
    /// The path of each `~.` that had no item to judge.
    pub empty_loops: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Difference {
    pub path: String,
    pub expected: String,
    /// It is `None` if the field is absent.
    pub actual: Option<Value>,
}

/// The parts of a key, or of a text that is a value.
struct Written<'a> {
    each: Option<&'a str>,
    binding: Option<&'a str>,
    compiler: Option<Compiler>,
    statement: &'a str,
}

impl<'a> Written<'a> {
    fn of(text: &'a str, default: Compiler) -> Self {
        static EACH: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^~((?-u:\w)*)\.(.*)").expect("a constant"));
        static BINDING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(.*)\s*->\s*((?-u:\w)+)$").expect("a constant"));
        let each = EACH.captures(text).map(|it| it.extract::<2>().1);
        let text = each.map_or(text, |[_, rest]| rest);
        let binding = BINDING.captures(text).map(|it| it.extract::<2>().1);
        let (compiler, statement) = unwrap(binding.map_or(text, |[rest, _]| rest), default);
        let (each, binding) = (each.map(|[index, _]| index), binding.map(|[_, name]| name));
        Self { each, binding, compiler, statement }
    }
}

impl Assertion {
    pub fn compile(tree: &Value, compiler: Compiler) -> Result<Self, Invalid> {
        Tree::compile(tree, compiler).map(Self)
    }

    /// Compares `actual` with the tree. As in Chainsaw, a value of another type than the tree's is
    /// an error, and not a difference.
    pub fn compare(&self, actual: &Value, evaluator: Evaluator) -> Result<Comparison, Error> {
        let mut comparison = Comparison::default();
        self.0.compare("", actual, evaluator, &mut comparison)?;
        Ok(comparison)
    }

    /// Whether it may come to hold, or cease to, while its input stays the same.
    pub fn is_volatile(&self) -> bool {
        self.0.any(&Program::is_volatile)
    }

    /// Whether its result is the same for any input and any bindings.
    pub fn is_constant(&self) -> bool {
        let Tree::Map(branches) = &self.0 else { return false };
        branches.iter().all(|it| matches!(it.pick, Pick::Computed(_)))
            && !self.0.any(&|program| !program.is_constant())
    }
}

impl Tree {
    fn compile(tree: &Value, default: Compiler) -> Result<Self, Invalid> {
        let branch = |(key, below): (&String, &Value)| {
            let Written { each, binding, compiler, statement } = Written::of(key, default);
            Ok(Branch {
                key: key.clone(),
                pick: match compiler {
                    Some(compiler) => Pick::Computed(Program::compile(statement, compiler)?),
                    None => Pick::Field(statement.to_owned()),
                },
                each: each.map(str::to_owned),
                binding: binding.map(str::to_owned),
                below: Self::compile(below, default)?,
            })
        };
        match tree {
            Value::Object(fields) => {
                fields.iter().map(branch).collect::<Result<_, _>>().map(Self::Map)
            }
            Value::Array(items) => items
                .iter()
                .map(|it| Self::compile(it, default))
                .collect::<Result<_, _>>()
                .map(Self::List),
            Value::String(text) => match Written::of(text, default) {
                Written { each: None, binding: None, compiler, statement } => match compiler {
                    Some(compiler) => Program::compile(statement, compiler).map(Self::Computed),
                    None => Ok(Self::Literal(statement.into())),
                },
                _ => Err(Invalid::Wrong(format!(
                    "Chainsaw allows `~.` and `->` only in a key, and not in `{text:.200}`"
                ))),
            },
            scalar => Ok(Self::Literal(scalar.clone())),
        }
    }

    fn any(&self, test: &impl Fn(&Program) -> bool) -> bool {
        match self {
            Self::Literal(_) => false,
            Self::Computed(program) => test(program),
            Self::List(items) => items.iter().any(|it| it.any(test)),
            Self::Map(branches) => branches.iter().any(|it| {
                matches!(&it.pick, Pick::Computed(program) if test(program)) || it.below.any(test)
            }),
        }
    }

    fn compare(
        &self,
        path: &str,
        actual: &Value,
        evaluator: Evaluator,
        found: &mut Comparison,
    ) -> Result<(), Error> {
        let unlike = |expected: &Value| match matches(expected, actual) {
            Ok(is_match) => Ok((!is_match).then(|| expected.to_string())),
            Err(cause) => Err(at(path, cause)),
        };
        let expected = match (self, actual) {
            (Self::Literal(expected), _) => unlike(expected)?,
            (Self::Computed(program), _) => unlike(&program.run(actual, evaluator)?)?,
            (Self::List(trees), Value::Array(items)) if trees.len() == items.len() => {
                for (index, (tree, item)) in trees.iter().zip(items).enumerate() {
                    tree.compare(&format!("{path}[{index}]"), item, evaluator, found)?;
                }
                None
            }
            (Self::List(trees), Value::Array(_) | Value::Null) => {
                Some(format!("a list of {}", trees.len()))
            }
            (Self::List(_), _) => return Err(at(path, mistyped("a list", actual))),
            (Self::Map(branches), Value::Null) if branches.is_empty() => Some("a value".to_owned()),
            (Self::Map(branches), _) => {
                branches.iter().try_for_each(|it| it.compare(path, actual, evaluator, found))?;
                None
            }
        };
        let differs =
            |expected| Difference { path: path.to_owned(), expected, actual: Some(actual.clone()) };
        found.differences.extend(expected.map(differs));
        Ok(())
    }
}

impl Branch {
    fn compare(
        &self,
        above: &str,
        input: &Value,
        evaluator: Evaluator,
        found: &mut Comparison,
    ) -> Result<(), Error> {
        let path =
            if above.is_empty() { self.key.clone() } else { format!("{above}.{}", self.key) };
        let picked = match (&self.pick, input) {
            (Pick::Computed(program), _) => Some(Cow::Owned(program.run(input, evaluator)?)),
            (Pick::Field(name), Value::Object(_) | Value::Null) => {
                input.get(name).map(Cow::Borrowed)
            }
            (Pick::Field(_), _) => return Err(at(above, mistyped("a map", input))),
        };
        let Some(picked) = picked else {
            let expected = match &self.below {
                Tree::Literal(value) => value.to_string(),
                _ => "a value".to_owned(),
            };
            found.differences.push(Difference { path, expected, actual: None });
            return Ok(());
        };
        let mut bindings = evaluator.bindings.clone();
        if let Some(name) = &self.binding {
            bindings.set(name, Value::clone(&picked));
        }
        let Some(index_name) = &self.each else {
            let evaluator = Evaluator { bindings: &bindings, ..evaluator };
            return self.below.compare(&path, &picked, evaluator, found);
        };
        let items: Vec<(Value, &Value)> = match &*picked {
            Value::Array(items) => (0..).map(Value::from).zip(items).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, it)| (key.as_str().into(), it)).collect()
            }
            other => return Err(at(&path, mistyped("a list or a map", other))),
        };
        found.empty_loops.extend(items.is_empty().then(|| path.clone()));
        for (index, item) in items {
            let path = format!("{path}[{index}]");
            let evaluator = Evaluator { bindings: &bindings.with(index_name, index), ..evaluator };
            self.below.compare(&path, item, evaluator, found)?;
        }
        Ok(())
    }
}

/// Whether `actual` has all that a value has which holds no more expressions.
fn matches(expected: &Value, actual: &Value) -> Result<bool, String> {
    fn all(mut results: impl Iterator<Item = Result<bool, String>>) -> Result<bool, String> {
        results.find(|it| *it != Ok(true)).unwrap_or(Ok(true))
    }
    match (expected, actual) {
        (Value::Array(expected), Value::Array(actual)) if expected.len() != actual.len() => {
            Ok(false)
        }
        (Value::Array(expected), Value::Array(actual)) => {
            all(expected.iter().zip(actual).map(|(expected, it)| matches(expected, it)))
        }
        (Value::Object(expected), Value::Object(actual)) => all(expected
            .iter()
            .map(|(key, expected)| actual.get(key).map_or(Ok(false), |it| matches(expected, it)))),
        (Value::Number(expected), Value::Number(actual))
            if expected.is_f64() || actual.is_f64() =>
        {
            Ok(expected.as_f64() == actual.as_f64())
        }
        (Value::Null, _) | (Value::Bool(_) | Value::Number(_) | Value::String(_), Value::Null) => {
            Ok(expected == actual)
        }
        _ if type_of(expected) == type_of(actual) => Ok(expected == actual),
        _ => Err(mistyped(type_of(expected), actual)),
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

fn mistyped(expected: &str, actual: &Value) -> String {
    format!("{expected} cannot be compared with {}", type_of(actual))
}

fn at(path: &str, cause: String) -> Error {
    Error::Failed(format!("at `{path}`, {cause}"))
}
