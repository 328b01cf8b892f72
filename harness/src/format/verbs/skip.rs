//! The verb `skip` ends a row as skipped, for a reason that only the run can tell.

use super::{Definition, Verb};
use crate::format::fields::{Field, Form, schema};
use crate::format::reader::Reader;
use crate::format::requirements::Visit;
use crate::support::error::InputError;

const SKIP: Field<String> =
    Field::with_schema("skip", "Ends the row as skipped, for this reason.", schema::text);

pub(crate) struct Skip {
    pub reason: String,
}

impl Definition for Skip {
    const VERBS: &[Verb<Self>] = &[Verb { argument: SKIP.key, fields: Form::of(&[]), read }];

    fn is_check(&self) -> bool {
        false
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        step.refuse_outside_steps()
    }
}

fn read(step: &Reader) -> Result<Skip, InputError> {
    match step.value(SKIP)? {
        Some(reason) if reason.trim().is_empty() => Err(step.error(SKIP, "give the reason")),
        reason => Ok(Skip { reason: reason.unwrap_or_default() }),
    }
}
