//! What one run of a case has shown.

use std::time::Duration;

use super::end_state::EndState;
use super::inputs::notices::Notices;
use super::moments;
use super::observer::Footprint;
use crate::engine::OwnWrite;
use crate::engine::fault::Fault;
use crate::proxy::Exchange;
use crate::report::{CaseReport, Verdict};

pub(super) struct Trial {
    pub report: CaseReport,
    /// The fault that decided its verdict, unless it passed.
    pub fault: Option<Fault>,
    /// What the system sent until the steps had passed, if it was undisturbed.
    pub traffic: Vec<Exchange>,
    pub log: Vec<String>,
    /// What the case itself wrote.
    pub writes: Vec<OwnWrite>,
    /// They are read only with `--inputs`.
    pub notices: Notices,
    /// How many rules of the case caught anything.
    pub rules_fired: usize,
    /// How many of its steps began.
    pub reached: usize,
    pub crashed: bool,
    /// Whether the system was restarted for it.
    pub is_after_restart: bool,
    /// There are none unless its steps have passed, and it is no replay.
    pub end_states: Vec<EndState>,
    pub footprint: Footprint,
    /// See [`super::equivalence::hid_nothing`].
    pub hid_nothing: bool,
    /// Says what kept one of its objects from going until the system was restarted.
    pub held: Option<String>,
}

impl Trial {
    pub fn namespace(&self) -> &str {
        self.report.namespace.as_deref().unwrap_or(moments::OWN)
    }

    pub fn has_passed(&self) -> bool {
        self.report.verdict == Verdict::Passed
    }

    pub fn time(&self) -> Duration {
        Duration::from_secs_f64(self.report.seconds)
    }
}
