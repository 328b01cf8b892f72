//! The life of one pod that really runs: its sandbox, its volumes, its containers in their order, and
//! its status.

use std::convert::Infallible;
use std::fs;
use std::future::pending;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::{Container, Pod, PodSpec, Service};
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, Preconditions};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::container::{Role, Runner};
use super::logs::NODE_ADDRESS;
use super::network::{self, API_ADDRESS, MOST_PODS};
use super::plan::Member;
use super::sandbox::Sandbox;
use super::state::{State, waiting};
use super::volumes::Volumes;
use super::workload::all_containers;
use crate::cluster::nodes::status::is_sidecar;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::sync::locked;
use crate::system::kubelet::disruption::Switch;
use crate::system::kubelet::downward::Downward;
use crate::system::kubelet::env;
use crate::system::kubelet::mounts::Mount;
use crate::system::kubelet::sources::{Contents, Sources};
use crate::system::kubelet::tokens::Tokens;
use crate::system::kubelet::variables::Variables;
use crate::system::log::Log;

const MANAGER: &str = "seaworthy-kubelet";

pub(super) struct RunningPod {
    /// The pod as the watch last delivered it.
    pub object: watch::Sender<Arc<Pod>>,
    pub spec: PodSpec,
    /// The workload of the system that made it. A pod that a case or an operator made has none.
    pub member: Option<Member>,
    pub log: Arc<Log>,
    pub dir: PathBuf,
    pub state: watch::Sender<State>,
    /// The state that the API server has been told.
    pub shown: watch::Sender<State>,
    /// The number of restarts that steps have asked for.
    pub restarts: watch::Sender<u32>,
    pub switch: Switch,
    pub deleted: CancellationToken,
}

/// What the containers of a pod share.
pub(super) struct Setting<'a> {
    pub shared: &'a Shared,
    pub pod: &'a RunningPod,
    pub sandbox: &'a Sandbox,
    pub volumes: &'a Volumes,
    pub downward: &'a Downward<'a>,
    pub services: Variables,
    /// The Secrets and ConfigMaps that it reads.
    pub contents: watch::Receiver<Contents>,
}

impl RunningPod {
    pub fn new(pod: Pod, shared: &Shared) -> Self {
        let (spec, member) =
            (pod.spec.clone().unwrap_or_default(), locked(&shared.plan).member(&pod).cloned());
        Self {
            log: if member.is_some() { shared.log.clone() } else { shared.other_log.clone() },
            dir: shared.files.join("pods").join(pod.uid().unwrap_or_default()),
            state: watch::Sender::new(State::new(&spec)),
            shown: watch::Sender::new(State::new(&spec)),
            object: watch::Sender::new(Arc::new(pod)),
            restarts: watch::Sender::new(0),
            switch: Switch::default(),
            deleted: CancellationToken::new(),
            member,
            spec,
        }
    }

    pub fn name(&self) -> String {
        self.object.borrow().name_any()
    }

    fn api(&self, shared: &Shared) -> kube::Api<Pod> {
        let namespace = self.object.borrow().namespace().unwrap_or_default();
        kube::Api::namespaced(shared.cluster.api.client().clone(), &namespace)
    }

    /// Runs the pod until the future is dropped, which kills its containers.
    pub async fn run(&self, shared: &Shared) -> Infallible {
        let life = async {
            let succeeded = self.live(shared).await.unwrap_or_else(|error| {
                // The pod's namespace or ServiceAccount may be going with it.
                if !self.deleted.is_cancelled() {
                    self.wait_for("CreateContainerError", &error);
                    shared.fail(self, format_args!("pod {} cannot run: {error}", self.name()));
                }
                false
            });
            self.state.send_modify(|state| (state.ended, state.inside) = (Some(succeeded), None));
            // The owner of a finalizer, such as the Job controller, waits for the pod to end.
            _ = self.shown.subscribe().wait_for(|shown| shown.ended.is_some()).await;
            self.deleted.cancelled().await;
            let mut backoff = Backoff::up_to(Duration::from_millis(500));
            while self.delete(shared).await.is_err() {
                backoff.pause().await;
            }
            pending().await
        };
        tokio::select! {
            never = life => never,
            never = self.publish(shared) => never,
        }
    }

    /// Deletes the pod's object with no grace period, unless it has gone.
    pub async fn delete(&self, shared: &Shared) -> kube::Result<()> {
        let this_pod = Preconditions { uid: self.object.borrow().uid(), resource_version: None };
        let at_once = DeleteParams::default().grace_period(0).preconditions(this_pod);
        match self.api(shared).delete(&self.name(), &at_once).await {
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
            deleted => deleted.map(drop),
        }
    }

