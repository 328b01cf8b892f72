//! The parts of a system that did not really run.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Report;

/// A part of a system that was only simulated, so that no verdict says anything of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Simulated {
    pub system: String,
    /// The workload or other part, and the reason.
    pub part: String,
}

impl fmt::Display for Simulated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "only simulated in {}: {}", self.system, self.part)
    }
}

impl Report {
    /// Notes the parts that the report does not name yet. A certificate has them among its limits.
    pub(crate) fn add_simulated(&mut self, parts: impl IntoIterator<Item = Simulated>) {
        for part in parts {
            if !self.simulated.contains(&part) {
                let limits = self.certificate.iter_mut().map(|certificate| &mut certificate.limits);
                limits.for_each(|limits| limits.push(part.to_string()));
                self.simulated.push(part);
            }
        }
    }

    pub(crate) fn simulated_lines(&self) -> impl Iterator<Item = String> {
        self.simulated.iter().map(ToString::to_string)
    }
}
