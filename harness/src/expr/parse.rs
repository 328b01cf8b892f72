//! Parses an expression, and finds the variables that it uses.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use cel::IdedExpr;
use regex::{Captures, Regex};

use super::{functions, tree};

/// The limit on nesting. Evaluation is recursive, and runs on threads with small stacks.
const MAX_DEPTH: usize = 48;

/// The generated parser takes far more stack for each level than a thread has by default.
const PARSER_STACK: usize = 256 << 20;

/// This is one of our variables but a reserved word in CEL, so it is renamed before parsing.
const NAMESPACE: &str = "namespace";

/// The name under which CEL knows a variable.
fn spelling(name: &str) -> &str {
    if name == NAMESPACE { "__namespace__" } else { name }
}

/// The name under which a case knows a variable.
pub(super) fn meaning(spelt: &str) -> &str {
    if spelt == spelling(NAMESPACE) { NAMESPACE } else { spelt }
}

pub(super) fn parse(source: &str) -> Result<(IdedExpr, BTreeSet<String>), String> {
    // This matches string literals and field selections whole, so that only a bare word is renamed.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)\b[rR](?:'[^']*'|"[^"]*")|'''.*?'''|""".*?"""|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?:\.\??\s*)?\w+"#).expect("a constant")
    });
    let spelt = TOKEN.replace_all(source, |token: &Captures| spelling(&token[0]).to_owned());
    let parse = || {
        let tree = functions::ENV.parser().parse(&spelt).map_err(|errors| {
            let cause = errors.errors.first().map(|error| error.msg.as_str()).unwrap_or_default();
            format!("`{source:.200}` is not valid CEL: {cause}")
        })?;
        match tree::depth(&tree) {
            ..=MAX_DEPTH => {
                let names = tree::free_variables(&tree).into_iter();
                let own = names.filter(|name| !name.starts_with('@') && !is_built_in(name));
                let variables = own.map(|name| meaning(name).to_owned()).collect();
                Ok((tree, variables))
            }
            _ => Err(format!(
                "this expression is nested deeper than the limit of {MAX_DEPTH} levels"
            )),
        }
    };
    std::thread::scope(|scope| {
        let parser =
            std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, parse);
        let parser = parser.map_err(|error| format!("cannot start the CEL parser: {error}"))?;
        parser.join().map_err(|_| format!("`{source:.200}` is not valid CEL"))?
    })
}

/// Names that CEL itself defines: types, and the namespaces of its functions.
const BUILT_IN: &[&str] = &[
    "base64",
    "bool",
    "bytes",
    "double",
    "google",
    "int",
    "list",
    "lists",
    "map",
    "math",
    "null_type",
    "optional",
    "string",
    "strings",
    "type",
    "uint",
];

pub(crate) fn is_built_in(name: &str) -> bool {
    BUILT_IN.contains(&name)
}
