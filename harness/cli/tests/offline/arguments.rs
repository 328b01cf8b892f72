//! Commands that manage clusters refuse what they cannot do before they start anything.

use crate::released::link_fake_kind;
use crate::sandbox::Sandbox;
use crate::support::{Outcome, Project};

#[test]
fn without_docker_the_message_names_local() {
    let project = Project::new();
    let mut command = project.command(&["up", "--name", "no-docker", "--provider", "kind"]);
    let outcome = Outcome::of(command.env("PATH", project.path("nothing")));
    outcome.exits(3).says("kind needs Docker").says("--provider local");
}

#[test]
fn wrong_settings_are_refused_before_anything_is_created() {
    let sandbox = Sandbox::new(Project::new().file("kind.yaml", "kind: Cluster\nnode: []\n"));
    link_fake_kind(&sandbox.0);
    let up = |flags| sandbox.with_own_programs(&format!("up --name k {flags}"));
    up("--provider kind --kind-config kind.yaml").exits(2).says("kind.yaml:2: unknown field");
    up("--provider kind --node-image localhost/none").exits(2).says("Docker has no node image");
    up("--provider kind --feature-gates Fast").exits(2).says("NAME=true");
    up("--workers 1").exits(2).says("for the provider `kind`");
    assert!(!sandbox.0.path("bin/cluster").exists());
    sandbox.assert_empty();
}

#[test]
fn a_name_cannot_lead_out_of_the_state_directory() {
    let sandbox = Sandbox::new(Project::new());
    sandbox.seaworthy(&["down", "--name", "../.."]).exits(2).says("cannot name a cluster");
}

#[test]
fn bad_arguments_and_probes_are_refused_at_once() {
    let project = Project::new()
        .file("broken", "clusters: 3")
        .file("system.yaml", "name: a\nwebhooks:\n  probes:\n    a.test.io: {kind: Pod}");
    project.seaworthy(&["wait-webhooks"]).exits(2).says("no kubeconfig at");
    project.seaworthy(&["wait-webhooks", "--kubeconfig=broken"]).exits(2).says("kubeconfig");
    project.seaworthy(&["wait-webhooks", "--timeout=soon"]).exits(2);
    let outcome = project.seaworthy(&["wait-webhooks", "--system=system.yaml"]);
    outcome.exits(2).says("system.yaml:").says("`apiVersion` and `kind`");
}
