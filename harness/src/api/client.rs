//! Builds clients that send without delay, renew their certificate, or keep to a request rate.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use kube::client::ConfigExt;
use tokio::sync::Mutex;
use tokio::time::MissedTickBehavior;

/// A client certificate is replaced this long before it expires.
const MARGIN: Duration = Duration::from_secs(10);

/// How long an idle connection is kept. The API server closes one that has had no request yet after
/// 32 s, and a write that is sent just then gets no answer. A pool has such connections whenever
/// another became free while they were being opened.
pub(crate) const IDLE_TIMEOUT: Duration = Duration::from_secs(20);

/// Returns a connector with `TCP_NODELAY` set. Without it, the first request after a TLS handshake
/// can wait 40 ms for the server's delayed acknowledgement.
pub(crate) fn tcp_connector() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector
}

/// Builds a client on [`tcp_connector`], which kube's own builder cannot be given. It knows neither
/// HTTP proxies nor the certificates of a credential plugin, which expire.
pub(super) fn without_delay(config: &kube::Config) -> Result<Client, kube::Error> {
    let tls = config.rustls_https_connector_with_connector(tcp_connector())?;
    let mut connector = TimeoutConnector::new(tls);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    connector.set_reset_reader_on_write(config.reset_reader_on_write);
    let http = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .build(connector);
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(Client::new(service, &config.default_namespace))
}

/// Builds a client that runs its credential plugin again before the client certificate expires.
/// kube does that by itself only for a token.
pub(super) fn renewing(config: kube::Config) -> Result<Client, kube::Error> {
    let first = Client::try_from(config.clone())?;
    if first.valid_until().is_none() {
        return Ok(first);
    }
    let shared = Arc::new((Mutex::new(first.clone()), config));
    Ok(through(&first, move || {
        let shared = shared.clone();
        async move {
            let mut current = shared.0.lock().await;
            if current.valid_until().is_some_and(|end| end <= Timestamp::now() + MARGIN) {
                *current = shared.1.clone().try_into()?;
            }
            Ok(current.clone())
        }
    }))
}

/// Sends at most `rate` requests a second, evenly spaced and in the order in which they came.
pub(super) fn capped(client: &Client, rate: NonZeroU32) -> Client {
    let gap = (Duration::from_secs(1) / rate.get()).max(Duration::from_nanos(1));
    let mut turns = tokio::time::interval(gap);
    turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (turns, inner) = (Arc::new(Mutex::new(turns)), client.clone());
    through(client, move || {
        let (turns, inner) = (turns.clone(), inner.clone());
        async move {
            turns.lock().await.tick().await;
            Ok(inner)
        }
    })
}

/// Builds a client that sends each request through the client which `next` returns.
fn through<F>(like: &Client, next: impl Fn() -> F + Send + 'static) -> Client
where
    F: Future<Output = Result<Client, kube::Error>> + Send + 'static,
{
    let send = move |request| {
        let client = next();
        async move { client.await?.send(request).await }
    };
    Client::new(tower::service_fn(send), like.default_namespace())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tower::ServiceExt;

    #[tokio::test]
    async fn a_connection_does_not_hold_back_small_writes() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let stream = super::tcp_connector().oneshot(url.parse().unwrap()).await.unwrap();
        assert!(stream.inner().nodelay().unwrap());
    }

    #[tokio::test]
    async fn a_handshake_that_gets_no_answer_ends_at_the_connect_timeout() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let mut config = kube::Config::new(url.parse().unwrap());
        config.root_cert = Some(Vec::new());
        config.connect_timeout = Some(Duration::from_millis(50));
        let client = super::without_delay(&config).unwrap();
        let reply = tokio::time::timeout(Duration::from_secs(20), client.apiserver_version()).await;
        assert!(reply.expect("the request hangs").is_err());
    }
}
