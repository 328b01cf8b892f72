//! What one plan of `explore` costs.

use std::time::Duration;

use crate::print;
use crate::support::{Outcome, Project};

const EXAMPLE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/explore/quota/take-turns.case.yaml");

pub fn plan() {
    let project = Project::new().file(
        "restart.case.yaml",
        "steps: [{restart: controller}, {expect: {apiVersion: v1, kind: ServiceAccount}}]",
    );
    let median = |outcome: Outcome| {
        let seconds = outcome.exits(0).cases().iter().map(|it| it["seconds"].as_f64().unwrap());
        let mut times = Vec::from_iter(seconds.map(Duration::from_secs_f64));
        times.sort_unstable();
        times[times.len() / 2]
    };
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
