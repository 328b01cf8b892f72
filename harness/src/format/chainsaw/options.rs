//! The settings that pass from the configuration to a test, a step and an operation. Each of those
//! may override them.

use std::time::Duration;

use serde::Deserialize;

use crate::expr::chainsaw::Compiler;
use crate::format::foreign::Fields;
use crate::support::error::InputError;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Options {
    pub timeouts: Timeouts,
    /// Whether expressions in objects are evaluated.
    pub template: bool,
    pub compiler: Compiler,
    pub skip_delete: bool,
    pub propagation: Propagation,
    /// The termination grace period that is put into each pod and workload.
    pub grace: Duration,
    pub delay_before_cleanup: Duration,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timeouts {
    pub apply: Duration,
    pub assert: Duration,
    pub cleanup: Duration,
    pub delete: Duration,
    pub error: Duration,
    pub exec: Duration,
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub(crate) enum Propagation {
    Orphan,
    Background,
    Foreground,
}

impl Default for Options {
    fn default() -> Self {
        let [apply, assert, cleanup, delete, error, exec] =
            [5, 30, 30, 15, 30, 5].map(Duration::from_secs);
        Self {
            timeouts: Timeouts { apply, assert, cleanup, delete, error, exec },
            template: true,
            compiler: Compiler::Jp,
            skip_delete: false,
            propagation: Propagation::Background,
            grace: Duration::ZERO,
            delay_before_cleanup: Duration::ZERO,
        }
    }
}

impl Options {
    /// Returns these options with those that `fields` has in their place.
    pub(super) fn with(self, fields: Fields) -> Result<Self, InputError> {
        Ok(Self {
            timeouts: match fields.get("timeouts") {
                Some(node) => (self.timeouts)
                    .with(Fields::only(node, &["apply assert cleanup delete error exec"])?)?,
                None => self.timeouts,
            },
            template: fields.value::<Option<_>>("template")?.unwrap_or(self.template),
            compiler: fields.value::<Option<_>>("compiler")?.unwrap_or(self.compiler),
            skip_delete: fields.value::<Option<_>>("skipDelete")?.unwrap_or(self.skip_delete),
            propagation: (fields.value::<Option<_>>("deletionPropagationPolicy")?)
                .unwrap_or(self.propagation),
            grace: fields.duration("forceTerminationGracePeriod")?.unwrap_or(self.grace),
            delay_before_cleanup: (fields.duration("delayBeforeCleanup")?)
                .unwrap_or(self.delay_before_cleanup),
        })
    }
}

impl Timeouts {
    fn with(self, fields: Fields) -> Result<Self, InputError> {
        let or = |key, inherited| Ok::<_, InputError>(fields.duration(key)?.unwrap_or(inherited));
        Ok(Self {
            apply: or("apply", self.apply)?,
            assert: or("assert", self.assert)?,
            cleanup: or("cleanup", self.cleanup)?,
            delete: or("delete", self.delete)?,
            error: or("error", self.error)?,
            exec: or("exec", self.exec)?,
        })
    }
}
