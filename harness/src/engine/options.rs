//! The flags of a run that the engine reads.

use std::num::NonZeroUsize;
use std::time::Duration;

use crate::cluster::ClusterOptions;

/// Where and how a plan is run.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct RunOptions {
    /// Which cluster.
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// Run every row in this namespace, which must exist, one at a time
    #[arg(long, value_name = "NAME")]
    pub namespace: Option<String>,
    /// How many rows run at once
    #[arg(long, short, value_name = "N", default_value = "8")]
    pub jobs: NonZeroUsize,
    /// How often each row runs
    #[arg(long, value_name = "N", default_value = "1")]
    pub repeat: NonZeroUsize,
    /// How long a case's objects get to go away
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = crate::yaml::Period::parse)]
    pub cleanup_timeout: Duration,
    /// Whether cases that pass get a timeline too.
    #[arg(skip)]
    pub timelines: bool,
    /// How many more times a row that fails may run.
    #[arg(skip)]
    pub retries: u8,
    /// Whether this is a control run, which installs nothing of a system that acts.
    #[arg(skip)]
    pub without_system: bool,
}
