//! Runs `http`.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, Service};
use kube::ResourceExt;
use kube::core::Status;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{pods, rights, span, system};
use crate::api::denial::{Denial, Denier};
use crate::api::{ApiError, segment};
use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Blame, Fault, Origin};
use crate::format::system::process::Scheme;
use crate::format::system::{HttpCall, HttpReply};
use crate::format::verbs::http::{HttpStep, Receiver};
use crate::format::verbs::pod_choice::Reached;
use crate::support::backoff::Backoff;
use crate::support::timeouts::scaled;

/// The least time that one request gets, however little of the step's timeout is left.
const LEAST_TIME: Duration = Duration::from_secs(5);
/// How many characters of a body a failure quotes.
const QUOTED: usize = 500;

/// Sends the request. One that changes nothing is sent again until it passes or its time is up.
pub(super) async fn run(
    context: &Context,
    step: &HttpStep,
    frame: &Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    let (receiver, call) =
        step.request.as_ref().ok_or_else(|| origin.at.error("`http` has no request"))?;
    rights::prepare(context, &step.caller, &origin.at).await?;
    let exchange = Exchange { context, step, receiver, call, frame, origin };
    let deadline = Instant::now() + frame.timeout;
    let mut backoff = Backoff::up_to(Duration::from_millis(250));
    loop {
        let ended =
            timeout_at(deadline.max(Instant::now() + scaled(LEAST_TIME)), exchange.run()).await;
        match ended.unwrap_or_else(|_| Err(exchange.unanswered("no reply came in time"))) {
            Err(fault) if fault.blame == Blame::System && call.method.is_safe() => {
                if Instant::now() >= deadline {
                    let message = format!("after {}: {}", span(frame.timeout), fault.message);
                    return Err(Fault { message, ..fault });
                }
                backoff.pause().await;
            }
            ended => return ended,
        }
    }
}

struct Exchange<'a> {
    context: &'a Context,
    step: &'a HttpStep,
    receiver: &'a Receiver,
    call: &'a HttpCall,
    frame: &'a Frame,
    origin: &'a Origin,
}

