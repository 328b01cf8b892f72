//! A large case stays within the limits that a shell usually sets.

use std::process::Command;

use crate::cases::project;
use crate::support::{BIN, Outcome};

#[test]
#[ignore = "slow: has a large input"]
fn a_large_each_needs_few_open_files() {
    let case = "steps:
  - {create: {CM, metadata: {name: 'c${{ item }}', labels: {g: x}}}, each: 1200}
  - {expect: {CM, metadata: {name: 'c${{ item }}'}}, each: 1200}
  - {run: 'true', each: 300}";
    let (cases, mut shell) = (project(case), Command::new("sh"));
    shell.args(["-c", r#"ulimit -n 1024; exec "$0" run s"#, BIN]);
    Outcome::of(shell.current_dir(cases.path(""))).exits(0);
}
