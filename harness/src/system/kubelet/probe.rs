//! Asks a program over the network whether it is well, or for its metrics.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use k8s_openapi::api::core::v1::{Container, HTTPGetAction};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::client::ConfigExt;
use prost::Message;
use tokio_rustls::TlsConnector;

use crate::cluster::tunnel::{Connect, Stream};
use crate::format::system::process::{Endpoint, Scheme};
use crate::format::system::{HttpCall, HttpReply};
use crate::support::error::{Doing, Error};
use crate::support::timeouts::scaled;

/// The timeout of one check. It is far more than a probe's usual second, so that a busy machine
/// does not make a program unready.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(15);

/// One check of a port.
pub(crate) struct Check {
    target: Arc<dyn Connect>,
    pub port: u16,
    protocol: Protocol,
}

enum Protocol {
    Tcp,
    Http { path: String, headers: Vec<(String, String)>, tls: Option<TlsConnector> },
    Grpc { service: String },
}

/// The request and the response of `grpc.health.v1.Health/Check`.
#[derive(Message)]
struct HealthRequest {
    #[prost(string, tag = "1")]
    service: String,
}

#[derive(Message)]
struct HealthResponse {
    #[prost(int32, tag = "1")]
    status: i32,
}

const SERVING: i32 = 1;

impl Check {
    pub fn new(endpoint: &Endpoint, target: Arc<dyn Connect>) -> Result<Self, Error> {
        let Some(path) = &endpoint.path else { return Ok(Self::tcp(endpoint.port, target)) };
        let protocol = Protocol::Http {
            path: format!("/{}", path.trim_start_matches('/')),
            headers: Vec::new(),
            tls: (endpoint.scheme == Scheme::Https).then(unverified_tls).transpose()?,
        };
        Ok(Self { target, port: endpoint.port, protocol })
    }

    pub fn tcp(port: u16, target: Arc<dyn Connect>) -> Self {
        Self { target, port, protocol: Protocol::Tcp }
    }

    pub fn grpc(port: u16, service: String, target: Arc<dyn Connect>) -> Self {
        Self { target, port, protocol: Protocol::Grpc { service } }
    }

    /// The check for an `httpGet`. Its `host` is not used, so that only `target` is ever contacted.
    pub fn get(
        get: &HTTPGetAction,
        container: &Container,
        target: Arc<dyn Connect>,
    ) -> Result<Self, Error> {
        let endpoint = Endpoint {
            port: probed_port(&get.port, container)?,
            path: Some(get.path.clone().unwrap_or_default()),
            scheme: match get.scheme.as_deref() {
                Some("HTTPS") => Scheme::Https,
                _ => Scheme::Http,
            },
        };
        let headers = get.http_headers.iter().flatten();
        Ok(headers.fold(Self::new(&endpoint, target)?, |all, it| all.with(&it.name, &it.value)))
    }

    /// The request for a process's metrics. A protected endpoint has the cluster check `token`.
    pub fn metrics(
        endpoint: &Endpoint,
        target: Arc<dyn Connect>,
        token: Option<&str>,
    ) -> Result<Self, Error> {
        let path = endpoint.path.clone().or_else(|| Some("/metrics".to_owned()));
        let check = Self::new(&Endpoint { path, ..endpoint.clone() }, target)?;
        Ok(match token.filter(|_| endpoint.scheme == Scheme::Https) {
            Some(token) => check.with("authorization", &format!("Bearer {token}")),
            None => check,
        })
    }

    fn with(mut self, name: &str, value: &str) -> Self {
        if let Protocol::Http { headers, .. } = &mut self.protocol {
            headers.push((name.to_owned(), value.to_owned()));
        }
        self
    }

    /// Runs the check, and returns the body of the response if it passes.
    pub async fn run(&self) -> Result<String, Error> {
        let address = self.target.describe(self.port);
        let place = match &self.protocol {
            Protocol::Http { path, .. } => format!("{address}{path}"),
            Protocol::Tcp | Protocol::Grpc { .. } => address.clone(),
        };
        let exchange = async {
            let stream = self.target.connect(self.port).await?;
            match &self.protocol {
                Protocol::Tcp => Ok(Ok(String::new())),
                Protocol::Grpc { service } => ask_grpc(stream, &address, service).await,
                Protocol::Http { path, headers, tls } => {
                    ask_http(secure(stream, tls.as_ref()).await?, &address, path, headers).await
                }
            }
        };
        let asking = format!("reach {place}");
        let answer = tokio::time::timeout(scaled(TIMEOUT), exchange).await.doing(&asking)?;
        let answer = answer.map_err(std::io::Error::other).doing(&asking)?;
        answer.map_err(|status| Error::Setup(format!("{place} answered {status}")))
    }
}

