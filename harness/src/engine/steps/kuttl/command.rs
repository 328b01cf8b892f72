//! Runs KUTTL's commands, scripts and collectors.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::{INTERVAL, Running, span};
use crate::engine::fault::{Awaited, Fault};
use crate::engine::steps::command::{QUOTED_OUTPUT, prepare};
use crate::format::kuttl::Command;
use crate::support::exec;
use crate::support::exec::{Output, Reaper};
use crate::support::timeouts::scaled;

impl Running<'_> {
    /// Runs a command. What it leaves running stays until its test ends, or its suite if it is the
    /// suite's own.
    pub(super) async fn command(&self, command: &Command) -> Result<(), Fault> {
        let created_objects = &self.context.created_objects;
        if command.background {
            created_objects
                .keep_running(self.prepare(command)?.spawn().await.map_err(Fault::failed)?);
            return Ok(());
        }
        let (output, leftovers) = self.execute(command, scaled(command.timeout)).await?.unzip();
        leftovers.into_iter().for_each(|leftovers| created_objects.keep_running(leftovers));
        match command.ignore_failure {
            true => Ok(()),
            false => judge(command, output.as_ref(), scaled(command.timeout)),
        }
    }

    pub(super) async fn asserted(&self, command: &Command, deadline: Instant) -> Result<(), Fault> {
        // KUTTL gives it the whole seconds that are left, and reads 0 as no limit.
        let limit = match deadline.saturating_duration_since(Instant::now()) {
            left if left < INTERVAL => scaled(command.timeout),
            left => left,
        };
        let output = self.execute(command, limit).await?.map(|(output, _)| output);
        judge(command, output.as_ref(), scaled(command.timeout))
    }

    /// Runs a collector, and returns the text that it adds to a failure's message.
    pub(super) async fn collect(&self, collector: &Command) -> String {
        let printed = match self.execute(collector, scaled(collector.timeout)).await {
            Ok(Some((output, _))) => output.quote(),
            Ok(None) => "it did not end".to_owned(),
            Err(fault) => fault.message,
        };
        format!("\ncollected by `{}`:\n{printed}", collector.text.trim())
    }

    /// Runs a command to its end. Returns `None` if it did not end in time and has been killed.
    async fn execute(
        &self,
        command: &Command,
        limit: Duration,
    ) -> Result<Option<(Output, Reaper)>, Fault> {
        let ended = timeout(limit, self.prepare(command)?.contained(QUOTED_OUTPUT)).await;
        ended.ok().transpose().map_err(Fault::failed)
    }

    fn prepare(&self, command: &Command) -> Result<exec::Command, Fault> {
        let (environment, bin) = (&self.context.environment, self.test.rules.root.join("bin"));
        let variables = [
            ("NAMESPACE", self.namespace.to_owned()),
            ("KUBECONFIG", environment.cluster.kubeconfig.display().to_string()),
            ("PATH", format!("{}:{}", bin.display(), environment.tools.path.display())),
        ];
        let words = command.words(self.namespace, &variables)?;
        self.context.created_objects.needs_sweep();
        let prepared = prepare(self.context, &words, &self.test.dir);
        Ok(variables.iter().fold(prepared, |prepared, (name, value)| prepared.env(name, value)))
    }
}

fn judge(command: &Command, output: Option<&Output>, limit: Duration) -> Result<(), Fault> {
    let text = command.text.trim();
    let shown = match text.split_once('\n') {
        Some((first, _)) => format!("`{first} ...`"),
        None => format!("`{text}`"),
    };
    let message = match output {
        None => format!("{shown} did not end within {}", span(limit)),
        Some(output) if output.status.success() => return Ok(()),
        Some(output) if command.hides_output => format!("{shown} ended with {}", output.status),
        Some(output) => format!("{shown} ended with {}\n{}", output.status, output.quote()),
    };
    Err(Fault::failed(message.trim_end()).awaiting(Awaited::Command { text: text.to_owned() }))
}
