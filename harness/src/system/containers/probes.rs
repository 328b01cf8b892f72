//! The probes and the lifecycle hooks of a running container.

use std::future::pending;
use std::net::Ipv4Addr;
use std::time::Duration;

use k8s_openapi::api::core::v1::{LifecycleHandler, Probe};
use rustix::process::Pid;
use tokio::time::{Instant, sleep, timeout};

use super::container::{Role, Runner};
use super::runtime::Launch;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::exec::shell_line;
use crate::support::timeouts::scaled;
use crate::system::kubelet::probe::{Check, TIMEOUT, probed_port};
use crate::system::kubelet::variables::expand_exactly;

/// How much of a command's output is kept for the message.
const OUTPUT: usize = 10 << 10;

#[derive(Clone, Copy)]
pub(super) struct Probes<'a> {
    pub runner: Runner<'a>,
    pub launch: &'a Launch,
    /// The container's first process.
    pub id: Pid,
}

enum Action {
    Ask(Check),
    Exec(Vec<String>),
}

impl Probes<'_> {
    /// Keeps the container's readiness up to date. It returns the reason when a kubelet would kill
    /// the container.
    pub async fn watch(self) -> Result<String, Error> {
        let container = self.runner.container;
        if let Some(hook) = container.lifecycle.as_ref().and_then(|it| it.post_start.as_ref())
            && let Err(error) = self.hook(hook).await
        {
            return Ok(format!("its postStart hook failed: {error}"));
        }
        if self.runner.role == Role::Init {
            return pending().await;
        }
        let began = Instant::now();
        if let Some(probe) = &container.startup_probe {
            let patience =
                seconds(probe.initial_delay_seconds, 0) + period(probe) * threshold(probe);
            if let Err(error) =
                self.until_it_passes(&self.action(probe)?, Some(began + patience)).await
            {
                return Ok(format!("its startup probe failed: {error}"));
            }
        }
        self.runner.update(|it| it.status.started = Some(true));
        let liveness = async {
            let Some(probe) = &container.liveness_probe else { return pending().await };
            tokio::time::sleep_until(began + seconds(probe.initial_delay_seconds, 0)).await;
            let error = self.until_it_fails(&self.action(probe)?, probe).await;
            Ok(format!("its liveness probe failed: {error}"))
        };
        tokio::select! {
            failed = self.readiness() => failed,
            why = liveness => why,
        }
    }

    async fn readiness(self) -> Result<String, Error> {
        let (runner, usual) = (self.runner, Probe::default());
        let probe = runner.container.readiness_probe.as_ref();
        let process =
            runner.setting.pod.member.as_ref().and_then(|it| it.process(runner.container));
        let action = match process.and_then(|process| process.readiness.as_ref()) {
            Some(endpoint) => Some(Action::Ask(Check::new(endpoint, self.target(None))?)),
            None => probe.map(|probe| self.action(probe)).transpose()?,
        };
        let Some(action) = action else {
            runner.update(|it| it.status.ready = true);
            return pending().await;
        };
        loop {
            self.until_it_passes(&action, None).await?;
            runner.update(|it| (it.status.ready, it.complaint) = (true, None));
            self.until_it_fails(&action, probe.unwrap_or(&usual)).await;
            runner.update(|it| it.status.ready = false);
        }
    }

    pub async fn before_stop(self) {
        if let Some(hook) =
            self.runner.container.lifecycle.as_ref().and_then(|it| it.pre_stop.as_ref())
        {
            // A kubelet stops the container whatever the hook says.
            _ = self.hook(hook).await;
        }
    }

    /// Asks again at once, whatever delay and period the probe has.
    async fn until_it_passes(
        self,
        action: &Action,
        deadline: Option<Instant>,
    ) -> Result<(), Error> {
        // A command costs several processes.
        let longest = if matches!(action, Action::Exec(_)) { 250 } else { 25 };
        let mut backoff = Backoff::up_to(Duration::from_millis(longest));
        while let Err(error) = self.probe(action).await {
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(error);
            }
            self.runner.update(|it| it.complaint = Some(error.to_string()));
            backoff.pause().await;
        }
        Ok(())
    }

    async fn until_it_fails(self, action: &Action, probe: &Probe) -> Error {
        let mut failures = 0;
        loop {
            sleep(period(probe)).await;
            match self.probe(action).await {
                Ok(()) => failures = 0,
                Err(error) if failures + 1 >= threshold(probe) => return error,
                Err(_) => failures += 1,
            }
        }
    }

    /// A probe that a freeze interrupts is made again afterwards, so that no freeze is fatal.
    async fn probe(self, action: &Action) -> Result<(), Error> {
        let switch = &self.runner.setting.pod.switch;
        loop {
            switch.until_frozen(false).await;
            tokio::select! {
                biased;
                () = switch.until_frozen(true) => {}
                outcome = self.probe_once(action) => return outcome,
            }
        }
    }

    async fn probe_once(self, action: &Action) -> Result<(), Error> {
        match action {
            Action::Ask(check) => check.run().await.map(drop),
            Action::Exec(words) => {
                timeout(scaled(TIMEOUT), self.exec(words)).await.doing("run the probe")?
            }
        }
    }

    async fn hook(self, hook: &LifecycleHandler) -> Result<(), Error> {
        if let Some(exec) = &hook.exec {
            self.exec(exec.command.as_deref().unwrap_or_default()).await?;
        } else if let Some(get) = &hook.http_get {
            Check::get(get, self.runner.container, self.target(get.host.as_deref()))?.run().await?;
        } else if let Some(pause) = &hook.sleep {
            sleep(Duration::from_secs(pause.seconds.unsigned_abs())).await;
        }
        Ok(())
    }

    async fn exec(self, words: &[String]) -> Result<(), Error> {
        let command = self.launch.exec(self.runner.setting.sandbox, self.id, words)?;
        match command.contained(OUTPUT).await.doing("enter the container")?.0 {
            output if output.status.success() => Ok(()),
            output => {
                let (line, said) = (shell_line(words), output.quote());
                Err(Error::Setup(
                    format!("`{line}` ended with {} {said}", output.status).trim().into(),
                ))
            }
        }
    }

    fn action(self, probe: &Probe) -> Result<Action, Error> {
        let container = self.runner.container;
        Ok(Action::Ask(if let Some(get) = &probe.http_get {
            Check::get(get, container, self.target(get.host.as_deref()))?
        } else if let Some(socket) = &probe.tcp_socket {
            Check::tcp(probed_port(&socket.port, container)?, self.target(socket.host.as_deref()))
        } else if let Some(grpc) = &probe.grpc {
            let port = grpc.port.try_into().doing("read the probe's port")?;
            Check::grpc(port, grpc.service.clone().unwrap_or_default(), self.target(None))
        } else {
            let words = probe.exec.iter().flat_map(|exec| exec.command.iter().flatten());
            return Ok(Action::Exec(
                words.map(|it| expand_exactly(it, &self.launch.variables)).collect(),
            ));
        }))
    }

    /// A probe with a `host` is meant for a pod on its node's network. Here it stays in the pod's.
    fn target(self, host: Option<&str>) -> std::sync::Arc<super::sandbox::Inside> {
        let setting = self.runner.setting;
        let named = host.map(|host| host.parse().unwrap_or(Ipv4Addr::LOCALHOST));
        setting.sandbox.at(named.unwrap_or(setting.downward.ip))
    }
}

fn seconds(given: Option<i32>, default: u32) -> Duration {
    Duration::from_secs(given.map_or(default, i32::unsigned_abs).into())
}

fn period(probe: &Probe) -> Duration {
    seconds(probe.period_seconds, 10)
}

fn threshold(probe: &Probe) -> u32 {
    probe.failure_threshold.map_or(3, i32::unsigned_abs)
}
