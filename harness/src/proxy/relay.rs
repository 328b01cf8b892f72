//! Carries one request to the API server and its reply back, pausing where a case has asked.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited, combinators::UnsyncBoxBody};
use hyper::body::Incoming;

use super::body::Outline;
use super::leases::LeaseWrites;
use super::sessions::Sessions;
use super::status::{self, Refusal};
use super::upstream::{Upstream, read_whole};
use super::{Action, Call, Link, Message, Point, Verb, stale_list, streaming_list, watch};

use crate::support::error::{Doing, Error};

pub(super) type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub(super) type Body = UnsyncBoxBody<Bytes, BoxError>;

/// This is far above the API server's own limit of 3 MiB, so that the server is the one to refuse.
const BODY_LIMIT: usize = 32 << 20;

pub(super) struct Relay {
    sessions: Arc<Sessions>,
    pub lease_writes: LeaseWrites,
    upstream: Upstream,
    /// An administrator's client. It is set if we serve streaming lists.
    lister: Option<kube::Client>,
}

impl Relay {
    pub(super) fn new(
        upstream: &kube::Config,
        sessions: Arc<Sessions>,
        streams_lists: bool,
    ) -> Result<Self, Error> {
        // A client certificate would outrank the system's token, and make it an administrator.
        let mut anonymous = upstream.clone();
        anonymous.auth_info = kube::config::AuthInfo::default();
        let lister = streams_lists.then(|| upstream.clone().try_into()).transpose();
        Ok(Self {
            lister: lister.doing("connect the API proxy to the cluster")?,
            sessions,
            lease_writes: LeaseWrites::default(),
            upstream: Upstream::new(&anonymous)?,
        })
    }

    /// Relays one request. An error breaks the system's connection, as a server that cannot be
    /// reached would.
    pub(super) async fn handle(
        self: Arc<Self>,
        request: Request<Incoming>,
        Link { sender, is_cut }: Link,
    ) -> Result<Response<Body>, BoxError> {
        // Its connection is about to be closed.
        if *is_cut.borrow() {
            return Err(format!("{} is disconnected", sender.replica).into());
        }
        self.sessions.mark_used();
        let Some(call) = Call::parse(request.method(), request.uri()) else {
            return self.forward(request.map(boxed)).await;
        };
        let (mut head, body) = request.into_parts();
        // A body that the server passes on to a pod or a Service may be an endless stream, so it is
        // not read here.
        let (bytes, body) = if call.verb.writes() && call.subresource != "proxy" {
            match Limited::new(body, BODY_LIMIT).collect().await.map(|all| all.to_bytes()) {
                Ok(bytes) => (bytes.clone(), boxed(Full::new(bytes))),
                Err(error) if error.is::<LengthLimitError>() => return Ok(too_large()),
                Err(error) => return Err(error),
            }
        } else {
            (Bytes::new(), boxed(body))
        };
        if call.verb == Verb::Watch {
            head.headers.remove(header::ACCEPT_ENCODING);
        }

        let may_be_stale = call.verb == Verb::List && stale_list::is_allowed(&head.uri);
        let message =
            Message { sender: sender.clone(), may_be_stale, ..Message::new(&call, None, &bytes) };
        let id = self.sessions.seen(&message);
        let sessions = &self.sessions;
        let mut entry = Entry { sessions, id, message, code: None, created: None, refusal: None };
        let response = self.exchange(&mut entry, Request::from_parts(head, body)).await?;
        entry.code = Some(response.status().as_u16());
        if call.verb == Verb::Watch && response.status() == StatusCode::OK {
            return Ok(watch::relay(self.sessions.clone(), call, sender, response));
        }
        Ok(response)
    }

    async fn exchange(
        &self,
        entry: &mut Entry<'_>,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, BoxError> {
        let action = self.sessions.intercept(&entry.message, Point::Request, None).await;
        if let Action::ListAt(revision) = action {
            *request.uri_mut() = stale_list::at(request.uri(), revision)?;
        }
        if let Some(answer) = own_answer(action, &entry.message)? {
            return Ok(answer);
        }
        let mut response = match &self.lister {
            Some(lister)
                if entry.message.call.verb == Verb::Watch && streaming_list::is_asked(&request) =>
            {
                streaming_list::serve(self, lister, request).await?
            }
            _ => self.forward(request).await?,
        };
        let name = &entry.message.call.name;
        if response.status() == StatusCode::CREATED && !name.is_empty() {
            entry.created = Some(name.clone());
        } else if response.status() == StatusCode::CREATED {
            let whole = read_whole(response).await?;
            entry.created = Outline::read(whole.body()).and_then(|created| created.metadata.name);
            response = whole.map(Full::new).map(boxed);
        }
        if response.status().is_success() && LeaseWrites::is_one(&entry.message.call) {
            let whole = read_whole(response).await?;
            self.lease_writes.note(&entry.message.sender, whole.body());
            response = whole.map(Full::new).map(boxed);
        }
        // What a pod or a Service answers is not the server's word, and may be endless.
        if status::is_refusal(response.status()) && entry.message.call.subresource != "proxy" {
            let whole = read_whole(response).await?;
            entry.refusal = status::message_in(whole.body());
            response = whole.map(Full::new).map(boxed);
        }
        let code = Some(response.status().as_u16());
        let action = self.sessions.intercept(&entry.message, Point::Reply, code).await;
        Ok(own_answer(action, &entry.message)?.unwrap_or(response))
    }

    pub(super) async fn forward(&self, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        self.upstream.forward(request).await
    }
}

/// The answer that a case gives in the server's place, if any.
fn own_answer(action: Action, message: &Message) -> Result<Option<Response<Body>>, BoxError> {
    match action {
        Action::Pass | Action::ListAt(_) => Ok(None),
        Action::Refuse { code, retry_after } => {
            let refusal = Refusal::injected(code, message.call.verb);
            Ok(Some(refusal.response(retry_after).map(boxed)))
        }
        Action::Drop => Err(format!("a case dropped {message}").into()),
    }
}

/// A request that is being recorded. Dropping it reports the request's end, even if the system has
/// hung up.
struct Entry<'a> {
    sessions: &'a Sessions,
    id: u64,
    message: Message,
    code: Option<u16>,
    created: Option<String>,
    refusal: Option<String>,
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        let (created, refusal) = (self.created.as_deref(), self.refusal.as_deref());
        self.sessions.ended(self.id, &self.message, self.code, created, refusal);
    }
}

fn too_large() -> Response<Body> {
    let message = format!("seaworthy's API proxy takes no body over {} MiB", BODY_LIMIT >> 20);
    Refusal { code: 413, reason: "RequestEntityTooLarge", message }.response(None).map(boxed)
}

pub(super) fn boxed<B>(body: B) -> Body
where
    B: hyper::body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    body.map_err(Into::into).boxed_unsync()
}
