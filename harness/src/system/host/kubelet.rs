//! The life of a host process: its Pod, its files, its starts and its readiness.

use std::convert::Infallible;
use std::future::{pending, ready};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::{Container, Endpoints, Pod, PodSpec, Service};
use kube::ResourceExt;
use kube::config::AuthInfo;
use kube::runtime::watcher;
use tokio::sync::watch;

use super::address::Address;
use super::downward::Downward;
use super::endpoint::{Check, Probes};
use super::mounts::Mount;
use super::sources::{ConfigSource, Missing, Sources};
use super::stand_in::{LABEL, StandIn};
use super::variables::{Variables, expand};
use super::watch::snapshots;
use super::{HostContext, Launch, Reporter, env};
use crate::api::Request;
use crate::cluster::kubeconfig;
use crate::cluster::tunnel::Backend;
use crate::format::system::DEFECT;
use crate::format::system::process::Replaced;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error, suggest};
use crate::support::exec::{Command, Reaper};
use crate::system::log::Sink;

/// These variables are not inherited. If Seaworthy runs in a pod, they would lead a process to the
/// cluster of that pod.
const IN_CLUSTER_VARIABLES: [&str; 3] =
    ["KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBERNETES_MASTER"];
const TOKEN_SECONDS: i64 = 365 * 24 * 3600;

/// The result of a task that runs until it fails or is dropped.
type Ended = Result<Infallible, Error>;

pub(super) struct Kubelet {
    pub launch: Launch,
    pub context: Arc<HostContext>,
    pub dir: PathBuf,
    pub sink: Sink,
    pub reporter: Reporter,
    pub restarts: watch::Receiver<u32>,
}

/// What the probes say of the process that is, or is about to be, running.
#[derive(Clone, Copy, PartialEq)]
struct Health {
    start: u32,
    ready: bool,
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

    /// Runs the process for the Deployment's newest Pod, so that a rollout or a deleted Pod
    /// restarts it.
    async fn follow(&self, replaced: &Replaced) -> Ended {
        let pods = kube::Api::<Pod>::namespaced(
            self.context.cluster.api.client().clone(),
            &replaced.namespace,
        );
        let ours = watcher::Config::default().labels(&format!("{LABEL}={}", self.launch.tag));
        let mut newest = snapshots(pods, ours).map(|pods| {
            let living = pods.into_iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
            // Timestamps have only whole seconds. Of two Pods from the same second, the one that we
            // have not started is the newer.
            living.max_by_key(|pod| {
                let unstarted =
                    pod.status.as_ref().is_none_or(|status| status.start_time.is_none());
                (pod.creation_timestamp(), unstarted)
            })
        });
        let ip = self.context.cluster.routes.as_ref().map(|_| pod_ip());
        let mut current: Option<Pod> = None;
        loop {
            self.reporter.0.send_modify(|status| (status.ready, status.tree) = (false, None));
            self.reporter.waiting(format_args!("Deployment {replaced} has made no Pod"));
            let uid = current.as_ref().and_then(Pod::uid);
            let running = async {
                match &current {
                    Some(pod) => self.run_as(pod, ip).await,
                    None => pending().await,
                }
            };
            let successor = async {
                loop {
                    let pod = newest.next().await.flatten();
                    if pod.as_ref().and_then(Pod::uid) != uid {
                        return pod;
                    }
                }
            };
            current = tokio::select! {
                ended = running => return ended,
                pod = successor => pod,
            };
        }
    }

    async fn run_as(&self, pod: &Pod, ip: Option<Ipv4Addr>) -> Ended {
        let (spec, namespace) =
            (pod.spec.clone().unwrap_or_default(), pod.namespace().unwrap_or_default());
        let container = self.container(&spec)?;
        let address = Address::claim(&self.launch.process, container, &self.reporter).await?;
        let token = self.token(&namespace, &spec).await?;
        self.context.log.add_secret(token.as_bytes());
        let downward = Downward { pod, ip: address.backend.ip, token: &token };

        let mut mounts = Mount::all(&spec, container, &self.dir.join("root"));
        let wanted =
            mounts.iter().flat_map(Mount::sources).chain(env::sources(container)).collect();
        self.reporter.waiting("its Secrets and ConfigMaps cannot be watched");
        let mut sources =
            Sources::watch(self.context.cluster.api.client(), &namespace, wanted).await;
        let variables = loop {
            let absent = self.sync(&mut mounts, &sources, &downward)?;
            match absent.map_or_else(|| env::resolve(container, &sources.contents, &downward), Err)
            {
                Ok(variables) => break variables,
                Err(missing) => self.reporter.waiting(missing),
            }
            sources.changed().await;
        };
        let keep_in_sync = async {
            loop {
                sources.changed().await;
                self.sync(&mut mounts, &sources, &downward)?;
            }
        };

        let command = self.command(kubeconfig::bearer(&token), &namespace, variables, &address)?;
        let stand_in =
            StandIn { api: &self.context.cluster.api, pod, container, tag: &self.launch.tag, ip };
        let health = self.first_health();
        tokio::select! {
            ended = self.keep_running(&command, container, &address.backend, ip, &health) => ended,
            ended = self.publish(&stand_in, &namespace, health.subscribe()) => ended,
            ended = keep_in_sync => ended,
        }
    }

