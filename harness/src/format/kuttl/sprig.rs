//! The functions of the library Sprig that a Go template may call here.
//!
//! A file is expanded once for each namespace, so none of them depends on chance or on the clock.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gotmpl::{FuncMap, Result, TemplateError, Value, ValueFunc};

/// The widest indentation.
const MAX_INDENT: usize = 1000;

pub(super) fn functions() -> FuncMap {
    let functions = [
        ("b64enc", on_texts(|[text]| BASE64_STANDARD.encode(text))),
        ("b64dec", fixed(|[text]| decode(as_text(text)?))),
        ("upper", on_texts(|[text]| text.to_uppercase())),
        ("lower", on_texts(|[text]| text.to_lowercase())),
        ("trim", on_texts(|[text]| text.trim().to_owned())),
        ("trimPrefix", on_texts(|[it, text]| text.strip_prefix(it).unwrap_or(text).to_owned())),
        ("trimSuffix", on_texts(|[it, text]| text.strip_suffix(it).unwrap_or(text).to_owned())),
        ("replace", on_texts(|[old, new, text]| text.replace(old, new))),
        ("contains", on_texts(|[part, text]| text.contains(part))),
        ("hasPrefix", on_texts(|[part, text]| text.starts_with(part))),
        ("hasSuffix", on_texts(|[part, text]| text.ends_with(part))),
        ("env", on_texts(|[name]| std::env::var(name).unwrap_or_default())),
        ("indent", fixed(|[width, text]| indent("", width, text))),
        ("nindent", fixed(|[width, text]| indent("\n", width, text))),
        ("toString", fixed(|[value]| Ok(text(value.to_string())))),
        ("quote", Arc::new(|values| quote_each(values, "%q"))),
        ("squote", Arc::new(|values| quote_each(values, "'%s'"))),
        ("empty", fixed(|[value]| Ok(Value::Bool(!value.is_truthy())))),
        ("default", fixed(|[other, it]| Ok(if it.is_truthy() { it } else { other }.clone()))),
        ("list", Arc::new(|items| Ok(Value::List(items.into())))),
        ("hasKey", fixed(has_key)),
    ];
    functions.into_iter().map(|(name, function)| (name.to_owned(), function)).collect()
}

/// Makes a function of `N` arguments.
fn fixed<const N: usize>(function: fn(&[Value; N]) -> Result<Value>) -> ValueFunc {
    Arc::new(move |values| function(counted(values)?))
}

/// Makes a function of `N` texts. As in Go, a number is not taken for a text.
fn on_texts<const N: usize, T: gotmpl::ToValue + 'static>(
    function: fn([&str; N]) -> T,
) -> ValueFunc {
    Arc::new(move |values| {
        let texts: Vec<&str> = values.iter().map(as_text).collect::<Result<_>>()?;
        Ok(function(*counted(&texts)?).to_value())
    })
}

fn counted<T, const N: usize>(values: &[T]) -> Result<&[T; N]> {
    let (name, got) = ("a function".to_owned(), values.len());
    values.try_into().map_err(|_| TemplateError::ArgCount { name, expected: N, got })
}

fn as_text(value: &Value) -> Result<&str> {
    value.as_str().ok_or(TemplateError::TypeMismatch { expected: "string", got: value.type_name() })
}

fn text(text: String) -> Value {
    Value::String(text.into())
}

/// Sprig returns the error's message as the result, which no test can mean.
fn decode(encoded: &str) -> Result<Value> {
    let bytes = BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).ok();
    let decoded = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    decoded.map(text).ok_or_else(|| TemplateError::Exec("b64dec needs a text in base64".to_owned()))
}

fn has_key([map, key]: &[Value; 2]) -> Result<Value> {
    match map {
        Value::Map(fields) => Ok(Value::Bool(fields.contains_key(as_text(key)?))),
        Value::Nil => Ok(Value::Bool(false)),
        other => Err(TemplateError::TypeMismatch { expected: "map", got: other.type_name() }),
    }
}

fn indent(start: &str, width: &Value, lines: &Value) -> Result<Value> {
    let spaces = match width {
        Value::Int(width) => usize::try_from(*width).ok().filter(|it| *it <= MAX_INDENT),
        _ => None,
    };
    let spaces = " ".repeat(spaces.ok_or_else(|| {
        TemplateError::Exec(format!("an indentation is a whole number from 0 to {MAX_INDENT}"))
    })?);
    Ok(text(format!("{start}{spaces}{}", as_text(lines)?.replace('\n', &format!("\n{spaces}")))))
}

/// Prints each value that is not nil with one of Go's formats.
fn quote_each(values: &[Value], format: &str) -> Result<Value> {
    let template = format!("{{{{printf `{format}` .}}}}");
    let present = values.iter().filter(|value| !matches!(value, Value::Nil));
    let quoted = present.map(|value| gotmpl::execute(&template, &text(value.to_string())));
    Ok(text(quoted.collect::<Result<Vec<_>>>()?.join(" ")))
}
