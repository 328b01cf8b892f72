//! Limits the total size of all the input of one run.
//!
//! A plan is loaded by one thread, through many readers that share nothing else, so the sums belong
//! to that thread. Nothing is counted once the plan is loaded, when the same steps are read again.

use std::cell::Cell;

use super::size::{Limit, Size};
use crate::support::error::{InputError, Position};

thread_local! {
    static SPENT: Cell<Option<Spent>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, Default)]
struct Spent {
    files: Size,
    steps: Size,
}

/// While this value lives, what its thread reads is counted.
pub(crate) struct Budget(());

impl Budget {
    pub fn open() -> Self {
        SPENT.set(Some(Spent::default()));
        Self(())
    }

    pub(super) fn spend_on_file(size: Size, at: &Position) -> Result<(), InputError> {
        let Some(mut spent) = SPENT.get() else { return Ok(()) };
        let result = spent.files.grow(size, &Limit::ALL_FILES, at);
        SPENT.set(Some(spent));
        result
    }

    pub fn spend_on_step(size: Size, at: &Position) -> Result<(), InputError> {
        let Some(mut spent) = SPENT.get() else { return Ok(()) };
        let result = spent.steps.grow(size, &Limit::ALL_STEPS, at);
        SPENT.set(Some(spent));
        result
    }

    /// Checks that steps of this size would still fit, without counting them. It lets a caller
    /// refuse them before the work of building them.
    pub fn foresee_steps(size: Size, at: &Position) -> Result<(), InputError> {
        SPENT.get().map_or(Ok(()), |mut spent| spent.steps.grow(size, &Limit::ALL_STEPS, at))
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        SPENT.set(None);
    }
}
