//! One listener for all the pods of real nodes. Their addresses are lost on the way, so a request's
//! token tells which pod has sent it. Those of other pods than the system's pass unseen.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures::future::BoxFuture;
use http::{HeaderMap, HeaderValue, Request, Response, header};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use kube::config::AuthInfo;
use serde::Deserialize;
use tokio::net::TcpStream;
use tokio::sync::SetOnce;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::relay::{Body, BoxError, Relay, boxed};
use super::upstream::Upstream;
use super::{Entrance, Identity, Link};
use crate::support::error::{Doing, Error};

/// Returns the link of a pod that belongs to the system.
type FindLink =
    Box<dyn Fn(BoundPod) -> BoxFuture<'static, Result<Option<Link>, Error>> + Send + Sync>;

pub(crate) struct SharedPort {
    acceptor: TlsAcceptor,
    relay: Arc<Relay>,
    /// The API server believes this client about who its user is.
    front_proxy: Upstream,
    find_link: FindLink,
}

/// The pod that a token was issued to. Only the API server checks that the token is true.
#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct BoundPod {
    pub namespace: String,
    pub pod: PodClaim,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct PodClaim {
    pub name: String,
    pub uid: String,
}

impl BoundPod {
    fn of(headers: &HeaderMap) -> Option<Self> {
        #[derive(Deserialize)]
        struct Claims {
            #[serde(rename = "kubernetes.io")]
            bound: BoundPod,
        }
        let claims = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split('.').nth(1)?;
        let claims = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?);
        claims.ok().map(|Claims { bound }| bound)
    }
}

impl SharedPort {
    /// `keys` has kubeadm's files, and `names` are those under which pods know the API server.
    pub fn new(
        entrance: &Entrance,
        upstream: &kube::Config,
        keys: &Path,
        names: &[&str],
        find_link: FindLink,
    ) -> Result<Self, Error> {
        let file = |name| Some(keys.join(name).display().to_string());
        let mut front_proxy = upstream.clone();
        front_proxy.auth_info = AuthInfo {
            client_certificate: file("front-proxy-client.crt"),
            client_key: file("front-proxy-client.key"),
            ..AuthInfo::default()
        };
        let identity = Identity::issued(keys, names, true);
        Ok(Self {
            acceptor: identity.doing("make the API proxy's certificate")?.acceptor,
            relay: entrance.relay.clone(),
            front_proxy: Upstream::new(&front_proxy)?,
            find_link,
        })
    }

    /// Serves a non-blocking listener until the result is dropped.
    pub fn serve(
        self,
        entrance: &Entrance,
        listener: std::net::TcpListener,
    ) -> Result<AbortOnDropHandle<()>, Error> {
        let this = Arc::new(self);
        let serve = move |stream| {
            let this = this.clone();
            async move {
                if let Err(error) = this.serve_connection(stream).await {
                    tracing::debug!("a connection to the API proxy ended: {error}");
                }
            }
        };
        entrance.accept(listener, serve).doing("listen for the nodes' pods")
    }

    async fn serve_connection(self: Arc<Self>, stream: TcpStream) -> Result<(), BoxError> {
        stream.set_nodelay(true)?;
        let stream = self.acceptor.accept(stream).await?;
        let shown = stream.get_ref().1.peer_certificates().and_then(|chain| chain.first());
        let user = shown.map(|certificate| user_of(certificate)).transpose()?;
        let link = Arc::new(SetOnce::<Link>::new());
        let is_cut =
            async { _ = link.wait().await.is_cut.clone().wait_for(|is_cut| *is_cut).await };
        let service =
            service_fn(|request| self.clone().handle(request, user.clone(), link.clone()));
        let server = auto::Builder::new(TokioExecutor::new());
        tokio::select! {
            biased;
            () = is_cut => Ok(()),
            served = server.serve_connection_with_upgrades(TokioIo::new(stream), service) => served,
        }
    }

    /// `link` is that of the connection, once one of its requests has told whose it is.
    async fn handle(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        user: Option<HeaderMap>,
        link: Arc<SetOnce<Link>>,
    ) -> Result<Response<Body>, BoxError> {
        if let Some(user) = user {
            let headers = request.headers_mut();
            let own = headers.keys().filter(|name| name.as_str().starts_with("x-remote-"));
            Vec::from_iter(own.cloned()).iter().for_each(|name| drop(headers.remove(name)));
            headers.extend(user);
            return self.front_proxy.forward(request.map(boxed)).await;
        }
        if !link.initialized()
            && let Some(pod) = BoundPod::of(request.headers())
            && let Some(found) = (self.find_link)(pod).await?
        {
            _ = link.set(found);
        }
        match link.get() {
            Some(link) => self.relay.clone().handle(request, link.clone()).await,
            None => self.relay.forward(request.map(boxed)).await,
        }
    }
}

/// Returns the headers by which a front proxy names the user of a client certificate.
fn user_of(certificate: &[u8]) -> Result<HeaderMap, BoxError> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate)?;
    let (subject, mut headers) = (certificate.subject(), HeaderMap::new());
    let user = subject.iter_common_name().map(|name| ("x-remote-user", name));
    for (header, name) in user.chain(subject.iter_organization().map(|it| ("x-remote-group", it))) {
        headers.append(header, HeaderValue::from_bytes(name.as_str()?.as_bytes())?);
    }
    Ok(headers)
}
