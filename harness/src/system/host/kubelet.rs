//! The life of a host process: its Pod, its files, its starts and its readiness.

use std::convert::Infallible;
use std::future::{pending, ready};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Container, Endpoints, Pod, Service};
use kube::ResourceExt;
use kube::config::{AuthInfo, Cluster};
use kube::runtime::watcher;
use tokio::sync::watch;

use super::address::Address;
use super::probes::Probes;
use super::stand_in::StandIn;
use super::{HostContext, Launch, Reporter};
use crate::cluster::kubeconfig;
use crate::cluster::tunnel::Backend;
use crate::format::system::{DEFECT, StopSignal};
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::exec::{Command, Reaper, exit_code};
use crate::system::kubelet::disruption::Switch;
use crate::system::kubelet::downward::Downward;
use crate::system::kubelet::env;
use crate::system::kubelet::exits::Crashes;
use crate::system::kubelet::mounts::Mount;
use crate::system::kubelet::probe::Check;
use crate::system::kubelet::sources::Sources;
use crate::system::kubelet::tokens::Tokens;
use crate::system::kubelet::variables::{Variables, expand};
use crate::system::kubelet::watch::snapshots;
use crate::system::log::Sink;

/// These variables are not inherited. If Seaworthy runs in a pod, they would lead a process to the
/// cluster of that pod.
const IN_CLUSTER_VARIABLES: [&str; 3] =
    ["KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBERNETES_MASTER"];

/// How long a process may take to stop when a step asks it to, which is a Pod's default.
const GRACE_PERIOD: Duration = Duration::from_secs(30);

/// The result of a task that runs until it fails or is dropped.
pub(super) type Ended = Result<Infallible, Error>;

pub(super) struct Kubelet {
    pub launch: Launch,
    pub context: Arc<HostContext>,
    /// The API server as the process reaches it, which may be through the proxy.
    pub server: Cluster,
    pub switch: Switch,
    pub dir: PathBuf,
    pub sink: Sink,
    pub reporter: Reporter,
    pub restarts: watch::Sender<u32>,
}

/// What the probes say of the process that is, or is about to be, running.
#[derive(Clone, Copy, PartialEq)]
struct Health {
    start: u32,
    ready: bool,
    /// The exit code of a process that stands for a Job.
    exited: Option<i32>,
}

impl Kubelet {
    pub async fn run(&self) -> Ended {
        match &self.launch.process.replaces {
            Some(replaced) => self.follow(replaced).await,
            None => self.run_alone().await,
        }
    }

    async fn run_alone(&self) -> Ended {
        let container = Container::default();
        let address = Address::claim(&self.launch.process, &container, &self.reporter).await?;
        let command =
            self.command(self.context.admin.clone(), "default", Variables::new(), &address)?;
        let health = self.first_health();
        let mut changes = health.subscribe();
        let report = async {
            loop {
                self.shown(*changes.borrow_and_update());
                _ = changes.changed().await;
            }
        };
        tokio::select! {
            ended = self.keep_running(&command, &container, &address.backend, None, &health) => ended,
            ended = report => ended,
        }
    }

    pub async fn run_as(&self, pod: &Pod, ip: Option<Ipv4Addr>) -> Ended {
        let (spec, namespace) =
            (pod.spec.clone().unwrap_or_default(), pod.namespace().unwrap_or_default());
        let container = self.launch.process.container(&spec).map_err(Error::Setup)?;
        let address = Address::claim(&self.launch.process, container, &self.reporter).await?;
        let (api, log) = (&self.context.cluster.api, &*self.context.log);
        let tokens = Tokens::request(api, pod, false, log).await?;
        let downward =
            Downward { pod, ip: address.backend.ip, node_ip: Ipv4Addr::LOCALHOST, tokens: &tokens };

        let mut mounts = Mount::all(&spec, container, &self.dir.join("root"));
        let wanted =
            mounts.iter().flat_map(Mount::sources).chain(env::sources(container)).collect();
        self.reporter.waiting("its Secrets and ConfigMaps cannot be watched");
        let mut sources =
            Sources::watch(self.context.cluster.api.client(), &namespace, wanted).await;
        let variables = loop {
            let absent = Mount::sync(&mut mounts, &sources.contents, &downward, log)?;
            match absent.map_or_else(
                || env::resolve(Variables::new(), container, &sources.contents, &downward),
                Err,
            ) {
                Ok(variables) => break variables,
                Err(missing) => self.reporter.waiting(missing),
            }
            sources.changed().await;
        };
        let keep_in_sync = async {
            loop {
                sources.changed().await;
                Mount::sync(&mut mounts, &sources.contents, &downward, log)?;
            }
        };

        let command =
            self.command(kubeconfig::bearer(tokens.get("")), &namespace, variables, &address)?;
        let stand_in =
            StandIn { api: &self.context.cluster.api, pod, container, tag: &self.launch.tag, ip };
        let health = self.first_health();
        tokio::select! {
            ended = self.keep_running(&command, container, &address.backend, ip, &health) => ended,
            ended = self.publish(&stand_in, &namespace, health.subscribe()) => ended,
            ended = keep_in_sync => ended,
        }
    }

