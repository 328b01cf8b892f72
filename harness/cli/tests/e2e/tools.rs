//! A command gets kubectl, helm and kustomize even if only a script that it starts names them.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;

use crate::support::{Outcome, Project, shared};

/// Runs the suite `s` as on a new machine, which has a shell but no tool and an empty cache.
fn run_without_tools(project: &Project, mirror: Option<&TcpListener>) -> Outcome {
    fs::create_dir(project.path("bin")).unwrap();
    symlink("/bin/sh", project.path("bin/sh")).unwrap();
    let mut command = project.command(&["run", "s", "--cluster", &shared().name]);
    command
        .args(["--json", "report.json"])
        .env("PATH", project.path("bin"))
        .env("SEAWORTHY_CACHE", project.path("cache"))
        .env_remove("SEAWORTHY_BINARIES")
        .env_remove("KUBEBUILDER_ASSETS");
    if let Some(mirror) = mirror {
        command.env("SEAWORTHY_MIRROR", format!("http://{}", mirror.local_addr().unwrap()));
    }
    let outcome = Outcome::of(&mut command);
    outcome.with_report(&project.path("report.json"))
}

#[test]
fn a_script_that_hides_a_failed_download_has_not_passed() {
    let mirror = TcpListener::bind("127.0.0.1:0").unwrap();
    let closing = mirror.try_clone().unwrap();
    std::thread::spawn(move || closing.incoming().for_each(drop));
    let project = Project::new()
        .file("s/gone.sh", "! kubectl get namespace default")
        .file("s/negated.case.yaml", "steps: [{run: sh gone.sh}]")
        .file("s/list.sh", "helm list")
        .file("s/plain.case.yaml", "steps: [{run: sh list.sh}]")
        .file("s/unrelated.case.yaml", "steps: [{run: test 1 = 1}]");
    let outcome = run_without_tools(&project, Some(&mirror));
    outcome.says("a command started kubectl, which is missing: cannot download");
    assert_eq!(outcome.with_verdict("inconclusive"), ["s/negated", "s/plain"], "{outcome}");
    assert_eq!(outcome.with_verdict("passed"), ["s/unrelated"], "{outcome}");
}

#[test]
fn a_download_that_outlasts_its_step_is_not_blamed_on_the_system() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::new()
        .file("s/list.sh", "helm list")
        .file("s/c.case.yaml", "steps: [{run: sh list.sh, timeout: 5s}]");
    let outcome = run_without_tools(&project, Some(&silent));
    outcome.says("while helm was being downloaded");
    assert_eq!(outcome.with_verdict("inconclusive"), ["s/c"], "{outcome}");
}

#[test]
#[ignore = "slow: downloads kubectl"]
fn a_tool_is_downloaded_when_a_script_first_starts_it() {
    let project = Project::new()
        .file("s/gone.sh", "! kubectl get namespace \"$1\"")
        .file(
            "s/c.case.yaml",
            "timeout: 5m\nrows: [{name: default}, {name: never-made}]\nsteps: [{run: 'sh gone.sh ${{ row.name }}'}]",
        );
    let outcome = run_without_tools(&project, None);
    assert_eq!(outcome.with_verdict("failed"), ["s/c/default"], "{outcome}");
    assert_eq!(outcome.with_verdict("passed"), ["s/c/never-made"], "{outcome}");
}
