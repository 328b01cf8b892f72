//! Functions on numbers, and Kyverno's arithmetic on quantities and durations.

use serde_json::Value;

use super::super::value::float;
use super::super::{Fault, Outcome, soft};
use super::quantity::Quantity;
use super::{Arguments, Function, duration, function, number, truncate};

use Operand::{Amount, Scalar, Span};

pub(super) const FUNCTIONS: &[Function] = &[
    function("abs", 1..=1, |a| float(a.number(0)?.abs())),
    function("add", 2..=2, |a| add(a.any(0), a.any(1), 1)),
    function("avg", 1..=1, |a| match a.list(0)?.as_slice() {
        [] => Ok(Value::Null),
        items => float(items.iter().map(number).sum::<Outcome<f64>>()? / items.len() as f64),
    }),
    function("ceil", 1..=1, |a| float(a.number(0)?.ceil())),
    function("divide", 2..=2, divide),
    function("floor", 1..=1, |a| float(a.number(0)?.floor())),
    function("modulo", 2..=2, modulo),
    function("multiply", 2..=2, multiply),
    function("round", 2..=2, |a| {
        let places = u32::try_from(a.whole(1)?).map_err(|_| soft("the places are out of range"))?;
        let shift = 10_f64.powf(places.into());
        float((a.number(0)? * shift).round() / shift)
    }),
    function("subtract", 2..=2, |a| add(a.any(0), a.any(1), -1)),
    function("sum", 1..=1, |a| {
        let (first, rest) = a.list(0)?.split_first().ok_or_else(|| soft("the array is empty"))?;
        rest.iter().try_fold(first.clone(), |total, item| add(&total, item, 1))
    }),
];

enum Operand {
    Scalar(f64),
    Amount(Quantity),
    Span(i64),
}

/// A quantity is tried first, so `5m` is five thousandths and not five minutes.
fn operand(value: &Value) -> Outcome<Operand> {
    let Value::String(text) = value else { return number(value).map(Scalar) };
    let operand = Quantity::parse(text)?.map(Amount).or_else(|| duration::parse(text).map(Span));
    operand.ok_or_else(|| soft(format!("{text:?} is neither a quantity nor a duration")))
}

fn unlike() -> Fault {
    soft("the types of the operands do not go together")
}

fn nonzero(divisor: f64) -> Outcome<f64> {
    if divisor == 0.0 { Err(soft("division by zero")) } else { Ok(divisor) }
}

fn seconds(nanos: i64) -> f64 {
    (nanos / 1_000_000_000) as f64 + (nanos % 1_000_000_000) as f64 / 1e9
}

fn span(seconds: f64) -> Value {
    duration::format(truncate(seconds * 1e9)).into()
}

fn add(left: &Value, right: &Value, sign: i8) -> Outcome {
    match (operand(left)?, operand(right)?) {
        (Scalar(x), Scalar(y)) => float(x + y * f64::from(sign)),
        (Amount(x), Amount(y)) => Ok(x.plus(y, sign.into())?.spell()?.into()),
        (Span(x), Span(y)) => {
            Ok(duration::format(x.wrapping_add(y.wrapping_mul(sign.into()))).into())
        }
        _ => Err(unlike()),
    }
}

fn multiply(a: &Arguments) -> Outcome {
    match (operand(a.any(0))?, operand(a.any(1))?) {
        (Scalar(x), Scalar(y)) => float(x * y),
        (Amount(x), Scalar(y)) | (Scalar(y), Amount(x)) => Ok(x.times(y)?.spell()?.into()),
        (Span(x), Scalar(y)) | (Scalar(y), Span(x)) => Ok(span(seconds(x) * y)),
        _ => Err(unlike()),
    }
}

fn divide(a: &Arguments) -> Outcome {
    match (operand(a.any(0))?, operand(a.any(1))?) {
        (Scalar(x), Scalar(y)) => float(x / nonzero(y)?),
        (Amount(x), Amount(y)) => float(x.approximate()? / nonzero(y.approximate()?)?),
        (Amount(x), Scalar(y)) => Ok(x.over(nonzero(y)?)?.spell()?.into()),
        (Span(x), Span(y)) => float(seconds(x) / nonzero(seconds(y))?),
        (Span(x), Scalar(y)) => Ok(span(seconds(x) / nonzero(y)?)),
        _ => Err(unlike()),
    }
}

fn modulo(a: &Arguments) -> Outcome {
    let remainder = |x: i64, y: i64| nonzero(y as f64).map(|_| x.wrapping_rem(y));
    let whole = |number: f64| match truncate(number) {
        whole if whole as f64 == number => Ok(whole),
        _ => Err(soft(format!("{number} is not a whole number"))),
    };
    match (operand(a.any(0))?, operand(a.any(1))?) {
        (Scalar(x), Scalar(y)) => float(remainder(whole(x)?, whole(y)?)? as f64),
        (Amount(x), Amount(y)) => {
            let units = remainder(whole(x.approximate()?)?, whole(y.approximate()?)?)?;
            Ok(x.with_units(units).spell()?.into())
        }
        (Span(x), Span(y)) => Ok(duration::format(remainder(x, y)?).into()),
        _ => Err(unlike()),
    }
}
