//! Tests on a real node. `ci/kind.sh` runs them one at a time, on the kept cluster `$KIND_CLUSTER`.

mod defects;
mod in_cluster;
mod pods;

use std::fs;

use crate::support::Project;

const REFERENCE_IMAGE: &str = "localhost/seaworthy-reference:dev";

/// Returns the flag that selects the cluster.
fn on_kind() -> String {
    format!("--cluster={}", std::env::var("KIND_CLUSTER").expect("KIND_CLUSTER names no cluster"))
}

impl Project {
    /// Gives a copy of a reference system its image, so that its workloads run as pods.
    fn with_pods(self, system: &str) -> Self {
        let file = format!("{system}/system.yaml");
        let text = fs::read_to_string(self.path(&file)).unwrap();
        self.file(&file, format!("{text}images: [{REFERENCE_IMAGE}]\n"))
    }
}
