//! The cluster that the tests of webhooks share, and `wait-webhooks` on it.

use std::path::Path;
use std::sync::{LazyLock, PoisonError, RwLock, RwLockWriteGuard};

use serde_json::Value;

use crate::sandbox::Background;
use crate::support::{Kept, Outcome, Project, kubectl_path};

/// The timeout of a wait that must run out. Every probe has to return within it, on a busy machine
/// too.
pub const MUST_EXPIRE: &str = "--timeout=12s";

/// Tests stay independent through `--only`, and through webhooks that select only their own label.
pub static CLUSTER: LazyLock<Kept> = LazyLock::new(Kept::up);

/// Any change of `CLUSTER`'s configuration starts each proof anew, so none is made while a wait
/// runs out. A test that holds this lock must not wait for a thread that needs it.
static CONFIGURATION: RwLock<()> = RwLock::new(());

/// Applies an object to `CLUSTER`. For a CRD, it returns once the kind is served.
pub fn apply(object: Value) {
    let _changing = CONFIGURATION.write();
    CLUSTER.apply(&object.to_string());
    if object["kind"] == "CustomResourceDefinition" {
        CLUSTER.await_crd(object["metadata"]["name"].as_str().unwrap());
    }
}

/// Runs `wait-webhooks` with a kubeconfig that leads to `CLUSTER`.
pub fn wait(kubeconfig: &Path, args: &[&str]) -> Outcome {
    // With `--scratch` the command may add a copy of a webhook, which changes the configuration.
    let _changing = args.contains(&"--scratch").then(|| CONFIGURATION.write());
    let _steady =
        (args.contains(&MUST_EXPIRE) && _changing.is_none()).then(|| CONFIGURATION.read());
    wait_on_own_cluster(kubeconfig, args)
}

/// Runs `wait-webhooks` on a cluster that no other test uses.
pub fn wait_on_own_cluster(kubeconfig: &Path, args: &[&str]) -> Outcome {
    let project = Project::new();
    Outcome::of(project.command(&["wait-webhooks"]).args(args).env("KUBECONFIG", kubeconfig))
}

/// Runs `wait-webhooks` on `CLUSTER`, and applies `object` once the command has begun to wait.
pub fn wait_and_then_apply(args: &[&str], object: Value) -> Outcome {
    let project = Project::new();
    let mut command = project.command(&["wait-webhooks"]);
    command.args(args).env("KUBECONFIG", &CLUSTER.kubeconfig);
    // The first use of kubectl looks for the program, which must not use up the command's time.
    kubectl_path();
    let changing = CONFIGURATION.write().unwrap_or_else(PoisonError::into_inner);
    let mut waiting = Background::start(command, project.path("output"));
    waiting.until(|waiting| waiting.output().contains("waiting for the webhooks"));
    CLUSTER.apply(&object.to_string());
    let _steady = RwLockWriteGuard::downgrade(changing);
    waiting.finish()
}

/// Asserts that the output's line for the webhook `name` starts with `state`.
#[track_caller]
pub fn assert_state(outcome: &Outcome, name: &str, state: &str) {
    let text = outcome.to_string();
    let line = text.lines().find(|line| line.contains(&format!(" {name}.")));
    let said = line.and_then(|line| line.split_once(": ")).map_or("", |(_, said)| said);
    assert!(said.starts_with(state), "{name} should be {state:?} in\n{outcome}");
}
