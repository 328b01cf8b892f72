//! The one part of a kubelet's API that we serve: the logs of containers, for `kubectl logs`.
//!
//! It listens on no port. The API server reaches it through the tunnel.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::Ipv4Addr;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream, StreamExt};
use http::{Response, StatusCode, Uri};
use http_body_util::StreamBody;
use hyper::body::Frame;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio_rustls::TlsAcceptor;

use super::Shared;
use super::pod::RunningPod;
use crate::cluster::tunnel::{Connect, Stream};

/// The address of each node that has had a real pod. It is on loopback because a host process may
/// dial it.
pub(super) const NODE_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 254, 0, 1);
pub(super) const KUBELET_PORT: u16 = 10250;

type Chunks = BoxStream<'static, Vec<u8>>;
type Frames = BoxStream<'static, Result<Frame<Bytes>, Infallible>>;

#[derive(Clone)]
pub(super) struct Server {
    pub shared: Weak<Shared>,
    pub acceptor: TlsAcceptor,
}

impl Connect for Server {
    fn connect(&self, _: u16) -> BoxFuture<'_, io::Result<Box<dyn Stream>>> {
        let ((ours, theirs), server) = (tokio::io::duplex(1 << 16), self.clone());
        tokio::spawn(async move {
            let stream = TokioIo::new(server.acceptor.accept(ours).await?);
            let service = service_fn(|request: http::Request<_>| {
                std::future::ready(Ok::<_, Infallible>(server.respond(request.uri())))
            });
            auto::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await
        });
        Box::pin(async { Ok(Box::new(theirs) as Box<dyn Stream>) })
    }

    fn describe(&self, port: u16) -> String {
        format!("{NODE_ADDRESS}:{port}")
    }
}

impl Server {
    fn respond(&self, uri: &Uri) -> Response<StreamBody<Frames>> {
        // The API server passes on the text of a 400, and of no other refusal.
        let (status, chunks) = match self.log(uri) {
            Ok(chunks) => (StatusCode::OK, chunks),
            Err(why) => (StatusCode::BAD_REQUEST, stream::iter([why.into_bytes()]).boxed()),
        };
        let frames = chunks.map(|chunk| Ok(Frame::data(chunk.into())));
        let mut response = Response::new(StreamBody::new(frames.boxed()));
        *response.status_mut() = status;
        response
    }

    fn log(&self, uri: &Uri) -> Result<Chunks, String> {
        let ["", "containerLogs", namespace, pod, container] =
            uri.path().split('/').collect::<Vec<_>>()[..]
        else {
            return Err("a node of `local` serves only logs; use `--provider kind`".to_owned());
        };
        let query: HashMap<_, _> =
            form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).collect();
        let is_set = |name: &str| query.get(name).is_some_and(|value| value == "true");
        let number = |name: &str| query.get(name).and_then(|value| value.parse::<usize>().ok());
        let simulated = || {
            format!(
                "container {container} of pod {pod} is simulated, so it has no log; use `--provider kind`"
            )
        };
        let running =
            self.shared.upgrade().and_then(|it| it.pod(namespace, pod)).ok_or_else(simulated)?;
        let record =
            running.state.borrow().containers.get(container).cloned().ok_or_else(simulated)?;
        // While a container waits to run again, its latest run is also its previous one.
        let is_waiting = record.status.state.is_some_and(|state| state.waiting.is_some());
        let back = usize::from(is_set("previous") && !is_waiting);
        let path = record.logs.iter().rev().nth(back).ok_or_else(|| match back {
            0 if is_waiting => format!("container {container} of pod {pod} is waiting to start"),
            _ if record.logs.is_empty() => simulated(),
            _ => format!("container {container} of pod {pod} has no previous run"),
        })?;
        let ago =
            |seconds: usize| SystemTime::now().checked_sub(Duration::from_secs(seconds as u64));
        let since =
            query.get("sinceTime").and_then(|time| humantime::parse_rfc3339_weak(time).ok());
        let mut reader = Reader {
            file: BufReader::new(File::open(path).map_err(|error| error.to_string())?),
            unfinished: Vec::new(),
            since: since.or(number("sinceSeconds").and_then(ago)),
            has_times: is_set("timestamps"),
            left: number("limitBytes").unwrap_or(usize::MAX),
        };
        let run = record.tree.filter(|_| is_set("follow") && back == 0);
        drop(running.log.sync());
        let first = stream::iter([reader.read(number("tailLines"))]);
        let followed = run.map(|run| (reader, running, container.to_owned(), run));
        Ok(first.chain(stream::unfold(followed, follow)).boxed())
    }
}

type Followed = Option<(Reader, Arc<RunningPod>, String, crate::support::exec::Tree)>;

/// Waits for more lines. The stream ends with the container's run.
async fn follow(followed: Followed) -> Option<(Vec<u8>, Followed)> {
    let (mut reader, pod, container, run) = followed?;
    let mut states = pod.state.subscribe();
    loop {
        let is_over = states.borrow_and_update().containers[&container].tree != Some(run);
        let log = pod.log.clone();
        let grew = log.sync();
        match reader.read(None) {
            last if is_over || reader.left == 0 => return Some((last, None)),
            none if none.is_empty() => {}
            more => return Some((more, Some((reader, pod, container, run)))),
        }
        tokio::select! {
            () = grew => {}
            _ = states.changed() => {}
        }
    }
}

/// Reads a log file, in which each line follows its time.
struct Reader {
    file: BufReader<File>,
    unfinished: Vec<u8>,
    since: Option<SystemTime>,
    has_times: bool,
    /// How many more bytes may be sent.
    left: usize,
}

impl Reader {
    /// Returns the lines that have been added since the last call, or only the `last` of them.
    fn read(&mut self, last: Option<usize>) -> Vec<u8> {
        let mut lines = std::collections::VecDeque::new();
        while self.file.read_until(b'\n', &mut self.unfinished).is_ok()
            && self.unfinished.ends_with(b"\n")
        {
            let line = String::from_utf8_lossy(&self.unfinished);
            let (time, text) = line.split_once(' ').unwrap_or_default();
            if self.since.is_none() || humantime::parse_rfc3339(time).ok() >= self.since {
                lines.push_back(if self.has_times { &line } else { text }.to_owned());
            }
            if last.is_some_and(|last| lines.len() > last) {
                lines.pop_front();
            }
            self.unfinished.clear();
        }
        let mut bytes = String::from_iter(lines).into_bytes();
        bytes.truncate(self.left);
        self.left -= bytes.len();
        bytes
    }
}
