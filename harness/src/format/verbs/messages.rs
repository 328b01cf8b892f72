//! What the proxy's verbs have in common: the fields that select the system's API messages.

use std::fmt;
use std::ops::RangeInclusive;

use schemars::{Schema, json_schema};
use serde_json::json;

use super::replicas::{Target, TargetFields};
use crate::expr::Expression;
use crate::expr::template::Filled;
use crate::format::fields::{Field, Form, fields, schema};
use crate::format::reader::Reader;
use crate::format::requirements::Visit;
use crate::proxy::{Point, Verb};
use crate::support::error::{InputError, suggest};

/// Stands for any resource, subresource or namespace.
pub(crate) const ANY: &str = "*";
pub(super) const ERROR_CODES: RangeInclusive<u64> = 400..=599;

/// The subresources of Kubernetes itself, by which a misspelt one is found. Discovery could not
/// decide that, because a system may ask for a subresource that is not served.
const SUBRESOURCES: &[&str] = &[
    "approval",
    "attach",
    "binding",
    "ephemeralcontainers",
    "eviction",
    "exec",
    "finalize",
    "log",
    "portforward",
    "proxy",
    "resize",
    "scale",
    "status",
    "token",
];

fields! {
    /// The fields that select messages.
    pub(super) enum MessageFields {
        /// One API verb or a list of them. Any verb matches by default.
        const VERB: Vec<Verb> = "verb" => || schema::one_or_more(schema::of::<Verb>());
        /// The API group of the resource. It is needed only if several groups have that resource.
        const GROUP: String = "group";
        /// The plural name of the resource, as in RBAC. `"*"` is any but Leases, Events and reviews.
        const RESOURCE: String = "resource"
            => || json_schema!({"type": "string", "pattern": "^[^/]*$"}), required;
        /// A subresource such as `status`, or `"*"` for any or none.
        const SUBRESOURCE: String = "subresource";
        /// The namespace, or `"*"` for any. The default is the case's.
        const NAMESPACE: String = "namespace";
        /// The name of the object. Any name matches by default.
        const NAME: String = "name";
    }
}

fields! {
    /// The fields that may stand beside a verb which selects messages.
    pub(super) enum TestFields {
        /// A CEL test on the `request`, and on `object`, which is its body or the event's object.
        const WHERE: Expression = "where";
    }
}

/// Says which messages a step means, in the words of the case. The cluster has not been asked yet.
pub(crate) struct MessageQuery {
    pub verbs: Vec<Verb>,
    pub group: Option<String>,
    pub resource: String,
    pub subresource: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub at: Point,
    pub test: Option<Expression>,
    /// The process or the replica whose messages are meant, if not all are.
    pub sender: Option<Target>,
}

impl MessageQuery {
    /// Reads the [`MessageFields`] of `fields`, which is the argument of `step`.
    pub(super) fn read(
        fields: &Reader,
        step: &Reader,
        at: Option<Point>,
    ) -> Result<Self, InputError> {
        if !fields.has(MessageFields::RESOURCE) {
            return Err(fields.node.at.error("give a `resource`, such as `pods`"));
        }
        let verbs = fields.filled(MessageFields::VERB)?.map(Filled::into_list).unwrap_or_default();
        let verbs = verbs.iter().map(|verb| verb.node.parse_as(MessageFields::VERB.name()));
        let verbs: Vec<Verb> = verbs.collect::<Result<_, _>>()?;
        let at = at.unwrap_or_default();
        if at == Point::Events && verbs.iter().any(|verb| *verb != Verb::Watch) {
            return Err(
                fields.error(MessageFields::VERB, "only a watch has events; leave `verb` out")
            );
        }
        let resource = fields.value(MessageFields::RESOURCE)?.unwrap_or_default();
        if let Some((resource, subresource)) = resource.split_once('/') {
            return Err(fields.error(
                MessageFields::RESOURCE,
                format_args!("write this as `resource: {resource}, subresource: {subresource}`"),
            ));
        }
        let subresource = fields.value(MessageFields::SUBRESOURCE)?;
        if let Some(name) = subresource.as_deref().filter(|name| !SUBRESOURCES.contains(name)) {
            let hint = suggest(name, SUBRESOURCES.iter().copied());
            if !hint.is_empty() {
                let message = format!("unknown subresource `{name}`{hint}");
                return Err(fields.error(MessageFields::SUBRESOURCE, message));
            }
        }
        // A namespace that only the run can tell may turn out to be any.
        let any = || fields.has(MessageFields::NAMESPACE).then(|| "*".into());
        let namespace = fields.value(MessageFields::NAMESPACE)?.or_else(any);
        let has_sender = TargetFields::KEYS.iter().any(|key| fields.has(key.name));
        let sender = has_sender.then(|| Target::among(&Filled::of(fields.node, fields.scope)?));
        Ok(Self {
            sender: sender.transpose()?,
            verbs,
            group: fields.value(MessageFields::GROUP)?,
            resource,
            subresource,
            namespace,
            name: fields.value(MessageFields::NAME)?,
            at,
            test: step.expression(TestFields::WHERE, &["object", "request"])?,
        })
    }

    /// Adds what a step needs to select these messages.
    pub(super) fn require(&self, step: &mut Visit) {
        step.requirements
            .use_proxy(step.at, self.sender.as_ref().and_then(|it| it.process.as_deref()));
        step.requirements.alone |= self.namespace.is_some();
    }

    /// Returns the schema of a `form` that has the [`MessageFields`].
    pub(super) fn schema(form: Form) -> Schema {
        let mut watch = schema::one_or_more(json_schema!({"const": Verb::Watch})).to_value();
        schema::allow_templates(&mut watch);
        let at_events = json!({"required": ["at"], "properties": {"at": {"const": Point::Events}}});
        let mut schema = form.schema();
        schema.insert("if".into(), at_events);
        schema.insert("then".into(), json!({"properties": {MessageFields::VERB.name(): watch}}));
        schema
    }
}

impl fmt::Display for MessageQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verbs: Vec<_> = self.verbs.iter().map(Verb::to_string).collect();
        match self.at {
            Point::Events => f.write_str("event of ")?,
            _ if verbs.is_empty() => f.write_str("request for ")?,
            _ => write!(f, "{} of ", verbs.join(" or "))?,
        }
        f.write_str(if self.resource == ANY { "anything" } else { &self.resource })?;
        self.subresource.iter().try_for_each(|subresource| write!(f, "/{subresource}"))?;
        self.name.iter().try_for_each(|name| write!(f, " named {name}"))?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))?;
        self.sender.iter().try_for_each(|sender| write!(f, " from {sender}"))?;
        self.test.iter().try_for_each(|test| write!(f, " where `{}`", test.source()))
    }
}

/// Reads an HTTP error that the system is to get.
pub(super) fn error_code(fields: &Reader, field: Field<u16>) -> Result<Option<u16>, InputError> {
    match fields.value(field)? {
        Some(code) if !ERROR_CODES.contains(&code.into()) => {
            Err(fields.error(field, "`code` is an HTTP error, from 400 to 599"))
        }
        code => Ok(code),
    }
}

/// Reads the name of an earlier rule, which must be known before the run.
pub(super) fn rule_name(fields: &Reader, field: Field<String>) -> Result<String, InputError> {
    fields.value(field)?.ok_or_else(|| fields.error(field, "give the `as` name of the rule"))
}
