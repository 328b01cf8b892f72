//! Tests of the `seaworthy` command that start no cluster.

#[expect(dead_code, reason = "it also serves the target `e2e`")]
#[path = "../e2e/cases.rs"]
mod cases;
#[path = "../e2e/chainsaw_files.rs"]
mod chainsaw_files;
#[path = "../e2e/kuttl_files.rs"]
mod kuttl_files;
#[path = "../e2e/released.rs"]
mod released;
#[expect(dead_code, reason = "it also serves the target `e2e`")]
#[path = "../e2e/sandbox.rs"]
mod sandbox;
#[expect(dead_code, reason = "it also serves the target `e2e`")]
#[path = "../e2e/support.rs"]
mod support;

mod arguments;
mod chainsaw;
mod file_names;
mod input;
mod kuttl;
mod limits;
mod manual;
mod released_files;
mod released_reports;
mod selection;
mod setup;
mod snapshots;
