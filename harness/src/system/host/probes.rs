//! The checks that make a host process Ready.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Container, Probe};

use crate::cluster::tunnel::Backend;
use crate::format::system::process::Process;
use crate::support::error::Error;
use crate::system::kubelet::probe::{Check, probed_port};

/// With no checks a process is Ready once it runs, as in a pod.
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
        let check = |probe| probing(probe, container, Arc::new(backend.clone()));
        let (startup, readiness) = match &process.readiness {
            Some(endpoint) => (None, Some(Check::new(endpoint, Arc::new(backend.clone()))?)),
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

fn probing(probe: &Probe, container: &Container, backend: Arc<Backend>) -> Result<Check, Error> {
    match (&probe.http_get, &probe.tcp_socket) {
        (Some(get), _) => Check::get(get, container, backend),
        (_, Some(socket)) => Ok(Check::tcp(probed_port(&socket.port, container)?, backend)),
        _ => Err(Error::Setup(
            "its container has an exec or gRPC probe, which a host process cannot be given; set \
             `readiness` on the process"
                .to_owned(),
        )),
    }
}
