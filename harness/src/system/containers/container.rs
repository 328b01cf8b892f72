//! The life of one container: its starts, its exits and what each exit means.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use k8s_openapi::api::core::v1::{
    Container, ContainerState, ContainerStateRunning, ContainerStateTerminated,
};
use kube::ResourceExt;
use tokio_util::sync::CancellationToken;

use super::launch::{self, Sources};
use super::pod::Setting;
use super::probes::Probes;
use super::runtime::{Bind, Launch, RUNTIME, first_process};
use super::state::{ContainerRecord, waiting};
use super::{endpoints, network, volumes};
use crate::cluster::nodes;
use crate::format::system::{DEFECT, StopSignal};
use crate::images::{RunConfig, Unpacked};
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::exec::{Reaper, exit_code};
use crate::support::sync::locked;
use crate::system::kubelet::env;
use crate::system::kubelet::exits::Crashes;
use crate::system::kubelet::variables::expand;

/// The exit code of a container that we killed.
const KILLED: i32 = 137;
/// The pause between the runs of a container in a crash loop.
const CRASH_LOOP: Duration = Duration::from_secs(20);
/// The longest that a restarted container must run before the system counts as ready.
const LONGEST_DOUBT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Init,
    Sidecar,
    Main,
}

#[derive(Clone, Copy)]
pub(super) struct Runner<'a> {
    pub setting: &'a Setting<'a>,
    pub container: &'a Container,
    pub role: Role,
}

/// Why a run of a container has ended.
enum End {
    Exited,
    /// We killed it, because this check of it failed.
    Unhealthy(String),
    /// A step has restarted or stopped it.
    Restarted,
    /// Its pod is ending.
    Stopped,
}

