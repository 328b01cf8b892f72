//! The verb `staleRestart` restarts a process onto a view of the cluster that it had earlier.

use std::time::Duration;

use super::messages::{MessageFields, MessageQuery, TestFields};
use super::replicas::TargetFields;
use super::{Definition, Verb};
use crate::format::fields::{Field, Form, fields};
use crate::format::reader::Reader;
use crate::format::requirements::Visit;
use crate::support::error::InputError;
use crate::yaml::Period;

const STALE_RESTART: Field<StaleRestart> = Field::with_schema(
    "staleRestart",
    "Restarts the process that has sent this request, onto the view of the cluster that it had then.",
    || FORM.schema(),
);

fields! {
    /// The fields of `staleRestart`, beside those that select a request.
    enum Fields {
        /// This many matching requests are skipped.
        const SKIP: usize = "skip";
        /// Only the lists of this resource are stale. By default all are.
        const ONLY: String = "only";
        /// The view catches up once the system has been idle this long. The default is 1s.
        const UNTIL_QUIET: Period = "untilQuiet";
    }
}

const FORM: Form = Form::of(&[MessageFields::KEYS, TargetFields::KEYS, Fields::KEYS]);

pub(crate) struct StaleRestart {
    pub query: MessageQuery,
    pub skip: usize,
    pub only: Option<String>,
    pub rest: Duration,
}

impl Definition for StaleRestart {
    const VERBS: &[Verb<Self>] = &[Verb {
        argument: STALE_RESTART.literal().key,
        fields: Form::of(&[TestFields::KEYS]),
        read,
    }];

    fn is_check(&self) -> bool {
        false
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        step.refuse_after_steps()?;
        self.query.require(step);
        (step.requirements.alone, step.requirements.disturbs) = (true, true);
        Ok(())
    }
}

fn read(step: &Reader) -> Result<StaleRestart, InputError> {
    let fields = step.inside(STALE_RESTART);
    FORM.check_keys(fields.node)?;
    Ok(StaleRestart {
        query: MessageQuery::read(&fields, step, None)?,
        skip: fields.value(Fields::SKIP)?.unwrap_or(0),
        only: fields.value(Fields::ONLY)?,
        rest: fields.value(Fields::UNTIL_QUIET)?.map_or(Duration::from_secs(1), |it| it.0),
    })
}
