//! Wraps kube's client so that it renews its certificate, or keeps to a request rate.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::Client;
use tokio::sync::Mutex;
use tokio::time::MissedTickBehavior;

/// A client certificate is replaced this long before it expires.
const MARGIN: Duration = Duration::from_secs(10);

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