impl Runner<'_> {
    /// Runs the container as its restart policy says, until `stop`. Returns whether it succeeded.
    pub async fn run(self, stop: &CancellationToken) -> Result<bool, Error> {
        let (shared, pod) = (self.setting.shared, self.setting.pod);
        let binary = pod.member.as_ref().and_then(|member| member.binary(self.container));
        if self.image().is_none() && binary.is_none() {
            let has_run =
                pod.member.as_ref().is_some_and(|it| it.running.contains(&self.container.name));
            return Ok(if has_run {
                self.lack_image(stop).await
            } else {
                self.simulate(stop).await
            });
        }
        let mut crashes = Crashes::default();
        loop {
            let prepared = async {
                pod.switch.until_clear().await;
                self.prepare().await
            };
            let Some(launch) = stop.run_until_cancelled(prepared).await.transpose()? else {
                return Ok(false);
            };
            let began = Instant::now();
            let (code, end) = self.run_once(&launch, stop).await?;
            let again = match (&end, self.role, pod.spec.restart_policy.as_deref()) {
                (End::Stopped, ..) => false,
                (End::Restarted, ..) | (_, Role::Sidecar, _) => true,
                (_, _, Some("Never")) => false,
                (_, Role::Init, _) | (_, _, Some("OnFailure")) => code != 0,
                (_, Role::Main, _) => true,
            };
            let ran = began.elapsed();
            let pause = match end {
                End::Exited | End::Unhealthy(_) if again => {
                    let pause = crashes.note(self.read(|it| it.status.ready), ran);
                    let how = match &end {
                        End::Unhealthy(why) => format!("was killed, since {why}"),
                        _ => format!("exited with {code}"),
                    };
                    let exit =
                        format!("container {} of pod {} {how}", self.container.name, pod.name());
                    shared.judge_exit(pod, &exit, pause.is_none());
                    pause
                }
                _ => Some(Duration::ZERO),
            };
            self.note_end(code, again, pause.is_none());
            if !again {
                return Ok(code == 0);
            }
            let wait = async {
                // Otherwise watchers could miss a quick restart.
                let name = &self.container.name;
                _ = pod.shown.subscribe().wait_for(|it| it.containers[name].tree.is_none()).await;
                if matches!(end, End::Restarted) {
                    // Otherwise the Service could lose the pod after the step has seen it come back.
                    endpoints::agree(shared.cluster.api.client(), self.setting.downward.pod, false)
                        .await;
                }
                tokio::time::sleep(pause.unwrap_or(CRASH_LOOP)).await;
            };
            stop.run_until_cancelled(wait).await;
            if self.container.readiness_probe.is_none() {
                self.update(|it| {
                    it.trusted_from = Some(Instant::now() + LONGEST_DOUBT.min(2 * ran))
                });
            }
        }
    }

    /// Keeps a container waiting whose image was changed to one that we lack. If it were simulated, a
    /// rollout would succeed with no program behind it.
    async fn lack_image(self, stop: &CancellationToken) -> bool {
        let image = self.container.image.as_deref().unwrap_or_default();
        let why = format!("there is no image {image} in `images`");
        self.update(|it| it.status.state = waiting("ErrImageNeverPull", Some(why)));
        stop.cancelled().await;
        false
    }

    /// Plays a container that has no image. It does not keep a pod from ending.
    async fn simulate(self, stop: &CancellationToken) -> bool {
        let (pod, start) = (self.setting.pod.object.borrow().clone(), nodes::now());
        let is_lasting = self.setting.pod.spec.restart_policy.as_deref() == Some("Always");
        if self.role == Role::Sidecar || (self.role == Role::Main && is_lasting) {
            self.update(|it| it.status = nodes::status::running(&pod, self.container, &start));
            stop.cancelled().await;
        }
        self.update(|it| {
            it.status = nodes::status::completed(&pod, self.container, &start, &nodes::now())
        });
        true
    }

    /// Waits until all that the container's variables need is there.
    async fn prepare(self) -> Result<Launch, Error> {
        let Setting { shared, pod, volumes, downward, .. } = self.setting;
        let mut contents = self.setting.contents.clone();
        let mut variables = loop {
            let services = self.setting.services.clone();
            let found =
                env::resolve(services, self.container, &contents.borrow_and_update(), downward);
            match found {
                Ok(variables) => break variables,
                Err(missing) => self.update(|it| {
                    it.status.state =
                        waiting("CreateContainerConfigError", Some(missing.to_string()));
                }),
            }
            _ = contents.changed().await;
        };
        let member = pod.member.as_ref();
        variables
            .extend(member.and(shared.defect.clone()).map(|defect| (DEFECT.to_owned(), defect)));
        let own =
            member.and_then(|it| it.process(self.container)).into_iter().flat_map(|it| &it.env);
        let own: Vec<_> =
            own.map(|(name, value)| (name.clone(), expand(value, &variables))).collect();
        variables.extend(own);

        let writable =
            |source, place: &str| Bind { source, place: place.into(), is_read_only: false };
        let mut binds = Vec::from(
            ["hosts", "hostname", "resolv.conf"]
                .map(|name| writable(pod.dir.join("etc").join(name), &format!("/etc/{name}"))),
        );
        let last_words = self.container.termination_message_path.as_deref();
        binds.extend(last_words.map(|place| writable(self.file("message"), place)));
        binds.extend(volumes.binds(self.container, &variables).doing("make its volumes")?);
        let (image, empty) = (self.image(), shared.files.join("empty"));
        (volumes::touch(&self.file("message")).and_then(|()| fs::write(self.file("message"), "")))
            .and_then(|()| fs::create_dir_all(empty.join("tmp")))
            .doing("make its files")?;
        launch::launch(Sources {
            pod: &pod.spec,
            container: self.container,
            root: image.as_ref().map_or(&empty, |image| &image.root),
            config: image.as_ref().map_or(&RunConfig::default(), |image| &image.config),
            has_image: image.is_some(),
            binary: member.and_then(|member| member.binary(self.container)),
            host_name: &network::host_name(downward.pod, &pod.spec),
            variables,
            binds,
        })
        .map_err(|why| Error::Setup(format!("container {}: {why}", self.container.name)))
    }

    /// Returns the exit code, when all the container's processes are gone and its log is whole.
    async fn run_once(
        self,
        launch: &Launch,
        stop: &CancellationToken,
    ) -> Result<(i32, End), Error> {
        let Setting { shared, pod, sandbox, .. } = self.setting;
        let mut restarts = pod.restarts.subscribe();
        let asked = *restarts.borrow_and_update();
        let run =
            self.read(|it| it.status.restart_count + i32::from(it.status.container_id.is_some()));
        let (file, name) =
            (self.file(&format!("{run}.log")), pod.member.as_ref().map_or("", |it| &it.name));
        let sink = pod.log.sink_with_times(name, &file).doing("make its log")?;
        let output = || sink.writer.try_clone().map(Into::into);
        let command = launch.command(&shared.bubblewrap, sandbox);
        let child = async { Reaper::start(&command, output()?, output()?).await }.await;
        let mut child = child.doing("start a container")?;
        let (tree, uid) = (child.tree(), pod.object.borrow().uid().unwrap_or_default());
        self.update(|it| {
            (it.tree, it.asked, it.complaint) = (Some(tree), asked, None);
            it.began = Some(SystemTime::now());
            it.logs = it.logs.pop().into_iter().chain([file]).collect();
            let status = &mut it.status;
            status.restart_count = run;
            status.container_id = Some(format!("{RUNTIME}{uid}-{}-{run}", self.container.name));
            status.image_id = self.image().map(|it| it.id).unwrap_or_default();
            let running = Some(ContainerStateRunning { started_at: Some(nodes::now()) });
            let before = status.state.replace(ContainerState { running, ..Default::default() });
            status.last_state =
                before.filter(|it| it.terminated.is_some()).or(status.last_state.take());
        });
        let started = async {
            let mut backoff = Backoff::up_to(Duration::from_millis(5));
            loop {
                match first_process(tree) {
                    Some(id) => return Probes { runner: self, launch, id },
                    None => backoff.pause().await,
                }
            }
        };
        let started = futures::FutureExt::shared(started);
        let watched = async { started.clone().await.watch().await };
        let end = tokio::select! {
            biased;
            status = child.exited() => {
                let end = if stop.is_cancelled() { End::Stopped } else { End::Exited };
                return Ok((exit_code(status.doing("wait for a container")?), end));
            }
            () = stop.cancelled() => End::Stopped,
            _ = restarts.changed(), if self.role == Role::Main => return Ok((KILLED, End::Restarted)),
            signal = pod.switch.until_stopped(), if self.role == Role::Main => match signal {
                StopSignal::Term => End::Restarted,
                StopSignal::Kill => return Ok((KILLED, End::Restarted)),
            },
            why = watched => return Ok((KILLED, End::Unhealthy(why?))),
        };
        let grace = pod.object.borrow().metadata.deletion_grace_period_seconds;
        let grace = grace.or(pod.spec.termination_grace_period_seconds).unwrap_or_default();
        let ask = async {
            let probes = started.await;
            probes.before_stop().await;
            launch.ask_to_stop(probes.id);
            std::future::pending().await
        };
        tokio::select! {
            biased;
            status = child.exited() => Ok((status.map_or(KILLED, exit_code), end)),
            () = shared.leaving.cancelled() => Ok((KILLED, end)),
            () = tokio::time::sleep(Duration::from_secs(grace.unsigned_abs())) => Ok((KILLED, end)),
            never = ask => never,
        }
    }

    fn note_end(self, exit_code: i32, again: bool, is_crash_loop: bool) {
        let message = fs::read(self.file("message")).unwrap_or_default();
        let message = String::from_utf8_lossy(&message[message.len().saturating_sub(4096)..]);
        self.update(|it| {
            let status = &mut it.status;
            let terminated = Some(ContainerStateTerminated {
                exit_code,
                reason: Some(if exit_code == 0 { "Completed" } else { "Error" }.to_owned()),
                message: Some(message.into_owned()).filter(|message| !message.is_empty()),
                container_id: status.container_id.clone(),
                started_at: status.state.take().and_then(|state| state.running?.started_at),
                finished_at: Some(nodes::now()),
                ..Default::default()
            });
            status.state = Some(ContainerState { terminated, ..Default::default() });
            if is_crash_loop {
                status.last_state =
                    std::mem::replace(&mut status.state, waiting("CrashLoopBackOff", None));
            }
            // A kubelet calls an init container ready once it has succeeded.
            (status.ready, status.started) =
                (self.role == Role::Init && !again && exit_code == 0, Some(false));
            it.tree = None;
        });
    }

    fn image(self) -> Option<Unpacked> {
        locked(&self.setting.shared.plan).image(self.container).cloned()
    }

    fn file(self, name: &str) -> PathBuf {
        self.setting.pod.dir.join("containers").join(&self.container.name).join(name)
    }

    fn read<T>(self, look: impl FnOnce(&ContainerRecord) -> T) -> T {
        look(&self.setting.pod.state.borrow().containers[&self.container.name])
    }

    pub fn update(self, change: impl FnOnce(&mut ContainerRecord)) {
        let state = &self.setting.pod.state;
        state.send_modify(|it| it.containers.get_mut(&self.container.name).map_or((), change));
    }
}
