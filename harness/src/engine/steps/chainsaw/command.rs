//! Runs commands and scripts, and judges each by its `check` or else by its exit status.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use indexmap::IndexMap;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::check::mismatches;
use super::evaluate::resolve;
use super::{Acting, span};
use crate::api::Object;
use crate::cluster::kubeconfig::private_copy;
use crate::engine::fault::{Awaited, Fault};
use crate::engine::steps::command::{KEPT_OUTPUT, QUOTED_OUTPUT, prepare};
use crate::format::chainsaw::{Program, Run};
use crate::support::exec::Output;
use crate::support::sync::locked;

impl Acting<'_> {
    pub(super) async fn run(&self, run: &Run) -> Result<(), Fault> {
        self.run_within(run, self.timeout()).await
    }

    pub(super) async fn run_within(&self, run: &Run, limit: Duration) -> Result<(), Fault> {
        let text = run.program.text().trim().to_owned();
        let shown = match text.split_once('\n') {
            _ if run.hides_command => "the command".to_owned(),
            Some((first, _)) => format!("`{first} ...`"),
            None => format!("`{text}`"),
        };
        let (output, is_late) = self.execute(run, limit).await?;
        let ending = match is_late {
            true => format!("did not end within {}", span(limit)),
            false => format!("ended with {}", output.status),
        };
        let failed = |more: &str| {
            let printed = if run.hides_output { String::new() } else { output.quote() };
            let fault = Fault::failed(format!("{shown} {ending}{more}\n{printed}").trim_end());
            fault.shown_by(&printed).awaiting(Awaited::Command { text: text.clone() })
        };
        let mut bindings = self.bindings.with("error", error_of(&output));
        bindings.set("stdout", json!(output.stdout));
        bindings.set("stderr", json!(output.stderr));
        match &run.check {
            None if !output.status.success() => return Err(failed("")),
            None => {}
            Some(check) => {
                let compared = self.compare(check, &Value::Null, &bindings).await;
                let found = compared.map_err(|fault| Fault {
                    message: failed(&format!(", and its `check` broke: {}", fault.message)).message,
                    ..fault
                })?;
                if !found.differences.is_empty() {
                    let differences = mismatches(&Object(Value::Null), found);
                    let differences = if run.hides_output { Vec::new() } else { differences };
                    return Err(failed(", but its `check` does not hold").with(differences));
                }
                self.review_command(check, &bindings, &output, &ending).await;
            }
        }
        self.output(&Value::Null, bindings).await
    }

    /// Returns the output, and whether the command was killed for taking too long.
    async fn execute(&self, run: &Run, limit: Duration) -> Result<(Output, bool), Fault> {
        let context = self.context;
        let mut variables =
            IndexMap::from([("NAMESPACE".to_owned(), self.running.namespace.clone())]);
        for variable in &run.env {
            match resolve(context, variable, &Value::Null, &self.bindings).await? {
                (name, Value::String(text)) => variables.insert(name, text),
                (name, _) => {
                    return Err(Fault::failed(format_args!("the variable {name} must be a text")));
                }
            };
        }
        // Scripts switch users in their kubeconfig, and count on its name and on its being their own.
        let kubeconfig = private_copy(&context.environment.cluster.kubeconfig, "chainsaw")?;
        variables.insert("KUBECONFIG".into(), kubeconfig.display().to_string());
        locked(&context.cleanups.kubeconfigs).push(kubeconfig);
        let words = match &run.program {
            Program::Script { shell, content } => [shell, std::slice::from_ref(content)].concat(),
            Program::Command { entrypoint, args } => {
                let args = args.iter().map(|word| expand(word, &variables));
                [entrypoint.clone()].into_iter().chain(args).collect()
            }
        };
        let dir = self.running.test.dir.join(run.work_dir.as_deref().unwrap_or(Path::new("")));
        let command = (variables.iter())
            .fold(prepare(context, &words, &dir), |command, (name, value)| {
                command.env(name, value)
            });
        let is_read = run.check.is_some() || !self.operation.outputs.is_empty();
        let kept = if is_read || self.transcript.is_some() { KEPT_OUTPUT } else { QUOTED_OUTPUT };

        self.running.pace.catch_up().await;
        context.created_objects.needs_sweep();
        let (output, left) = command.contained_for(limit, kept).await.map_err(Fault::failed)?;
        self.running.pace.note_change();
        let is_late = left.map(|left| context.created_objects.keep_running(left)).is_none();
        if let Some(transcript) = self.transcript.filter(|_| !run.hides_output) {
            transcript.add(&output.stdout);
            transcript.add(&output.stderr);
        }
        match is_read && output.is_cut {
            true => Err(Fault::inconclusive(format_args!(
                "the command printed more than the limit of {} MiB that a test can read",
                KEPT_OUTPUT >> 20
            ))),
            false => Ok((output, is_late)),
        }
    }
}

/// Returns `$error` in Go's words.
fn error_of(output: &Output) -> Value {
    match (output.status.code(), output.status.signal()) {
        (Some(0), _) => Value::Null,
        (Some(code), _) => format!("exit status {code}").into(),
        (None, Some(2)) => "signal: interrupt".into(),
        (None, Some(9)) => "signal: killed".into(),
        (None, Some(15)) => "signal: terminated".into(),
        (None, signal) => format!("signal: {}", signal.unwrap_or_default()).into(),
    }
}

/// Replaces `$NAME` and `${NAME}`. One that is not set stays, without its braces, and `$$` is `$`.
fn expand(word: &str, variables: &IndexMap<String, String>) -> String {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$(?:\{([^}]+)\}|([*#$@!?0-9-]|(?-u:\w)+))").expect("a constant")
    });
    let value = |found: &Captures| match found.extract::<1>().1 {
        ["$"] => "$".to_owned(),
        [name] => (variables.get(name).cloned().or_else(|| std::env::var(name).ok()))
            .unwrap_or_else(|| format!("${name}")),
    };
    VARIABLE.replace_all(word, value).into_owned()
}
