//! The verbs `expect`, `absent` and `seen` compare objects with patterns.

use std::time::Duration;

use super::{Definition, Verb};
use crate::expr::Expression;
use crate::format::fields::{Conflict, Field, Form, fields};
use crate::format::objects::{Objects, Purpose};
use crate::format::pattern::{Goal, Pattern};
use crate::format::reader::Reader;
use crate::format::requirements::Visit;
use crate::support::error::InputError;
use crate::yaml::Period;

const EXPECT: Field<Objects> = Pattern::field("expect", "An object matches, now or later.");
const ABSENT: Field<Objects> = Pattern::field("absent", "No object matches, now or later.");
const SEEN: Field<Objects> = Pattern::field("seen", "An object matched at any moment of the case.");

fields! {
    /// The fields that may stand beside `expect`. The other two verbs take some of them.
    enum Fields {
        /// A CEL test on `object`, or on all `objects` that are selected.
        const WHERE: Expression = "where";
        /// Exactly this many objects match.
        const COUNT: usize = "count";
        /// Every selected object matches, and there is one.
        const ALL: bool = "all";
        /// Once it holds, it must hold for this long.
        const FOR: Period = "for";
        /// Once it holds, it must hold to the end of the case.
        const STAYS: bool = "stays";
    }
}

const COUNT_AND_ALL: Conflict = Conflict {
    field: Fields::ALL.name(),
    when: &[Fields::ALL.is_true(), Fields::COUNT.is_known()],
    unless: &[],
    message: "give `count` or `all`, not both",
};

const FOR_AND_STAYS: Conflict = Conflict {
    field: Fields::STAYS.name(),
    when: &[Fields::STAYS.is_true(), Fields::FOR.is_known()],
    unless: &[],
    message: "give `for` or `stays`, not both",
};

pub(crate) struct Check {
    pub patterns: Vec<Pattern>,
    pub goal: Goal,
    pub span: Span,
}

/// Says when a goal must be met.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Span {
    /// It must be met now or later.
    Once,
    /// It must be met, and then hold for this long.
    For(Duration),
    /// It must be met, and then hold to the end of the case.
    Stays,
    /// It must be met at some moment of the case, which may be over.
    Ever,
}

impl Definition for Check {
    const VERBS: &[Verb<Self>] = &[
        Verb {
            argument: EXPECT.key,
            fields: Form { groups: &[Fields::KEYS], conflicts: &[COUNT_AND_ALL, FOR_AND_STAYS] },
            read: |step| Self::read(EXPECT, goal(step)?, span(step)?, step),
        },
        Verb {
            argument: ABSENT.key,
            fields: Form {
                groups: &[&[Fields::WHERE.key, Fields::FOR.key, Fields::STAYS.key]],
                conflicts: &[FOR_AND_STAYS],
            },
            read: |step| Self::read(ABSENT, Goal::None, span(step)?, step),
        },
        Verb {
            argument: SEEN.key,
            fields: Form::of(&[&[Fields::WHERE.key, Fields::COUNT.key]]),
            read: |step| Self::read(SEEN, goal(step)?, Span::Ever, step),
        },
    ];

    fn is_check(&self) -> bool {
        true
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        step.requirements.watch(&self.patterns, self.span == Span::Ever);
        Ok(())
    }
}

impl Check {
    fn read(
        verb: Field<Objects>,
        goal: Goal,
        span: Span,
        step: &Reader,
    ) -> Result<Self, InputError> {
        let purpose = if span == Span::Ever { Purpose::MatchHistory } else { Purpose::Match };
        Ok(Self { patterns: Pattern::read_all(verb, Fields::WHERE, purpose, step)?, goal, span })
    }
}

fn goal(step: &Reader) -> Result<Goal, InputError> {
    let (count, all) = (step.value(Fields::COUNT)?, step.flag(Fields::ALL)?);
    COUNT_AND_ALL.check(step)?;
    Ok(match count {
        Some(0) => Goal::None,
        Some(count) => Goal::Exactly(count),
        None if all => Goal::All,
        None => Goal::Some,
    })
}

fn span(step: &Reader) -> Result<Span, InputError> {
    let (period, stays) = (step.value(Fields::FOR)?, step.flag(Fields::STAYS)?);
    FOR_AND_STAYS.check(step)?;
    Ok(match period {
        Some(period) => Span::For(period.0),
        None if stays => Span::Stays,
        None => Span::Once,
    })
}