/// Sends a case's request to a program, and returns whatever it answers.
pub(crate) async fn send(call: &HttpCall, target: &dyn Connect) -> Result<HttpReply, Error> {
    let port = call.port.as_deref().unwrap_or_default().parse().doing("read the port")?;
    let tls = (call.scheme == Scheme::Https).then(unverified_tls).transpose()?;
    let address = target.describe(port);
    let reply = async {
        let stream = secure(target.connect(port).await?, tls.as_ref()).await?;
        exchange(stream, &address, call.build("")?).await
    };
    let unanswered = |error| Error::Unanswered(format!("{address} did not answer: {error}"));
    reply.await.map_err(unanswered)
}

async fn secure(
    stream: Box<dyn Stream>,
    tls: Option<&TlsConnector>,
) -> std::io::Result<Box<dyn Stream>> {
    let Some(tls) = tls else { return Ok(stream) };
    Ok(Box::new(tls.connect(std::net::Ipv4Addr::LOCALHOST.into(), stream).await?))
}

/// The inner error is the status with which the program answered.
type Answer = Result<Result<String, String>, tower::BoxError>;

async fn ask_http(
    stream: Box<dyn Stream>,
    address: &str,
    path: &str,
    own: &[(String, String)],
) -> Answer {
    let mut request = http::Request::get(path);
    for (name, value) in own {
        request = request.header(name, value);
    }
    let mut request = request.body(Full::default())?;
    request.headers_mut().entry(header::USER_AGENT).or_insert("kube-probe/seaworthy".parse()?);
    let reply = exchange(stream, address, request).await?;
    Ok(match reply.code {
        200..400 => Ok(reply.body),
        code => Err(http::StatusCode::from_u16(code)?.to_string()),
    })
}

async fn exchange(
    stream: Box<dyn Stream>,
    address: &str,
    mut request: http::Request<Full<Bytes>>,
) -> Result<HttpReply, tower::BoxError> {
    for (name, value) in [(header::HOST, address), (header::CONNECTION, "close")] {
        request.headers_mut().entry(name).or_insert(value.parse()?);
    }
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    let _connection = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(connection));
    HttpReply::read(sender.send_request(request).await?).await
}

async fn ask_grpc(stream: Box<dyn Stream>, address: &str, service: &str) -> Answer {
    // A gRPC message follows a byte that says whether it is compressed, and its length.
    let message = HealthRequest { service: service.to_owned() }.encode_to_vec();
    let framed = [&[0][..], &u32::try_from(message.len())?.to_be_bytes(), &message].concat();
    let request = http::Request::post(format!("http://{address}/grpc.health.v1.Health/Check"))
        .header(header::CONTENT_TYPE, "application/grpc")
        .header(header::TE, "trailers")
        .body(Full::new(Bytes::from(framed)))?;
    let (mut sender, connection) =
        http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
    let _connection = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(connection));
    let body = sender.send_request(request).await?.collect().await?.to_bytes();
    Ok(match HealthResponse::decode(body.get(5..).unwrap_or_default())?.status {
        SERVING => Ok(String::new()),
        _ => Err("that it is not serving".to_owned()),
    })
}

/// A kubelet does not verify certificates either.
fn unverified_tls() -> Result<TlsConnector, Error> {
    let mut config = kube::Config::new(http::Uri::default());
    (config.accept_invalid_certs, config.root_cert) = (true, Some(Vec::new()));
    Ok(Arc::new(config.rustls_client_config().doing("make a client")?).into())
}

pub(crate) fn probed_port(port: &IntOrString, container: &Container) -> Result<u16, Error> {
    number(port, container)
        .ok_or_else(|| Error::Setup("its probe names a port that its container lacks".into()))
}

/// The number of a port that may be given by its name in `container`.
pub(crate) fn number(port: &IntOrString, container: &Container) -> Option<u16> {
    let number = match port {
        IntOrString::Int(number) => *number,
        IntOrString::String(name) => {
            let mut ports = container.ports.iter().flatten();
            ports.find(|port| port.name.as_ref() == Some(name))?.container_port
        }
    };
    number.try_into().ok()
}
