//! From an expression's text to its tree and its variables.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use cel::IdedExpr;
use cel::common::ast::{EntryExpr, Expr};
use regex::{Captures, Regex};

use super::functions;

/// Evaluation recurses, on threads with small stacks.
const MAX_DEPTH: usize = 48;

/// The generated parser takes far more stack for each level than a thread has by default.
const PARSER_STACK: usize = 256 << 20;

/// One of our variables, and a reserved word in CEL.
const NAMESPACE: &str = "namespace";

/// The name under which CEL knows a variable.
pub(super) fn spelling(name: &str) -> &str {
    if name == NAMESPACE { "__namespace__" } else { name }
}

pub(super) fn parse(source: &str) -> Result<(IdedExpr, BTreeSet<String>), String> {
    // Strings, then fields and words.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)\b[rR](?:'[^']*'|"[^"]*")|'''.*?'''|""".*?"""|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?:\.\??\s*)?\w+"#).expect("a constant")
    });
    let spelt = TOKEN.replace_all(source, |token: &Captures| spelling(&token[0]).to_owned());
    let parse = || {
        let tree = functions::ENV.parser().parse(&spelt).map_err(|errors| {
            let cause = errors.errors.first().map(|error| error.msg.as_str()).unwrap_or_default();
            format!("`{source:.200}` is not valid CEL: {cause}")
        })?;
        let mut variables = BTreeSet::new();
        match free_variables(&tree, &mut Vec::new(), &mut variables) {
            ..=MAX_DEPTH => Ok((tree, variables)),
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

/// Collects the variables that `tree` does not bind itself, and returns its depth.
fn free_variables<'a>(
    tree: &'a IdedExpr,
    bound: &mut Vec<&'a str>,
    free: &mut BTreeSet<String>,
) -> usize {
    let children: Vec<&IdedExpr> = match &tree.expr {
        Expr::Ident(name) => {
            if !name.starts_with('@') && !bound.contains(&name.as_str()) && !is_built_in(name) {
                free.insert(if name == spelling(NAMESPACE) { NAMESPACE } else { name }.to_owned());
            }
            return 1;
        }
        Expr::Comprehension(each) => {
            let outside =
                [&each.iter_range, &each.accu_init].map(|part| free_variables(part, bound, free));
            let outer = bound.len();
            bound.extend(
                [&each.iter_var, &each.accu_var]
                    .into_iter()
                    .chain(&each.iter_var2)
                    .map(String::as_str),
            );
            let inside = [&each.loop_cond, &each.loop_step, &each.result]
                .map(|part| free_variables(part, bound, free));
            bound.truncate(outer);
            return 1 + outside.into_iter().chain(inside).max().unwrap_or(0);
        }
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Select(select) => vec![&select.operand],
        Expr::Map(map) => (map.entries.iter())
            .flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            })
            .collect(),
        Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => return 1,
    };
    1 + children.into_iter().map(|child| free_variables(child, bound, free)).max().unwrap_or(0)
}

pub(crate) fn is_built_in(name: &str) -> bool {
    BUILT_IN.contains(&name)
}