    /// Runs the containers until they have ended or the pod is deleted, and says if it succeeded.
    async fn live(&self, shared: &Shared) -> Result<bool, Error> {
        let (pod, spec, api) = (self.object.borrow().clone(), &self.spec, &shared.cluster.api);
        let namespace = pod.namespace().unwrap_or_default();
        let address = shared.addresses.claim().ok_or_else(|| {
            Error::Setup(format!("at most {MOST_PODS} pods can really run at once on `local`"))
        })?;
        let (ip, host_name) = (address.ip(), network::host_name(&pod, spec));
        let (volumes, mut mounts) = self.make_files(shared, &pod, ip).doing("make its volumes")?;
        let wanted = (mounts.iter().flat_map(Mount::sources))
            .chain(all_containers(spec).flat_map(env::sources));
        let services = async {
            let services = kube::Api::<Service>::namespaced(api.client().clone(), &namespace);
            services.list(&ListParams::default()).await.doing("list its Services")
        };
        let (addresses, sources) =
            ([ip, API_ADDRESS], Sources::watch(api.client(), &namespace, wanted.collect()));
        let (sandbox, tokens, services, mut sources, ()) = tokio::try_join!(
            Sandbox::start(&shared.bubblewrap, &host_name, &addresses),
            Tokens::request(api, &pod, true, &shared.log),
            services,
            async { Ok(sources.await) },
            shared.announce_node(spec),
        )?;
        let api_port = network::api_port(&pod, spec, &services.items);
        let listener = sandbox.at(API_ADDRESS).listen(api_port).await;
        let link = self.switch.link(self.member.as_ref().map_or("", |it| &it.name), &self.name());
        let _api =
            listener.and_then(|it| shared.proxy.serve(it, link)).doing("lead it to the proxy")?;
        self.state.send_modify(|state| (state.ip, state.inside) = (Some(ip), Some(sandbox.at(ip))));

        let downward = Downward { pod: &pod, ip, node_ip: NODE_ADDRESS, tokens: &tokens };
        while let Some(missing) =
            Mount::sync(&mut mounts, &sources.contents, &downward, &shared.log)?
        {
            self.wait_for(
                "ContainerCreating",
                &format_args!("a volume cannot be mounted: {missing}"),
            );
            if self.deleted.run_until_cancelled(sources.changed()).await.is_none() {
                return Ok(false);
            }
        }
        let contents = watch::Sender::new(sources.contents.clone());
        let setting = Setting {
            shared,
            pod: self,
            sandbox: &sandbox,
            volumes: &volumes,
            downward: &downward,
            services: network::variables(spec, &services.items, api_port),
            contents: contents.subscribe(),
        };
        let keep_in_sync = async {
            let mut changes = self.object.subscribe();
            loop {
                tokio::select! {
                    _ = sources.changed() => {}
                    _ = changes.changed() => {}
                }
                let latest = changes.borrow_and_update().clone();
                let downward = Downward { pod: &latest, ..downward };
                Mount::sync(&mut mounts, &sources.contents, &downward, &shared.log)?;
                contents.send_replace(sources.contents.clone());
            }
        };
        tokio::select! {
            ended = setting.run_from(spec.init_containers.as_deref().unwrap_or_default()) => ended,
            failed = keep_in_sync => failed,
            never = self.route(shared, &sandbox, ip) => match never {},
            never = self.show_freezes() => match never {},
        }
    }

    /// Makes the pod unready while it is frozen, as its probes would after a while.
    async fn show_freezes(&self) -> Infallible {
        loop {
            for is_frozen in [true, false] {
                self.switch.until_frozen(is_frozen).await;
                self.state.send_modify(|state| state.is_frozen = is_frozen);
            }
        }
    }

    fn make_files(
        &self,
        shared: &Shared,
        pod: &Pod,
        ip: std::net::Ipv4Addr,
    ) -> std::io::Result<(Volumes, Vec<Mount>)> {
        fs::create_dir_all(self.dir.join("etc"))?;
        for (name, text) in network::files(pod, &self.spec, ip) {
            fs::write(self.dir.join("etc").join(name), text)?;
        }
        Volumes::make(pod, &self.spec, &shared.files, &self.dir)
    }

    /// Gives each container that has not run the reason why it waits.
    fn wait_for(&self, reason: &str, message: &dyn ToString) {
        self.state.send_modify(|state| {
            let unstarted =
                state.containers.values_mut().filter(|it| it.status.container_id.is_none());
            unstarted.for_each(|it| it.status.state = waiting(reason, Some(message.to_string())));
        });
    }

