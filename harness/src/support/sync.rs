//! Takes locks without regard to poisoning.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks the mutex even if a holder has panicked, so that cleanup can still run.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
