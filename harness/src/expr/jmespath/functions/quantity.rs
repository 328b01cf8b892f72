//! Kubernetes quantities, with the notation and precision that their arithmetic depends on.

use super::super::{Fault, Outcome, hard};

const NANO: i128 = 1_000_000_000;
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

#[derive(Clone, Copy, PartialEq)]
enum Notation {
    Decimal,
    Binary,
    Exponent,
}

#[derive(Clone, Copy)]
pub(super) struct Quantity {
    nanos: i128,
    /// The decimal places that Go holds, which are negative for `1k`. A quotient is cut to them.
    places: i32,
    notation: Notation,
}

fn out_of_range() -> Fault {
    hard("the quantity is too large or too fine")
}

fn power(exponent: i32) -> Outcome<i128> {
    u32::try_from(exponent).ok().and_then(|e| 10_i128.checked_pow(e)).ok_or_else(out_of_range)
}

fn product(left: i128, right: i128) -> Outcome<i128> {
    left.checked_mul(right).ok_or_else(out_of_range)
}

impl Quantity {
    /// Gives nothing for a text that is not a quantity.
    pub(super) fn parse(text: &str) -> Outcome<Option<Self>> {
        fn digits(text: &str) -> (&str, &str) {
            text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
        }
        let (whole, rest) = digits(text.strip_prefix(['-', '+']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), digits);
        let place = |names: &[&str]| names.iter().position(|name| *name == suffix);
        let exponent = suffix.strip_prefix(['e', 'E']).and_then(|e| e.parse::<i16>().ok());
        let (notation, tens, twos) = match (place(&DECIMAL), place(&BINARY), exponent) {
            _ if text.is_empty() => return Ok(None),
            (Some(at), ..) => (Notation::Decimal, at as i32 * 3 - 9, 0),
            (_, Some(at), _) => (Notation::Binary, 0, at as i32 * 10),
            (.., Some(tens)) => (Notation::Exponent, tens.into(), 0),
            _ => return Ok(None),
        };
        let count = format!("0{whole}{fraction}").parse().map_err(|_| out_of_range())?;
        let (count, places) = (product(count, 1 << twos)?, fraction.len() as i32 - tens);
        let mut size = match 9 - places {
            shift @ 0.. => product(count, power(shift)?)?,
            shift => count / power(-shift)? + i128::from(count % power(-shift)? != 0),
        };
        // Go keeps the written precision only for a quantity that surely fits 64 bits.
        let length = (whole.trim_start_matches('0').len().max(1) + fraction.len()) as i32;
        let small = match notation {
            Notation::Binary => fraction.is_empty() && length + twos * 3 / 10 <= 14,
            _ => length <= 18 && places <= 9,
        };
        if notation == Notation::Binary {
            size = size.min(i128::from(i64::MAX) * NANO);
        }
        let below_one = notation == Notation::Binary && (1..NANO).contains(&size);
        Ok(Some(Self {
            nanos: if text.starts_with('-') { -size } else { size },
            places: if small || size == 0 { places.min(9) } else { 9 },
            notation: if below_one { Notation::Decimal } else { notation },
        }))
    }

    /// Go passes a factor through its shortest spelling.
    fn of(number: f64) -> Outcome<Self> {
        let plain = number == 0.0 || (1e-4..1e6).contains(&number.abs());
        let text = if plain { number.to_string() } else { format!("{number:e}") };
        Self::parse(&text)?.ok_or_else(out_of_range)
    }

    /// The digits that Go holds, which are the quantity times ten to its places.
    fn unscaled(self) -> Outcome<i128> {
        Ok(self.nanos / power(9 - self.places)?)
    }

    pub(super) fn approximate(self) -> Outcome<f64> {
        let scale = power(self.places.abs())? as f64;
        Ok(self.unscaled()? as f64 * if self.places > 0 { 1.0 / scale } else { scale })
    }

    pub(super) fn plus(self, other: Self, sign: i128) -> Outcome<Self> {
        let nanos = self.nanos.checked_add(product(other.nanos, sign)?).ok_or_else(out_of_range)?;
        Ok(Self { nanos, ..if self.nanos == 0 { other } else { self } })
    }

    pub(super) fn times(self, factor: f64) -> Outcome<Self> {
        let factor = Self::of(factor)?;
        let count = product(self.nanos, factor.unscaled()?)?;
        let scale = power(factor.places.abs())?;
        match factor.places {
            ..=0 => Ok(Self { nanos: product(count, scale)?, ..self }),
            _ if count % scale == 0 => Ok(Self { nanos: count / scale, ..self }),
            _ => Err(out_of_range()),
        }
    }

    pub(super) fn over(self, divisor: f64) -> Outcome<Self> {
        let divisor = Self::of(divisor)?;
        let step = power(9 - self.places.max(divisor.places))?;
        let exact = product(self.nanos, NANO)?.checked_div(divisor.nanos);
        Ok(Self { nanos: exact.ok_or_else(out_of_range)? / step * step, ..self })
    }

    pub(super) fn with_units(self, units: i64) -> Self {
        Self { nanos: i128::from(units) * NANO, ..self }
    }

    /// The canonical spelling, which has the largest suffix that leaves a whole number.
    pub(super) fn spell(self) -> Outcome<String> {
        let reduce = |mut count: i128, base: i128| {
            let mut steps = 0;
            while count % base == 0 {
                (count, steps) = (count / base, steps + 1);
            }
            (count, steps)
        };
        if self.nanos == 0 {
            return Ok("0".into());
        }
        let units = self.nanos / NANO;
        let ((count, steps), suffixes) = match self.notation {
            Notation::Binary if self.nanos % NANO == 0 && units.abs() >= 1024 => {
                (reduce(units, 1024), &BINARY[..])
            }
            _ => (reduce(self.nanos, 1000), &DECIMAL[..]),
        };
        if self.notation == Notation::Exponent && steps != 3 {
            return Ok(format!("{count}e{}", steps as i32 * 3 - 9));
        }
        Ok(format!("{count}{}", suffixes.get(steps).ok_or_else(out_of_range)?))
    }
}