    fn command(
        &self,
        user: AuthInfo,
        namespace: &str,
        mut variables: Variables,
        address: &Address,
    ) -> Result<Command, Error> {
        let (context, process) = (&self.context, &self.launch.process);
        let file = self.dir.join(kubeconfig::FILE);
        kubeconfig::write(
            &file,
            &kubeconfig::single("seaworthy", self.server.clone(), user, namespace),
        )?;
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        variables.extend(address.variables.clone());
        variables.insert("KUBECONFIG".to_owned(), text(file));
        variables.insert("SEAWORTHY_ROOT".to_owned(), text(self.dir.join("root")));
        variables.extend(context.defect.clone().map(|defect| (DEFECT.to_owned(), defect)));
        let own: Vec<_> = process
            .env
            .iter()
            .map(|(name, value)| (name.clone(), expand(value, &variables)))
            .collect();
        variables.extend(own);

        let args: Vec<_> = process.words()[1..].iter().map(|arg| expand(arg, &variables)).collect();
        let inherited = context.env.iter().filter(|(name, _)| {
            name != DEFECT && !IN_CLUSTER_VARIABLES.iter().any(|ambient| name == ambient)
        });
        let env = inherited
            .cloned()
            .chain(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        Ok(Command::new(&self.launch.program, args).dir(&context.workdir).full_env(env))
    }

    fn first_health(&self) -> watch::Sender<Health> {
        watch::Sender::new(Health { start: *self.restarts.borrow(), ready: false, exited: None })
    }

    /// Runs the process, and again for each restart that is asked for.
    async fn keep_running(
        &self,
        command: &Command,
        container: &Container,
        backend: &Backend,
        ip: Option<Ipv4Addr>,
        health: &watch::Sender<Health>,
    ) -> Ended {
        let (name, log) = (&self.launch.process.name.0, &self.context.log);
        let probes = Probes::of(&self.launch.process, container, backend)?;
        let metrics = self.launch.process.metrics.iter().map(|metrics| metrics.port);
        for port in probes.readiness.iter().map(|check| check.port).chain(metrics) {
            let address = backend.address(port);
            // Another program's answers would be taken for those of the process.
            if tokio::net::TcpStream::connect(address).await.is_ok() {
                return Err(Error::Setup(format!("another program already listens on {address}")));
            }
        }
        self.reporter.0.send_modify(|status| status.backend = Some(backend.clone()));

        let mut restarts = self.restarts.subscribe();
        let mut crashes = Crashes::default();
        loop {
            let start = *restarts.borrow_and_update();
            health.send_replace(Health { start, ready: false, exited: None });
            // Wait until the Pod is published as unready. Otherwise watchers could miss a quick
            // restart.
            _ = self
                .reporter
                .0
                .subscribe()
                .wait_for(|shown| shown.start == start && !shown.ready)
                .await;
            self.switch.until_clear().await;
            let output = || self.sink.writer.try_clone().map(Into::into);
            let child = async { Reaper::start(command, output()?, output()?).await }.await;
            let mut child = child.doing(format_args!("start {}", self.launch.program.display()))?;
            let (tree, now) = (Some(child.tree()), Some(SystemTime::now()));
            self.reporter.0.send_modify(|status| (status.tree, status.began) = (tree, now));
            let began = Instant::now();
            let status = tokio::select! {
                biased;
                status = child.exited() => Some(status),
                Ok(()) = restarts.changed() => None,
                signal = self.switch.until_stopped() => {
                    if signal == StopSignal::Term {
                        child.tree().terminate();
                        _ = tokio::time::timeout(GRACE_PERIOD, child.exited()).await;
                    }
                    self.restarts.send_modify(|restarts| *restarts += 1);
                    None
                }
                never = self.route(backend, ip) => match never {},
                never = self.probe(&probes, health) => match never {},
            };
            drop(child);
            log.ended(name);
            let mut pause = Duration::ZERO;
            match status {
                Some(Ok(status)) if self.launch.is_job() => {
                    let exited = Some(exit_code(status));
                    health.send_replace(Health { start, ready: false, exited });
                    self.reporter.waiting(format_args!("it stopped ({status})"));
                    self.reporter
                        .0
                        .send_modify(|it| (it.tree, it.has_succeeded) = (None, status.success()));
                    return pending().await;
                }
                Some(status) => {
                    let status = status.map_or_else(|it| it.to_string(), |it| it.to_string());
                    let next = crashes.note(health.borrow().ready, began.elapsed());
                    pause = next
                        .filter(|_| self.context.expected_exits.includes_replica(name, name))
                        .ok_or_else(|| {
                            Error::Setup(format!("it stopped ({status}); {}", log.quote(name)))
                        })?;
                    self.restarts.send_modify(|restarts| *restarts += 1);
                    health.send_modify(|health| health.ready = false);
                }
                None => {}
            }
            self.reporter.0.send_modify(|status| status.tree = None);
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
        }
    }

    /// Routes the API server's calls for the Pod's address to the process, until the future is
    /// dropped.
    async fn route(&self, backend: &Backend, ip: Option<Ipv4Addr>) -> Infallible {
        if let Some(delay) = self.launch.process.routing_delay {
            _ = self.reporter.0.subscribe().wait_for(|shown| shown.ready).await;
            tokio::time::sleep(delay.0).await;
        }
        let routes = self.context.cluster.routes.as_ref();
        let _route = routes.zip(ip).map(|(routes, ip)| routes.open(ip, Arc::new(backend.clone())));
        pending().await
    }

    /// Runs the probes and updates `health`. An unready process is probed again at once, whatever
    /// delay and period its probe has.
    async fn probe(&self, probes: &Probes, health: &watch::Sender<Health>) -> Infallible {
        self.until_it_passes(probes.startup.as_ref()).await;
        loop {
            self.until_it_passes(probes.readiness.as_ref()).await;
            health.send_modify(|health| health.ready = true);
            let Some(check) = &probes.readiness else { return pending().await };
            let mut failures = 0;
            while failures < probes.tolerance {
                tokio::time::sleep(probes.period).await;
                failures = if check.run().await.is_ok() { 0 } else { failures + 1 };
            }
            health.send_modify(|health| health.ready = false);
        }
    }

    async fn until_it_passes(&self, check: Option<&Check>) {
        let mut backoff = Backoff::up_to(Duration::from_millis(25));
        while let Some(check) = check
            && let Err(error) = check.run().await
        {
            self.reporter.waiting(format_args!("its probe fails: {error}"));
            backoff.pause().await;
        }
    }

    /// Keeps the Pod's status and its endpoints up to date. This is their only writer, so that no
    /// write overtakes another.
    async fn publish(
        &self,
        stand_in: &StandIn<'_>,
        namespace: &str,
        mut health: watch::Receiver<Health>,
    ) -> Ended {
        let services = kube::Api::<Service>::namespaced(stand_in.api.client().clone(), namespace);
        let mut changes = snapshots(services, watcher::Config::default());
        let mut services = changes.next().await.unwrap_or_default();
        let endpoints =
            kube::Api::<Endpoints>::namespaced(stand_in.api.client().clone(), namespace);
        let mut endpoints = snapshots(endpoints, watcher::Config::default());
        let (first, mut shown) = (health.borrow().start, None);
        let mut backoff = Backoff::up_to(Duration::from_millis(500));
        loop {
            let now = *health.borrow_and_update();
            let written = match shown == Some(now) {
                true => stand_in.route(now.ready, &services).await,
                false => {
                    let restarts = (now.start - first).cast_signed();
                    stand_in.show(now.ready, now.exited, restarts, &services).await
                }
            };
            if let Err(error) = &written {
                self.reporter
                    .waiting(format_args!("its Pod or endpoints cannot be written: {error}"));
            } else {
                shown = Some(now);
                self.shown(now);
                backoff.reset();
            }
            let dropped = (&mut endpoints).any(|all| ready(stand_in.was_dropped(&all, &services)));
            tokio::select! {
                _ = health.changed() => {}
                _ = dropped, if stand_in.ip.is_some() => {}
                Some(changed) = changes.next() => services = changed,
                () = backoff.pause(), if written.is_err() => {}
            }
        }
    }

    fn shown(&self, health: Health) {
        self.reporter
            .0
            .send_modify(|status| (status.start, status.ready) = (health.start, health.ready));
    }
}
