//! What happened when in one case.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The families of a timeline's rows, from top to bottom.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Lane {
    Step,
    Object,
    Request,
    Event,
    Log,
}

/// One thing that happened.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Moment {
    pub lane: Lane,
    /// Whose it is: an object, a process or a step.
    pub subject: String,
    /// Seconds from the case's start until it reached the harness.
    pub at: f64,
    /// The end of something that lasted, such as a step or a held request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<f64>,
    pub text: String,
    /// Whether it failed, was disturbed, or is a warning.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub marked: bool,
    /// For a revision, how it differs from the one before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Changed>,
}

/// One field of a revision. A side that is missing was absent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Changed {
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
}

impl Moment {
    pub fn new(lane: Lane, subject: impl ToString, at: f64, text: impl ToString) -> Self {
        Self {
            lane,
            subject: subject.to_string(),
            at,
            until: None,
            text: text.to_string(),
            marked: false,
            changes: Vec::new(),
        }
    }
}
