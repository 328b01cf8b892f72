//! Verdicts when the watches of a real API server reach the harness late, or not at all.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use futures::{StreamExt, stream};
use http::{Request, Response, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::cases::project;
use crate::support::{Outcome, Project, shared};

type Error = Box<dyn std::error::Error + Send + Sync>;

const GONE: &str = "{\"type\":\"ERROR\",\"object\":{\"kind\":\"Status\",\"code\":410}}\n";

/// What the relay does to the harness's long watches of ConfigMaps.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// Their events are held until the case has made the file `done` and the harness has begun to
    /// catch up.
    Late,
    /// At that moment the first watch ends with 410 and loses its events. As after a compaction,
    /// so does every later watch from the same revision.
    Expired,
    /// Like `Expired`, and the first list after the 410 is refused.
    ExpiredAndListRefused,
}

/// A plain-HTTP relay to the shared cluster.
struct Relay {
    upstream: kube::Client,
    fault: Fault,
    done: PathBuf,
    released: watch::Sender<bool>,
    /// The revision from which the first long watch started.
    compacted: OnceLock<String>,
    has_refused: AtomicBool,
}

impl Relay {
    async fn serve(self: Arc<Self>, listener: TcpListener) {
        while let Ok((connection, _)) = listener.accept().await {
            let relay = self.clone();
            let service = service_fn(move |request| relay.clone().answer(request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(connection), service));
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<UnsyncBoxBody<Bytes, kube::Error>>, Error> {
        let (mut head, body) = request.into_parts();
        head.headers.remove(header::HOST);
        let uri = head.uri.clone();
        let parameter = |name: &str| {
            let query = uri.query().filter(|_| uri.path().ends_with("/configmaps"))?;
            let mut pairs = form_urlencoded::parse(query.as_bytes());
            pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
        };
        let is_watch = parameter("watch").is_some();
        // Catching up begins with a list from the server's cache.
        if !is_watch && parameter("resourceVersion").as_deref() == Some("0") && self.done.exists() {
            self.released.send_replace(true);
        } else if self.fault == Fault::ExpiredAndListRefused
            && parameter("limit").as_deref() == Some("1")
            && *self.released.borrow()
            && !self.has_refused.swap(true, Ordering::SeqCst)
        {
            return Ok(Response::builder().status(403).body(UnsyncBoxBody::default())?);
        }

        let body = body.collect().await?.to_bytes();
        let response = self.upstream.send(Request::from_parts(head, body.into())).await?;
        // The one-second watch with which the harness catches up is left alone.
        if !is_watch || parameter("timeoutSeconds").as_deref() == Some("1") {
            return Ok(response.map(BodyExt::boxed_unsync));
        }
        let from = parameter("resourceVersion").unwrap_or_default();
        let is_expired =
            self.fault != Fault::Late && *self.compacted.get_or_init(|| from.clone()) == from;
        let mut released = self.released.subscribe();
        Ok(response.map(|events| {
            let held = stream::once(async move {
                _ = released.wait_for(|released| *released).await;
                match is_expired {
                    true => stream::iter([Ok(Frame::data(Bytes::from(GONE)))]).left_stream(),
                    false => BodyStream::new(events).right_stream(),
                }
            });
            StreamBody::new(held.flatten()).boxed_unsync()
        }))
    }
}

/// Runs the suite `s` of `cases` through a relay, in a new namespace.
async fn through(fault: Fault, cases: Project, namespace: &str) -> Outcome {
    shared().kubectl(&format!("create namespace {namespace}"));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "users": [{"name": "u", "user": {}}],
    });
    let relay = Arc::new(Relay {
        upstream: shared().client().await,
        fault,
        done: cases.path("s/done"),
        released: watch::Sender::new(false),
        compacted: OnceLock::new(),
        has_refused: AtomicBool::new(false),
    });
    tokio::spawn(relay.clone().serve(listener));
    let (cases, namespace) =
        (cases.file("kubeconfig", kubeconfig.to_string()), namespace.to_owned());
    let run = move || cases.run(&["s", "--kubeconfig", "kubeconfig", "--namespace", &namespace]);
    let outcome = tokio::task::spawn_blocking(run).await.unwrap();
    let has_refused = relay.has_refused.load(Ordering::SeqCst);
    assert_eq!(has_refused, fault == Fault::ExpiredAndListRefused, "{outcome}");
    outcome
}

#[tokio::test]
async fn an_object_that_came_and_went_breaks_an_invariant_however_late_its_events_are() {
    let cases = project(
        "invariants: [{never: {CM, metadata: {name: brief}}}]
steps: [{run: 'kubectl -n $NAMESPACE create configmap brief; kubectl -n $NAMESPACE delete configmap brief --wait=false; touch done'}]",
    );
    through(Fault::Late, cases, "late-invariant")
        .await
        .exits(1)
        .says("expected no matching ConfigMap brief");
}

#[tokio::test]
async fn absent_does_not_trust_a_watch_that_is_behind() {
    let cases = project(
        "steps: [{run: 'kubectl -n $NAMESPACE create configmap here'}, {absent: {CM, metadata: {name: here}}, timeout: 100ms}]",
    );
    through(Fault::Late, cases, "late-absent")
        .await
        .exits(1)
        .says("expected no matching ConfigMap here");
}

const UNRELATED_WRITE: &str = "invariants: [{never: {CM, metadata: {name: none}}}]
steps: [{run: 'kubectl -n $NAMESPACE create configmap other; touch done'}]";

#[tokio::test]
async fn a_gap_makes_an_invariant_inconclusive() {
    through(Fault::Expired, project(UNRELATED_WRITE), "gap").await.exits(3).says("had a gap");
}

#[tokio::test]
async fn a_gap_is_recorded_even_if_the_first_list_after_it_fails() {
    let cases = project(UNRELATED_WRITE);
    through(Fault::ExpiredAndListRefused, cases, "gap-refused").await.exits(3).says("had a gap");
}
