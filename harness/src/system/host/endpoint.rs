//! Asking a host process whether it is ready, and for its metrics.

use std::net::SocketAddrV4;
use std::time::Duration;

use http_body_util::BodyExt;
use k8s_openapi::api::core::v1::{Container, Probe};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::config::AuthInfo;

use crate::cluster::tunnel::Backend;
use crate::format::system::process::{Endpoint, Process, Scheme};
use crate::support::error::{Doing, Error};

/// The timeout of one check. It is far more than a probe's usual second, so that a busy machine
/// does not make a process unready.
const TIMEOUT: Duration = Duration::from_secs(15);

/// One check of a process: an HTTP request, or just a connection.
pub(super) struct Check {
    pub address: SocketAddrV4,
    http: Option<Http>,
}

struct Http {
    client: kube::Client,
    path: String,
    headers: Vec<(String, String)>,
}

/// The checks that make a process Ready. With none it is Ready once it runs, as in a pod.
pub(super) struct Probes {
    pub startup: Option<Check>,
    pub readiness: Option<Check>,
    /// The pause between two checks of a process that is Ready.
    pub period: Duration,
    /// This many failures in a row end readiness.
    pub tolerance: i32,
}

impl Probes {
    pub fn of(process: &Process, container: &Container, backend: &Backend) -> Result<Self, Error> {
        let probe = container.readiness_probe.as_ref();
        let check = |probe| Check::probing(probe, container, backend);
        let (startup, readiness) = match &process.readiness {
            Some(endpoint) => (None, Some(Check::new(endpoint, backend, AuthInfo::default())?)),
            None => (
                container.startup_probe.as_ref().map(check).transpose()?,
                probe.map(check).transpose()?,
            ),
        };
        let period = probe.and_then(|probe| probe.period_seconds).unwrap_or(10);
        let tolerance = probe.and_then(|probe| probe.failure_threshold).unwrap_or(3);
        Ok(Self {
            startup,
            readiness,
            period: Duration::from_secs(period.unsigned_abs().into()),
            tolerance,
        })
    }
}

impl Check {
    pub fn new(endpoint: &Endpoint, backend: &Backend, user: AuthInfo) -> Result<Self, Error> {
        let address = backend.address(endpoint.port);
        let Some(path) = &endpoint.path else { return Ok(Self { address, http: None }) };
        let scheme = if endpoint.scheme == Scheme::Https { "https" } else { "http" };
        let mut config =
            kube::Config::new(format!("{scheme}://{address}").parse().doing("make a URL")?);
        // A kubelet does not verify certificates either.
        config.accept_invalid_certs = true;
        config.root_cert = Some(Vec::new());
        config.default_retry = false;
        config.auth_info = user;
        let client = config.try_into().doing("make a client")?;
        let path = format!("/{}", path.trim_start_matches('/'));
        Ok(Self { address, http: Some(Http { client, path, headers: Vec::new() }) })
    }

    /// Makes the check for a container's probe. The probe's `host` is ignored, so that only the
    /// process itself is ever contacted.
    fn probing(probe: &Probe, container: &Container, backend: &Backend) -> Result<Self, Error> {
        let (port, get) = match (&probe.http_get, &probe.tcp_socket) {
            (Some(get), _) => (&get.port, Some(get)),
            (_, Some(socket)) => (&socket.port, None),
            _ => {
                return Err(Error::Setup(
                    "its container has an exec or gRPC probe, which a host process cannot be given; \
                     set `readiness` on the process"
                        .to_owned(),
                ));
            }
        };
        let endpoint = Endpoint {
            port: number(port, container).ok_or_else(|| {
                Error::Setup("its probe names a port that its container lacks".into())
            })?,
            path: get.map(|get| get.path.clone().unwrap_or_default()),
            scheme: match get.and_then(|get| get.scheme.as_deref()) {
                Some("HTTPS") => Scheme::Https,
                _ => Scheme::Http,
            },
        };
        let mut check = Self::new(&endpoint, backend, AuthInfo::default())?;
        if let Some((http, get)) = check.http.as_mut().zip(get) {
            let headers = get.http_headers.iter().flatten();
            http.headers =
                headers.map(|header| (header.name.clone(), header.value.clone())).collect();
        }
        Ok(check)
    }

    /// Runs the check, and returns the body of the response if it passes.
    pub async fn run(&self) -> Result<String, Error> {
        let path = self.http.as_ref().map_or("", |http| &http.path);
        let asking = format!("reach {}{path}", self.address);
        let exchange = async {
            let Some(http) = &self.http else {
                let connected = tokio::net::TcpStream::connect(self.address).await;
                return connected.map(|_| String::new()).doing(&asking);
            };
            let request = http::Request::get(path).header(http::header::CONNECTION, "close");
            let request =
                (http.headers.iter()).fold(request, |all, (name, value)| all.header(name, value));
            let request = request.body(kube::client::Body::empty()).doing(&asking)?;
            let response = http.client.send(request).await.doing(&asking)?;
            let status = response.status();
            if !(200..400).contains(&status.as_u16()) {
                return Err(Error::Setup(format!("{}{path} answered {status}", self.address)));
            }
            let body = response.into_body().collect().await.doing(&asking)?.to_bytes();
            Ok(String::from_utf8_lossy(&body).into_owned())
        };
        tokio::time::timeout(TIMEOUT, exchange).await.doing(&asking)?
    }
}

/// The number of a port that may be given by its name in `container`.
pub(super) fn number(port: &IntOrString, container: &Container) -> Option<u16> {
    let number = match port {
        IntOrString::Int(number) => *number,
        IntOrString::String(name) => {
            let mut ports = container.ports.iter().flatten();
            ports.find(|port| port.name.as_ref() == Some(name))?.container_port
        }
    };
    number.try_into().ok()
}
