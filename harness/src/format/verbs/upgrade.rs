//! The verb `upgrade` installs another system over the running one.

use std::sync::Arc;

use super::{Definition, Verb};
use crate::format::fields::{Field, Form, schema};
use crate::format::reader::Reader;
use crate::format::requirements::Visit;
use crate::format::system::SystemSpec;
use crate::support::error::InputError;

const UPGRADE: Field<String> = Field::with_schema(
    "upgrade",
    "Installs the system of this file over the running one, and proves it ready.",
    schema::text,
)
.names_files();

pub(crate) struct Upgrade {
    pub system: Arc<SystemSpec>,
}

impl Definition for Upgrade {
    const VERBS: &[Verb<Self>] = &[Verb { argument: UPGRADE.key, fields: Form::of(&[]), read }];

    fn is_check(&self) -> bool {
        true
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        let requirements = &mut *step.requirements;
        requirements.upgrades.get_or_insert_with(|| step.at.clone());
        (requirements.alone, requirements.adds_kinds) = (true, true);
        step.refuse_outside_steps()
    }
}

fn read(step: &Reader) -> Result<Upgrade, InputError> {
    let path = (step.value(UPGRADE)?)
        .ok_or_else(|| step.error(UPGRADE, "this path must be known before the first step"))?;
    Ok(Upgrade { system: step.files.system(&path, &step.written(UPGRADE).at)? })
}
