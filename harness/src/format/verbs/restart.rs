//! The verb `restart` kills a process or a workload of the system, and waits until it is back.

use super::replicas::Target;
use super::{Definition, Verb};
use crate::format::fields::{Field, Form, fields};
use crate::format::reader::Reader;
use crate::format::requirements::{SystemUse, Visit};
use crate::format::system::RestartUntil;
use crate::support::error::InputError;

const RESTART: Field<Target> = Field::with_schema(
    "restart",
    "Kills a process, a workload or one replica, and waits until it is ready again.",
    Target::schema,
);

fields! {
    /// The fields that may stand beside `restart`.
    enum Fields {
        /// Says how far the restart is awaited.
        const UNTIL: RestartUntil = "until";
    }
}

pub(crate) struct Restart {
    pub target: Target,
    pub until: RestartUntil,
}

impl Definition for Restart {
    const VERBS: &[Verb<Self>] =
        &[Verb { argument: RESTART.key, fields: Form::of(&[Fields::KEYS]), read }];

    fn is_check(&self) -> bool {
        true
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        self.target.require(SystemUse::Restart, step);
        if self.until == RestartUntil::PodReady {
            self.target.require(SystemUse::Serving, step);
        }
        Ok(())
    }
}

fn read(step: &Reader) -> Result<Restart, InputError> {
    Ok(Restart {
        target: Target::read(&step.argument(RESTART)?)?,
        until: step.value(Fields::UNTIL)?.unwrap_or_default(),
    })
}
