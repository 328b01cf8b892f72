//! The one setting that makes every timeout longer, for slow machines.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) const VARIABLE: &str = "SEAWORTHY_TIMEOUT_SCALE";

/// The scale of this process, in hundredths.
static CURRENT: AtomicU32 = AtomicU32::new(100);

/// How many times as long each timeout is, in hundredths.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Scale(u32);

impl Scale {
    /// Returns the scale of this process, unless its timeouts are as written.
    pub fn current() -> Option<Self> {
        Some(Self(CURRENT.load(Ordering::Relaxed))).filter(|it| it.0 > 100)
    }

    /// Gives this process the scale. If it serves several runs, it keeps the largest of theirs.
    pub fn apply(self) {
        CURRENT.fetch_max(self.0, Ordering::Relaxed);
    }
}

impl FromStr for Scale {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let factor = text.trim().parse::<f64>().ok().filter(|it| (1.0..=100.0).contains(it));
        factor.map(|it| Self((it * 100.0).round() as u32)).ok_or("expected a number from 1 to 100")
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f64::from(self.0) / 100.0).fmt(f)
    }
}

/// Returns a timeout as this process is to apply it. It is not for a time that must pass, such as
/// a step's `for`.
pub(crate) fn scaled(timeout: Duration) -> Duration {
    Scale::current().map_or(timeout, |Scale(hundredths)| timeout.saturating_mul(hundredths) / 100)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scale_is_a_number_that_shortens_nothing() {
        assert_eq!(" 2.5".parse::<Scale>().unwrap().to_string(), "2.5");
        assert_eq!("3".parse::<Scale>().unwrap().to_string(), "3");
        for wrong in ["0", "0.5", "-2", "101", "NaN", "inf", "2x", "2,5", "30s", ""] {
            assert!(wrong.parse::<Scale>().is_err(), "{wrong}");
        }
    }
}