    /// Lets the API server reach the pod, until the future is dropped.
    async fn route(
        &self,
        shared: &Shared,
        sandbox: &Sandbox,
        ip: std::net::Ipv4Addr,
    ) -> Infallible {
        let delay = self.member.as_ref().and_then(|it| it.process.as_ref()?.0.routing_delay);
        let Some(delay) = delay else {
            loop {
                // The API server would go on using its open connections to a frozen pod.
                let route = shared.routes.open(ip, sandbox.at(ip));
                self.switch.until_frozen(true).await;
                drop(route);
                self.switch.until_frozen(false).await;
            }
        };
        let mut shown = self.shown.subscribe();
        loop {
            _ = shown.wait_for(|shown| shown.is_ready(&self.spec)).await;
            tokio::time::sleep(delay.0).await;
            let _route = shared.routes.open(ip, sandbox.at(ip));
            _ = shown.wait_for(|shown| !shown.is_ready(&self.spec)).await;
        }
    }

    /// Keeps the pod's status up to date. This is its only writer, so that no write overtakes another.
    async fn publish(&self, shared: &Shared) -> Infallible {
        let (mut states, mut objects) = (self.state.subscribe(), self.object.subscribe());
        let mut pod = objects.borrow_and_update().clone();
        let mut backoff = Backoff::up_to(Duration::from_millis(500));
        let mut written = None;
        loop {
            let state = states.borrow_and_update().clone();
            let status = Some(state.status(&pod, &self.spec));
            let mut outcome = Ok(());
            // An API server drops the fields that it does not know, so it may never hold our status.
            if status != pod.status
                && written.as_ref() != Some(&(pod.resource_version(), status.clone()))
            {
                let mut patch = Pod { status: status.clone(), ..Default::default() };
                patch.metadata.resource_version = pod.resource_version();
                let (patch, options) = (Patch::Merge(patch), PatchParams::apply(MANAGER));
                let reply = self.api(shared).patch_status(&pod.name_any(), &options, &patch).await;
                outcome = reply.map(|now| pod = Arc::new(now));
                written = outcome.is_ok().then(|| (pod.resource_version(), status));
            }
            match &outcome {
                Ok(()) => drop(self.shown.send_replace(state)),
                Err(error) => tracing::debug!(%error, "a pod's status will be written again"),
            }
            tokio::select! {
                _ = states.changed() => {}
                _ = objects.changed() => {}
                () = backoff.pause(), if outcome.is_err() => {}
            }
            // The watch may still be delivering revisions from before our own write.
            let revision = |pod: &Pod| pod.resource_version().and_then(|it| it.parse::<u64>().ok());
            pod = std::cmp::max_by_key(pod, objects.borrow_and_update().clone(), |it| revision(it));
        }
    }
}

impl Setting<'_> {
    /// Runs these init containers and then the pod's others, and says if all succeeded. A sidecar stops
    /// after all that began later.
    fn run_from<'a>(&'a self, inits: &'a [Container]) -> BoxFuture<'a, Result<bool, Error>> {
        let pod = self.pod;
        let runner = |container, role| Runner { setting: self, container, role };
        Box::pin(async move {
            match inits.split_first() {
                _ if pod.deleted.is_cancelled() => Ok(false),
                None => {
                    pod.state.send_modify(|state| state.is_initialized = true);
                    let all = pod
                        .spec
                        .containers
                        .iter()
                        .map(|it| runner(it, Role::Main).run(&pod.deleted));
                    let ended = futures::future::try_join_all(all).await?;
                    Ok(ended.into_iter().all(|succeeded| succeeded))
                }
                Some((sidecar, rest)) if is_sidecar(sidecar) => {
                    let stop = CancellationToken::new();
                    let later = async {
                        let mut states = pod.state.subscribe();
                        let has_started =
                            |it: &State| it.containers[&sidecar.name].status.started == Some(true);
                        pod.deleted
                            .run_until_cancelled(async { drop(states.wait_for(has_started).await) })
                            .await;
                        let _stop = stop.clone().drop_guard();
                        self.run_from(rest).await
                    };
                    Ok(tokio::try_join!(runner(sidecar, Role::Sidecar).run(&stop), later)?.1)
                }
                Some((init, rest)) => Ok(runner(init, Role::Init).run(&pod.deleted).await?
                    && self.run_from(rest).await?),
            }
        })
    }
}
