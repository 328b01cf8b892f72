//! Each defect of the reference operator fails the row of `operator-basics` that is meant for it.

use std::fs;
use std::path::Path;

use crate::support::Project;

/// Returns a copy of the reference operator's systems, whose steps give up sooner.
fn systems() -> Project {
    let (project, root) = (Project::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    ["web-apps", "web-apps-replicated"].into_iter().fold(project, |project, name| {
        let from = root.join("../../fixtures/systems").join(name);
        duct::cmd!("cp", "-R", &from, project.path(name)).run().unwrap();
        let text = fs::read_to_string(from.join("system.yaml")).unwrap();
        project.file(
            &format!("{name}/system.yaml"),
            text.replace("values:", "values:\n  timeout: 15s"),
        )
    })
}

/// Runs each row on its defect, and asserts that it fails at the step with that name. Most of the
/// time is spent waiting, so they run side by side.
fn caught(system: &str, defects: &[(&str, &str, &str)]) {
    std::thread::scope(|scope| {
        for (defect, row, step) in defects {
            scope.spawn(move || {
                let id = format!("operator-basics/{row}");
                let chosen = ["--system", system, "--defect", defect, "--filter", &id];
                let args = [&["operator-basics", "--cleanup-timeout", "1s"], &chosen[..]].concat();
                let outcome = systems().run(&args);
                assert_eq!(outcome.exits(1).with_verdict("failed"), [id], "{outcome}");
                let finding = outcome.cases()[0]["finding"].to_string();
                assert!(finding.contains(step), "{defect}: {finding}");
            });
        }
    });
}

#[test]
#[ignore = "slow: waits for repairs that never come"]
fn an_operator_that_neglects_its_children_is_caught() {
    let defects = [
        ("ignores-deleted-child", "deleted-child", "comes-back"),
        ("ignores-edited-child", "edited-child", "edit-is-undone"),
        ("restart-rolls-pods", "restart", "children-unchanged"),
    ];
    caught("./web-apps", &defects);
}

#[test]
#[ignore = "slow: waits for deletions that never end"]
fn an_operator_that_does_not_clean_up_is_caught() {
    let defects = [
        ("leaks-cluster-role", "deletion/running", "nothing-left"),
        ("cleans-up-by-event", "deletion/down", "nothing-left"),
        ("finalizer-creates", "namespace", "namespace-goes"),
    ];
    caught("./web-apps", &defects);
}

#[test]
#[ignore = "slow: waits for a status that never comes"]
fn an_operator_with_an_untrue_or_restless_status_is_caught() {
    let defects = [
        ("restless", "settles", "stops-writing"),
        ("stale-generation", "observed-generation/changed", "catches-up"),
        ("early-generation", "observed-generation/changed", "not-ahead"),
    ];
    caught("./web-apps", &defects);
}

#[test]
#[ignore = "slow: waits for Leases to run out"]
fn an_operator_that_does_not_hand_over_is_caught() {
    let defects = [
        ("no-takeover", "failover/killed", "takes-over"),
        ("split-brain", "failover/disconnected", "deposed-writes-nothing"),
    ];
    caught("./web-apps-replicated", &defects);
}

#[test]
#[ignore = "slow: waits for Leases to run out"]
fn the_sound_operator_hands_over() {
    let args =
        ["operator-basics", "--system=web-apps-replicated", "--filter=operator-basics/failover"];
    assert_eq!(Project::new().run(&args).exits(0).with_verdict("passed").len(), 2);
}
