//! What `explore` adds to a report.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Exploration {
    pub seed: u64,
    /// Plans that struck, and were judged.
    pub tried: usize,
    /// Plans whose request never came, or whose run gave no verdict on the system.
    pub not_tried: usize,
    /// Plans that the budget had no room for.
    pub left: usize,
    /// The median seconds of a plan, with its restart and cleanup.
    pub seconds_a_plan: f64,
    pub findings: Vec<Discovery>,
    /// Plans that failed once, but not in their replays.
    pub unconfirmed: Vec<String>,
}

/// One confirmed fault.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Discovery {
    /// Of the entry in `cases` that has its failure and timeline.
    pub id: String,
    pub symptom: Symptom,
    /// Each plan that gave the same failure. The first was replayed.
    pub plans: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Symptom {
    /// A step or an invariant of the case failed.
    Check,
    /// Objects were leaked, doubled or missing.
    EndState,
    Crash,
    /// A delay alone made the system log a new error.
    ErrorLogged,
}

impl Exploration {
    pub(super) fn lines(&self) -> Vec<String> {
        let Self { seed, tried, not_tried, left, findings, unconfirmed, .. } = self;
        let mut lines = vec![format!(
            "{} finding(s); plans: {tried} tried, {not_tried} not triggered or not judged, {left} left (seed {seed})",
            findings.len()
        )];
        for finding in findings {
            let symptom = match finding.symptom {
                Symptom::Check => "the case fails",
                Symptom::EndState => "objects are leaked, doubled or missing",
                Symptom::Crash => "the system crashes",
                Symptom::ErrorLogged => "a new error is logged (a lesser finding)",
            };
            lines.push(format!("{}: {symptom}", finding.id));
            lines.extend(finding.plans.iter().map(|plan| format!("  when we {plan}")));
            lines
                .extend(finding.file.iter().map(|file| format!("  written to {}", file.display())));
        }
        lines
            .extend(unconfirmed.iter().map(|plan| format!("seen once, but not on replay: {plan}")));
        lines
    }
}
