//! The same suite under Seaworthy and under the tool that it is written for, on one cluster.
//!
//! The variables `CHAINSAW` and `KUTTL` give the paths of the two programs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::audit::Audited;
use crate::cost::Cost;
use crate::support::{BIN, Project};

const TESTS: usize = 24;
const PARALLEL: usize = 4;

#[derive(Clone, Copy)]
enum Peer {
    Chainsaw,
    Kuttl,
}

#[derive(Clone, Copy)]
enum Suite {
    /// Each step writes five ConfigMaps and asserts them, so nothing has to be waited for.
    Writes,
    /// Each step creates or scales a Deployment, and asserts that its pods are ready.
    Rollouts,
}

pub fn chainsaw() {
    race(Peer::Chainsaw, "Chainsaw");
}

pub fn kuttl() {
    race(Peer::Kuttl, "KUTTL");
}

fn race(peer: Peer, name: &str) {
    let variable = name.to_uppercase();
    let Some(program) = std::env::var_os(&variable).map(PathBuf::from) else {
        return println!("| NOT RUN: set {variable} to the path of {name} | | | | |");
    };
    let host = Audited::up();
    host.cluster
        .kubectl("create clusterrolebinding all --clusterrole=cluster-admin --group=guests");
    // The cluster's supervisor runs the original, and would take a share of its pages.
    let copy = Project::new();
    fs::copy(BIN, copy.path("seaworthy")).unwrap();
    let mut users = (0..).map(|number| format!("user-{number}"));
    for (suite, work) in [(Suite::Writes, "writes"), (Suite::Rollouts, "rollouts")] {
        for (awaits_namespaces, how) in [(true, "with"), (false, "without")] {
            let mut run = |program: &Path, args: &[&str]| {
                let user = users.next().unwrap();
                let project = host.sign_in(peer.project(suite, awaits_namespaces), &user);
                let mut command = Command::new(program);
                command.args(args).current_dir(project.path(""));
                let cost = Cost::of(command.env("KUBECONFIG", project.path("kubeconfig")));
                let requests = host.requests(&user, "RequestReceived").len();
                remove_namespaces(&host);
                (cost, requests)
            };
            let ours = ["run", "e2e", "--kubeconfig=kubeconfig", peer.config_flag()];
            let round = |_| (run(&copy.path("seaworthy"), &ours), run(&program, &["test", "e2e"]));
            // Most of a run with deletion is waiting, so its time varies little.
            let rounds = if awaits_namespaces { 1 } else { 3 };
            let (ours, theirs): (Vec<_>, Vec<_>) = (0..rounds).map(round).unzip();
            let ((ours, our_requests), (theirs, requests)) = (median(ours), median(theirs));
            let ratio = theirs.time.div_duration_f64(ours.time);
            println!(
                "| {TESTS} tests of {work}, {how} namespace deletion | {ours}, {our_requests} requests \
                 | {name} | {theirs}, {requests} requests | {ratio:.1} times as fast |"
            );
        }
    }
}

fn median(mut runs: Vec<(Cost, usize)>) -> (Cost, usize) {
    runs.sort_by_key(|(cost, _)| cost.time);
    runs.swap_remove(runs.len() / 2)
}

impl Peer {
    fn config_flag(self) -> &'static str {
        match self {
            Self::Chainsaw => "--config=.chainsaw.yaml",
            Self::Kuttl => "--config=kuttl-test.yaml",
        }
    }

    /// Both tools take these numbered files, so only the settings differ.
    fn project(self, suite: Suite, awaits_namespaces: bool) -> Project {
        let skips = !awaits_namespaces;
        let mut project = match self {
            Self::Chainsaw => Project::new().file(".chainsaw.yaml", format!(
                "apiVersion: chainsaw.kyverno.io/v1alpha1\nkind: Configuration\nmetadata: {{name: c}}\n\
                 spec: {{parallel: {PARALLEL}, fastNamespaceDeletion: {skips}, timeouts: {{cleanup: 3m}}}}"
            )),
            Self::Kuttl => Project::new().file("kuttl-test.yaml", format!(
                "apiVersion: kuttl.dev/v1beta1\nkind: TestSuite\nparallel: {PARALLEL}\nskipDelete: {skips}\ntimeout: 180"
            )),
        };
        for (test, step) in (0..TESTS).flat_map(|test| (1..=3).map(move |step| (test, step))) {
            let (written, asserted) = suite.step(step);
            project = (project.file(&format!("e2e/t{test}/0{step}-write.yaml"), written))
                .file(&format!("e2e/t{test}/0{step}-assert.yaml"), asserted);
        }
        project
    }
}

impl Suite {
    /// Returns what a step writes, and what it asserts.
    fn step(self, step: usize) -> (String, String) {
        match self {
            Self::Writes => {
                let map = |name| {
                    format!(
                        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{k: v{step}}}\n"
                    )
                };
                let maps = ["a", "b", "c", "d", "e"].map(map).concat();
                (maps.clone(), maps)
            }
            Self::Rollouts => {
                let head = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}";
                let pods =
                    "{metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}";
                (
                    format!(
                        "{head}\nspec: {{replicas: {step}, selector: {{matchLabels: {{a: b}}}}, template: {pods}}}"
                    ),
                    format!("{head}\nstatus: {{readyReplicas: {step}}}"),
                )
            }
        }
    }
}

/// Leaves the cluster idle for the next run.
fn remove_namespaces(host: &Audited) {
    let others = "metadata.name!=default,metadata.name!=kube-system,metadata.name!=kube-public,metadata.name!=kube-node-lease";
    host.cluster
        .kubectl(&format!("delete namespaces --ignore-not-found --field-selector={others}"));
}
