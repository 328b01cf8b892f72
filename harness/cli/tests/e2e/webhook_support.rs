//! Webhook configurations for tests, and `wait-webhooks`.

use std::path::Path;
use std::sync::{LazyLock, RwLock};

use serde_json::{Value, json};

use crate::support::{Kept, Outcome, Project};

/// For a wait that must run out. Every probe has to come back within it, on a busy machine too.
pub const IN_VAIN: &str = "--timeout=12s";

/// Tests keep apart by `--only`, and by webhooks that select nothing but their own label.
pub static CLUSTER: LazyLock<Kept> = LazyLock::new(Kept::up);

/// Any change of configuration starts each proof anew, so none is made while a wait runs out.
static CONFIGURATION: RwLock<()> = RwLock::new(());

pub fn apply(cluster: &Kept, object: Value) {
    let _changing = CONFIGURATION.write();
    cluster.apply(&object.to_string());
}

pub fn wait(kubeconfig: &Path, args: &[&str]) -> Outcome {
    let _steady = args.contains(&IN_VAIN).then(|| CONFIGURATION.read());
    let project = Project::new();
    Outcome::of(project.command(&["wait-webhooks"]).args(args).env("KUBECONFIG", kubeconfig))
}

pub fn rule(operation: &str, group: &str, resource: &str) -> Value {
    json!([{"operations": [operation], "apiGroups": [group], "apiVersions": ["*"], "resources": [resource]}])
}

/// A webhook on new ConfigMaps that have its name as a label, unless `fields` say otherwise.
pub fn hook(name: &str, client: Value, fields: Value) -> Value {
    let mut hook = json!({
        "name": format!("{name}.test.io"), "clientConfig": client, "sideEffects": "None",
        "admissionReviewVersions": ["v1"], "rules": rule("CREATE", "", "configmaps"),
        "objectSelector": {"matchLabels": {name: "yes"}},
    });
    hook.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    hook
}

pub fn configuration(role: &str, name: &str, hooks: &[Value]) -> Value {
    json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("{role}WebhookConfiguration"),
           "metadata": {"name": name}, "webhooks": hooks})
}

pub fn crd(group: &str, spec: Value, conversion: Option<Value>) -> Value {
    let version = |name, storage| {
        json!({"name": name, "served": true, "storage": storage, "subresources": {"status": {}},
               "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}})
    };
    let conversion = conversion.map_or(json!({"strategy": "None"}), |client| {
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}})
    });
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
           "metadata": {"name": format!("widgets.{group}")},
           "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
                    "versions": [version("v1", true), version("v2", false)], "conversion": conversion}})
}

/// Asserts what is said of the webhook whose name starts so.
#[track_caller]
pub fn stands(outcome: &Outcome, name: &str, standing: &str) {
    let text = outcome.to_string();
    let line = text.lines().find(|line| line.contains(&format!(" {name}.")));
    let said = line.and_then(|line| line.split_once(": ")).map_or("", |(_, said)| said);
    assert!(said.starts_with(standing), "{name} should be {standing:?} in\n{outcome}");
}
