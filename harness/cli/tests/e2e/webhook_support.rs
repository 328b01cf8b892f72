//! Webhook configurations and CRDs for tests.

use serde_json::{Value, json};

use crate::support::Kept;

/// Applies an object to a cluster that no other test uses.
pub fn apply(cluster: &Kept, object: Value) {
    cluster.apply(&object.to_string());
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
