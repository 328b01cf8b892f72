//! What the API server does to Kubernetes' own types, where their OpenAPI schema does not say.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::openapi::{Schema, Type};

const PACKAGES: &[&str] = &[
    "io.k8s.api.",
    "io.k8s.apimachinery.",
    "io.k8s.apiextensions-apiserver.",
    "io.k8s.kube-aggregator.",
];

/// The boolean and number fields that are not pointers in Go, so that the server drops their zero.
/// For any other, such as `runAsUser` or `replicas`, zero and absent mean different things.
const PLAIN: &[&str] = &[
    "chapAuthDiscovery",
    "chapAuthSession",
    "clusterScope",
    "deprecated",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "globalDefault",
    "healthCheckNodePort",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPort",
    "initialDelaySeconds",
    "insecureSkipTLSVerify",
    "minReadySeconds",
    "nodePort",
    "nullable",
    "partition",
    "paused",
    "preserveUnknownFields",
    "publishNotReadyAddresses",
    "readOnly",
    "sslEnabled",
    "stdin",
    "stdinOnce",
    "tty",
    "uniqueItems",
    "unschedulable",
    "x-kubernetes-embedded-resource",
    "x-kubernetes-int-or-string",
];

/// Adds to the schema of the type `name` what the server does with its fields.
pub(super) fn annotate(name: &str, schema: &mut Schema) {
    schema.built_in = PACKAGES.iter().any(|package| name.starts_with(package));
    if !schema.built_in {
        return;
    }
    let type_name = name.rsplit('.').next().unwrap_or(name);
    for (field, property) in &mut schema.properties {
        property.built_in = true;
        match (type_name, field.as_str()) {
            ("Secret", "stringData") => property.never_returned = Some("`data`, in base64"),
            ("ObjectMeta", "selfLink") => property.never_returned = Some("the name"),
            // An empty class name means no class, and an absent one asks for the default class.
            ("PersistentVolumeClaimSpec", "storageClassName" | "volumeAttributesClassName") => {}
            (_, "status") if type_name.ends_with("Condition") => {
                property.r#enum = ["True", "False", "Unknown"].map(Value::from).into();
            }
            (_, field) => {
                property.omits_zero =
                    property.r#type == Some(Type::String) || PLAIN.contains(&field);
            }
        }
    }
}

/// Whether this is a toleration that the server adds to every pod that has none for its key.
pub(super) fn is_default_toleration(toleration: &Value) -> bool {
    let key = toleration["key"].as_str();
    matches!(key, Some("node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable"))
        && toleration["tolerationSeconds"] == 300
}

/// Rewrites the parts of a manifest that the server never stores as they are written.
pub(crate) fn as_stored(manifest: &mut Value) {
    let is_secret = manifest["apiVersion"] == "v1" && manifest["kind"] == "Secret";
    let Some(fields) = manifest.as_object_mut() else { return };
    // `kubectl create --dry-run` and Go's encoder write this line into every manifest.
    if let Some(metadata) = fields.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, value| key != "creationTimestamp" || !value.is_null());
    }
    let can_merge = fields.get("data").is_none_or(|data| data.is_object() || data.is_null());
    let texts = match fields.get("stringData").filter(|_| is_secret && can_merge) {
        Some(Value::Object(texts)) => texts.clone(),
        Some(Value::Null) => serde_json::Map::new(),
        _ => return,
    };
    fields.remove("stringData");
    for (key, text) in texts {
        // A value that is not a string stays as it is, for the schema to refuse.
        let encoded = text.as_str().map(|text| BASE64_STANDARD.encode(text).into());
        manifest["data"][key] = encoded.unwrap_or(text);
    }
}
