//! `run`.

use std::path::Path;

use serde_json::{Value, json};

use super::span;
use crate::exec::{Command, shell_line, tail};
use crate::run::context::{Context, Frame};
use crate::run::fault::Fault;

pub(super) async fn run(
    context: &Context,
    words: &[String],
    frame: &mut Frame,
) -> Result<Value, Fault> {
    let command = prepare(context, words, &context.case.directory());
    let shown = match words {
        [shell, flags, script] if shell == "sh" && flags == "-ec" => script.trim().to_owned(),
        words => shell_line(words),
    };
    context.belongings.needs_sweep();
    frame.floor = None;
    let output = tokio::time::timeout(frame.timeout, command.output()).await;
    let output = output.map_err(|_| {
        Fault::failed(format_args!("`{shown}` did not end within {}", span(frame.timeout)))
    })?;
    let output = output.map_err(Fault::inconclusive)?;
    if !output.status.success() {
        let printed = [tail(&output.stdout, 10), tail(&output.stderr, 10)].join("\n");
        return Err(Fault::failed(format_args!(
            "`{shown}` ended with {}\n{}",
            output.status,
            printed.trim()
        )));
    }
    context.open_records(false).await?;
    Ok(json!({"stdout": output.stdout, "stderr": output.stderr}))
}

/// A command that starts in `dir` and reaches the case's cluster.
pub(super) fn prepare(context: &Context, words: &[String], dir: &Path) -> Command {
    // duct would take a relative path from our own directory.
    let program = if words[0].contains('/') {
        dir.join(&words[0]).into_os_string()
    } else {
        words[0].clone().into()
    };
    Command::new(program, &words[1..])
        .dir(dir)
        .env("KUBECONFIG", &context.stage.cluster.kubeconfig)
        .env("NAMESPACE", &context.namespace)
        .env("PATH", &context.stage.path)
        // Inside a pod, these would lead a client to the cluster that hosts it.
        .env_remove("KUBERNETES_SERVICE_HOST")
        .env_remove("KUBERNETES_SERVICE_PORT")
        .env_remove("KUBERNETES_MASTER")
}
