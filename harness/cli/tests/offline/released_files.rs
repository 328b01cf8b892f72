//! Suites that the first release passed, and the state of clusters that it kept.

use std::fs;

use crate::released::{link_fake_kind, released, restore_kept};
use crate::sandbox::Sandbox;
use crate::support::{Outcome, Project};

const CASE: &str = "steps: [run: 'true']";

#[test]
fn released_suites_load_without_a_fault_or_a_remark() {
    let project = released();
    for (args, rows) in [
        (&["every"][..], 17),
        (&["verdicts"], 8),
        (&["init/e2e", "init/gadgets"], 3),
        (&["finding.case.yaml", "--system=image-jobs"], 1),
    ] {
        let outcome = Outcome::of(project.command(&["check"]).args(args).env("KUBECTL", "kubectl"));
        assert_eq!(outcome.exits(0).to_string(), format!("no fault found in {rows} case(s)\n"));
    }
}

#[test]
fn a_local_cluster_that_has_stopped_is_refused_with_its_reason_and_goes_down() {
    let sandbox = Sandbox::new(Project::new().file("c.case.yaml", CASE));
    restore_kept(&sandbox.0, "old", &[("local-state.json", "state.json")]);
    // The reason is shown only if the whole file could be read.
    (sandbox.seaworthy(&["run", "c.case.yaml", "--cluster=old"]).exits(3))
        .says("cluster `old` no longer works")
        .says("kube-apiserver stopped (signal: 9");
    sandbox.seaworthy(&["down", "--name=old"]).exits(0).never_says("no cluster is kept");
    sandbox.assert_empty();
}

#[test]
fn a_kind_cluster_that_has_stopped_is_refused_and_then_deleted_by_its_recorded_name() {
    for removal in [&["down", "--name=old"][..], &["clean"]] {
        let sandbox = Sandbox::new(Project::new().file("c.case.yaml", CASE));
        link_fake_kind(&sandbox.0);
        let files = [("kind-state.json", "state.json"), ("kind.json", "kind.json")];
        restore_kept(&sandbox.0, "old", &files);
        (sandbox.seaworthy(&["run", "c.case.yaml", "--cluster=old"]).exits(3))
            .says("the kind node shared has stopped");
        sandbox.seaworthy(removal).exits(0);
        let calls = fs::read_to_string(sandbox.0.path("bin/kind.calls")).unwrap();
        assert!(calls.starts_with("delete cluster --name seaworthy-7f542a38 "), "{calls}");
        sandbox.assert_empty();
    }
}
