//! An end-to-end test harness for Kubernetes systems.

mod api;
mod cache;
mod clean;
mod cluster;
mod error;
mod exec;
mod history;
mod matching;
mod pace;
mod progress;
mod prometheus;
mod proxy;
mod report;
mod run;
mod secrets;
mod signals;
mod suite;
mod supervisor;
mod system;
mod trials;
mod yaml;

pub use cache::cache_dir;
pub use clean::{CleanOptions, clean};
pub use cluster::kind::{NodeFile, NodeImageOptions, node_image};
pub use cluster::{ClusterOptions, Provider, down, up};
pub use error::{Error, Exit, InputError};
pub use progress::Progress;
pub use report::{CaseReport, Report, ReportFiles, plain};
pub use run::RunOptions;
pub use signals::interrupted;
pub use suite::plan::{Plan, Selection};
pub use supervisor::supervise_if_asked;
pub use system::webhooks::{Proof, WaitWebhooks, wait_webhooks};
pub use trials::test_main;
