//! An end-to-end test harness for Kubernetes systems.
//!
//! [`test_main`] turns a directory of cases into tests of `cargo test`. A [`Test`] adds one that is
//! written in Rust.

mod api;
mod cluster;
mod commands;
mod engine;
mod expr;
mod format;
mod history;
mod images;
#[cfg(test)]
mod layers;
mod matching;
mod plan;
mod proxy;
mod report;
mod supervisor;
mod support;
mod system;
mod webhooks;
mod yaml;

pub use crate::commands::test_main::test_main;
pub use crate::format::rust::{Case, Conclusion, Hold, Step, Test};
pub use crate::plan::Selection;

/// What the `seaworthy` command is made of. It is no part of the API, and changes in any release.
#[doc(hidden)]
pub mod command {
    pub use crate::cluster::binaries::fetch;
    pub use crate::cluster::kind::{NodeFile, NodeImageOptions, node_image};
    pub use crate::cluster::{ClusterOptions, Provider};
    pub use crate::commands::certify::Terms;
    pub use crate::commands::clean::{CleanOptions, clean};
    pub use crate::commands::doctor::{Checkup, doctor};
    pub use crate::commands::explore::Search;
    pub use crate::commands::init::{Release, init};
    pub use crate::commands::job::{JobOptions, pod_kubeconfig};
    pub use crate::commands::kept::{down, up};
    pub use crate::commands::run::Invocation;
    pub use crate::commands::schema::Format;
    pub use crate::commands::wait_webhooks::{WaitWebhooks, wait_webhooks};
    pub use crate::commands::watch::Watch;
    pub use crate::engine::RunOptions;
    pub use crate::plan::Plan;
    pub use crate::report::{Audit, CaseReport, Report, ReportFiles};
    pub use crate::supervisor::supervise_if_asked;
    pub use crate::support::cache::cache_dir;
    pub use crate::support::error::{Error, Exit, InputError};
    pub use crate::support::progress::Progress;
    pub use crate::support::signals::interrupted;
    pub use crate::support::text::plain;
    pub use crate::webhooks::Proof;
}
