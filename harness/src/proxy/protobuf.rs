//! The parts of Kubernetes' protobuf encoding that are the same for every kind.
//!
//! The messages and their field numbers are those of `generated.proto` in apimachinery's `runtime`
//! and `meta/v1`. Fields that the proxy does not need are left out, and the decoder skips them.

use std::collections::BTreeMap;

use bytes::Bytes;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use prost::Message;

use super::body::Outline;
use super::status::Refusal;
use super::streaming_list;

/// The bytes that come before the [`Envelope`] of every object.
const MAGIC: &[u8] = b"k8s\0";

/// `runtime.Unknown`, which wraps an encoded object with its type.
#[derive(Message)]
struct Envelope {
    #[prost(message, optional, tag = "1")]
    type_meta: Option<TypeMeta>,
    #[prost(bytes = "bytes", tag = "2")]
    raw: Bytes,
}

#[derive(Message)]
struct TypeMeta {
    #[prost(string, tag = "1")]
    api_version: String,
    #[prost(string, tag = "2")]
    kind: String,
}

/// An object of any kind that has its `ObjectMeta` as its first field.
#[derive(Message)]
struct AnyObject {
    #[prost(message, optional, tag = "1")]
    metadata: Option<Metadata>,
}

/// `ObjectMeta`. The values of annotations are bytes, because Go lets them be invalid UTF-8.
#[derive(Message)]
struct Metadata {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    generate_name: String,
    #[prost(string, tag = "3")]
    namespace: String,
    #[prost(string, tag = "5")]
    uid: String,
    #[prost(string, tag = "6")]
    resource_version: String,
    #[prost(btree_map = "string, string", tag = "11")]
    labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, bytes", tag = "12")]
    annotations: BTreeMap<String, Vec<u8>>,
    #[prost(string, repeated, tag = "14")]
    finalizers: Vec<String>,
}

/// A list of any kind.
#[derive(Message)]
struct AnyList {
    #[prost(message, optional, tag = "1")]
    metadata: Option<ListMeta>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    items: Vec<Bytes>,
}

#[derive(Message)]
struct ListMeta {
    #[prost(string, tag = "2")]
    resource_version: String,
}

#[derive(Message)]
struct WatchEvent {
    #[prost(string, tag = "1")]
    r#type: String,
    #[prost(message, optional, tag = "2")]
    object: Option<RawExtension>,
}

#[derive(Message)]
struct RawExtension {
    #[prost(bytes = "bytes", tag = "1")]
    raw: Bytes,
}

#[derive(Message)]
struct Status {
    #[prost(string, tag = "2")]
    status: String,
    #[prost(string, tag = "3")]
    message: String,
    #[prost(string, tag = "4")]
    reason: String,
    #[prost(int32, tag = "6")]
    code: i32,
}

/// Reads the kind and the metadata of an object in its envelope.
pub(super) fn outline(bytes: &[u8]) -> Option<Outline> {
    let Envelope { type_meta, raw } = Envelope::decode(bytes.strip_prefix(MAGIC)?).ok()?;
    let TypeMeta { api_version, kind } = type_meta?;
    // Only these two kinds have no ObjectMeta as their first field.
    let metadata = match kind.as_str() {
        "DeleteOptions" | "Status" => Metadata::default(),
        _ => AnyObject::decode(raw).ok()?.metadata?,
    };
    let annotations = (metadata.annotations.into_iter())
        .map(|(key, value)| (key, String::from_utf8_lossy(&value).into_owned()));
    let metadata = ObjectMeta {
        name: non_empty(metadata.name),
        generate_name: non_empty(metadata.generate_name),
        namespace: non_empty(metadata.namespace),
        uid: non_empty(metadata.uid),
        resource_version: non_empty(metadata.resource_version),
        labels: non_empty(metadata.labels),
        annotations: non_empty(annotations.collect()),
        finalizers: non_empty(metadata.finalizers),
        ..ObjectMeta::default()
    };
    Some(Outline { api_version: non_empty(api_version), kind: Some(non_empty(kind)?), metadata })
}

/// Reads the message of a Status in its envelope.
pub(super) fn status_message(bytes: &[u8]) -> Option<String> {
    let Envelope { raw, .. } = Envelope::decode(bytes.strip_prefix(MAGIC)?).ok()?;
    non_empty(Status::decode(raw).ok()?.message)
}

