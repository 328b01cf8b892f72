//! Runs the command of a `run` step.

use std::path::Path;

use serde_json::{Value, json};

use super::span;
use crate::cluster::binaries::launcher;
use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Awaited, Fault, Origin};
use crate::format::verbs::run::ignored_negation;
use crate::support::exec::{Command, Output, shell_line};

/// How much of each output a case can keep.
const KEPT_OUTPUT: usize = 64 << 20;
/// How much of each output is held for a failure's message.
pub(super) const QUOTED_OUTPUT: usize = 256 << 10;

/// Runs the command of a step, whose `as` name is `keep`.
pub(super) async fn run(
    context: &Context,
    words: &[String],
    keep: Option<&str>,
    frame: &mut Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    context.remarks.add(&origin.at, ignored_negation(words));
    // If nothing reads the output, only the status counts, and the command may print any amount.
    if keep.is_none() && !context.row.is_rust() {
        return execute(context, words, frame, QUOTED_OUTPUT).await.map(|_| Value::Null);
    }
    match execute(context, words, frame, KEPT_OUTPUT).await? {
        Output { is_cut: true, .. } => Err(Fault::inconclusive(format_args!(
            "`{}` printed more than the limit of {} MiB that a case can keep; filter it, or send it to a file",
            shown(words),
            KEPT_OUTPUT >> 20
        ))),
        Output { stdout, stderr, .. } => Ok(json!({"stdout": stdout, "stderr": stderr})),
    }
}

async fn execute(
    context: &Context,
    words: &[String],
    frame: &mut Frame,
    limit: usize,
) -> Result<Output, Fault> {
    let (command, shown) = (prepare(context, words, &context.row.directory()), shown(words));
    context.created_objects.needs_sweep();
    frame.floor = None;
    let ended = tokio::time::timeout(frame.timeout, command.contained(limit)).await;
    let failed = |how: String| {
        Fault::failed(format_args!("`{shown}` {how}"))
            .awaiting(Awaited::Command { text: shown.clone() })
    };
    let ended = ended.map_err(|_| failed(format!("did not end within {}", span(frame.timeout))))?;
    let (output, leftovers) = ended.map_err(Fault::inconclusive)?;
    drop(leftovers);
    if !output.status.success() {
        let (status, printed) = (output.status, output.quote());
        return Err(failed(format!("ended with {status}\n{printed}")).shown_by(&printed));
    }
    context.open_records(false).await?;
    Ok(output)
}

fn shown(words: &[String]) -> String {
    match words {
        [shell, flags, script] if shell == "sh" && flags == "-ec" => script.trim().to_owned(),
        words => shell_line(words),
    }
}

/// Builds a command that starts in `dir` and reaches the case's cluster.
pub(super) fn prepare(context: &Context, words: &[String], dir: &Path) -> Command {
    // duct would take a relative path from our own directory.
    let program = if words[0].contains('/') {
        dir.join(&words[0]).into_os_string()
    } else {
        words[0].clone().into()
    };
    Command::new(program, &words[1..])
        .dir(dir)
        .env("KUBECONFIG", &context.environment.cluster.kubeconfig)
        .env("NAMESPACE", &context.namespace)
        .env("PATH", &context.environment.tools.path)
        .env(launcher::NOTES, &context.launcher_notes)
        // Inside a pod, these would lead a client to the cluster that hosts it.
        .env_remove("KUBERNETES_SERVICE_HOST")
        .env_remove("KUBERNETES_SERVICE_PORT")
        .env_remove("KUBERNETES_MASTER")
}
