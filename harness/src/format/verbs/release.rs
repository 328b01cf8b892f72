//! The verb `release` lifts a `hold`.

use schemars::json_schema;

use super::messages::{ERROR_CODES, error_code, rule_name};
use super::{Definition, Verb};
use crate::format::fields::{Field, Form, fields};
use crate::format::reader::Reader;
use crate::format::requirements::{RuleKind, Visit};
use crate::support::error::InputError;

const RELEASE: Field<String> = Field::with_schema(
    "release",
    "Waits until the hold of this name has caught something, and lets that go on.",
    || json_schema!({"anyOf": [{"type": "string"}, LONG_FORM.schema()]}),
)
.literal();

fields! {
    /// The fields of the long form of `release`.
    enum Fields {
        /// The `as` name of the hold.
        const HOLD: String = "hold", required;
        /// What is held gets this HTTP error, and does not go on.
        const CODE: u16 = "code", within(ERROR_CODES);
    }
}

const LONG_FORM: Form = Form::of(&[Fields::KEYS]);

pub(crate) struct Release {
    pub hold: String,
    pub code: Option<u16>,
}

impl Definition for Release {
    const VERBS: &[Verb<Self>] = &[Verb { argument: RELEASE.key, fields: Form::of(&[]), read }];

    fn is_check(&self) -> bool {
        false
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        step.requirements.use_proxy(step.at, None);
        if step.requirements.rules.get(&self.hold) != Some(&RuleKind::Hold) {
            return Err(step.at.error(format_args!("no earlier `hold` has `as: {}`", self.hold)));
        }
        Ok(())
    }
}

fn read(step: &Reader) -> Result<Release, InputError> {
    let fields = step.inside(RELEASE);
    if fields.node.as_str().is_some() {
        return Ok(Release { hold: rule_name(step, RELEASE)?, code: None });
    }
    LONG_FORM.check_keys(fields.node)?;
    Ok(Release {
        hold: rule_name(&fields, Fields::HOLD)?,
        code: error_code(&fields, Fields::CODE)?,
    })
}
