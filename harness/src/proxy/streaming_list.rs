//! Serves a streaming list in place of an API server whose etcd is too old for one.
//!
//! The system gets what the server would send: an event for each object of a consistent list, a
//! bookmark that marks their end, and then a watch from the list's revision.

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, BodyStream, Empty, StreamBody};
use hyper::body::Frame;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::protobuf;
use super::relay::{Body, BoxError, Relay, boxed};

/// The annotation of the bookmark that follows the last object.
pub(super) const END: &str = "k8s.io/initial-events-end";

/// The parameters that the list and the watch do not take from the streaming list.
const OWN: [&str; 6] =
    ["watch", "sendInitialEvents", "resourceVersionMatch", "resourceVersion", "limit", "continue"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct List {
    api_version: String,
    kind: String,
    metadata: kube::core::ListMeta,
    items: Option<Vec<Map<String, Value>>>,
}

/// Whether this watch is a streaming list in a form that we can serve.
pub(super) fn is_asked(request: &Request<Body>) -> bool {
    let has = |key, value| pairs(request.uri()).any(|pair| pair.0 == key && pair.1 == value);
    let accept = request.headers().get(header::ACCEPT).and_then(|it| it.to_str().ok());
    has("sendInitialEvents", "true")
        && has("resourceVersionMatch", "NotOlderThan")
        && !request.headers().contains_key(header::UPGRADE)
        && !accept.is_some_and(|accept| accept.contains("as=Table"))
}

/// `administrator` lists for a system that may watch but not list, as a streaming list allows. The
/// system gets nothing unless its own watch is accepted.
pub(super) async fn serve(
    relay: &Relay,
    administrator: &kube::Client,
    request: Request<Body>,
) -> Result<Response<Body>, BoxError> {
    let (head, _) = request.into_parts();
    let mut list = derive(&head, &[])?;
    let accept = head.headers.get(header::ACCEPT).and_then(|it| it.to_str().ok()).unwrap_or("*/*");
    let accept = accept.replace("as=PartialObjectMetadata", "as=PartialObjectMetadataList");
    let accept = HeaderValue::try_from(accept)?;
    list.headers_mut().insert(header::ACCEPT, accept.clone());
    let as_administrator = Request::get(list.uri()).header(header::ACCEPT, accept);
    let mut listed = relay.forward(list).await?;
    if listed.status() == StatusCode::FORBIDDEN {
        let request = as_administrator.body(kube::client::Body::empty())?;
        listed = administrator.send(request).await?.map(boxed);
    }
    if listed.status() != StatusCode::OK {
        return Ok(listed);
    }
    let list = listed.into_body().collect().await?.to_bytes();
    let (events, revision) = match protobuf::initial_events(&list) {
        Some(encoded) => encoded,
        None => json_events(serde_json::from_slice(&list)?)?,
    };
    let watch = derive(&head, &[("watch", "true"), ("resourceVersion", &revision)])?;
    let watched = relay.forward(watch).await?;
    if watched.status() != StatusCode::OK {
        return Ok(watched);
    }
    let first = stream::iter(events).map(|event| Ok(Frame::data(Bytes::from(event))));
    Ok(watched.map(|rest| boxed(StreamBody::new(first.chain(BodyStream::new(rest))))))
}

pub(super) fn pairs(uri: &http::Uri) -> form_urlencoded::Parse<'_> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
}

/// A request for the same objects from the same sender, with these parameters added.
fn derive(head: &Parts, added: &[(&str, &str)]) -> Result<Request<Body>, BoxError> {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs(&head.uri).filter(|(key, _)| !OWN.contains(&&**key)))
        .extend_pairs(added)
        .finish();
    let request = Request::get(format!("{}?{query}", head.uri.path()));
    let mut request = request.body(boxed(Empty::new()))?;
    request.headers_mut().clone_from(&head.headers);
    Ok(request)
}

/// Returns the events for a list, and its revision.
fn json_events(list: List) -> serde_json::Result<(Vec<Vec<u8>>, String)> {
    let revision = list.metadata.resource_version.unwrap_or_default();
    let mut objects = list.items.unwrap_or_default();
    // The items of a built-in kind's list do not name their kind.
    let named = objects.first().and_then(|first| first.get("kind")).cloned();
    let kind = named.unwrap_or_else(|| list.kind.strip_suffix("List").into());
    let metadata = json!({"resourceVersion": revision, "annotations": {END: "true"}});
    let types = std::iter::repeat_n("ADDED", objects.len()).chain(["BOOKMARK"]);
    objects.push(Map::from_iter([("metadata".to_owned(), metadata)]));
    let events = types.zip(objects).map(|(r#type, mut object)| {
        object.insert("apiVersion".to_owned(), list.api_version.clone().into());
        object.insert("kind".to_owned(), kind.clone());
        let event = serde_json::to_vec(&json!({"type": r#type, "object": object}))?;
        Ok([&event[..], b"\n"].concat())
    });
    Ok((events.collect::<serde_json::Result<_>>()?, revision))
}
