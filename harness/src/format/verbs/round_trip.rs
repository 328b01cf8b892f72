//! The verb `roundTrip` takes objects through every version of their kind.

use super::write::{Write, WriteVerb, Written};
use super::{Definition, Verb};
use crate::format::fields::{Field, Form, fields};
use crate::format::objects::Objects;
use crate::format::reader::Reader;
use crate::format::requirements::{Act, Visit};
use crate::support::error::InputError;

const ROUND_TRIP: Field<Objects> = Field::with_schema(
    "roundTrip",
    "Creates the objects, and writes them back in each other version. Nothing may be lost.",
    || WriteVerb::Create.schema(),
)
.names_files();

fields! {
    /// The fields that may stand beside `roundTrip`.
    enum Fields {
        /// Only these other versions are tried, such as `v1beta1`. The default is all.
        const VERSIONS: Vec<String> = "versions";
        /// The fields at these paths may be lost or changed, such as `spec.suspend`.
        const IGNORE: Vec<String> = "ignore";
    }
}

pub(crate) struct RoundTrip {
    pub create: Write,
    pub versions: Option<Vec<String>>,
    pub ignored: Vec<String>,
}

impl Definition for RoundTrip {
    const VERBS: &[Verb<Self>] =
        &[Verb { argument: ROUND_TRIP.key, fields: Form::of(&[Fields::KEYS]), read }];

    fn is_check(&self) -> bool {
        true
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        let replace = Act::Write { verb: WriteVerb::Replace, dry_run: false, status: false };
        for Written { selector, open, .. } in &self.create.objects {
            for act in [replace, Act::Watch] {
                step.requirements.access(selector, None, *open, &step.scope, act);
            }
        }
        self.create.require(step)
    }
}

fn read(step: &Reader) -> Result<RoundTrip, InputError> {
    Ok(RoundTrip {
        create: Write::read_from(ROUND_TRIP, WriteVerb::Create, step)?,
        versions: step.value(Fields::VERSIONS)?,
        ignored: step.value(Fields::IGNORE)?.unwrap_or_default(),
    })
}
