//! Valid example objects for the built-in kinds whose validation is in Go, where no schema shows
//! it.
//!
//! A probe of an UPDATE or DELETE rule may store one, so none of them runs or grants anything.

use serde_json::{Value, json};

/// A valid object of that resource, without the usual metadata. Returns `None` for a resource whose
/// example is generated from its schema.
pub(super) fn example(group: &str, resource: &str) -> Option<Value> {
    let labels = json!({"seaworthy.dev/probe": "true"});
    let selector = json!({"matchLabels": labels});
    let template = |restart| json!({"metadata": {"labels": labels}, "spec": pod(restart)});
    let job = json!({"suspend": true, "template": template("Never")});
    let storage = json!({"storage": "1Mi"});
    let binding = |kind| json!({"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": "seaworthy-probe"}});
    let spec = match (group, resource) {
        ("", "configmaps" | "secrets" | "serviceaccounts" | "namespaces" | "endpoints") => {
            return Some(json!({}));
        }
        ("", "podtemplates") => return Some(json!({"template": template("Always")})),
        ("rbac.authorization.k8s.io", "rolebindings") => return Some(binding("Role")),
        ("rbac.authorization.k8s.io", "clusterrolebindings") => {
            return Some(binding("ClusterRole"));
        }
        ("discovery.k8s.io", "endpointslices") => {
            return Some(json!({"addressType": "IPv4", "endpoints": []}));
        }
        ("", "pods") => pod("Never"),
        ("", "nodes") => json!({"unschedulable": true}),
        ("", "services") => json!({"clusterIP": "None", "ports": [{"port": 80}]}),
        ("", "replicationcontrollers") => json!({"replicas": 0, "template": template("Always")}),
        ("", "persistentvolumeclaims") => json!({
            "accessModes": ["ReadWriteOnce"], "storageClassName": "seaworthy-probe",
            "resources": {"requests": storage},
        }),
        ("", "persistentvolumes") => json!({
            "accessModes": ["ReadWriteOnce"], "storageClassName": "seaworthy-probe-volume",
            "capacity": storage, "csi": {"driver": "probe.invalid", "volumeHandle": "probe"},
        }),
        ("apps", "deployments" | "replicasets" | "statefulsets") => {
            json!({"replicas": 0, "selector": selector, "template": template("Always")})
        }
        ("apps", "daemonsets") => json!({"selector": selector, "template": template("Always")}),
        ("batch", "jobs") => job,
        ("batch", "cronjobs") => {
            json!({"suspend": true, "schedule": "0 0 1 1 *", "jobTemplate": {"spec": job}})
        }
        ("autoscaling", "horizontalpodautoscalers") => json!({
            "maxReplicas": 1,
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "seaworthy-probe"},
        }),
        ("networking.k8s.io", "ingresses") => json!({"rules": [{"host": "probe.invalid"}]}),
        ("networking.k8s.io", "ingressclasses") => json!({"controller": "probe.invalid/none"}),
        ("networking.k8s.io", "networkpolicies") => json!({"podSelector": selector}),
        ("policy", "poddisruptionbudgets") => json!({"selector": selector}),
        ("apiextensions.k8s.io", "customresourcedefinitions") => {
            return Some(json!({"metadata": {"name": "probes.probe.seaworthy.dev"}, "spec": {
                "group": "probe.seaworthy.dev", "scope": "Namespaced",
                "names": {"kind": "Probe", "plural": "probes"},
                "versions": [{"name": "v1", "served": true, "storage": true,
                              "schema": {"openAPIV3Schema": {"type": "object"}}}],
            }}));
        }
        _ => return None,
    };
    Some(json!({"spec": spec}))
}

/// The spec of a pod that meets the `restricted` Pod Security level, and fits no node.
fn pod(restart: &str) -> Value {
    let little = json!({"cpu": "10m", "memory": "16Mi"});
    json!({
        "restartPolicy": restart,
        "nodeSelector": {"seaworthy.dev/probe": "nowhere"},
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": "probe",
            "image": "probe.invalid/probe:1",
            "resources": {"requests": little, "limits": little},
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    })
}
