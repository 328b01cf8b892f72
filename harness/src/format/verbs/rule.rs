//! The verbs `hold`, `fail`, `conflict` and `kill` set a rule in the proxy.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::messages::{ERROR_CODES, MessageFields, MessageQuery, TestFields, error_code};
use super::replicas::{Target, TargetFields};
use super::{Definition, Verb};
use crate::format::fields::{Conflict, Field, Form, fields};
use crate::format::reader::Reader;
use crate::format::requirements::{RuleKind, Visit};
use crate::format::system::OldLease;
use crate::proxy::{Effect, Point, Verb as ApiVerb};
use crate::support::error::InputError;
use crate::yaml::Period;

const HOLD: Field<ProxyRule> =
    Field::with_schema("hold", "Holds the system's requests, replies or events.", || {
        MessageQuery::schema(HOLD_FORM)
    });
const CONFLICT: Field<ProxyRule> = Field::with_schema(
    "conflict",
    "Changes an object just before the system's write to it, which the server then refuses.",
    || CONFLICT_FORM.schema(),
);
const FAIL: Field<ProxyRule> =
    Field::with_schema("fail", "Answers the system's requests with an error.", || {
        FAIL_FORM.schema()
    });
const KILL: Field<ProxyRule> =
    Field::with_schema("kill", "Kills a process at a message, and starts it again.", || {
        MessageQuery::schema(KILL_FORM)
    });

const AT: Field<Point> = Field::new("at", "Says where the message is stopped.");
const SKIP: Field<usize> = Field::new("skip", "This many matches pass before the rule acts.");

fields! {
    /// The fields that only `hold` has.
    enum HoldFields {
        /// Only this many messages are held. The default is all.
        const TIMES: NonZeroUsize = "times";
        /// The hold ends by itself once the system and the steps have been idle this long.
        const UNTIL_QUIET: Period = "untilQuiet";
        /// When the hold ends by itself, what it holds gets this HTTP error.
        const CODE: u16 = "code", within(ERROR_CODES);
    }
}

fields! {
    /// The fields that say how `fail` answers.
    enum FailFields {
        /// The system gets this HTTP error. The default is 500.
        const CODE: u16 = "code", within(ERROR_CODES);
        /// The server gets the request too, though the system is told that it failed.
        const APPLIED: bool = "applied";
        /// The answer has a `Retry-After` header with this many seconds.
        const RETRY_AFTER: u32 = "retryAfter", within(0..=u32::MAX as u64);
        /// No more requests fail once the system and the steps have been idle this long.
        const UNTIL_QUIET: Period = "untilQuiet";
    }
}

const FAIL_TIMES: Field<NonZeroUsize> =
    Field::new("times", "This many requests fail. The default is 1.");

const RELEASE_LEASE: Field<bool> = Field::new(
    "releaseLease",
    "The killed leader's Lease is released, so that its successor need not wait for it to expire.",
);

const HOLD_FORM: Form = Form {
    groups: &[MessageFields::KEYS, TargetFields::KEYS, &[AT.key, SKIP.key], HoldFields::KEYS],
    conflicts: &[CODE_WITHOUT_END],
};
const FAIL_FORM: Form = Form::of(&[
    MessageFields::KEYS,
    TargetFields::KEYS,
    FailFields::KEYS,
    &[SKIP.key, FAIL_TIMES.key],
]);
const CONFLICT_FORM: Form = Form::of(&[MessageFields::KEYS, TargetFields::KEYS, &[SKIP.key]]);
const KILL_FORM: Form =
    Form::of(&[MessageFields::KEYS, &[AT.key, SKIP.key, RELEASE_LEASE.key], TargetFields::KEYS]);

const CODE_WITHOUT_END: Conflict = Conflict {
    field: HoldFields::CODE.name(),
    when: &[],
    unless: &[HoldFields::UNTIL_QUIET.is_present()],
    message: "without `untilQuiet`, `code` belongs on the `release`",
};

pub(crate) struct ProxyRule {
    kind: RuleKind,
    pub query: MessageQuery,
    pub skip: usize,
    /// How many messages it acts on. With `None` there is no limit.
    pub times: Option<usize>,
    pub effect: Effect,
    pub end: Option<End>,
}

/// Says how a rule ends by itself.
pub(crate) enum End {
    /// It ends in a restart of this process or replica, which is what `kill` does.
    Restart(Target, OldLease),
    /// It is released, with this error if there is one, once the system has rested that long.
    Quiet(Duration, Option<u16>),
    /// It is released once the object that it writes has a newer revision.
    Conflict,
}

