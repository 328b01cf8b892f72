//! As much of Kubernetes' protobuf encoding as is the same for every kind.
//!
//! Field numbers are those of `generated.proto` in apimachinery's `runtime` and `meta/v1`.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::body::Outline;
use super::status::Refusal;

const MAGIC: &[u8] = b"k8s\0";

/// The kind and metadata of an object in its envelope.
pub(super) fn outline(bytes: &[u8]) -> Option<Outline> {
    let envelope = bytes.strip_prefix(MAGIC)?;
    let type_meta = field(envelope, 1)?;
    let kind = text(type_meta, 2)?;
    // These two alone have no ObjectMeta as their first field.
    let metadata = match kind.as_str() {
        "DeleteOptions" | "Status" => &[],
        _ => field(field(envelope, 2)?, 1)?,
    };
    let finalizers: Vec<_> =
        fields(metadata, 14).map(|name| String::from_utf8_lossy(name).into()).collect();
    let metadata = ObjectMeta {
        name: text(metadata, 1),
        generate_name: text(metadata, 2),
        namespace: text(metadata, 3),
        uid: text(metadata, 5),
        resource_version: text(metadata, 6),
        labels: map(metadata, 11),
        annotations: map(metadata, 12),
        finalizers: (!finalizers.is_empty()).then_some(finalizers),
        ..ObjectMeta::default()
    };
    Some(Outline { api_version: text(type_meta, 1), kind: Some(kind), metadata })
}

/// The type of a watch event, and its object's envelope.
pub(super) fn event(bytes: &[u8]) -> Option<(String, &[u8])> {
    Some((text(bytes, 1)?, field(field(bytes, 2)?, 1)?))
}

/// A watch event that reports an error.
pub(super) fn error_event(refusal: &Refusal) -> Vec<u8> {
    let code = [varint(6 << 3), varint(refusal.code.into())].concat();
    let status = [
        put(2, b"Failure"),
        put(3, refusal.message.as_bytes()),
        put(4, refusal.reason.as_bytes()),
        code,
    ];
    let type_meta = [put(1, b"v1"), put(2, b"Status")].concat();
    let envelope = [MAGIC.to_vec(), put(1, &type_meta), put(2, &status.concat())].concat();
    [put(1, b"ERROR"), put(2, &put(1, &envelope))].concat()
}

/// Go writes unset strings as empty ones.
fn text(message: &[u8], number: u64) -> Option<String> {
    let bytes = field(message, number).filter(|bytes| !bytes.is_empty())?;
    Some(String::from_utf8_lossy(bytes).into())
}

fn map(message: &[u8], number: u64) -> Option<BTreeMap<String, String>> {
    let entries: BTreeMap<_, _> = fields(message, number)
        .filter_map(|entry| Some((text(entry, 1)?, text(entry, 2).unwrap_or_default())))
        .collect();
    (!entries.is_empty()).then_some(entries)
}

fn field(message: &[u8], number: u64) -> Option<&[u8]> {
    fields(message, number).next()
}

/// The strings or messages with that number, up to the first damage.
fn fields(mut message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        loop {
            let tag = take_varint(&mut message)?;
            let length = match tag & 7 {
                0 => take_varint(&mut message).map(|_| 0)?,
                1 => 8,
                2 => usize::try_from(take_varint(&mut message)?).ok()?,
                5 => 4,
                _ => return None,
            };
            let value = message.split_off(..length)?;
            if tag == number << 3 | 2 {
                return Some(value);
            }
        }
    })
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

fn put(number: u64, value: &[u8]) -> Vec<u8> {
    [&varint(number << 3 | 2), &varint(value.len() as u64), value].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod() -> Vec<u8> {
        let label = [put(1, b"app"), put(2, "x".repeat(200).as_bytes())].concat();
        let generation = [varint(7 << 3), varint(300)].concat();
        let metadata =
            [put(1, b"a"), put(2, b""), put(3, b"b"), generation, put(11, &label), put(14, b"f")];
        let type_meta = [put(1, b"v1"), put(2, b"Pod")].concat();
        [MAGIC.to_vec(), put(1, &type_meta), put(2, &put(1, &metadata.concat()))].concat()
    }

    #[test]
    fn metadata_is_read_past_fields_of_other_types() {
        assert_eq!(
            serde_json::to_value(outline(&pod())).unwrap(),
            serde_json::json!({"apiVersion": "v1", "kind": "Pod",
                "metadata": {"name": "a", "namespace": "b", "finalizers": ["f"],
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
            bytes[random.usize(..40)] = random.u8(..);
            outline(&bytes);
        }
    }
}
