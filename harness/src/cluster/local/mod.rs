//! A real control plane, as processes on loopback.

mod accounts;
mod flags;
mod gates;
mod pki;
mod watch_list;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::backend::RunningCluster;
use super::binaries::ControlPlane;
use super::etcd::Etcd;
use super::ports::Claim;
use super::takeover::Takeover;
use super::tunnel::Routes;
use super::{Capability, Provider, endpoints, kubeconfig, nodes, storage};
use crate::api::{Api, Request};
use crate::support::backoff::Backoff;
use crate::support::child::Child;
use crate::support::error::{Doing, Error};
use crate::support::exec::{shell_line, tail};
use crate::support::minor_version::{MinorVersion, UNKNOWN_VERSION, minor_version};
use crate::support::timeouts::scaled;

const BOOT_TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LocalSpec {
    pub programs: ControlPlane,
    pub settings: Settings,
}

/// How a `local` control plane is made.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::Args)]
#[group(id = "local")]
#[non_exhaustive]
pub struct Settings {
    /// The minor version of a local control plane, such as 1.34
    #[arg(long, value_name = "VERSION", env = "SEAWORTHY_KUBERNETES")]
    pub kubernetes: Option<String>,
    /// One more flag for a local API server, such as --feature-gates=A=true; may be repeated
    #[arg(
        long = "api-server-flag",
        value_name = "FLAG",
        env = "SEAWORTHY_API_SERVER_FLAGS",
        value_delimiter = ' ',
        allow_hyphen_values = true
    )]
    pub api_server_flags: Vec<String>,
}

/// Dropping this kills the control plane.
pub(crate) struct Local {
    programs: ControlPlane,
    dir: PathBuf,
    api: Api,
    etcd: Option<Etcd>,
    version: MinorVersion,
    /// More flags for each controller manager.
    manager_flags: Vec<String>,
    new_kinds: Arc<Notify>,
    takeover: Takeover,
    servers: Vec<Server>,
    collector: Option<Server>,
    tunnel: AbortOnDropHandle<std::io::Error>,
    _port: Claim,
}

impl Local {
    /// Returns when the API server is ready. The controllers start with [`Self::run`].
    pub async fn boot(spec: &LocalSpec, dir: &Path) -> Result<(Self, RunningCluster), Error> {
        let etcd = Server::start("etcd", &spec.programs.etcd, flags::etcd(), dir)?;
        let port = Claim::port().doing("find a free port")?;
        write_files(dir, &port)?;
        let routes = Routes::default();
        let tunnel = UnixListener::bind(dir.join(flags::TUNNEL_SOCKET)).doing("open the tunnel")?;
        let tunnel = AbortOnDropHandle::new(tokio::spawn(routes.clone().serve(tunnel)));

        // An API server that finds no etcd waits a whole second before it tries again.
        let socket = dir.join(flags::ETCD_SOCKET);
        let listens =
            etcd.until(|| async { UnixStream::connect(&socket).await.map(drop).doing("connect") });
        let ((), has_watch_list, gates) = tokio::try_join!(
            listens,
            watch_list::works_with(&spec.programs.etcd),
            gates::Gates::of(&spec.programs.api_server),
        )?;
        let extra = &spec.settings.api_server_flags;
        let mut flags = flags::api_server(port.address.port());
        flags.extend(gates.off(gates::EXEC_TRANSLATION));
        flags.extend(extra.iter().filter(|flag| !flag.is_empty()).cloned());
        flags.extend(gates.off(watch_list::GATE).filter(|_| !has_watch_list));
        let server = Server::start("kube-apiserver", &spec.programs.api_server, flags, dir)?;

        let capabilities = [Capability::SimulatedNodes, Capability::Proxy];
        let mut cluster = RunningCluster {
            routes: Some(routes),
            ..RunningCluster::new(Provider::Local, dir, capabilities).await?
        };
        let ready = server.until(|| async {
            // The built-in namespaces are made in the background, and may come last.
            for path in ["/readyz", "/api/v1/namespaces/default"] {
                cluster.api.send(&Request::get(path)).await.doing(format_args!("get {path}"))?;
            }
            Ok(())
        });
        tokio::select! {
            ready = ready => ready?,
            failure = etcd.failure() => return Err(failure),
        }
        let store = Etcd::new(socket, extra);
        let (_, (), version) = tokio::try_join!(
            nodes::add(&cluster.api, nodes::SHARED, None),
            storage::add_class(cluster.api.client(), store.as_ref()),
            async {
                cluster.api.client().apiserver_version().await.doing("read the server's version")
            },
        )?;
        let version = minor_version(&version.git_version).unwrap_or(UNKNOWN_VERSION);
        cluster.proxy_streams_lists = watch_list::is_wanted(version, extra) && !has_watch_list;
        let local = Self {
            programs: spec.programs.clone(),
            dir: dir.to_owned(),
            api: cluster.api.clone(),
            etcd: store,
            version,
            manager_flags: Vec::from_iter(
                cluster.proxy_streams_lists.then(|| watch_list::CLIENT_OFF.to_owned()),
            ),
            new_kinds: cluster.new_kinds.clone(),
            takeover: cluster.takeover.clone(),
            servers: vec![server, etcd],
            collector: None,
            tunnel,
            _port: port,
        };
        Ok((local, cluster))
    }

    /// Runs the controllers and the simulation, until any part of the control plane stops.
    pub async fn run(&mut self) -> Error {
        let Err(failure) = self.run_controllers().await;
        failure
    }