impl Definition for ProxyRule {
    const VERBS: &[Verb<Self>] = &[
        Verb { argument: HOLD.literal().key, fields: Form::of(&[TestFields::KEYS]), read: hold },
        Verb { argument: FAIL.literal().key, fields: Form::of(&[TestFields::KEYS]), read: fail },
        Verb { argument: KILL.literal().key, fields: Form::of(&[TestFields::KEYS]), read: kill },
        Verb {
            argument: CONFLICT.literal().key,
            fields: Form::of(&[TestFields::KEYS]),
            read: conflict,
        },
    ];

    fn is_check(&self) -> bool {
        false
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        step.refuse_after_steps()?;
        self.query.require(step);
        let requirements = &mut *step.requirements;
        if let Some(End::Restart(killed, _)) = &self.end {
            requirements.use_proxy(step.at, killed.process.as_deref());
        }
        // One watch serves many namespaces, and all its events queue behind a held one.
        let holds_watch = self.query.at == Point::Events;
        requirements.alone |= holds_watch || self.end.is_some();
        requirements.disturbs = true;
        requirements.rules.extend(step.keep.map(|name| (name.to_owned(), self.kind)));
        Ok(())
    }
}

fn hold(step: &Reader) -> Result<ProxyRule, InputError> {
    let fields = step.inside(HOLD);
    HOLD_FORM.check_keys(fields.node)?;
    let window = fields.value(HoldFields::UNTIL_QUIET)?;
    let code = error_code(&fields, HoldFields::CODE)?;
    CODE_WITHOUT_END.check(&fields)?;
    let at = fields.value(AT)?;
    Ok(ProxyRule {
        kind: RuleKind::Hold,
        times: fields.value(HoldFields::TIMES)?.map(NonZeroUsize::get),
        query: MessageQuery::read(&fields, step, at)?,
        skip: fields.value(SKIP)?.unwrap_or(0),
        effect: Effect::Hold,
        end: window.map(|window| End::Quiet(window.0, code)),
    })
}

fn fail(step: &Reader) -> Result<ProxyRule, InputError> {
    let fields = step.inside(FAIL);
    FAIL_FORM.check_keys(fields.node)?;
    let code = error_code(&fields, FailFields::CODE)?.unwrap_or(500);
    let retry_after = fields.value(FailFields::RETRY_AFTER)?;
    let at = fields.flag(FailFields::APPLIED)?.then_some(Point::Reply);
    Ok(ProxyRule {
        kind: RuleKind::Fail,
        times: Some(fields.value(FAIL_TIMES)?.map_or(1, NonZeroUsize::get)),
        query: MessageQuery::read(&fields, step, at)?,
        skip: fields.value(SKIP)?.unwrap_or(0),
        effect: Effect::Refuse { code, retry_after },
        end: fields.value(FailFields::UNTIL_QUIET)?.map(|window| End::Quiet(window.0, None)),
    })
}

fn conflict(step: &Reader) -> Result<ProxyRule, InputError> {
    let fields = step.inside(CONFLICT);
    CONFLICT_FORM.check_keys(fields.node)?;
    let query = MessageQuery::read(&fields, step, None)?;
    if query.verbs.iter().any(|verb| !matches!(verb, ApiVerb::Update | ApiVerb::Patch)) {
        return Err(fields.error(MessageFields::VERB, "only `update` and `patch` can conflict"));
    }
    Ok(ProxyRule {
        kind: RuleKind::Fail,
        times: Some(1),
        query: MessageQuery {
            verbs: match query.verbs.is_empty() {
                true => vec![ApiVerb::Update, ApiVerb::Patch],
                false => query.verbs,
            },
            ..query
        },
        skip: fields.value(SKIP)?.unwrap_or(0),
        effect: Effect::Hold,
        end: Some(End::Conflict),
    })
}

fn kill(step: &Reader) -> Result<ProxyRule, InputError> {
    let fields = step.inside(KILL);
    KILL_FORM.check_keys(fields.node)?;
    if !fields.has(MessageFields::RESOURCE) {
        return Err(fields.node.at.error(
            "give a `resource`, such as `pods`; to kill at once, use `restart`, or `stop` with `signal: KILL`",
        ));
    }
    let mut query = MessageQuery::read(&fields, step, fields.value(AT)?)?;
    let killed = query.sender.clone().unwrap_or_default();
    // A process is killed at a message of any process, and a replica only at one of its own.
    query.sender.take_if(|_| !fields.has(TargetFields::REPLICA));
    let lease = if fields.flag(RELEASE_LEASE)? { OldLease::Released } else { OldLease::Expires };
    Ok(ProxyRule {
        kind: RuleKind::Kill,
        times: Some(1),
        query,
        skip: fields.value(SKIP)?.unwrap_or(0),
        effect: Effect::Hold,
        end: Some(End::Restart(killed, lease)),
    })
}
