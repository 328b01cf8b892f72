//! Each defect of the reference operator fails the row of `operator-basics` that is meant for it.

use std::fs;

use crate::support::Project;

/// A defect, the row that it fails, and the step at which it does.
pub type Defect = (&'static str, &'static str, &'static str);

pub const NEGLECT: [Defect; 3] = [
    ("ignores-deleted-child", "deleted-child", "comes-back"),
    ("ignores-edited-child", "edited-child", "edit-is-undone"),
    ("restart-rolls-pods", "restart", "children-unchanged"),
];
pub const CLEANUP: [Defect; 3] = [
    ("leaks-cluster-role", "deletion/running", "nothing-left"),
    ("cleans-up-by-event", "deletion/down", "nothing-left"),
    ("finalizer-creates", "namespace", "namespace-goes"),
];
pub const STATUS: [Defect; 3] = [
    ("restless", "settles", "stops-writing"),
    ("stale-generation", "observed-generation/changed", "catches-up"),
    ("early-generation", "observed-generation/changed", "not-ahead"),
];
pub const HANDOVER: [Defect; 2] = [
    ("no-takeover", "failover/killed", "takes-over"),
    ("split-brain", "failover/disconnected", "deposed-writes-nothing"),
];

/// Returns a copy of the reference operator's systems, whose steps give up sooner.
pub fn systems() -> Project {
    ["web-apps", "web-apps-replicated"].into_iter().fold(Project::new(), |project, name| {
        let project = project.copying(&format!("fixtures/systems/{name}"), name);
        let file = format!("{name}/system.yaml");
        let text = fs::read_to_string(project.path(&file)).unwrap();
        project.file(&file, text.replace("values:", "values:\n  timeout: 15s"))
    })
}

/// Runs a row on its defect, and asserts that it fails at the right step.
pub fn assert_caught(project: &Project, flags: &[&str], (defect, row, step): Defect) {
    let args = [&["operator-basics", "--cleanup-timeout=1s"], flags].concat();
    assert_fails(project, &args, (defect, &format!("operator-basics/{row}"), step));
}

/// Runs the row `id` alone on a defect, and asserts that it fails with `text` in its finding.
pub fn assert_fails(project: &Project, args: &[&str], (defect, id, text): (&str, &str, &str)) {
    let outcome = project.run(&[args, &["--defect", defect, "--filter", id]].concat());
    assert_eq!(outcome.exits(1).with_verdict("failed"), [id], "{outcome}");
    let finding = outcome.cases()[0]["finding"].to_string();
    assert!(finding.contains(text), "{defect}: {finding}");
}

/// Most of the time is spent waiting, so the rows run side by side.
fn caught(system: &str, defects: &[Defect]) {
    std::thread::scope(|scope| {
        for defect in defects {
            scope.spawn(move || assert_caught(&systems(), &["--system", system], *defect));
        }
    });
}

#[test]
#[ignore = "slow: waits for repairs that never come"]
fn an_operator_that_neglects_its_children_is_caught() {
    caught("./web-apps", &NEGLECT);
}

#[test]
#[ignore = "slow: waits for deletions that never end"]
fn an_operator_that_does_not_clean_up_is_caught() {
    caught("./web-apps", &CLEANUP);
}

#[test]
#[ignore = "slow: waits for a status that never comes"]
fn an_operator_with_an_untrue_or_restless_status_is_caught() {
    caught("./web-apps", &STATUS);
}

#[test]
#[ignore = "slow: waits for Leases to run out"]
fn an_operator_that_does_not_hand_over_is_caught() {
    caught("./web-apps-replicated", &HANDOVER);
}

#[test]
#[ignore = "slow: waits for Leases to run out"]
fn the_sound_operator_hands_over() {
    let args =
        ["operator-basics", "--system=web-apps-replicated", "--filter=operator-basics/failover"];
    assert_eq!(Project::new().run(&args).exits(0).with_verdict("passed").len(), 2);
}
