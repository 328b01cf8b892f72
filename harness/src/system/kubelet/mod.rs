//! The parts of a kubelet's work that host processes and containers share.

pub(super) mod disruption;
pub(super) mod downward;
pub(super) mod env;
pub(super) mod exits;
pub(super) mod mounts;
pub(super) mod probe;
pub(super) mod sources;
pub(super) mod tokens;
pub(super) mod variables;
pub(super) mod watch;
