//! Relays a watch one event at a time, so that it can be paused or ended between two events.
//!
//! A paused event keeps all later ones behind it: a real watch can lag, but never reorders.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use http::{Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::relay::{Body, BoxError, boxed};
use super::sessions::Sessions;
use super::status::Refusal;
use super::{Action, Call, Message, Point, Sender, Verb, protobuf};

pub(super) fn relay(
    sessions: Arc<Sessions>,
    call: Call,
    sender: Sender,
    response: Response<Body>,
) -> Response<Body> {
    let media = response.headers().get(header::CONTENT_TYPE).map_or(&[][..], |v| v.as_bytes());
    let encoding = if media.starts_with(b"application/json") {
        Encoding::Json
    } else if media.starts_with(b"application/vnd.kubernetes.protobuf") {
        Encoding::Protobuf
    } else {
        return response;
    };
    response.map(|body| {
        let watch =
            Watch { sessions, call, sender, encoding, body: Some(body), buffer: BytesMut::new() };
        boxed(StreamBody::new(futures::stream::try_unfold(watch, async |mut watch| {
            Ok::<_, BoxError>(watch.next().await?.map(|frame| (Frame::data(frame), watch)))
        })))
    })
}

struct Watch {
    sessions: Arc<Sessions>,
    call: Call,
    sender: Sender,
    encoding: Encoding,
    /// The server's stream. It is `None` once a case has ended the watch.
    body: Option<Body>,
    buffer: BytesMut,
}

impl Watch {
    async fn next(&mut self) -> Result<Option<Bytes>, BoxError> {
        let Some(frame) = self.read().await? else { return Ok(None) };
        let event = self.sessions.wants_events().then(|| self.encoding.event(&frame)).flatten();
        let Some((kind, object)) = event else { return Ok(Some(frame)) };
        if matches!(kind.as_str(), "BOOKMARK" | "ERROR") {
            return Ok(Some(frame));
        }
        let sender = self.sender.clone();
        let message = Message { sender, ..Message::new(&self.call, Some(kind), &object) };
        match self.sessions.intercept(&message, Point::Events, None).await {
            Action::Pass | Action::ListAt(_) => {
                self.sessions.seen(&message);
                Ok(Some(frame))
            }
            Action::Refuse { code, .. } => {
                self.body = None;
                Ok(Some(self.encoding.error(&Refusal::injected(code, Verb::Watch))?.into()))
            }
            Action::Drop => Err(format!("a case dropped {message}").into()),
        }
    }

    async fn read(&mut self) -> Result<Option<Bytes>, BoxError> {
        let Some(body) = &mut self.body else { return Ok(None) };
        loop {
            if let Some(length) = self.encoding.frame_length(&self.buffer) {
                return Ok(Some(self.buffer.split_to(length).freeze()));
            }
            let Some(chunk) = body.frame().await else { return Ok(None) };
            self.buffer.extend_from_slice(&chunk?.into_data().unwrap_or_default());
        }
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    /// Each event is one line.
    Json,
    /// Each event follows four bytes that give its length.
    Protobuf,
}

#[derive(Serialize, Deserialize)]
struct JsonEvent<T> {
    r#type: String,
    object: T,
}

impl Encoding {
    /// The length of the first event in `buffer`, if all of it has arrived.
    fn frame_length(self, buffer: &[u8]) -> Option<usize> {
        match self {
            Self::Json => buffer.iter().position(|&byte| byte == b'\n').map(|end| end + 1),
            Self::Protobuf => {
                let length = 4 + u32::from_be_bytes(*buffer.first_chunk()?) as usize;
                (length <= buffer.len()).then_some(length)
            }
        }
    }

    fn event(self, frame: &Bytes) -> Option<(String, Bytes)> {
        match self {
            Self::Json => {
                let event: JsonEvent<&RawValue> = serde_json::from_slice(frame).ok()?;
                Some((event.r#type, frame.slice_ref(event.object.get().as_bytes())))
            }
            Self::Protobuf => protobuf::event(frame.slice(4..)),
        }
    }

    fn error(self, refusal: &Refusal) -> Result<Vec<u8>, BoxError> {
        Ok(match self {
            Self::Json => {
                let event = JsonEvent { r#type: "ERROR".into(), object: refusal.status() };
                [serde_json::to_vec(&event)?, b"\n".to_vec()].concat()
            }
            Self::Protobuf => {
                let event = protobuf::error_event(refusal);
                [u32::try_from(event.len())?.to_be_bytes().to_vec(), event].concat()
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proxy::body::Outline;

    #[test]
    fn an_event_is_taken_only_when_whole() {
        for encoding in [Encoding::Json, Encoding::Protobuf] {
            let one = encoding.error(&Refusal::injected(410, Verb::Watch)).unwrap();
            let two = one.repeat(2);
            for arrived in 0..=two.len() {
                let expected = (arrived >= one.len()).then_some(one.len());
                assert_eq!(encoding.frame_length(&two[..arrived]), expected);
            }
            let (kind, object) = encoding.event(&one.into()).unwrap();
            assert_eq!(kind, "ERROR");
            assert_eq!(Outline::read(&object).unwrap().kind.unwrap(), "Status");
        }
    }
}