/// Reads the type of a watch event, and its object's envelope.
pub(super) fn event(bytes: Bytes) -> Option<(String, Bytes)> {
    let event = WatchEvent::decode(bytes).ok()?;
    Some((non_empty(event.r#type)?, event.object?.raw))
}

/// Encodes a watch event that reports an error.
pub(super) fn error_event(refusal: &Refusal) -> Vec<u8> {
    let status = Status {
        status: "Failure".into(),
        message: refusal.message.clone(),
        reason: refusal.reason.into(),
        code: refusal.code.into(),
    };
    encode_event("ERROR", "v1", "Status", status.encode_to_vec().into())
}

/// Returns the framed events with which a streaming list gives this list, and the list's revision.
pub(super) fn initial_events(list: &Bytes) -> Option<(Vec<Vec<u8>>, String)> {
    let envelope = Envelope::decode(list.slice_ref(list.strip_prefix(MAGIC)?)).ok()?;
    let (TypeMeta { api_version, kind }, list) =
        (envelope.type_meta?, AnyList::decode(envelope.raw).ok()?);
    let (kind, revision) = (kind.strip_suffix("List")?, list.metadata?.resource_version);
    let end = Metadata {
        resource_version: revision.clone(),
        annotations: [(streaming_list::END.to_owned(), b"true".to_vec())].into(),
        ..Metadata::default()
    };
    let end = ("BOOKMARK", AnyObject { metadata: Some(end) }.encode_to_vec().into());
    let events = list.items.into_iter().map(|item| ("ADDED", item)).chain([end]);
    let framed = events.map(|(r#type, object)| {
        let event = encode_event(r#type, &api_version, kind, object);
        Some([&u32::try_from(event.len()).ok()?.to_be_bytes()[..], &event].concat())
    });
    Some((framed.collect::<Option<_>>()?, revision))
}

fn encode_event(r#type: &str, api_version: &str, kind: &str, raw: Bytes) -> Vec<u8> {
    let type_meta = Some(TypeMeta { api_version: api_version.into(), kind: kind.into() });
    let raw = [MAGIC, &Envelope { type_meta, raw }.encode_to_vec()].concat().into();
    WatchEvent { r#type: r#type.into(), object: Some(RawExtension { raw }) }.encode_to_vec()
}

/// Go encodes a field that is not set as an empty one.
fn non_empty<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Encodes a string or a message by hand, so that the field numbers are not the decoder's own.
    fn put(number: u8, value: &[u8]) -> Vec<u8> {
        let mut field = vec![number << 3 | 2];
        prost::encode_length_delimiter(value.len(), &mut field).unwrap();
        [&field, value].concat()
    }

    fn pod() -> Vec<u8> {
        let label = [put(1, b"app"), put(2, "x".repeat(200).as_bytes())].concat();
        let annotation = [put(1, b"note"), put(2, b"\xff")].concat();
        let generation = vec![7 << 3, 0xac, 0x02];
        let metadata = [
            put(1, b"a"),
            put(2, b""),
            put(3, b"b"),
            put(5, b"u"),
            put(6, b"7"),
            generation,
            put(11, &label),
            put(12, &annotation),
            put(14, b"f"),
        ];
        let type_meta = [put(1, b"v1"), put(2, b"Pod")].concat();
        [MAGIC.to_vec(), put(1, &type_meta), put(2, &put(1, &metadata.concat()))].concat()
    }

    #[test]
    fn metadata_is_read_past_fields_of_other_types() {
        assert_eq!(
            serde_json::to_value(outline(&pod())).unwrap(),
            serde_json::json!({"apiVersion": "v1", "kind": "Pod",
                "metadata": {"name": "a", "namespace": "b", "finalizers": ["f"],
                    "uid": "u", "resourceVersion": "7", "annotations": {"note": "\u{fffd}"},
                    "labels": {"app": "x".repeat(200)}}})
        );
    }

    #[test]
    fn damage_is_no_object_and_no_panic() {
        let whole = pod();
        for length in 0..whole.len() {
            assert!(outline(&whole[..length]).is_none(), "cut at {length}");
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut bytes = whole.clone();
            bytes[random.usize(..50)] = random.u8(..);
            outline(&bytes);
        }
    }
}
