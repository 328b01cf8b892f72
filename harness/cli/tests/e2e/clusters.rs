//! Kept clusters that tests share, beside [`shared`](crate::support::shared).

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError, TryLockError};

use crate::support::Kept;

/// Takes a cluster that no other test uses meanwhile. A test that deploys a system needs one, since
/// a cluster holds one system at a time. It may still hold a system that an earlier test has kept.
pub fn exclusive() -> MutexGuard<'static, Kept> {
    static FIRST: LazyLock<Mutex<Kept>> = LazyLock::new(|| Mutex::new(Kept::up()));
    static SECOND: LazyLock<Mutex<Kept>> = LazyLock::new(|| Mutex::new(Kept::up()));
    match FIRST.try_lock() {
        Ok(cluster) => cluster,
        Err(TryLockError::Poisoned(error)) => error.into_inner(),
        Err(TryLockError::WouldBlock) => SECOND.lock().unwrap_or_else(PoisonError::into_inner),
    }
}

/// The cluster that the providers `existing` and `kind` are pointed at. Each test keeps to names of
/// its own.
pub fn host() -> &'static Kept {
    static HOST: LazyLock<Kept> = LazyLock::new(Kept::up);
    &HOST
}
