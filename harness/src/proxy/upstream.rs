//! The proxy's connections to the API server.

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{HeaderMap, Request, Response, StatusCode, Uri, Version, header};
use http_body_util::{BodyExt, Full};
use hyper::{
    body::{Body as _, Incoming},
    upgrade::OnUpgrade,
};
use hyper_util::{
    client::legacy::{self, Client},
    rt::{TokioExecutor, TokioIo},
};
use kube::client::ConfigExt;

use super::relay::{Body, BoxError, boxed};
use crate::api::{IDLE_TIMEOUT, tcp_connector};
use crate::support::error::{Doing, Error};

type Sent = BoxFuture<'static, Result<Response<Incoming>, legacy::Error>>;

/// A reply up to this size goes out in one piece with its head, which wakes the system only once.
const SHORT: u64 = 16 << 10;

pub(super) struct Upstream {
    /// The API server's URL, without a slash at the end.
    server: String,
    /// Sends a request. It is boxed, since kube does not export the type of its connector.
    send: Box<dyn Fn(Request<Body>) -> Sent + Send + Sync>,
}

impl Upstream {
    /// Of the credentials in `config`, only a client certificate is used.
    pub(super) fn new(config: &kube::Config) -> Result<Self, Error> {
        let connector = config
            .rustls_https_connector_with_connector(tcp_connector())
            .doing("connect the API proxy to the cluster")?;
        let client =
            Client::builder(TokioExecutor::new()).pool_idle_timeout(IDLE_TIMEOUT).build(connector);
        Ok(Self {
            server: config.cluster_url.to_string().trim_end_matches('/').into(),
            send: Box::new(move |request| Box::pin(client.request(request))),
        })
    }

    pub(super) async fn forward(
        &self,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, BoxError> {
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        *request.uri_mut() = Uri::try_from(format!("{}{path}", self.server))?;
        *request.version_mut() = Version::HTTP_11;
        request.headers_mut().remove(header::HOST);
        let system = hyper::upgrade::on(&mut request);
        if !request.headers().contains_key(header::UPGRADE) {
            remove_hop_headers(request.headers_mut());
        }

        let mut response = (self.send)(request).await?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            tokio::spawn(splice(system, hyper::upgrade::on(&mut response)));
        } else {
            remove_hop_headers(response.headers_mut());
        }
        if response.body().size_hint().exact().is_some_and(|size| (1..=SHORT).contains(&size)) {
            return Ok(read_whole(response.map(boxed)).await?.map(Full::new).map(boxed));
        }
        Ok(response.map(boxed))
    }
}

pub(super) async fn read_whole(response: Response<Body>) -> Result<Response<Bytes>, BoxError> {
    let (head, body) = response.into_parts();
    Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
}

async fn splice(system: OnUpgrade, server: OnUpgrade) {
    let spliced: Result<_, BoxError> = async {
        let (system, server) = tokio::try_join!(system, server)?;
        let (mut system, mut server) = (TokioIo::new(system), TokioIo::new(server));
        Ok(tokio::io::copy_bidirectional(&mut system, &mut server).await?)
    }
    .await;
    if let Err(error) = spliced {
        tracing::debug!("an upgraded connection through the API proxy ended: {error}");
    }
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in [header::CONNECTION, header::TE, header::TRANSFER_ENCODING] {
        headers.remove(name);
    }
}
