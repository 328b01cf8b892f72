//! Our side of the kind provider. Scripts replace `kind` and `docker`, so that faults can be
//! injected; the API server behind them is real. None of this shows that a node boots.

use std::fs;

use rustix::process::{Signal, kill_process};

use crate::clusters::host;
use crate::image_support::Image;
use crate::pods::deployment;
use crate::released::link_fake_kind;
use crate::sandbox::Sandbox;
use crate::support::{Outcome, Project, eventually};

pub struct FakeKind(pub Sandbox);

impl FakeKind {
    pub fn new(project: Project) -> Self {
        let project = (project.file("bin/kubeconfig", fs::read(&host().kubeconfig).unwrap()))
            .file("bin/image-name", "app:1")
            .file("bin/saved.tar", Image::scratch("app:1").archive())
            .file("bin/image-id", "first")
            .file("bin/image-status", "complete");
        link_fake_kind(&project);
        Self(Sandbox::new(project))
    }

    pub fn seaworthy(&self, line: &str) -> Outcome {
        self.0.with_own_programs(line)
    }

    pub fn set(&self, name: &str, text: &str) {
        fs::write(self.0.0.path("bin").join(name), text).unwrap();
    }

    fn calls(&self, verb: &str) -> usize {
        let calls = fs::read_to_string(self.0.0.path("bin/kind.calls")).unwrap();
        calls.lines().filter(|line| line.starts_with(verb)).count()
    }

    fn has_cluster(&self) -> bool {
        self.0.0.path("bin/cluster").exists()
    }
}

#[test]
fn an_image_counts_as_loaded_only_once_the_node_has_all_of_it() {
    let case =
        "steps: [{expect: {apiVersion: v1, kind: Pod, metadata: {namespace: loaded}}, as: pod},
        {run: 'echo ${{ pod.metadata.uid }} > uid'}]";
    let system = "{name: app, install: [{manifests: app.yaml}], images: ['app:1']}";
    let project = Project::new().file("c.case.yaml", case).file("system.yaml", system);
    let kind = FakeKind::new(project.file("app.yaml", deployment("loaded")));
    let run = || kind.seaworthy("run c.case.yaml --system system.yaml --cluster k --keep");
    let pod = || fs::read_to_string(kind.0.0.path("uid")).unwrap();
    kind.seaworthy("up --name k --provider kind").exits(0);

    kind.set("disk-full", "");
    run().exits(3).says("no space left on device");
    fs::remove_file(kind.0.0.path("bin/disk-full")).unwrap();
    kind.set("image-status", "incomplete");
    run().exits(3).says("app:1 was loaded, but on node shared it is incomplete");
    kind.set("image-status", "complete");
    run().exits(0);
    let first = pod();
    assert_eq!(kind.calls("load"), 3);

    run().exits(0);
    assert_eq!((kind.calls("load"), pod()), (3, first.clone()));
    kind.set("image-id", "rebuilt");
    run().exits(0);
    assert_eq!(kind.calls("load"), 4);
    assert_ne!(pod(), first);

    kind.seaworthy("up --name k --workers 2").exits(2).says("made with another --workers");
    kind.seaworthy("down --name k").exits(0);
    assert!(!kind.has_cluster());
    kind.0.await_empty();
}

#[test]
fn clean_deletes_the_cluster_of_a_killed_supervisor_and_no_other() {
    let kind = FakeKind::new(Project::new());
    kind.seaworthy("up --name k --provider kind").exits(0);
    kind.seaworthy("clean").exits(0).says("clusters removed: 0");
    assert!(kind.has_cluster());

    let supervisor = kind.0.supervisor();
    kill_process(supervisor, Signal::KILL).unwrap();
    assert!(eventually(|| kind.0.processes().iter().all(|(pid, _)| *pid != supervisor)));
    kind.seaworthy("clean").exits(0).says("clusters removed: 1");
    assert!(!kind.has_cluster());
    kind.0.await_empty();
}

#[test]
fn a_case_that_needs_a_device_that_the_node_lacks_is_skipped() {
    let case = |needs| format!("needs: [{needs}]\nsteps: [{{run: 'true'}}]");
    let project = Project::new().file("s/device.case.yaml", case("fuse-device"));
    let kind = FakeKind::new(project.file("s/kubelet.case.yaml", case("kubelet")));
    let outcome = kind.seaworthy("run s --provider kind --json report.json");
    let outcome = outcome.with_report(&kind.0.0.path("report.json"));
    assert_eq!(outcome.exits(0).with_verdict("skipped"), ["s/device"]);
    assert!(!kind.has_cluster());
}

#[test]
fn a_failure_names_the_flags_that_make_the_same_cluster_again() {
    let config = "{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4}";
    let project = Project::new().file("c.case.yaml", "steps: [{run: 'false'}]");
    let kind = FakeKind::new(project.file("k.yaml", config));
    let flags = "--workers 2 --node-image node:1 --feature-gates Gate=true --kind-config k.yaml";
    let outcome = kind.seaworthy(&format!("run c.case.yaml --provider kind {flags}"));
    outcome.exits(1).says(&flags.replace("Gate=true", "'Gate=true'"));
}
