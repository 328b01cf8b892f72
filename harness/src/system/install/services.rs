//! Which of a system's workloads stand behind its webhooks and APIServices. No I/O.

use std::sync::Arc;

use serde_json::Value;

use crate::api::Object;

/// Returns the workloads whose pods a Service selects. `service` has its `namespace` and `name`.
fn backends<'a>(service: &Value, objects: &'a [Arc<Object>]) -> Vec<&'a Object> {
    let namespace = service["namespace"].as_str();
    let neighbours = || objects.iter().map(Arc::as_ref).filter(|it| it.namespace() == namespace);
    let service = neighbours().find(|it| it.kind() == "Service" && service["name"] == it.name());
    let selector = service.and_then(|it| it.0["spec"]["selector"].as_object());
    let Some(selector) = selector.filter(|it| !it.is_empty()) else { return Vec::new() };
    let is_selected = |object: &&Object| {
        let pod = if object.kind() == "Pod" { &object.0 } else { &object.0["spec"]["template"] };
        selector.iter().all(|(key, value)| pod["metadata"]["labels"][key] == *value)
    };
    neighbours().filter(is_selected).collect()
}

/// Returns the workloads that answer the system's webhooks, or `None` if that is not known for
/// each webhook.
pub(crate) fn webhook_backends(objects: &[Arc<Object>]) -> Option<Vec<&Object>> {
    let clients = objects.iter().flat_map(|object| {
        let webhooks = object.0["webhooks"].as_array().into_iter().flatten();
        webhooks.chain(object.0.pointer("/spec/conversion/webhook"))
    });
    let each = clients.map(|webhook| {
        Some(backends(&webhook["clientConfig"]["service"], objects)).filter(|it| !it.is_empty())
    });
    Some(each.collect::<Option<Vec<_>>>()?.concat()).filter(|all| !all.is_empty())
}

/// Detaches an APIService from its Service if only simulated pods stand behind that, and returns
/// whether it did. Such an APIService would be down for good, and no namespace can be deleted while
/// one is. Without a Service it is available, and has no kinds.
pub(super) fn detach_if_simulated(
    api_service: &mut Object,
    objects: &[Arc<Object>],
    runs: impl Fn(&Object) -> bool,
) -> bool {
    let backends = backends(&api_service.0["spec"]["service"], objects);
    let is_simulated = !backends.is_empty() && !backends.into_iter().any(runs);
    if is_simulated && let Some(spec) = api_service.0["spec"].as_object_mut() {
        for field in ["service", "caBundle", "insecureSkipTLSVerify"] {
            spec.remove(field);
        }
    }
    is_simulated
}
