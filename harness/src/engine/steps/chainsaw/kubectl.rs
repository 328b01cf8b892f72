//! Runs `get`, `describe`, `events`, `podLogs`, `proxy` and `wait` through kubectl, as Chainsaw does.

use std::time::Duration;

use tokio::time::Instant;

use super::Acting;
use crate::api::{Collection, Resource};
use crate::engine::fault::Fault;
use crate::format::chainsaw::{Kubectl, KubectlVerb, Program, Run, WaitFor};

/// The time that `kubectl wait` gets beyond its own limit, so that it can say what it missed.
const TO_REPORT: Duration = Duration::from_secs(30);

impl Acting<'_> {
    pub(super) async fn kubectl(&self, written: &Kubectl) -> Result<(), Fault> {
        let mut call = written.clone();
        for text in call.texts() {
            *text = self.text(text).await?;
        }
        let (api_version, kind) = (call.api_version.clone(), call.kind.clone());
        let source = Collection { api_version, kind, namespace: None };
        let resource =
            self.context.new_resource(&source, &self.operation.at, Instant::now()).await?;
        let is_wait = matches!(call.verb, KubectlVerb::Wait(_));
        let args = arguments(call, &resource, self.timeout())?;
        let run = Run {
            program: Program::Command { entrypoint: "kubectl".to_owned(), args },
            env: Vec::new(),
            work_dir: None,
            check: None,
            hides_command: false,
            hides_output: false,
        };
        self.run_within(&run, self.timeout() + if is_wait { TO_REPORT } else { Duration::ZERO })
            .await
    }
}

fn arguments(call: Kubectl, resource: &Resource, limit: Duration) -> Result<Vec<String>, Fault> {
    let Kubectl { verb, namespace, name, selector, format, .. } = call;
    let plural = match resource.api_version.split_once('/') {
        Some((group, version)) => format!("{}.{version}.{group}", resource.plural),
        None => resource.plural.clone(),
    };
    let flag = |flag: &str, value: &str| (!value.is_empty()).then(|| format!("--{flag}={value}"));
    let is_chosen = !name.is_empty() || !selector.is_empty();
    let mut args = match verb {
        KubectlVerb::Proxy { port, path } => {
            let parts = [
                "api/v1/namespaces",
                &namespace,
                &plural,
                &format!("{name}:{port}"),
                "proxy",
                &path,
            ];
            let parts =
                parts.iter().flat_map(|part| part.split('/')).filter(|part| !part.is_empty());
            return Ok(vec![
                "get".into(),
                "--raw".into(),
                parts.flat_map(|it| ["/", it]).collect(),
            ]);
        }
        KubectlVerb::Get => vec!["get".into(), plural],
        KubectlVerb::Describe { shows_events } => {
            let events = shows_events.map(|shows| format!("--show-events={shows}"));
            ["describe".into(), plural].into_iter().chain(events).collect()
        }
        KubectlVerb::Logs { .. } if !is_chosen => {
            return Err(Fault::failed("`podLogs` needs a `name` or a `selector`"));
        }
        KubectlVerb::Logs { container, tail } => {
            let container =
                flag("container", &container).unwrap_or_else(|| "--all-containers".into());
            let tail = tail.map(|lines| format!("--tail={lines}"));
            ["logs".into(), "--prefix".into(), container].into_iter().chain(tail).collect()
        }
        KubectlVerb::Wait(awaited) => {
            let with = |value: Option<String>| value.map(|it| format!("={it}")).unwrap_or_default();
            let awaited = match awaited {
                WaitFor::Creation => "create".to_owned(),
                WaitFor::Deletion => "delete".to_owned(),
                WaitFor::Condition { name, value } => format!("condition={name}{}", with(value)),
                WaitFor::JsonPath { path, value } => format!("jsonpath={path}{}", with(value)),
            };
            let limit = format!("--timeout={}ms", limit.as_millis());
            let all = (!is_chosen).then(|| "--all".to_owned());
            ["wait".into(), plural, format!("--for={awaited}"), limit]
                .into_iter()
                .chain(all)
                .collect()
        }
    };
    args.extend(flag("selector", &selector).into_iter().chain(flag("output", &format)));
    args.extend(match &*namespace {
        _ if !resource.namespaced => None,
        "*" => Some("--all-namespaces".to_owned()),
        "" => flag("namespace", "$NAMESPACE"),
        given => flag("namespace", given),
    });
    args.extend((!name.is_empty()).then(|| ["--".to_owned(), name]).into_iter().flatten());
    Ok(args)
}
