//! An end-to-end test harness for Kubernetes systems.

mod api;
mod cluster;
mod error;
mod exec;
mod matching;
mod pace;
mod progress;
mod secrets;
mod suite;
mod supervisor;
mod system;
mod yaml;

pub use cluster::{ClusterOptions, Provider, down, up};
pub use error::{Error, Exit, InputError};
pub use progress::Progress;
pub use supervisor::supervise_if_asked;
