//! Tests on a real node. `ci/kind.sh` runs them one at a time, on the kept cluster `$KIND_CLUSTER`.

mod defects;
mod in_cluster;
mod pods;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Project;

const REFERENCE_IMAGE: &str = "localhost/seaworthy-reference:dev";

/// Returns the flag that selects the cluster.
fn on_kind() -> String {
    format!("--cluster={}", std::env::var("KIND_CLUSTER").expect("KIND_CLUSTER names no cluster"))
}

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

impl Project {
    /// Copies a file or a directory of the checkout.
    fn copying(self, from: &str, to: &str) -> Self {
        duct::cmd!("cp", "-R", in_checkout(from), self.path(to)).run().unwrap();
        self
    }

    /// Gives a copy of a reference system its image, so that its workloads run as pods.
    fn with_pods(self, system: &str) -> Self {
        let file = format!("{system}/system.yaml");
        let text = fs::read_to_string(self.path(&file)).unwrap();
        self.file(&file, format!("{text}images: [{REFERENCE_IMAGE}]\n"))
    }
}
