//! What the simulated cluster does, and what it says about itself.

mod cluster;
mod storage;
mod streaming_lists;
mod wording;

use crate::support::Project;

/// Adds cases to the suite `s`. In them `POD` and `CLAIM` begin an object, and `IMAGE` is a pod's
/// containers.
fn with_cases(project: Project, cases: &[(&str, &str)]) -> Project {
    cases.iter().fold(project, |project, (name, text)| {
        let text = (text.replace("POD,", "apiVersion: v1, kind: Pod,"))
            .replace("CLAIM,", "apiVersion: v1, kind: PersistentVolumeClaim,")
            .replace("IMAGE", "containers: [{name: c, image: i}]");
        project.file(&format!("s/{name}.case.yaml"), text)
    })
}
