//! Tests of the `seaworthy` command that start no cluster.

#[path = "../e2e/released.rs"]
mod released;
#[expect(dead_code, reason = "it also serves the target `e2e`")]
#[path = "../e2e/sandbox.rs"]
mod sandbox;
#[expect(dead_code, reason = "it also serves the target `e2e`")]
#[path = "../e2e/support.rs"]
mod support;

mod released_files;
mod released_reports;
mod snapshots;
