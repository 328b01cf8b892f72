//! Schedules rows, runs their steps, judges them and cleans up.
//!
//! A command drives it through a [`Session`]. The engine does not know which command that is.

mod after_steps;
mod cleanup;
mod connected;
mod context;
mod control;
mod death;
mod diagnostics;
mod environment;
pub(crate) mod fault;
mod health;
mod judge;
mod late_kinds;
mod leftovers;
mod locks;
mod monitor;
pub(crate) mod namespace;
mod options;
mod recorder;
mod refuser;
mod remarks;
mod restore;
mod rewrites;
mod row;
mod runner;
mod rust_test;
mod schedule;
mod secret_watch;
mod session;
mod steps;
mod tools;
mod tracker;
mod transcript;
mod verdict;
pub(crate) mod write_guard;

pub(crate) use cleanup::{CreatedObjects, holder};
pub(crate) use connected::{Access, Connected};
pub(crate) use context::OwnWrite;
pub use options::RunOptions;
pub(crate) use recorder::{Recorder, Reporting};
pub(crate) use runner::Runner;
pub(crate) use session::Session;
