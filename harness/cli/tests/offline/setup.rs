//! `init`, `schema`, `doctor`, `fetch` and `completions`.

use std::collections::BTreeSet;
use std::net::TcpListener;

use serde_json::Value;

use crate::support::{Outcome, Project};

#[test]
fn init_overwrites_nothing() {
    let project = Project::new().file("e2e/suite.yaml", "mine");
    project.seaworthy(&["init"]).exits(2).says("e2e/suite.yaml");
    assert_eq!(std::fs::read_dir(project.path("e2e")).unwrap().count(), 1);
    assert_eq!(std::fs::read(project.path("e2e/suite.yaml")).unwrap(), b"mine");
}

/// A loader lists the fields that it takes when it meets one that resembles none of them.
#[test]
fn the_schemas_have_the_fields_that_the_loaders_take() {
    const CASE: &str = "steps: [run: 'true']";
    for (format, pointer, file, text) in [
        ("case", "", "a.case.yaml", "qqqqqqqq: 1"),
        ("case", "/properties/steps", "a.case.yaml", "steps: [qqqqqqqq: 1]"),
        ("case", "/properties/steps", "a.case.yaml", "steps: [{create: a, qqqqqqqq: 1}]"),
        ("case", "/properties/steps", "a.case.yaml", "steps: [{expect: a, qqqqqqqq: 1}]"),
        (
            "case",
            "/properties/invariants",
            "a.case.yaml",
            &format!("{CASE}\ninvariants: [qqqqqqqq: 1]"),
        ),
        ("suite", "", "suite.yaml", "qqqqqqqq: 1"),
        ("system", "", "system.yaml", "qqqqqqqq: 1"),
        ("system", "/properties/processes", "system.yaml", "name: s\nprocesses: [qqqqqqqq: 1]"),
    ] {
        let project = Project::new()
            .file("a.case.yaml", CASE)
            .file("suite.yaml", "system: system.yaml")
            .file("system.yaml", "name: s")
            .file(file, text);
        let refusal =
            project.seaworthy(&["check", "."]).exits(2).says("expected one of").to_string();
        let listed = refusal.split("expected one of").nth(1).unwrap().lines().next().unwrap();
        let taken: BTreeSet<_> =
            listed.split(|it: char| !it.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        let schema: Value =
            serde_json::from_str(&project.seaworthy(&["schema", format]).stdout).unwrap();
        let described = fields_of(schema.pointer(pointer).unwrap());
        let missing: Vec<_> = taken.iter().filter(|field| !described.contains(**field)).collect();
        assert!(taken.len() > 4 && missing.is_empty(), "{format}{pointer} lacks {missing:?}");
    }
}

/// Returns the fields of a map, or of the maps in a list, in every form that the schema allows.
fn fields_of(schema: &Value) -> BTreeSet<&str> {
    let forms = schema["anyOf"].as_array().into_iter().flatten().chain(schema.get("items"));
    let own = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    own.chain(forms.flat_map(fields_of)).collect()
}

/// Runs the command as on a machine that has no programs, and whose mirror closes every connection.
fn without_programs(project: &Project, args: &[&str]) -> Outcome {
    let mirror = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", mirror.local_addr().unwrap());
    std::thread::spawn(move || mirror.incoming().for_each(drop));
    let mut command = project.command(args);
    command
        .env_clear()
        .env("SEAWORTHY_CACHE", project.path("cache"))
        .env("SEAWORTHY_MIRROR", address)
        .env("PATH", project.path("bin"));
    Outcome::of(&mut command)
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn doctor_tells_what_can_be_downloaded_from_what_cannot_be_had() {
    without_programs(&Project::new(), &["doctor"]).exits(0).says("seaworthy fetch");
    let cache_is_a_file = Project::new().file("cache", "");
    without_programs(&cache_is_a_file, &["doctor"]).exits(3).says("SEAWORTHY_CACHE");
}

#[test]
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn where_nothing_can_be_downloaded_doctor_leads_to_kind_or_to_envtest() {
    let project = Project::new();
    without_programs(&project, &["doctor"]).exits(3).says("--provider kind").says("setup-envtest");
    without_programs(&project, &["fetch"]).exits(3).says("seaworthy doctor");
    without_programs(&project, &["doctor", "--kubernetes", "1.34"]).exits(3).says("do not work");

    let supply = |directory: &str, programs: &[&str]| {
        std::fs::create_dir(project.path(directory)).unwrap();
        for program in programs {
            let link = project.path(directory).join(program);
            std::os::unix::fs::symlink(crate::support::BIN, link).unwrap();
        }
        let mut doctor = project.command(&["doctor"]);
        doctor.env_clear().env("KUBEBUILDER_ASSETS", project.path("envtest"));
        Outcome::of(doctor.env("PATH", project.path("bin")))
    };
    supply("envtest", &["etcd", "kube-apiserver", "kubectl"]).exits(3).never_says("setup-envtest");
    supply("bin", &["kube-apiserver", "kube-controller-manager", "kube-scheduler"]).exits(0);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn fetch_refuses_an_unknown_version_and_explains_a_failed_download() {
    without_programs(&Project::new(), &["fetch", "--kubernetes", "1.12"])
        .exits(2)
        .says("choose from 1.34");
    without_programs(&Project::new(), &["fetch"])
        .exits(3)
        .says("cannot download")
        .says("SEAWORTHY_MIRROR");
}

#[test]
fn completions_know_the_commands() {
    Project::new().seaworthy(&["completions", "bash"]).exits(0).says("--kubeconfig");
}
