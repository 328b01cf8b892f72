//! The fields by which a step chooses processes and replicas of the system.

use std::fmt;

use schemars::{JsonSchema, Schema, json_schema};
use serde::Deserialize;

use crate::expr::template::Filled;
use crate::format::fields::{Form, fields, schema};
use crate::format::requirements::{SystemUse, Visit};
use crate::support::error::InputError;

fields! {
    /// The fields that choose replicas.
    pub(super) enum TargetFields {
        /// The name of a process or a workload. It is needed if the system has several.
        const PROCESS: String = "process";
        /// One replica: `leader`, `follower`, its name, or its number from 0.
        const REPLICA: ReplicaChoice = "replica";
        /// The Lease that decides who leads, as `NAME` or `NAMESPACE/NAME`. It is needed if the
        /// replicas hold several.
        const LEASE: String = "lease";
    }
}

const FORM: Form = Form::of(&[TargetFields::KEYS]);

/// Says which one of a process's replicas is meant.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[serde(expecting = "`leader`, `follower`, the name of a replica, or its number from 0")]
pub(crate) enum ReplicaChoice {
    /// The one that holds the Lease.
    Leader,
    /// The first that runs and does not hold it.
    Follower,
    /// The one at this place in the order of their names.
    #[serde(untagged)]
    Number(usize),
    /// The one whose pod has this name.
    #[serde(untagged)]
    Name(String),
}

/// Chooses replicas of the system. A field that is `None` leaves the choice open.
#[derive(Debug, Clone, Default)]
pub(crate) struct Target {
    pub process: Option<String>,
    pub replica: Option<ReplicaChoice>,
    pub lease: Option<String>,
}

impl Target {
    /// Reads the name of a process, or a map of the [`TargetFields`].
    pub(super) fn read(argument: &Filled) -> Result<Self, InputError> {
        if argument.is_open() {
            return Ok(Self::default());
        }
        if let Some(name) = argument.node.as_str() {
            return Ok(Self { process: Some(name.to_owned()), ..Self::default() });
        }
        if argument.node.entries().is_err() {
            let forms = "give the name of a process, or a map such as `{replica: leader}`";
            return Err(argument.node.at.error(forms));
        }
        FORM.check_keys(&argument.node)?;
        Self::among(argument)
    }

    /// Reads the [`TargetFields`] of a map. One that only the run can tell reads as absent.
    pub(super) fn among(fields: &Filled) -> Result<Self, InputError> {
        let known = fields.known_parts().node;
        Ok(Self {
            process: TargetFields::PROCESS.parse(&known)?,
            replica: TargetFields::REPLICA.parse(&known)?,
            lease: TargetFields::LEASE.parse(&known)?,
        })
    }

    /// Returns the schema of what [`Self::read`] accepts.
    pub(super) fn schema() -> Schema {
        json_schema!({"anyOf": [schema::of::<String>(), FORM.schema()]})
    }

    pub(super) fn require(&self, how: SystemUse, step: &mut Visit) {
        step.requirements.use_system(how, step.at, self.process.as_deref());
        if matches!(self.replica, Some(ReplicaChoice::Leader | ReplicaChoice::Follower)) {
            step.requirements.uses.insert(SystemUse::Leases);
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.replica {
            Some(ReplicaChoice::Name(name)) => return f.write_str(name),
            Some(ReplicaChoice::Leader) => f.write_str("the leader of ")?,
            Some(ReplicaChoice::Follower) => f.write_str("a follower of ")?,
            Some(ReplicaChoice::Number(number)) => write!(f, "replica {number} of ")?,
            None => {}
        }
        match &self.process {
            Some(process) => write!(f, "`{process}`"),
            None => f.write_str("the system"),
        }
    }
}
