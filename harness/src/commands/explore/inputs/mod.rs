//! Varies the objects that a case writes, in place of the timing.

mod edits;
pub(super) mod notices;
pub(super) mod plan;
mod rename;
pub(super) mod script;
pub(super) mod symptoms;
#[cfg(test)]
mod tests;

use notices::Notices;
use plan::InputPlan;
use script::Script;

/// What `--inputs` has learnt of one case.
pub(super) struct Inputs {
    pub script: Script,
    pub plans: Vec<InputPlan>,
    /// What the system says to the user in undisturbed runs.
    pub notices: Notices,
    /// For each write of the script, whether the system writes anything after it in every such run.
    pub is_answered: Vec<bool>,
    /// The requests of the system that the server refuses even there.
    pub refused: Vec<symptoms::RefusedWrite>,
}