    /// Writes each mount whose sources exist. If another mount still lacks a source, it returns
    /// that.
    fn sync(
        &self,
        mounts: &mut [Mount],
        sources: &Sources,
        downward: &Downward,
    ) -> Result<Option<Missing>, Error> {
        for (source, data) in &sources.contents.0 {
            if let ConfigSource::Secret(_) = source {
                data.values().for_each(|value| self.context.log.add_secret(value));
            }
        }
        let mut absent = None;
        for mount in mounts {
            match mount.files(&sources.contents, downward) {
                Ok(files) => mount.write(files).doing("write its mounts")?,
                Err(missing) => absent = Some(missing),
            }
        }
        Ok(absent)
    }

    fn container<'a>(&self, pod: &'a PodSpec) -> Result<&'a Container, Error> {
        let named = |name: &str| pod.containers.iter().find(|container| container.name == name);
        let process = &self.launch.process;
        match &process.container {
            Some(name) => named(name),
            None => named(&process.name.0).or(pod.containers.first()),
        }
        .ok_or_else(|| {
            let name = process.container.as_deref().unwrap_or_default();
            let hint =
                suggest(name, pod.containers.iter().map(|container| container.name.as_str()));
            Error::Setup(format!("its Deployment has no container `{name}`{hint}"))
        })
    }

    async fn token(&self, namespace: &str, pod: &PodSpec) -> Result<String, Error> {
        let account = pod.service_account_name.as_deref().unwrap_or("default");
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let spec =
            TokenRequestSpec { expiration_seconds: Some(TOKEN_SECONDS), ..Default::default() };
        let request = serde_json::json!(TokenRequest { spec, ..Default::default() });
        let reply = self.context.cluster.api.send(&Request::create(path, &request)).await;
        let granted = reply.and_then(|reply| reply.json::<TokenRequest>());
        let granted =
            granted.doing(format_args!("get a token for ServiceAccount {namespace}/{account}"))?;
        Ok(granted.status.and_then(|status| status.token.into()).unwrap_or_default())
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
            &kubeconfig::single("seaworthy", context.server.clone(), user, namespace),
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

        let args: Vec<_> =
            process.command.0[1..].iter().map(|arg| expand(arg, &variables)).collect();
        let inherited = context.env.iter().filter(|(name, _)| {
            name != DEFECT && !IN_CLUSTER_VARIABLES.iter().any(|ambient| name == ambient)
        });
        let env = inherited
            .cloned()
            .chain(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        Ok(Command::new(&self.launch.program, args).dir(&context.workdir).full_env(env))
    }

    fn first_health(&self) -> watch::Sender<Health> {
        watch::Sender::new(Health { start: *self.restarts.borrow(), ready: false })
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
        let metrics =
            self.launch.process.metrics.iter().map(|metrics| backend.address(metrics.port));
        for address in probes.readiness.iter().map(|check| check.address).chain(metrics) {
            // Another program's answers would be taken for those of the process.
            if tokio::net::TcpStream::connect(address).await.is_ok() {
                return Err(Error::Setup(format!("another program already listens on {address}")));
            }
        }
        self.reporter.0.send_modify(|status| status.backend = Some(backend.clone()));

        let mut restarts = self.restarts.clone();
        loop {
            let start = *restarts.borrow_and_update();
            health.send_replace(Health { start, ready: false });
            // Wait until the Pod is published as unready. Otherwise watchers could miss a quick
            // restart.
            _ = self
                .reporter
                .0
                .subscribe()
                .wait_for(|shown| shown.start == start && !shown.ready)
                .await;
            let output = || self.sink.writer.try_clone().map(Into::into);
            let child = async { Reaper::start(command, output()?, output()?).await }.await;
            let mut child = child.doing(format_args!("start {}", self.launch.program.display()))?;
            self.reporter.0.send_modify(|status| status.tree = Some(child.tree()));
            let status = tokio::select! {
                biased;
                status = child.exited() => Some(status.map_or_else(|it| it.to_string(), |it| it.to_string())),
                Ok(()) = restarts.changed() => None,
                never = self.route(backend, ip) => match never {},
                never = self.probe(&probes, health) => match never {},
            };
            drop(child);
            log.ended(name);
            if let Some(status) = status {
                return Err(Error::Setup(format!("it stopped ({status}); {}", log.quote(name))));
            }
            self.reporter.0.send_modify(|status| status.tree = None);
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
        let _route = routes.zip(ip).map(|(routes, ip)| routes.open(ip, backend.clone()));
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
                    stand_in.show(now.ready, (now.start - first).cast_signed(), &services).await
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

/// Returns an address for a Pod. It is from a range that is reserved for documentation, so no real
/// host has it.
fn pod_ip() -> Ipv4Addr {
    static NEXT: AtomicU8 = AtomicU8::new(0);
    Ipv4Addr::new(192, 0, 2, 1 + NEXT.fetch_add(1, Ordering::Relaxed) % 254)
}
