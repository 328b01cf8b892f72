//! The verb `restart` kills a process or a workload of the system, and waits until it is back.

use super::{Definition, Verb};
use crate::format::fields::{Field, Form, fields};
use crate::format::reader::Reader;
use crate::format::requirements::{SystemUse, Visit};
use crate::format::system::RestartUntil;
use crate::support::error::InputError;

const RESTART: Field<String> =
    Field::new("restart", "Kills this process or workload, and waits until it is ready again.");

fields! {
    /// The fields that may stand beside `restart`.
    enum Fields {
        /// Says how far the restart is awaited.
        const UNTIL: RestartUntil = "until";
    }
}

pub(crate) struct Restart {
    pub process: String,
    /// Whether only the run can tell the process.
    is_open: bool,
    pub until: RestartUntil,
}

impl Definition for Restart {
    const VERBS: &[Verb<Self>] =
        &[Verb { argument: RESTART.key, fields: Form::of(&[Fields::KEYS]), read }];

    fn is_check(&self) -> bool {
        true
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        let process = (!self.is_open).then_some(self.process.as_str());
        step.requirements.use_system(SystemUse::Restart, step.at, process);
        Ok(())
    }
}

fn read(step: &Reader) -> Result<Restart, InputError> {
    let process = step.argument(RESTART)?;
    Ok(Restart {
        process: process.node.parse_as(RESTART.name())?,
        is_open: process.is_open(),
        until: step.value(Fields::UNTIL)?.unwrap_or_default(),
    })
}
