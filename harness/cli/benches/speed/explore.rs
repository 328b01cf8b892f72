//! What the plans of `explore` cost.

use std::time::Duration;

use serde_json::Value;

use crate::support::{Outcome, Project, in_checkout};
use crate::{print, timed};

const EXAMPLE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/explore/quota/take-turns.case.yaml");

pub fn plan() {
    let project = Project::new().file(
        "restart.case.yaml",
        "steps: [{restart: controller}, {expect: {apiVersion: v1, kind: ServiceAccount}}]",
    );
    let case = median(project.run(&[EXAMPLE, "--repeat=11", "--jobs=1"]));
    let restart = median(project.run(&["restart.case.yaml", "--system=dispatcher", "--repeat=11"]));
    let search = project.reported("explore", &[EXAMPLE, "--budget=1m"]);
    let plan = search.exits(0).report["exploration"]["secondsAPlan"].as_f64().unwrap();
    let baseline = "twice the undisturbed case, and a restart";
    print(
        "A median plan of `explore`",
        Duration::from_secs_f64(plan),
        baseline,
        case * 2 + restart,
    );
}

/// Tries every plan of one case on the real Kueue, which the environment names.
pub fn kueue() {
    if std::env::var_os("KUEUE_MANAGER").is_none() {
        return println!("| NOT RUN: set KUEUE_MANIFESTS and KUEUE_MANAGER | | | | |");
    }
    let case = in_checkout("suites/suites/quota-backoff/workload/owner-succeeds.case.yaml");
    let system = in_checkout("fixtures/upstream/kueue/pods.yaml");
    let (project, args) =
        (Project::new(), [case.to_str().unwrap(), "--system", system.to_str().unwrap()]);
    let undisturbed = median(project.run(&[&args[..], &["--repeat=11", "--jobs=1"]].concat()));
    let mut tally = Value::Null;
    let whole = timed(|| {
        let args = [&args[..], &["--clusters=2", "--budget=1h"]].concat();
        let search = project.reported("explore", &args);
        eprintln!("{search}");
        tally = search.report["exploration"].clone();
    });
    assert_eq!(tally["left"], 0, "the search has ended early");
    let plans = tally["plans"].as_array().unwrap().len();
    let work = format!("All {plans} plans on Kueue, of which {} are tried", tally["tried"]);
    print(&work, whole, "the undisturbed case, once for each", undisturbed * plans as u32);
    let plan = Duration::from_secs_f64(tally["secondsAPlan"].as_f64().unwrap());
    print("A median plan on Kueue", plan, "the undisturbed case", undisturbed);
}

fn median(outcome: Outcome) -> Duration {
    let seconds = outcome.exits(0).cases().iter().map(|it| it["seconds"].as_f64().unwrap());
    let mut times = Vec::from_iter(seconds.map(Duration::from_secs_f64));
    times.sort_unstable();
    times[times.len() / 2]
}