    async fn run_controllers(&mut self) -> Result<std::convert::Infallible, Error> {
        let ControlPlane { controller_manager: manager, scheduler, .. } = &self.programs;
        let with_more = |flags| [flags, self.manager_flags.clone()].concat();
        for (name, program, flags) in [
            (
                flags::CONTROLLER_MANAGER,
                manager,
                with_more(flags::controller_manager(self.version)),
            ),
            (flags::SCHEDULER, scheduler, flags::scheduler(self.version)),
        ] {
            self.servers.push(Server::start(name, program, flags, &self.dir)?);
        }
        let client = self.api.client();
        let _tasks = [
            tokio::spawn(accounts::make(client.clone())),
            tokio::spawn(nodes::simulate(self.api.clone(), self.takeover.clone())),
            tokio::spawn(endpoints::run(client.clone(), self.etcd.clone())),
            tokio::spawn(storage::run(client.clone())),
        ]
        .map(AbortOnDropHandle::new);
        loop {
            // The collector looks for new kinds only every 30 s, and until then leaves their
            // dependents alone. As a process of its own it can be restarted to look at once.
            self.collector = None;
            let collector = Server::start(
                "garbage-collector",
                manager,
                with_more(flags::garbage_collector(self.version)),
                &self.dir,
            )?;
            let all = self.servers.iter().chain([&*self.collector.insert(collector)]);
            let failures =
                futures::future::select_all(all.map(|server| Box::pin(server.failure())));
            tokio::select! {
                (failure, ..) = failures => return Err(failure),
                error = &mut self.tunnel => return Err(error.unwrap_or_else(Into::into)).doing("keep the tunnel open"),
                () = self.new_kinds.notified() => {}
            }
        }
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        self.servers.iter().chain(&self.collector).for_each(|server| server.child.kill());
    }
}

fn write_files(dir: &Path, port: &Claim) -> Result<(), Error> {
    let mut files = pki::generate().doing("make certificates")?;
    let authority = files.iter().find(|(name, _)| *name == "ca.crt").map(|(_, pem)| pem.as_str());
    let server = kubeconfig::server(format!("https://{}", port.address), authority.unwrap_or(""));
    let mut tokens = String::new();
    for (user, groups, file) in [
        ("seaworthy-admin".to_owned(), ",system:masters", kubeconfig::FILE.to_owned()),
        controller(flags::CONTROLLER_MANAGER),
        controller(flags::SCHEDULER),
    ] {
        let token = pki::token().doing("make a token")?;
        tokens += &format!("{token},{user},{user}{groups}\n");
        let config =
            kubeconfig::single("seaworthy", server.clone(), kubeconfig::bearer(&token), "default");
        kubeconfig::write(&dir.join(file), &config)?;
    }
    files.push((flags::TOKEN_FILE, tokens));
    let egress = serde_yaml::to_string(&flags::egress(dir)).doing("describe the tunnel")?;
    files.push((flags::EGRESS_FILE, egress));
    (files.iter()).try_for_each(|(name, text)| {
        fs::write(dir.join(name), text).doing(format_args!("write {name} in {}", dir.display()))
    })
}

/// As under kubeadm, a controller is in no group, and has the rights that RBAC gives to its name.
fn controller(name: &str) -> (String, &'static str, String) {
    (format!("system:{name}"), "", format!("{name}.kubeconfig"))
}

/// One program of the control plane.
struct Server {
    name: &'static str,
    child: Child,
    log: PathBuf,
}

impl Server {
    fn start(
        name: &'static str,
        program: &Path,
        flags: Vec<String>,
        dir: &Path,
    ) -> Result<Self, Error> {
        tracing::debug!(?program, flags = shell_line(&flags), "starting {name}");
        let log = dir.join(format!("{name}.log"));
        // The environment is not inherited: the user's `HTTPS_PROXY` would divert webhook calls
        // from the tunnel, and `ETCD_*` would clash with our flags. `GOGC` makes Go collect garbage
        // less often, which shortens the boot.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let env = [("PATH", path), ("GOGC", "200".into())];
        let command = duct::cmd(program, flags).dir(dir).full_env(env);
        let child = (File::options().create(true).append(true).open(&log))
            .and_then(|file| Child::start(&command, file.into()))
            .doing(format_args!("start {}", program.display()))?;
        Ok(Self { name, child, log })
    }

    /// Repeats `check` until it passes.
    async fn until<F>(&self, check: impl Fn() -> F) -> Result<(), Error>
    where
        F: Future<Output = Result<(), Error>>,
    {
        let mut last = "no answer".to_owned();
        let checks = async {
            let mut backoff = Backoff::up_to(Duration::from_millis(20));
            while let Err(error) = check().await {
                last = error.to_string();
                backoff.pause().await;
            }
        };
        let passed = tokio::select! {
            passed = tokio::time::timeout(scaled(BOOT_TIMEOUT), checks) => passed,
            failure = self.failure() => return Err(failure),
        };
        let limit = scaled(BOOT_TIMEOUT);
        passed.map_err(|_| self.explain(&format!("was not ready after {limit:?} ({last})")))
    }

    async fn failure(&self) -> Error {
        let status = self.child.exited().await;
        self.explain(&format!("stopped ({status})"))
    }

    fn explain(&self, what: &str) -> Error {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = tail(&String::from_utf8_lossy(&log), 15);
        Error::Setup(format!("{} {what}; its log ends:\n{log}", self.name))
    }
}
