//! The same suite under Seaworthy and under the tool that it is written for, on one cluster.
//!
//! The variables `CHAINSAW` and `KUTTL` give the paths of the two programs.

use std::collections::HashMap;
use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::audit::Audited;
use crate::support::Project;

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

struct Cost {
    time: Duration,
    requests: usize,
    megabytes: usize,
}

pub fn chainsaw() {
    race(Peer::Chainsaw, "Chainsaw");
}

pub fn kuttl() {
    race(Peer::Kuttl, "KUTTL");
}

fn race(peer: Peer, name: &str) {
    let variable = name.to_uppercase();
    let Ok(program) = std::env::var(&variable) else {
        return println!("| NOT RUN: set {variable} to the path of {name} | | | | |");
    };
    let host = Audited::up();
    host.cluster
        .kubectl("create clusterrolebinding all --clusterrole=cluster-admin --group=guests");
    let mut runs = 0..;
    for (suite, work) in [(Suite::Writes, "writes"), (Suite::Rollouts, "rollouts")] {
        for (awaits_namespaces, how) in [(true, "with"), (false, "without")] {
            let mut run = |is_ours| {
                let user = format!("user-{}", runs.next().unwrap());
                let project = host.sign_in(peer.project(suite, awaits_namespaces), &user);
                let mut command = match is_ours {
                    true => project.command(&[
                        "run",
                        "e2e",
                        "--kubeconfig=kubeconfig",
                        peer.config_flag(),
                    ]),
                    false => Command::new(&program),
                };
                command.args(if is_ours { &[][..] } else { &["test", "e2e"] });
                command.current_dir(project.path("")).env("KUBECONFIG", project.path("kubeconfig"));
                let (time, megabytes) = measure(&mut command);
                let requests = host.requests(&user, "RequestReceived").len();
                remove_namespaces(&host);
                Cost { time, requests, megabytes }
            };
            let (ours, theirs) = (run(true), run(false));
            let ratio = theirs.time.div_duration_f64(ours.time);
            println!(
                "| {TESTS} tests of {work}, {how} namespace deletion | {ours} | {name} | {theirs} | {ratio:.1} times as fast |"
            );
        }
    }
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

/// Runs a command that must succeed. Returns its time, and the sum of the peak memory of its processes.
fn measure(command: &mut Command) -> (Duration, usize) {
    let (started, mut peaks) = (Instant::now(), HashMap::new());
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    loop {
        if let Some(status) = child.try_wait().unwrap() {
            assert!(status.success(), "{command:?} ended with {status}");
            return (started.elapsed(), peaks.into_values().sum::<usize>() / 1024);
        }
        note_peaks(child.id().to_string(), &mut peaks);
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn note_peaks(process: String, peaks: &mut HashMap<String, usize>) {
    for task in fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten() {
        let children = fs::read_to_string(task.path().join("children")).unwrap_or_default();
        children.split_whitespace().for_each(|child| note_peaks(child.to_owned(), peaks));
    }
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let peak = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
    peaks.extend(peak.map(|kilobytes| (process, kilobytes.parse().unwrap())));
}

/// Leaves the cluster idle for the next run.
fn remove_namespaces(host: &Audited) {
    let others = "metadata.name!=default,metadata.name!=kube-system,metadata.name!=kube-public,metadata.name!=kube-node-lease";
    host.cluster
        .kubectl(&format!("delete namespaces --ignore-not-found --field-selector={others}"));
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2?}, {} requests, {} MB", self.time, self.requests, self.megabytes)
    }
}
