//! Decides what a case may see of a request's body or an event's object.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::wire::Omission;
use super::{Call, Message, protobuf};
use crate::matching::Path;

/// The fields of `metadata` that an outline keeps, whatever the encoding was.
const SHOWN: [&str; 7] =
    ["name", "generateName", "namespace", "uid", "resourceVersion", "labels", "finalizers"];

/// The annotation in which client-go used to keep a leader's lock, on a ConfigMap or on Endpoints.
pub(crate) const LEADER: &str = "control-plane.alpha.kubernetes.io/leader";

/// The part of an object that can be read without knowing its kind.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Outline {
    pub(super) api_version: Option<String>,
    pub(super) kind: Option<String>,
    pub(super) metadata: ObjectMeta,
}

impl Outline {
    pub(super) fn read(bytes: &[u8]) -> Option<Self> {
        protobuf::outline(bytes).or_else(|| serde_json::from_slice(bytes).ok())
    }
}

impl Message {
    /// Builds the message for a request or an event. The URL of a create lacks the object's name,
    /// and that of a watch may lack its namespace too, so those come from the body.
    pub(super) fn new(call: &Call, event: Option<String>, body: &[u8]) -> Self {
        let mut call = call.clone();
        let outline = Outline::read(body);
        if let Some(Outline { metadata, .. }) = &outline {
            if call.name.is_empty() {
                call.name = metadata.name.clone().unwrap_or_default();
            }
            if event.is_some() {
                call.namespace = metadata.namespace.clone().unwrap_or_default();
            }
        }
        let whole = if confidential(&call) { None } else { serde_json::from_slice(body).ok() };
        let cut = if confidential(&call) { Omission::Confidential } else { Omission::Encoded };
        let cut = (whole.is_none() && !body.is_empty()).then_some(cut);
        let object = whole.or_else(|| {
            let mut outline = outline?;
            if confidential(&call) {
                // kubectl keeps a copy of the whole Secret in an annotation.
                outline.metadata.annotations = None;
            }
            serde_json::to_value(outline).ok()
        });
        let object = object.unwrap_or(Value::Null);
        Self { call, event, object, cut, sender: Default::default(), may_be_stale: false }
    }

    /// The revision of an event's object, or the one that a write is based on.
    pub(crate) fn revision(&self) -> Option<u64> {
        self.object["metadata"]["resourceVersion"].as_str()?.parse().ok()
    }

    /// Like [`Call::is_housekeeping`], and true also for an older kind of leader lock.
    pub(crate) fn is_housekeeping(&self) -> bool {
        self.call.is_housekeeping() || !self.object["metadata"]["annotations"][LEADER].is_null()
    }

    /// If one of these paths was left out of `object`, and so would seem absent though it may have
    /// been sent, says why.
    pub(crate) fn hides_any(&self, paths: &[Path]) -> Option<&'static str> {
        let cut = self.cut?;
        let is_shown = |path: &Path| match path.names()[..] {
            [Some("apiVersion" | "kind")] => true,
            [Some("metadata"), Some("annotations"), ..] => cut == Omission::Encoded,
            [Some("metadata"), Some(field), ..] => SHOWN.contains(&field),
            _ => false,
        };
        (!paths.iter().all(is_shown)).then_some(match cut {
            Omission::Encoded => "it is not JSON, so `where` can test only its metadata",
            Omission::Confidential => "it is confidential, so `where` can test only its metadata",
        })
    }
}

/// Whether the body holds a secret. Such a body stays in the proxy, so that no message can quote
/// it.
fn confidential(call: &Call) -> bool {
    matches!(
        (call.group.as_str(), call.resource.as_str()),
        ("", "secrets") | ("authentication.k8s.io", "tokenreviews")
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::{Expression, Scope};
    use crate::matching::Shape;
    use crate::support::error::Position;

    fn posted(resource: &str, body: &str) -> Message {
        let uri = format!("/api/v1/namespaces/a/{resource}").parse().unwrap();
        Message::new(&Call::parse(&http::Method::POST, &uri).unwrap(), None, body.as_bytes())
    }

    fn read_by(test: &str) -> Vec<Path> {
        let test = Expression::compile(test, &Position::whole("c.yaml".as_ref())).unwrap();
        let usage = test.usage(&Scope::default(), Shape::unknown());
        usage.mentions.into_iter().map(|it| it.path).collect()
    }

    #[test]
    fn a_create_takes_its_name_from_the_body() {
        let message = posted("configmaps", r#"{"metadata": {"name": "b"}, "data": {"k": "v"}}"#);
        assert_eq!(message.call.to_string(), "create configmaps a/b");
        assert_eq!(message.object["data"]["k"], "v");
    }

    #[test]
    fn a_test_of_what_was_cut_is_noticed() {
        let secret = posted("secrets", r#"{"metadata": {"name": "b"}}"#);
        for test in [
            "object.?metadata.?labels.hasValue()",
            "request.name == object.metadata.name",
            "request.name == 'my object'",
        ] {
            assert_eq!(secret.hides_any(&read_by(test)), None, "{test}");
        }
        for test in [
            "has(object.data)",
            "object.kind == 'Secret' && 'data' in object",
            "has(object.metadata.annotations)",
            "has(object.metadata.ownerReferences)",
            "has(object.kindred)",
        ] {
            assert!(secret.hides_any(&read_by(test)).is_some(), "{test}");
            assert_eq!(posted("configmaps", "{}").hides_any(&read_by(test)), None, "{test}");
        }
    }

    #[test]
    fn the_values_of_a_secret_do_not_leave() {
        for body in [
            r#"{"metadata": {"name": "b", "annotations": {"last": "s3"}}, "data": {"k": "s3"}}"#,
            r#"[{"op": "add", "path": "/data/k", "value": "s3"}]"#,
        ] {
            let sent = serde_json::to_string(&posted("secrets", body)).unwrap();
            assert!(!sent.contains("s3"), "{sent}");
        }
    }
}
