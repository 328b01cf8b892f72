//! The steps that hold, fail and count the system's API traffic.

use std::fmt;
use std::num::NonZeroUsize;
use std::time::Duration;

use super::reader::Reader;
use crate::expr::Expression;
use crate::proxy::{Effect, Point, Verb};
use crate::support::error::{InputError, suggest};
use crate::yaml::Period;

const TARGET: &[&str] = &["verb", "group", "resource", "subresource", "namespace", "name"];

/// Those of Kubernetes itself. Discovery cannot tell: a system may ask for one that is not served.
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

pub(crate) enum ProxyStep {
    /// `hold`, `fail` or `kill`.
    Arm(Trap),
    Release {
        hold: String,
        code: Option<u16>,
    },
    Request(Tally),
    /// Waits until the rule of that name has struck.
    Caught(String),
    /// Waits until the system has rested that long.
    Quiet(Duration),
}

pub(crate) struct Trap {
    pub target: Target,
    pub skip: usize,
    pub times: Option<usize>,
    pub effect: Effect,
    pub end: Option<End>,
}

/// How a hold ends by itself.
pub(crate) enum End {
    /// `kill` is a hold that ends in a restart.
    Restart(Victim),
    /// It is released, with this error if there is one, once the system has rested that long.
    Quiet(Duration, Option<u16>),
}

#[derive(Clone)]
pub(crate) enum Victim {
    Named(String),
    TheOnlyProcess,
}

pub(crate) struct Tally {
    pub target: Target,
    /// What the system was answered.
    pub code: Option<u16>,
    pub count: usize,
    pub exact: bool,
}

/// Which messages are meant, as the case says it.
pub(crate) struct Target {
    pub verbs: Vec<Verb>,
    pub group: Option<String>,
    pub resource: String,
    pub subresource: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub at: Point,
    pub test: Option<Expression>,
}

impl ProxyStep {
    pub fn read(verb: &str, step: &Reader) -> Result<Self, InputError> {
        let node = step.node.get(verb).unwrap_or(step.node);
        let fields = Reader { node, ..*step };
        let name = |reader: &Reader, key: &str| {
            reader.value(key)?.ok_or_else(|| reader.error(key, "give the `as` name of the rule"))
        };
        if verb == "release" && node.as_str().is_some() {
            return Ok(Self::Release { hold: name(step, verb)?, code: None });
        }
        let only = |own: &[&str]| node.only_keys(&[TARGET, own].concat());
        let times = || Ok::<_, InputError>(fields.value("times")?.map(NonZeroUsize::get));
        let trap = |at, times, effect, end| {
            let (target, skip) = (Target::read(&fields, step, at)?, fields.value("skip")?);
            Ok(Self::Arm(Trap { target, skip: skip.unwrap_or(0), times, effect, end }))
        };
        match verb {
            "release" => {
                node.only_keys(&["hold", "code"])?;
                Ok(Self::Release { hold: name(&fields, "hold")?, code: error_code(&fields)? })
            }
            "hold" => {
                only(&["at", "skip", "times", "untilQuiet", "code"])?;
                let (window, code) = (fields.value::<Period>("untilQuiet")?, error_code(&fields)?);
                if fields.has("code") && !fields.has("untilQuiet") {
                    return Err(fields
                        .error("code", "without `untilQuiet`, `code` belongs on the `release`"));
                }
                let end = window.map(|window| End::Quiet(window.0, code));
                trap(fields.value("at")?, times()?, Effect::Hold, end)
            }
            "kill" => {
                only(&["at", "skip", "process"])?;
                let victim = fields.value("process")?.map_or(Victim::TheOnlyProcess, Victim::Named);
                trap(fields.value("at")?, Some(1), Effect::Hold, Some(End::Restart(victim)))
            }
            "fail" => {
                only(&["code", "applied", "retryAfter", "skip", "times"])?;
                let code = error_code(&fields)?.unwrap_or(500);
                let effect = Effect::Refuse { code, retry_after: fields.value("retryAfter")? };
                let at = fields.flag("applied")?.then_some(Point::Reply);
                trap(at, times()?.or(Some(1)), effect, None)
            }
            _ if fields.has("quiet") => {
                node.only_keys(&["quiet"])?;
                if step.has("where") {
                    return Err(
                        step.error("where", "`quiet` selects nothing, so it takes no `where`")
                    );
                }
                Ok(Self::Quiet(fields.value::<Period>("quiet")?.map(|it| it.0).unwrap_or_default()))
            }
            _ if fields.has("caught") => {
                node.only_keys(&["caught"])?;
                if step.has("where") {
                    return Err(step.error("where", "with `caught`, `where` belongs on the rule"));
                }
                Ok(Self::Caught(name(&fields, "caught")?))
            }
            _ => {
                only(&["at", "code", "count", "atLeast", "caught", "quiet"])?;
                Tally::read(&fields, step).map(Self::Request)
            }
        }
    }

