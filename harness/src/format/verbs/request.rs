//! The verb `request` waits for the system's API traffic, and counts it.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use schemars::json_schema;

use super::messages::{MessageFields, MessageQuery, TestFields, rule_name};
use super::replicas::TargetFields;
use super::{Definition, Verb};
use crate::format::fields::{Conflict, Field, Form, fields};
use crate::format::reader::Reader;
use crate::format::requirements::Visit;
use crate::proxy::Point;
use crate::support::error::InputError;
use crate::yaml::Period;

const STATUS_CODES: RangeInclusive<u64> = 100..=599;

const REQUEST: Field<RequestWait> = Field::with_schema(
    "request",
    "The system has sent such a request since the case began.",
    || {
        let forms =
            [MessageQuery::schema(COUNT), CAUGHT.schema(), QUIET.schema(), SETTLED.schema()];
        json_schema!({"anyOf": forms})
    },
)
.literal();

fields! {
    /// The fields of a `request` that counts, beside those that select messages.
    enum CountFields {
        /// With `request`, the default, a request counts once it is sent, even if it is held. With
        /// `reply` it must be answered. With `events`, the events of watches are counted.
        const AT: Point = "at";
        /// Only the requests that the system saw answered with this HTTP status count.
        const CODE: u16 = "code", within(STATUS_CODES);
        /// Waits for this many, and fails if there are more by then.
        const COUNT: usize = "count";
        /// Waits for this many. The default is 1.
        const AT_LEAST: usize = "atLeast";
        /// Only what was sent since the step with this `as` name counts.
        const SINCE: String = "since", literal;
        /// The `count` must go on holding for this long.
        const FOR: Period = "for";
    }
}

fields! {
    /// The fields of which each makes a whole `request` by itself.
    enum WaitFields {
        /// Waits until the rule with this `as` name has caught a message.
        const CAUGHT: String = "caught", required;
        /// Waits until the system has been idle this long. This checks nothing.
        const QUIET: Period = "quiet", required;
        /// The system comes to write nothing for this long.
        const SETTLED: Period = "settled", required;
    }
}

const COUNT: Form = Form {
    groups: &[MessageFields::KEYS, TargetFields::KEYS, CountFields::KEYS],
    conflicts: &[COUNT_AND_AT_LEAST, CODE_OF_EVENT, FOR_WITHOUT_COUNT],
};
const CAUGHT: Form = Form::of(&[&[WaitFields::CAUGHT.key]]);
const QUIET: Form = Form::of(&[&[WaitFields::QUIET.key]]);
const SETTLED: Form = Form::of(&[&[WaitFields::SETTLED.key]]);
/// An unknown key may have been meant for any of the forms.
const ANY_FORM: Form =
    Form::of(&[MessageFields::KEYS, TargetFields::KEYS, CountFields::KEYS, WaitFields::KEYS]);

const COUNT_AND_AT_LEAST: Conflict = Conflict {
    field: CountFields::AT_LEAST.name(),
    when: &[CountFields::COUNT.is_present()],
    unless: &[],
    message: "give `count` or `atLeast`, not both",
};
const CODE_OF_EVENT: Conflict = Conflict {
    field: CountFields::CODE.name(),
    when: &[CountFields::CODE.is_known(), CountFields::AT.is("events")],
    unless: &[],
    message: "an event has no `code`",
};
const FOR_WITHOUT_COUNT: Conflict = Conflict {
    field: CountFields::FOR.name(),
    when: &[],
    unless: &[CountFields::COUNT.is_present()],
    message: "`for` says how long a `count` must hold, and there is none",
};
const TEST_OF_QUIET: Conflict = Conflict {
    field: TestFields::WHERE.name(),
    when: &[REQUEST.holds(WaitFields::QUIET)],
    unless: &[],
    message: "`quiet` selects nothing, so it takes no `where`",
};
const TEST_OF_SETTLED: Conflict = Conflict {
    field: TestFields::WHERE.name(),
    when: &[REQUEST.holds(WaitFields::SETTLED)],
    unless: &[],
    message: "`settled` is about every write, so it takes no `where`",
};
const TEST_OF_CAUGHT: Conflict = Conflict {
    field: TestFields::WHERE.name(),
    when: &[REQUEST.holds(WaitFields::CAUGHT)],
    unless: &[],
    message: "with `caught`, `where` belongs on the rule",
};

