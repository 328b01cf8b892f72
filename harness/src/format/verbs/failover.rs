//! The verbs `stop`, `freeze` and `disconnect` take replicas out of service. `start` and `resume`
//! bring them back, and `leader` waits until one leads.

use super::replicas::{Target, TargetFields};
use super::{Definition, Verb};
use crate::format::fields::{Field, Form, fields};
use crate::format::reader::Reader;
use crate::format::requirements::{SystemUse, Visit};
use crate::format::system::{Disruption, StopSignal};
use crate::support::error::InputError;

const STOP: Field<Target> = field("stop", "Stops replicas, which stay down until `start`.");
const FREEZE: Field<Target> = field("freeze", "Suspends replicas, until `resume`.");
const DISCONNECT: Field<Target> =
    field("disconnect", "Cuts replicas off from the API server, until `resume`.");
const START: Field<Target> =
    field("start", "Starts what `stop` has stopped, and waits until it is at work again.");
const RESUME: Field<Target> = field("resume", "Ends a `freeze` or a `disconnect`.");
const LEADER: Field<Target> = field("leader", "A replica that runs holds the Lease, now or later.");

const fn field(name: &'static str, description: &'static str) -> Field<Target> {
    Field::with_schema(name, description, Target::schema)
}

fields! {
    /// The fields that may stand beside `stop`.
    enum StopFields {
        /// With `TERM`, the default, a replica gets its grace period. With `KILL` it gets none.
        const SIGNAL: StopSignal = "signal";
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FailoverVerb {
    Disrupt(Disruption),
    Start,
    Resume,
    Leader,
}

pub(crate) struct Failover {
    pub verb: FailoverVerb,
    pub target: Target,
    /// Whether it names one replica, even if only the run can tell which.
    is_for_one: bool,
}

impl Definition for Failover {
    const VERBS: &[Verb<Self>] = &[
        Verb {
            argument: STOP.key,
            fields: Form::of(&[StopFields::KEYS]),
            read: |step| {
                let signal = step.value(StopFields::SIGNAL)?.unwrap_or_default();
                read(STOP, FailoverVerb::Disrupt(Disruption::Stop(signal)), step)
            },
        },
        plain(START, |step| read(START, FailoverVerb::Start, step)),
        plain(FREEZE, |step| read(FREEZE, FailoverVerb::Disrupt(Disruption::Freeze), step)),
        plain(DISCONNECT, |step| {
            read(DISCONNECT, FailoverVerb::Disrupt(Disruption::Disconnect), step)
        }),
        plain(RESUME, |step| read(RESUME, FailoverVerb::Resume, step)),
        plain(LEADER, |step| read(LEADER, FailoverVerb::Leader, step)),
    ];

    fn is_check(&self) -> bool {
        matches!(self.verb, FailoverVerb::Start | FailoverVerb::Leader)
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        let how = match self.verb {
            FailoverVerb::Leader => SystemUse::Leases,
            FailoverVerb::Disrupt(_) | FailoverVerb::Start | FailoverVerb::Resume => {
                SystemUse::Stop
            }
        };
        self.target.require(how, step);
        if let FailoverVerb::Disrupt(disruption) = self.verb {
            // On another's nodes we can only stop a whole workload.
            step.requirements.uses_proxy |=
                self.is_for_one || !matches!(disruption, Disruption::Stop(_));
            return step.refuse_in_setup();
        }
        Ok(())
    }
}

const fn plain(
    field: Field<Target>,
    read: fn(&Reader) -> Result<Failover, InputError>,
) -> Verb<Failover> {
    Verb { argument: field.key, fields: Form::of(&[]), read }
}

fn read(field: Field<Target>, verb: FailoverVerb, step: &Reader) -> Result<Failover, InputError> {
    let argument = step.argument(field)?;
    let is_for_one = TargetFields::REPLICA.get(&argument.node).is_some();
    if verb == FailoverVerb::Leader && is_for_one {
        let message = "`leader` takes no `replica`; keep its result with `as`, and compare that";
        return Err(step.error(field, message));
    }
    Ok(Failover { verb, target: Target::read(&argument)?, is_for_one })
}