    pub fn is_check(&self) -> bool {
        match self {
            Self::Request(tally) => tally.exact || tally.count > 0,
            Self::Caught(_) => true,
            Self::Arm(_) | Self::Release { .. } | Self::Quiet(_) => false,
        }
    }

    /// Whether it may see or disturb what belongs to other cases.
    pub fn reaches_others(&self) -> bool {
        match self {
            Self::Arm(Trap { target, end, .. }) => {
                // One watch serves many namespaces, and all its events queue behind a held one.
                end.is_some() || target.at == Point::Events || target.namespace.is_some()
            }
            Self::Request(tally) => tally.target.namespace.is_some(),
            Self::Quiet(_) => true,
            Self::Release { .. } | Self::Caught(_) => false,
        }
    }
}

impl Tally {
    fn read(fields: &Reader, step: &Reader) -> Result<Self, InputError> {
        let target = Target::read(fields, step, fields.value("at")?)?;
        if fields.has("count") && fields.has("atLeast") {
            return Err(fields.error("atLeast", "give `count` or `atLeast`, not both"));
        }
        let code = fields.value("code")?;
        if code.is_some_and(|code| !(100..600).contains(&code)) {
            return Err(fields.error("code", "`code` is an HTTP status, from 100 to 599"));
        }
        if code.is_some() && target.at == Point::Events {
            return Err(fields.error("code", "an event has no `code`"));
        }
        let count = fields.value("count")?.or(fields.value("atLeast")?).unwrap_or(1);
        Ok(Self { target, code, count, exact: fields.has("count") })
    }
}

impl Target {
    fn read(fields: &Reader, step: &Reader, at: Option<Point>) -> Result<Self, InputError> {
        if !fields.has("resource") {
            return Err(fields.node.at.error("give a `resource`, such as `pods`"));
        }
        let verbs = fields.filled("verb")?.map(|node| node.into_list()).unwrap_or_default();
        let verbs: Vec<Verb> =
            verbs.iter().map(|verb| verb.parse_as("verb")).collect::<Result<_, _>>()?;
        let at = at.unwrap_or_default();
        if at == Point::Events && verbs.iter().any(|verb| *verb != Verb::Watch) {
            return Err(fields.error("verb", "only a watch has events; leave `verb` out"));
        }
        let resource: String = fields.value("resource")?.unwrap_or_default();
        if let Some((resource, subresource)) = resource.split_once('/') {
            return Err(fields.error(
                "resource",
                format_args!("write this as `resource: {resource}, subresource: {subresource}`"),
            ));
        }
        let subresource: Option<String> = fields.value("subresource")?;
        if let Some(name) = subresource.as_deref().filter(|name| !SUBRESOURCES.contains(name)) {
            let hint = suggest(name, SUBRESOURCES.iter().copied());
            if !hint.is_empty() {
                return Err(
                    fields.error("subresource", format_args!("unknown subresource `{name}`{hint}"))
                );
            }
        }
        // One that only the run can fill may turn out to be any.
        let namespace = fields.value("namespace")?;
        Ok(Self {
            verbs,
            group: fields.value("group")?,
            resource,
            subresource,
            namespace: namespace.or_else(|| fields.has("namespace").then(|| "*".into())),
            name: fields.value("name")?,
            at,
            test: step.expression("where", &["object", "request"])?,
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verbs: Vec<_> = self.verbs.iter().map(Verb::to_string).collect();
        match self.at {
            Point::Events => f.write_str("event of ")?,
            _ if verbs.is_empty() => f.write_str("request for ")?,
            _ => write!(f, "{} of ", verbs.join(" or "))?,
        }
        f.write_str(&self.resource)?;
        self.subresource.iter().try_for_each(|subresource| write!(f, "/{subresource}"))?;
        self.name.iter().try_for_each(|name| write!(f, " named {name}"))?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))?;
        self.test.iter().try_for_each(|test| write!(f, " where `{}`", test.source()))
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.target.fmt(f)?;
        self.code.iter().try_for_each(|code| write!(f, ", answered {code}"))
    }
}

fn error_code(fields: &Reader) -> Result<Option<u16>, InputError> {
    match fields.value("code")? {
        Some(..400 | 600..) => {
            Err(fields.error("code", "`code` is an HTTP error, from 400 to 599"))
        }
        code => Ok(code),
    }
}