impl Exchange<'_> {
    fn what(&self) -> String {
        let HttpCall { method, path, .. } = self.call;
        self.step.caller.describe(match self.receiver {
            Receiver::Service(to) | Receiver::Pod(to) => {
                format!("{method} {path} on {}", to.selector)
            }
            Receiver::Process(target) => format!("{method} {path} on {target}"),
        })
    }

    fn unanswered(&self, cause: impl std::fmt::Display) -> Fault {
        Fault::failed(format_args!("expected a reply to `{}`, but {cause}", self.what()))
    }

    async fn run(&self) -> Result<Value, Fault> {
        let answer = match self.receiver {
            Receiver::Service(service) => self.ask_service(service).await?,
            Receiver::Pod(choice) => self.ask_pod(choice).await?,
            Receiver::Process(target) => {
                let replica =
                    system::running(self.context, target, self.frame, self.origin).await?;
                match &replica.remote_namespace {
                    Some(namespace) => self.relay(namespace, "pods", &replica.name).await?,
                    None => Ok((self.context.system()?.send(&replica, self.call).await)
                        .map_err(Fault::from)?),
                }
            }
        };
        // The server's own errors say that the request has not arrived, unless they are about rights.
        if let Err(ApiError::Refused(status)) = &answer
            && Denial::of(status).is_none_or(|denial| denial.by != Denier::Rbac)
            && !matches!(status.code, 401 | 403 | 429)
        {
            return Err(self.unanswered(format_args!("the API server said: {}", status.message)));
        }
        match self.step.caller.judge(self.context, &self.what(), &answer)? {
            Some(reply) => self.judge(reply),
            None => Ok(Value::Null),
        }
    }

    async fn ask_service(&self, service: &Reached) -> Result<Result<HttpReply, ApiError>, Fault> {
        let (namespace, name) = (service.namespace(), service.selector.name.as_deref());
        let (name, client) = (name.unwrap_or_default(), self.context.environment.api.client());
        let found = kube::Api::<Service>::namespaced(client.clone(), namespace).get_opt(name).await;
        let Some(Service { spec: Some(spec), .. }) = found.map_err(ApiError::unreachable)? else {
            return Err(self.unanswered("there is no such Service"));
        };
        if let Some(labels) = &spec.selector {
            pods::require_real(&pods::list(self.context, namespace, None, labels).await?)?;
        }
        // With no port, the server would look for one that has no name.
        let only =
            spec.ports.filter(|ports| ports.len() == 1).map(|ports| ports[0].port.to_string());
        let call = HttpCall { port: self.call.port.clone().or(only), ..self.call.clone() };
        Exchange { call: &call, ..*self }.relay(namespace, "services", name).await
    }

    async fn ask_pod(&self, choice: &Reached) -> Result<Result<HttpReply, ApiError>, Fault> {
        let (namespace, selector) = (choice.namespace(), &choice.selector);
        let all =
            pods::list(self.context, namespace, selector.name.as_deref(), &selector.labels).await?;
        pods::require_real(&all)?;
        let runs = |pod: &&Pod| {
            pod.metadata.deletion_timestamp.is_none()
                && pod.status.as_ref().is_some_and(|it| it.phase.as_deref() == Some("Running"))
        };
        let pod = all.iter().find(runs).ok_or_else(|| self.unanswered("no such pod is running"))?;
        self.relay(namespace, "pods", &pod.name_any()).await
    }

    /// Sends the request through the API server. The inner error is the server's own answer.
    async fn relay(
        &self,
        namespace: &str,
        resource: &str,
        name: &str,
    ) -> Result<Result<HttpReply, ApiError>, Fault> {
        let HttpCall { scheme, port, headers, .. } = self.call;
        if headers.keys().any(|name| HttpCall::is_for_api_server(name)) {
            let cause =
                "on real nodes a request passes the API server, which takes its credentials";
            return Err(Fault::inconclusive(cause));
        }
        let scheme = if *scheme == Scheme::Https { "https" } else { "http" };
        let (name, port) = (segment(name), segment(port.as_deref().unwrap_or_default()));
        let namespace = segment(namespace);
        let prefix =
            format!("/api/v1/namespaces/{namespace}/{resource}/{scheme}:{name}:{port}/proxy");
        let unsendable = |error: http::Error| self.origin.at.error(error);
        let mut request = self.call.build(&prefix).map_err(unsendable)?;
        for (name, value) in self.step.caller.user.iter().flat_map(|user| user.headers()) {
            let value = http::HeaderValue::try_from(value).map_err(|it| unsendable(it.into()))?;
            request.headers_mut().append(name, value);
        }
        let response = self.context.environment.api.direct_client().send(request).await;
        let reply = HttpReply::read(response.map_err(ApiError::unreachable)?).await;
        let reply =
            reply.map_err(|error| self.unanswered(format_args!("it broke off: {error}")))?;
        Ok(server_error(&reply).map_or(Ok(reply), |status| Err(ApiError::Refused(status.into()))))
    }

    fn judge(&self, reply: &HttpReply) -> Result<Value, Fault> {
        let HttpReply { code, headers, body } = reply;
        let parsed = serde_json::from_str(body).unwrap_or(Value::Null);
        let result = json!({"code": code, "headers": headers, "body": body, "json": parsed});
        let unexpected = |expected: &dyn std::fmt::Display| {
            // The body is cut only after any Secret in it has been hidden.
            let body: String = crate::support::secrets::scrub(body).chars().take(QUOTED).collect();
            let what = self.what();
            Fault::failed(format_args!(
                "expected {expected} of `{what}`, but it gave {code}\n{body}"
            ))
        };
        let test = self.step.test.as_ref();
        match self.step.code {
            Some(wanted) if wanted != *code => return Err(unexpected(&wanted)),
            None if !(200..300).contains(code) && !test.is_some_and(|test| test.uses("code")) => {
                return Err(unexpected(&"success"));
            }
            _ => {}
        }
        let Some(test) = test else { return Ok(result) };
        match test.test(&self.frame.scope.with_all(&result)) {
            Ok(true) => Ok(result),
            Ok(false) => Err(unexpected(&format_args!("`{}`", test.source().trim()))),
            Err(cause) => Err(unexpected(&format_args!("`{}` ({cause})", test.source().trim()))),
        }
    }
}

/// Returns the reply as the API server's own error, if it is one. Such a 404 or 503 must not pass
/// for the receiver's.
fn server_error(reply: &HttpReply) -> Option<Status> {
    #[derive(serde::Deserialize)]
    #[serde(tag = "kind")]
    enum Own {
        Status(Status),
    }
    let Own::Status(status) = serde_json::from_str(&reply.body).ok()?;
    (status.code == reply.code && reply.code >= 400).then_some(status)
}