/// What a `request` step waits for.
pub(crate) enum RequestWait {
    Count(Box<RequestCount>),
    /// It waits until the rule of this name has caught a message.
    Caught(String),
    /// It waits until the system has been idle this long.
    Quiet(Duration),
    /// It fails unless the system comes to write nothing for this long.
    Settled(Duration),
}

/// Says how many of some messages the system must have sent.
pub(crate) struct RequestCount {
    pub query: MessageQuery,
    /// Only the requests that were answered with this status count.
    pub code: Option<u16>,
    pub count: usize,
    /// Whether more than `count` is a failure.
    pub exact: bool,
    /// The `as` name of the step from which on messages count.
    pub since: Option<String>,
    /// How long there must go on being no more than `count`.
    pub lasting: Duration,
}

impl Definition for RequestWait {
    const VERBS: &[Verb<Self>] = &[Verb {
        argument: REQUEST.key,
        fields: Form {
            groups: &[TestFields::KEYS],
            conflicts: &[TEST_OF_QUIET, TEST_OF_SETTLED, TEST_OF_CAUGHT],
        },
        read,
    }];

    fn is_check(&self) -> bool {
        match self {
            Self::Count(wanted) => wanted.exact || wanted.count > 0,
            Self::Caught(_) | Self::Settled(_) => true,
            Self::Quiet(_) => false,
        }
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        let requirements = &mut *step.requirements;
        requirements.use_proxy(step.at, None);
        match self {
            Self::Count(wanted) => match &wanted.since {
                Some(name) if !requirements.names.contains(name) => {
                    return Err(step.at.error(format_args!("no earlier step has `as: {name}`")));
                }
                _ => wanted.query.require(step),
            },
            // The system would not rest while other rows keep it busy.
            Self::Quiet(_) | Self::Settled(_) => requirements.alone = true,
            Self::Caught(name) if requirements.rules.contains_key(name) => {}
            Self::Caught(name) => {
                return Err(step
                    .at
                    .error(format_args!("no earlier `hold`, `fail` or `kill` has `as: {name}`")));
            }
        }
        Ok(())
    }
}

fn read(step: &Reader) -> Result<RequestWait, InputError> {
    let fields = step.inside(REQUEST);
    if fields.has(WaitFields::QUIET) {
        QUIET.check_keys(fields.node)?;
        TEST_OF_QUIET.check(step)?;
        let window = fields.value(WaitFields::QUIET)?;
        return Ok(RequestWait::Quiet(window.map(|it| it.0).unwrap_or_default()));
    }
    if fields.has(WaitFields::SETTLED) {
        SETTLED.check_keys(fields.node)?;
        TEST_OF_SETTLED.check(step)?;
        let window = fields.value(WaitFields::SETTLED)?.map(|it| it.0);
        if window.is_some_and(|it| it.is_zero()) {
            return Err(fields.error(WaitFields::SETTLED, "with no time, `settled` could not fail"));
        }
        return Ok(RequestWait::Settled(window.unwrap_or_default()));
    }
    if fields.has(WaitFields::CAUGHT) {
        CAUGHT.check_keys(fields.node)?;
        TEST_OF_CAUGHT.check(step)?;
        return rule_name(&fields, WaitFields::CAUGHT).map(RequestWait::Caught);
    }
    ANY_FORM.check_keys(fields.node)?;
    let query = MessageQuery::read(&fields, step, fields.value(CountFields::AT)?)?;
    COUNT_AND_AT_LEAST.check(&fields)?;
    let code = fields.value(CountFields::CODE)?;
    if code.is_some_and(|code| !STATUS_CODES.contains(&code.into())) {
        return Err(fields.error(CountFields::CODE, "`code` is an HTTP status, from 100 to 599"));
    }
    CODE_OF_EVENT.check(&fields)?;
    let count = fields.value(CountFields::COUNT)?.or(fields.value(CountFields::AT_LEAST)?);
    let exact = fields.has(CountFields::COUNT);
    FOR_WITHOUT_COUNT.check(&fields)?;
    Ok(RequestWait::Count(Box::new(RequestCount {
        query,
        code,
        count: count.unwrap_or(1),
        exact,
        since: CountFields::SINCE.parse(fields.node)?,
        lasting: fields.value(CountFields::FOR)?.map(|period| period.0).unwrap_or_default(),
    })))
}

impl fmt::Display for RequestCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.query.fmt(f)?;
        self.code.iter().try_for_each(|code| write!(f, ", answered {code}"))?;
        self.since.iter().try_for_each(|step| write!(f, " since `{step}`"))
    }
}
