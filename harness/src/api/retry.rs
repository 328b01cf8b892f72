//! Repeats a request that the server has turned away with 429, and so has not acted on.

use std::time::Duration;

use http::{Request, Response, StatusCode, header};
use kube::Client;
use kube::client::Body;
use tokio::time::Instant;

use crate::support::backoff::Backoff;
use crate::support::timeouts::scaled;

/// A request is not sent again later than this after its first try. The caller then gets the 429.
const RETRY_LIMIT: Duration = Duration::from_secs(60);

/// Whether other people use an API server too, which decides how we connect to it and how soon a
/// request is repeated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Server {
    /// Others may use the server, so every `Retry-After` is respected.
    Shared,
    /// Only we use the server. It asks for a delay of one second whenever the cache of a new kind
    /// needs a few milliseconds, so a delay of up to one second is not waited out.
    Own,
}

/// A client whose every request, typed or not, is repeated as `Retry-After` asks.
pub(super) fn retrying(client: &Client, server: Server) -> Client {
    let inner = client.clone();
    let service = tower::service_fn(move |request| send(inner.clone(), request, server));
    Client::new(service, client.default_namespace())
}

async fn send(
    client: Client,
    request: Request<Body>,
    server: Server,
) -> Result<Response<Body>, kube::Error> {
    let (head, body) = request.into_parts();
    let (start, mut backoff) = (Instant::now(), Backoff::up_to(Duration::from_secs(1)));
    while let Some(copy) = body.try_clone() {
        let response = client.send(Request::from_parts(head.clone(), copy)).await?;
        let delay = match asked_delay(&response) {
            Some(delay) if server == Server::Own && delay.as_secs() <= 1 => Duration::ZERO,
            Some(delay) => delay,
            None => return Ok(response),
        };
        if start.elapsed().saturating_add(delay) > scaled(RETRY_LIMIT) {
            return Ok(response);
        }
        drop(response);
        tracing::trace!(method = %head.method, ?delay, "turned away with 429");
        tokio::join!(tokio::time::sleep(delay), backoff.pause());
    }
    // A body that is a stream can be sent only once.
    client.send(Request::from_parts(head, body)).await
}

/// The delay that a 429 asks for. A 429 without `Retry-After` is a final answer, as for an eviction
/// that a PodDisruptionBudget forbids.
fn asked_delay(response: &Response<Body>) -> Option<Duration> {
    let is_turned_away = response.status() == StatusCode::TOO_MANY_REQUESTS;
    let asked = response.headers().get(header::RETRY_AFTER).filter(|_| is_turned_away)?;
    let seconds = asked.to_str().ok().and_then(|text| text.trim().parse().ok());
    Some(Duration::from_secs(seconds.unwrap_or(1)))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    /// Whether a typed call succeeds when its first try gets this answer, and the number of tries.
    async fn call(code: u16, retry_after: Option<&'static str>) -> (bool, usize) {
        let tries = Arc::new(AtomicUsize::new(0));
        let counted = tries.clone();
        let service = tower::service_fn(move |_: Request<Body>| {
            let mut answer = Response::builder();
            if counted.fetch_add(1, Ordering::Relaxed) == 0 {
                answer = answer.status(code);
            }
            if let Some(value) = retry_after {
                answer = answer.header(header::RETRY_AFTER, value);
            }
            std::future::ready(answer.body(Body::from(b"{}".to_vec())))
        });
        let client = retrying(&Client::new(service, "default"), Server::Shared);
        (client.apiserver_version().await.is_ok(), tries.load(Ordering::Relaxed))
    }

    #[tokio::test]
    async fn only_a_429_that_asks_for_it_is_repeated_and_no_sooner_than_it_asks() {
        let start = Instant::now();
        assert_eq!(call(429, Some("1")).await, (true, 2));
        assert!(start.elapsed() >= Duration::from_secs(1));
        assert_eq!(call(429, Some("3600")).await, (false, 1));
        assert_eq!(call(429, Some("18446744073709551615")).await, (false, 1));
        assert_eq!(call(429, None).await, (false, 1));
        assert_eq!(call(503, Some("0")).await, (false, 1));
    }
}
