//! The commands of a `TestSuite`, a `TestStep` or a `TestAssert`, and collectors.

use std::time::Duration;

use super::document::FOREVER;
use super::words;
use crate::format::foreign::{Fields, name};
use crate::format::verbs::run::is_blank;
use crate::support::error::{InputError, Position};
use crate::yaml::Node;

const OF_ANY: [&str; 4] = ["command", "script", "namespaced", "skipLogOutput"];

#[derive(Debug)]
pub(crate) struct Command {
    pub at: Position,
    /// The command line or the script, as it is written.
    pub text: String,
    is_script: bool,
    namespaced: bool,
    pub hides_output: bool,
    pub ignore_failure: bool,
    pub background: bool,
    pub timeout: Duration,
}

impl Command {
    fn line(text: String, at: &Position, timeout: Duration) -> Self {
        Self {
            at: at.clone(),
            text,
            is_script: false,
            namespaced: false,
            hides_output: false,
            ignore_failure: false,
            background: false,
            timeout,
        }
    }

    /// Reads a command of a suite or a step. It gets `timeout` unless it sets its own.
    pub(super) fn read(
        node: &Node,
        timeout: Duration,
        ignored: &mut Vec<String>,
    ) -> Result<Self, InputError> {
        let known = [&OF_ANY[..], &["ignoreFailure", "background", "timeout"]].concat();
        let fields = Fields::of(node, &known, ignored)?;
        let timeout = match fields.value::<i64>("timeout")? {
            ..0 => FOREVER,
            _ => fields.timeout()?.unwrap_or(timeout),
        };
        Ok(Self {
            ignore_failure: fields.value("ignoreFailure")?,
            background: fields.value("background")?,
            ..Self::common(&fields, timeout, ignored)?
        })
    }

    /// Reads a command of a `TestAssert`.
    pub(super) fn asserted(
        node: &Node,
        timeout: Duration,
        ignored: &mut Vec<String>,
    ) -> Result<Self, InputError> {
        Self::common(&Fields::of(node, &OF_ANY, ignored)?, timeout, ignored)
    }

    fn common(
        fields: &Fields,
        timeout: Duration,
        ignored: &mut Vec<String>,
    ) -> Result<Self, InputError> {
        let (at, namespaced) = (&fields.0.at, fields.value("namespaced")?);
        let (text, is_script) = match (fields.text("command")?, fields.text("script")?) {
            (Some(line), None) => (line, false),
            (None, Some(_)) if namespaced => {
                return Err(at.error("a `script` cannot be `namespaced`; it has $NAMESPACE"));
            }
            (None, Some(script)) => (script, true),
            _ => return Err(at.error("give either `command` or `script`")),
        };
        if is_script && is_blank(&text) {
            ignored.push(format!(
                "the script in {}:{}, which has no command",
                name(&at.file),
                at.line
            ));
        }
        let hides_output = fields.value("skipLogOutput")?;
        Ok(Self { is_script, namespaced, hides_output, ..Self::line(text, at, timeout) })
    }

    /// Returns the command that a collector stands for. KUTTL passes over one that makes no sense.
    pub(super) fn collector(
        node: &Node,
        timeout: Duration,
        ignored: &mut Vec<String>,
    ) -> Result<Option<Self>, InputError> {
        let known = ["type", "pod", "namespace", "container", "selector", "tail", "command"];
        let fields = Fields::of(node, &known, ignored)?;
        let (pod, selector) = (fields.text("pod")?, fields.text("selector")?);
        let namespace = fields.text("namespace")?.unwrap_or_else(|| "$NAMESPACE".to_owned());
        let kind = fields.value::<String>("type")?.to_lowercase();
        let line = match (kind.as_str(), fields.text("command")?) {
            ("" | "command", Some(line)) => line,
            ("events", None) => {
                format!("kubectl get events {} -n {namespace}", pod.unwrap_or_default())
            }
            ("" | "pod", None) if pod.is_some() || selector.is_some() => {
                let tail = match fields.value::<i64>("tail")? {
                    0 if selector.is_some() => 10,
                    0 => -1,
                    lines => lines,
                };
                let container = (fields.text("container")?)
                    .map_or_else(|| "--all-containers".to_owned(), |name| format!("-c {name}"));
                let pods = pod.into_iter().chain(selector.map(|labels| format!("-l {labels}")));
                let pods = pods.collect::<Vec<_>>().join(" ");
                format!("kubectl logs --prefix {pods} -n {namespace} {container} --tail={tail}")
            }
            _ => return Ok(None),
        };
        Ok(Some(Self::line(line, &node.at, timeout)))
    }

    /// Returns the program and its arguments. `variables` take precedence over the environment.
    pub fn words(
        &self,
        namespace: &str,
        variables: &[(&str, String)],
    ) -> Result<Vec<String>, InputError> {
        if self.is_script {
            return Ok(vec!["sh".into(), "-c".into(), self.text.clone()]);
        }
        let mut words = words::split(&words::expand(&self.text, variables))
            .map_err(|fault| self.at.error(format_args!("this command {fault}")))?;
        if self.namespaced && !words::name_a_namespace(&words) {
            words.extend(["--namespace".to_owned(), namespace.to_owned()]);
        }
        Ok(words)
    }
}
