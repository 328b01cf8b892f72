//! Which exits of the system's programs are expected, and how soon a program is started again.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::support::sync::locked;

/// The pauses before each restart of a program that keeps exiting, in milliseconds. A kubelet's
/// begin at ten seconds, which a test cannot spare.
const PAUSES: [u64; 7] = [0, 250, 500, 1_000, 2_000, 4_000, 8_000];
/// A program that was ready, and ran for this long, is not in a crash loop.
const STABLE: Duration = Duration::from_secs(1);

/// The processes that may exit at present, each with the number of [`Permit`]s that say so.
#[derive(Clone, Default)]
pub(crate) struct ExpectedExits(Arc<Mutex<BTreeMap<String, usize>>>);

/// While this is kept, a process may exit.
pub(crate) struct Permit(ExpectedExits, String);

impl ExpectedExits {
    pub fn permit(&self, process: &str) -> Permit {
        *locked(&self.0).entry(process.to_owned()).or_default() += 1;
        Permit(self.clone(), process.to_owned())
    }

    /// Lets only one replica of a process exit.
    pub fn permit_replica(&self, process: &str, replica: &str) -> Permit {
        self.permit(&format!("{process}\n{replica}"))
    }

    pub fn includes_replica(&self, process: &str, replica: &str) -> bool {
        self.includes(process) || self.includes(&format!("{process}\n{replica}"))
    }

    pub fn includes(&self, process: &str) -> bool {
        locked(&self.0).get(process).is_some_and(|permits| *permits > 0)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        locked(&self.0.0).entry(self.1.clone()).and_modify(|permits| *permits -= 1);
    }
}

/// Counts the exits in a row of one program.
#[derive(Default)]
pub(crate) struct Crashes(usize);

impl Crashes {
    /// Notes an exit, and returns the pause before the restart. `None` means a crash loop.
    pub fn note(&mut self, was_ready: bool, ran: Duration) -> Option<Duration> {
        if was_ready && ran >= STABLE {
            self.0 = 0;
        }
        self.0 += 1;
        PAUSES.get(self.0 - 1).copied().map(Duration::from_millis)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exit_is_expected_until_its_last_permit_goes() {
        let exits = ExpectedExits::default();
        let (one, other) = (exits.permit("a"), exits.permit("a"));
        drop(one);
        assert!(exits.includes("a") && !exits.includes("b"));
        drop(other);
        assert!(!exits.includes("a"));
    }

    #[test]
    fn only_a_stable_run_ends_a_crash_loop() {
        let mut crashes = Crashes::default();
        let pauses: Vec<_> = (0..8).map(|_| crashes.note(true, Duration::ZERO)).collect();
        assert_eq!((pauses[0], pauses[7]), (Some(Duration::ZERO), None));
        assert!(pauses[6].is_some());
        assert_eq!(crashes.note(false, STABLE), None);
        assert_eq!(crashes.note(true, STABLE), Some(Duration::ZERO));
    }
}
