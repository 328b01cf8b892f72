//! The labels by which `clean` finds what a run has created outside its own namespaces.
//!
//! One label names the run. The other names the object, so that labels which a controller has
//! copied to another object do not make that one ours. Cases see neither label.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Api, ApiError, Reply, Request, Resource};

/// Holds the id of the run that made a namespace or an object.
pub(crate) const RUN_LABEL: &str = "seaworthy.dev/run";
const OBJECT_LABEL: &str = "seaworthy.dev/object";
const PLACES: [&str; 2] = ["labels", "annotations"];

/// Whether an object of this kind that has no labels gets those of its pod template. It is then
/// marked in its annotations.
pub(crate) fn inherits_labels(resource: &Resource) -> bool {
    matches!((resource.group(), &*resource.kind), ("batch", "Job") | ("", "ReplicationController"))
}

/// Returns `object` with the marks of `run`, as the body of a request that creates it.
pub(crate) fn add(object: &Value, resource: &Resource, run: &str) -> Value {
    let mut object = object.clone();
    let is_bare = object["metadata"]["labels"].as_object().is_none_or(|it| it.is_empty());
    let place = PLACES[usize::from(is_bare && inherits_labels(resource))];
    let identity = identity(&object, resource);
    // Metadata of any other shape is left as it is, for the server to refuse.
    if let Some(metadata) = object.get_mut("metadata").filter(|it| it.is_object())
        && let marks @ (Value::Null | Value::Object(_)) = &mut metadata[place]
        && marks[RUN_LABEL].is_null()
    {
        marks[RUN_LABEL] = run.into();
        marks[OBJECT_LABEL] = identity.into();
    }
    object
}

/// Sends a server-side apply, and marks the object only if that creates it.
pub(crate) async fn apply<F: Future<Output = Result<Reply, ApiError>>>(
    api: &Api,
    resource: &Resource,
    object: &Value,
    run: &str,
    send: impl Fn(&Value) -> F,
) -> Result<Reply, ApiError> {
    let metadata = &object["metadata"];
    let path = resource.path(metadata["namespace"].as_str(), metadata["name"].as_str());
    let read = Request::get(path);
    let stored = || async { api.send(&read).await?.json::<Value>() };
    let mut found = stored().await;
    if found.as_ref().is_err_and(|error| error.code() == Some(404)) {
        let mut marked = add(object, resource, run);
        // No object has this version, so the apply fails if somebody has created one meanwhile.
        marked["metadata"]["resourceVersion"] = "1".into();
        match send(&marked).await {
            Err(error) if error.code() == Some(409) => found = stored().await,
            reply => return reply,
        }
    }
    // An apply without the marks would take them off.
    match found {
        Ok(found) if is_of(&found, resource, run) => send(&add(object, resource, run)).await,
        _ => send(object).await,
    }
}

/// Whether an object, as the server stores it, is marked as one of `run`.
pub(crate) fn is_of(object: &Value, resource: &Resource, run: &str) -> bool {
    marks(object)
        .is_some_and(|it| it[RUN_LABEL] == run && it[OBJECT_LABEL] == identity(object, resource))
}

/// Gives an object the metadata that it would have without the marks.
pub(crate) fn hide(object: &mut Value) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    for place in PLACES {
        if let Some(marks) = metadata.get_mut(place).and_then(Value::as_object_mut)
            && marks.contains_key(OBJECT_LABEL)
        {
            marks.retain(|key, _| key != OBJECT_LABEL && key != RUN_LABEL);
            if marks.is_empty() {
                metadata.remove(place);
            }
        }
    }
}

fn marks(object: &Value) -> Option<&Value> {
    PLACES.iter().map(|place| &object["metadata"][place]).find(|it| it[OBJECT_LABEL].is_string())
}

/// A digest of the kind and the name, since a label cannot hold every name.
fn identity(object: &Value, resource: &Resource) -> String {
    let field = |name: &str| object["metadata"][name].as_str().filter(|it| !it.is_empty());
    let name = field("generateName").or(field("name")).unwrap_or_default();
    let namespace = field("namespace").filter(|_| resource.namespaced).unwrap_or_default();
    let words = [resource.group(), &resource.kind, namespace, name];
    hex::encode(&Sha256::digest(words.join("/"))[..8])
}
