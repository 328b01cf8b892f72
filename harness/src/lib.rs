//! An end-to-end test harness for Kubernetes systems.
//!
//! [`test_main`] turns a directory of cases into tests of `cargo test`. A [`Test`] adds one that is
//! written in Rust.

mod api;
mod cache;
mod certify;
mod clean;
mod cluster;
mod doctor;
mod error;
mod exec;
mod explore;
mod history;
mod job;
mod marks;
mod matching;
#[cfg(test)]
mod noise;
mod pace;
mod progress;
mod prometheus;
mod proxy;
mod report;
mod run;
mod secrets;
mod signals;
mod starter;
mod suite;
mod supervisor;
mod system;
mod testing;
mod watch;
mod yaml;

pub use suite::plan::Selection;
pub use testing::{Case, Conclusion, Hold, Step, Test, test_main};

pub(crate) use command::{
    ClusterOptions, Error, Exit, InputError, Plan, Progress, Provider, Report, ReportFiles,
    RunOptions, cache_dir, interrupted, plain, supervise_if_asked,
};

/// What the `seaworthy` command is made of. It is no part of the API, and changes in any release.
#[doc(hidden)]
pub mod command {
    pub use crate::cache::cache_dir;
    pub use crate::certify::Terms;
    pub use crate::clean::{CleanOptions, clean};
    pub use crate::cluster::binaries::fetch;
    pub use crate::cluster::kind::{NodeFile, NodeImageOptions, node_image};
    pub use crate::cluster::{ClusterOptions, Provider, down, up};
    pub use crate::doctor::{Checkup, doctor};
    pub use crate::error::{Error, Exit, InputError};
    pub use crate::explore::Search;
    pub use crate::job::{JobOptions, pod_kubeconfig};
    pub use crate::progress::Progress;
    pub use crate::report::{Audit, CaseReport, Report, ReportFiles, plain};
    pub use crate::run::RunOptions;
    pub use crate::signals::interrupted;
    pub use crate::starter::{Format, init};
    pub use crate::suite::plan::Plan;
    pub use crate::supervisor::supervise_if_asked;
    pub use crate::system::webhooks::{Proof, WaitWebhooks, wait_webhooks};
    pub use crate::watch::Watch;
}
