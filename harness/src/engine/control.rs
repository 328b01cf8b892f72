//! Decides what happens to a step in a control run, where the system is left out.

use super::environment::Environment;
use super::fault::Fault;
use crate::api::ApiError;
use crate::support::error::Position;

/// Fails a step that reads or disturbs the system. There is nothing for it to wait for.
pub(super) fn needs_system(environment: &Environment) -> Result<(), Fault> {
    match environment.options.without_system {
        true => Err(Fault::failed("this step needs the system, which this run leaves out")),
        false => Ok(()),
    }
}

/// Like [`Fault::of_api`], but an unknown kind fails the case, since the missing system may be what
/// serves it. A likely typo of a known kind is still bad input.
pub(super) fn of_api(environment: &Environment, error: ApiError, at: &Position) -> Fault {
    match &error {
        ApiError::UnknownKind { hint, .. }
            if environment.options.without_system && hint.is_empty() =>
        {
            Fault::failed(error)
        }
        _ => Fault::of_api(error, at),
    }
}
