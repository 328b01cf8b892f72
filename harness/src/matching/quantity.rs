//! Kubernetes quantities, compared by value.

use serde_json::Value;

/// An amount in billionths, which is the finest unit that Kubernetes keeps.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Quantity(i128);

const UNIT: i128 = 1_000_000_000;

impl Quantity {
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned
            .find(|char: char| !char.is_ascii_digit() && char != '.')
            .unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let binary =
            ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().zip(1..).find(|(name, _)| **name == suffix);
        let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
            .iter()
            .zip(-3..)
            .find(|(name, _)| **name == suffix);
        let (digits, exponent): (u128, i32) = match (binary, decimal) {
            (Some((_, power)), _) => (digits.checked_mul(1024u128.pow(power))?, 0),
            (_, Some((_, power))) => (digits, 3 * power),
            _ => (digits, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into()),
        };
        let shift = exponent + 9 - i32::try_from(fraction.len()).ok()?;
        let scale = 10u128.checked_pow(shift.unsigned_abs())?;
        // Kubernetes rounds away from zero.
        let size = i128::try_from(if shift >= 0 {
            digits.checked_mul(scale)?
        } else {
            digits.div_ceil(scale)
        })
        .ok()?;
        Some(Self(if text.starts_with('-') { -size } else { size }))
    }

    /// Whether the server could write a quantity in this way. It uses no fraction, and the largest
    /// suffix that leaves a whole number.
    pub fn is_canonical(text: &str) -> bool {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let suffix = unsigned.trim_start_matches(|char: char| char.is_ascii_digit());
        let step = if suffix.ends_with('i') { 1024 } else { 1000 };
        let digits = unsigned[..unsigned.len() - suffix.len()].parse::<u128>();
        text == "0" || (!suffix.contains('.') && digits.is_ok_and(|digits| digits % step != 0))
    }

    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.0.checked_sub(other.0).map(Self)
    }

    pub fn checked_add(self, other: Self) -> Option<Self> {
        self.0.checked_add(other.0).map(Self)
    }

    /// The value, if it is whole.
    pub fn to_i64(self) -> Option<i64> {
        (self.0 % UNIT == 0).then(|| i64::try_from(self.0 / UNIT).ok()).flatten()
    }

    /// The nearest double, so that equal quantities give equal doubles.
    pub fn to_f64(self) -> f64 {
        format!("{}e-9", self.0).parse().unwrap_or(f64::NAN)
    }
}
