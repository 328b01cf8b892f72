//! The verb `http` sends a request to a Service, a pod or a process of the system.

use std::collections::BTreeMap;

use http::{HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use schemars::{JsonSchema, json_schema};
use serde::Deserialize;
use serde_json::Value;

use super::caller::{Caller, CallerFields};
use super::pod_choice::{PodChoice, Reached};
use super::replicas::{ReplicaChoice, Target};
use super::{Definition, Verb};
use crate::expr::Expression;
use crate::expr::template::Filled;
use crate::format::fields::{Conflict, Field, Form, fields, schema};
use crate::format::reader::Reader;
use crate::format::requirements::{Act, SystemUse, Visit};
use crate::format::system::process::Scheme;
use crate::format::system::{HttpCall, Method};
use crate::support::error::{InputError, Position};

/// The characters that cannot stand in a path or a query as they are.
const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

const HTTP: Field<HttpStep> =
    Field::with_schema("http", "A Service, a pod or a process answers this request.", || {
        let mut form = schema::of::<HttpFields>();
        let one = ["service", "pod", "process"].map(|key| json_schema!({"required": [key]}));
        form.insert("oneOf".into(), one.map(|it| it.to_value()).into());
        form
    });

fields! {
    /// The fields that may stand beside `http`.
    enum Fields {
        /// The reply must have this status. The default is any from 200 to 299.
        const CODE: u16 = "code", within(100..=599);
        /// A CEL test on the reply's `code`, `headers` and `body`, and on that body as `json`.
        const WHERE: Expression = "where";
    }
}

const CONFLICTS: &[Conflict] = &[
    CallerFields::refused_has_no(Fields::CODE.name(), "a rejected request has no reply to test"),
    CallerFields::refused_has_no(Fields::WHERE.name(), "a rejected request has no reply to test"),
];

/// A request, which has one of `service`, `pod` and `process`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct HttpFields {
    /// The name of a Service.
    service: Option<String>,
    /// The name of a pod, or the labels by which a running one is chosen.
    pod: Option<PodChoice>,
    /// The namespace of the Service or the pod. The default is the case's.
    namespace: Option<String>,
    /// A process or a workload of the system.
    process: Option<String>,
    /// Which replica of the process is asked. The default is the first that runs.
    replica: Option<ReplicaChoice>,
    /// The number of the port, or the name that it has in the Service.
    port: Option<Port>,
    /// With `https`, the certificate is not checked.
    scheme: Scheme,
    /// The default is `GET`.
    method: Method,
    /// The path, with any query. The default is `/`.
    path: String,
    headers: BTreeMap<String, String>,
    /// A text is sent as it is, and anything else as JSON.
    body: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a port from 1 to 65535, or the name of a Service's port")]
enum Port {
    Number(std::num::NonZeroU16),
    Name(String),
}

pub(crate) enum Receiver {
    Service(Reached),
    Pod(Reached),
    Process(Target),
}

pub(crate) struct HttpStep {
    /// It is `None` if only the run can tell the request.
    pub request: Option<(Receiver, HttpCall)>,
    pub code: Option<u16>,
    pub test: Option<Expression>,
    pub caller: Caller,
}

impl Definition for HttpStep {
    const VERBS: &[Verb<Self>] = &[Verb {
        argument: HTTP.key,
        fields: Form { groups: &[Fields::KEYS, CallerFields::KEYS], conflicts: CONFLICTS },
        read,
    }];

    fn is_check(&self) -> bool {
        true
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        self.caller.require(step.requirements, &step.scope);
        match &self.request {
            Some((Receiver::Service(reached) | Receiver::Pod(reached), call)) => {
                reached.require("proxy", Act::Send(call.method), step)
            }
            Some((Receiver::Process(target), call)) => {
                target.require(SystemUse::Http(call.method), step)
            }
            None => {}
        }
        Ok(())
    }
}

fn read(step: &Reader) -> Result<HttpStep, InputError> {
    CONFLICTS.iter().try_for_each(|conflict| conflict.check(step))?;
    let code = step.value(Fields::CODE)?;
    if code.is_some_and(|code| !(100..=599).contains(&code)) {
        return Err(step.error(Fields::CODE, "`code` is an HTTP status, from 100 to 599"));
    }
    Ok(HttpStep {
        request: step.filled(HTTP)?.map(|filled| request(&filled, step)).transpose()?,
        code,
        test: step.expression(Fields::WHERE, &["code", "headers", "body", "json"])?,
        caller: Caller::read(step)?,
    })
}

fn request(filled: &Filled, step: &Reader) -> Result<(Receiver, HttpCall), InputError> {
    let at = &filled.node.at;
    if filled.node.as_str().is_some() {
        return Err(at.error("`http` takes no URL; write `{service: NAME, port: 80, path: /}`"));
    }
    let fields: HttpFields = filled.known_parts().node.parse_as(HTTP.name())?;
    let has = |key| filled.node.get(key).is_some();
    let service = Reached::read("Service", filled, "service", step.scope)?;
    let receiver = match (service, Reached::read("Pod", filled, "pod", step.scope)?) {
        (Some(service), None) if !has("process") => Receiver::Service(service),
        (None, Some(pod)) if !has("process") => Receiver::Pod(pod),
        (None, None) if has("process") => Receiver::Process(Target::among(filled)?),
        _ => return Err(at.error("give one of `service`, `pod` and `process`")),
    };
    let is_process = matches!(receiver, Receiver::Process(_));
    let is_for_server = fields.headers.keys().any(|name| HttpCall::is_for_api_server(name));
    let fault = match &fields.port {
        None if is_process && !has("port") => Some("a process needs a `port`"),
        Some(Port::Name(_)) if !matches!(receiver, Receiver::Service(_)) => {
            Some("only a Service has named ports here; give the number")
        }
        _ if is_process && has("namespace") => Some("a process takes no `namespace`"),
        _ if is_process && (step.has(CallerFields::USER) || step.has(CallerFields::REJECTED)) => {
            Some("`user` and `rejected` are for the API server, so name a Service or a pod")
        }
        _ if !is_process && has("replica") => Some("`replica` is for a `process`"),
        _ if !is_process && is_for_server => {
            Some("the API server would take these credentials for itself; name a `process`")
        }
        _ => None,
    };
    fault.map_or(Ok(()), |fault| Err(at.error(fault)))?;
    Ok((receiver, call(fields, at)?))
}

fn call(fields: HttpFields, at: &Position) -> Result<HttpCall, InputError> {
    let HttpFields { port, scheme, method, path, mut headers, body, .. } = fields;
    for (name, value) in &headers {
        if HeaderName::try_from(name).is_err() || HeaderValue::try_from(value).is_err() {
            return Err(at.error(format_args!("the header {name:?} cannot be sent as it is")));
        }
    }
    let plain = percent_decode_str(path.split('?').next().unwrap_or_default()).decode_utf8_lossy();
    if plain.split('/').any(|segment| segment == "..") || plain.contains("://") {
        return Err(at.error("`path` is a path from the root, with no `..` and no host"));
    }
    let path = format!("/{}", utf8_percent_encode(path.trim_start_matches('/'), UNSAFE));
    let body = match body {
        None => String::new(),
        Some(Value::String(text)) => text,
        Some(json) => {
            if !headers.keys().any(|name| name.eq_ignore_ascii_case("content-type")) {
                headers.insert("content-type".to_owned(), "application/json".to_owned());
            }
            json.to_string()
        }
    };
    let port = port.map(|port| match port {
        Port::Number(number) => number.to_string(),
        Port::Name(name) => name,
    });
    Ok(HttpCall { port, scheme, method, path, headers, body })
}
