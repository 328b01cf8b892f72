//! Expands the Go templates of `*.gotmpl.yaml` files, with the variables of `--template-var`.

use std::collections::BTreeSet;
use std::path::Path;

use gotmpl::{MissingKey, Template, TemplateError};
use serde_json::{Map, Value, json};

use super::sprig;
use crate::format::foreign::with_floats;
use crate::support::error::{InputError, Position};
use crate::yaml;

/// What Go prints for a variable that is not set.
const NO_VALUE: &str = "<no value>";
/// How many turns the loops of one file may make.
const MAX_TURNS: u64 = 100_000;

/// Reads assignments such as `a=1,b=[x]`. Each value is YAML.
pub(super) fn variables(flags: &[String]) -> Result<Map<String, Value>, InputError> {
    let mut variables = Map::new();
    for flag in flags {
        let wrong = |cause: &str| InputError::new(format_args!("--template-var `{flag}` {cause}"));
        let parts = match flag.matches('=').count() {
            1 => vec![flag.trim_matches('"')],
            // KUTTL reads several as a line of CSV.
            _ if flag.contains('"') => return Err(wrong("has quotes; give each its own flag")),
            _ => flag.split(',').collect(),
        };
        for part in parts {
            let (name, text) = part.split_once('=').ok_or_else(|| wrong("is not NAME=VALUE"))?;
            // Unlike its files, KUTTL reads these as YAML 1.2, in which `no` is a text.
            let value = serde_yaml::from_str(text)
                .map_err(|error| wrong(&format!("is not YAML: {error}")))?;
            variables.insert(name.to_owned(), with_floats(value));
        }
    }
    Ok(variables)
}

/// Returns the YAML that a file stands for in a test's namespace.
pub(super) fn expand(
    path: &Path,
    namespace: &str,
    variables: &Map<String, Value>,
) -> Result<String, InputError> {
    let (file, source) = (Position::whole(path), yaml::read_text(path)?);
    let template = Template::new("").funcs(sprig::functions()).max_range_iters(MAX_TURNS);
    let template = template.parse(&source).map_err(|error| describe(&file, error))?;
    let execute = |template: &Template, variables: &Value| {
        let data = json!({"Namespace": namespace, "Vars": variables});
        template.execute_to_string(&gotmpl::to_value(&data)?)
    };
    let mut variables = Value::Object(variables.clone());
    let text = execute(&template, &variables).map_err(|error| describe(&file, error))?;

    // Go lets a template ask for a variable that is not set, but for nothing else beside `Vars`.
    let (strict, mut unset) = (template.missing_key(MissingKey::Error), BTreeSet::new());
    while let Err(TemplateError::MissingKey { key }) = execute(&strict, &variables) {
        add_everywhere(&mut variables, &key);
        if let Some(key) = unset.replace(key) {
            return Err(file.error(format_args!(
                "a template has no `.{key}`, but only `.Namespace` and `.Vars`"
            )));
        }
    }
    // KUTTL goes on, and an errors file then passes because nothing has such a value.
    if text.matches(NO_VALUE).count() > source.matches(NO_VALUE).count() {
        let names: Vec<_> = unset.iter().map(|name| format!("`{name}`")).collect();
        let names = if names.is_empty() { "the variable".to_owned() } else { names.join(", ") };
        return Err(file.error(format_args!(
            "this template prints {NO_VALUE}; set {names} with --template-var"
        )));
    }
    Ok(text)
}

/// Gives each map in `value` this key, where it lacks it.
fn add_everywhere(value: &mut Value, key: &str) {
    match value {
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| add_everywhere(field, key));
            fields.entry(key).or_insert(Value::Null);
        }
        Value::Array(items) => items.iter_mut().for_each(|item| add_everywhere(item, key)),
        _ => {}
    }
}

fn describe(file: &Position, error: TemplateError) -> InputError {
    match error {
        TemplateError::Parse { line, message, .. } | TemplateError::Lex { line, message, .. } => {
            Position { line, ..file.clone() }.error(format_args!("in this Go template: {message}"))
        }
        TemplateError::UndefinedFunction(name) => {
            let known: Vec<_> = sprig::functions().into_keys().collect();
            file.error(format_args!(
                "the function `{name}` is not supported; there are Go's own, and {}",
                known.join(", ")
            ))
        }
        TemplateError::RangeIterLimit => {
            file.error(format_args!("its loops make more than the limit of {MAX_TURNS} turns"))
        }
        error => file.error(format_args!("in this Go template: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The results are those of KUTTL at d691781.
    #[test]
    fn a_template_gives_what_it_gives_in_go() {
        let flags = ["n=3,s=x,zero=0,no=no,nul=null,empty=", "l=[1, b]", "m={a: 1, b: c}"];
        let variables = variables(&flags.map(str::to_owned)).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        for (action, result) in [
            (r#"b64enc "é a""#, "w6kgYQ=="),
            (r#""w6kgYQ==" | b64dec | upper"#, "É A"),
            (r#"trim " AB " | lower"#, "ab"),
            (r#"trimPrefix "a" "aabb" | trimSuffix "b""#, "ab"),
            (r#"replace "a" "bb" "aca""#, "bbcbb"),
            (r#"list (contains "b" "abc") (hasPrefix "b" "abc")"#, "[true false]"),
            (r#"hasSuffix "c" "abc""#, "true"),
            (r#"env "CARGO_PKG_NAME""#, "seaworthy"),
            (r#"indent 2 "a\nb" | nindent 1"#, "\n   a\n   b"),
            ("toString .Vars.m", "map[a:1 b:c]"),
            ("quote .Vars.n .Vars.unset .Vars.s", r#""3" "x""#),
            ("squote .Vars.l", "'[1 b]'"),
            ("list (empty .Vars.zero) (empty .Vars.m)", "[true false]"),
            (r#"list (default "d" .Vars.empty) (default "d" .Vars.no)"#, "[d no]"),
            (r#".Vars.unset.deep | default "d""#, "d"),
            (r#"list (hasKey .Vars "nul") (hasKey .Vars "unset")"#, "[true false]"),
            ("eq .Vars.n 3.0", "true"),
        ] {
            std::fs::write(&file, format!("{{{{ {action} }}}}")).unwrap();
            assert_eq!(expand(file.path(), "a", &variables).unwrap(), result, "{action}");
        }
    }
}
