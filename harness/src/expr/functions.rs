//! The functions that expressions have beyond CEL's own.

use std::sync::{Arc, LazyLock};

use cel::extractors::This;
use cel::{Context, Env, ExecutionError, Value, extensions};

use crate::matching;
use crate::matching::Quantity;

pub(super) static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib().with_optional_support(true);
    for extension in
        [extensions::strings, extensions::lists, extensions::math, extensions::encoders]
    {
        env.add_extension(extension).expect("the extensions do not overlap");
    }
    super::cost::declare(&mut env);
    Arc::new(env)
});

pub(super) static ROOT: LazyLock<Context<'static, 'static>> = LazyLock::new(|| {
    let mut root = Context::with_env(ENV.clone());
    (root.add_function("quantity", quantity))
        .and_then(|()| root.add_function("sum", sum))
        .and_then(|()| root.add_function("differences", differences))
        .and_then(|()| root.add_function("resolve", resolve))
        .expect("CEL has no functions of these names");
    root
});

/// `quantity("900m")` is 0.9.
fn quantity(This(value): This<Value>) -> Result<f64, ExecutionError> {
    let quantity = value.json().ok().and_then(|value| Quantity::of(&value));
    quantity
        .map(Quantity::to_f64)
        .ok_or_else(|| ExecutionError::function_error("quantity", "not a quantity"))
}

/// The sum of a list of numbers.
fn sum(This(items): This<Arc<Vec<Value>>>) -> Result<Value, ExecutionError> {
    // Added in billionths, so that three times 100m is exactly 300m.
    let mut total = Quantity::default();
    for item in items.iter() {
        let number = item.json().ok().filter(serde_json::Value::is_number);
        total = (number.and_then(|number| total.checked_add(Quantity::of(&number)?))).ok_or_else(
            || {
                ExecutionError::function_error(
                    "sum",
                    "the list holds something that is no number; use quantity()",
                )
            },
        )?;
    }
    Ok(match total.to_i64().filter(|_| items.iter().all(|item| matches!(item, Value::Int(_)))) {
        Some(whole) => Value::Int(whole),
        None => Value::Float(total.to_f64()),
    })
}

/// Reads one of Chainsaw's bindings, as in `bindings.resolve("name")`.
fn resolve(This(bindings): This<Value>, name: Arc<String>) -> Result<Value, ExecutionError> {
    let found = match &bindings {
        Value::Map(bindings) => bindings.map.get(&cel::objects::Key::from(name.clone())).cloned(),
        _ => None,
    };
    found.ok_or_else(|| ExecutionError::function_error("resolve", format!("there is no `{name}`")))
}

/// The paths at which `object` does not match `pattern`.
fn differences(pattern: Value, object: Value) -> Result<Value, ExecutionError> {
    let json = |value: &Value| {
        value.json().map_err(|_| ExecutionError::function_error("differences", "not an object"))
    };
    let paths =
        matching::differences(&json(&pattern)?, &json(&object)?, matching::Shape::unknown());
    Ok(paths.into_iter().map(|difference| difference.path).collect::<Vec<_>>().into())
}
