//! Runs the command of a `run` step.

use std::fmt;
use std::path::Path;

use serde_json::{Value, json};

use super::span;
use crate::cluster::binaries::launcher;
use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Awaited, Fault, Origin};
use crate::format::verbs::run::{Run, ignored_negation};
use crate::support::exec::{Command, Output, exit_code, shell_line};

/// How much of each output a case can keep.
pub(super) const KEPT_OUTPUT: usize = 64 << 20;
/// How much of each output is held for a failure's message.
pub(super) const QUOTED_OUTPUT: usize = 256 << 10;

/// With these codes, a shell says that it could not start a program.
const UNSTARTED: [i32; 2] = [126, 127];

/// Runs the command of a step, whose `as` name is `keep`.
pub(super) async fn run(
    context: &Context,
    step: &Run,
    keep: Option<&str>,
    frame: &mut Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    context.remarks.add(&origin.at, ignored_negation(&step.words));
    // If nothing reads the output, only the status counts, and the command may print any amount.
    let is_read = keep.is_some() || step.test.is_some() || context.row.is_rust();
    let limit = if is_read || frame.transcript.is_some() { KEPT_OUTPUT } else { QUOTED_OUTPUT };
    let output = execute(context, &step.words, frame, limit).await?;
    if let Some(transcript) = &frame.transcript {
        transcript.add(&output.stdout);
        transcript.add(&output.stderr);
    }
    let (words, status, code) = (&step.words, output.status, exit_code(output.status));
    let unexpected = |instead: &dyn fmt::Display| {
        let printed = output.quote();
        failed(words, format_args!("ended with {status}{instead}\n{printed}")).shown_by(&printed)
    };
    match step.exit_code.map(i32::from) {
        Some(0) if code != 0 => return Err(unexpected(&"")),
        Some(wanted) if code != wanted => return Err(unexpected(&format_args!(", not {wanted}"))),
        None if UNSTARTED.contains(&code) => {
            return Err(unexpected(&", since a program could not be started"));
        }
        _ => context.open_records(false).await?,
    }
    if !is_read {
        return Ok(Value::Null);
    }
    if output.is_cut {
        return Err(Fault::inconclusive(format_args!(
            "`{}` printed more than the limit of {} MiB that a case can keep; filter it, or send it to a file",
            shown(words),
            KEPT_OUTPUT >> 20
        )));
    }
    let result = json!({"stdout": output.stdout, "stderr": output.stderr, "exitCode": code});
    let Some(test) = &step.test else { return Ok(result) };
    match (test.test(&frame.scope.with_all(&result)), test.source().trim()) {
        (Ok(true), _) => Ok(result),
        (Ok(false), test) => Err(unexpected(&format_args!(", but `{test}` is false"))),
        (Err(cause), test) => {
            Err(unexpected(&format_args!(", but `{test}` gave an error: {cause}")))
        }
    }
}

async fn execute(
    context: &Context,
    words: &[String],
    frame: &mut Frame,
    limit: usize,
) -> Result<Output, Fault> {
    let command = prepare(context, words, &context.row.directory());
    context.created_objects.needs_sweep();
    frame.floor = None;
    let ended = tokio::time::timeout(frame.timeout, command.contained(limit)).await;
    let late = |_| failed(words, format_args!("did not end within {}", span(frame.timeout)));
    let (output, _leftovers) = ended.map_err(late)?.map_err(Fault::inconclusive)?;
    Ok(output)
}

fn failed(words: &[String], how: fmt::Arguments) -> Fault {
    let text = shown(words);
    Fault::failed(format_args!("`{text}` {how}")).awaiting(Awaited::Command { text })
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
