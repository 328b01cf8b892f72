//! Which cases a user asks for.

use std::path::PathBuf;

use super::shard;
use crate::format::foreign::ForeignOptions;
use crate::format::rust::Test;

/// Which cases to take, and on which system.
#[derive(Debug, Clone, Default, clap::Args)]
#[non_exhaustive]
pub struct Selection {
    /// Case files, directories of them, KUTTL or Chainsaw suites, or built-in suites [default: all built-in suites]
    #[arg(value_name = "PATH or SUITE")]
    pub(crate) targets: Vec<String>,
    /// A system.yaml or a built-in system, in place of each suite's own
    #[arg(long, value_name = "FILE")]
    pub(crate) system: Option<String>,
    /// Switch on a planted bug that system.yaml lists under `defects`
    #[arg(long, value_name = "NAME")]
    pub(crate) defect: Option<String>,
    /// Select the cases whose id is or starts with this; if there are none, those that match it as a glob or contain it
    #[arg(long, value_name = "ID")]
    pub(crate) filter: Vec<String>,
    /// Split the cases into N shards, and select the I-th, counted from 1
    #[arg(long, value_name = "I/N", value_parser = shard::parse)]
    pub(crate) shard: Option<(usize, usize)>,
    /// Make the shards take equally long, by the times in this earlier JSON report
    #[arg(long, value_name = "FILE")]
    pub(super) balance: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) foreign: ForeignOptions,
    /// Whether to drop a suite's own system if that is built in, since it is not what is installed.
    #[arg(skip)]
    pub(crate) no_reference: bool,
    /// Whether a filter may select nothing, since `cargo test` gives the same ones to every test target.
    #[arg(skip)]
    pub(crate) allows_idle_filters: bool,
    /// Where suites that are given by name lie.
    #[arg(skip)]
    #[doc(hidden)]
    pub built_in_suites: Option<PathBuf>,
    /// Where systems that are given by name lie.
    #[arg(skip)]
    #[doc(hidden)]
    pub built_in_systems: Option<PathBuf>,
    #[arg(skip)]
    pub(super) tests: Vec<Test>,
}

impl Selection {
    /// Every case at a path.
    pub fn of(path: impl Into<String>) -> Self {
        Self { targets: vec![path.into()], ..Self::default() }
    }

    /// A `system.yaml` in place of the suite's own.
    #[must_use]
    pub fn system(self, path: impl Into<String>) -> Self {
        Self { system: Some(path.into()), ..self }
    }

    /// Adds a test that is written in Rust. It belongs to the suite at the path, and so runs on
    /// that suite's system, after its `setup`. The directory need hold no case file.
    #[must_use]
    pub fn test(mut self, test: Test) -> Self {
        self.tests.push(test);
        self
    }
}
