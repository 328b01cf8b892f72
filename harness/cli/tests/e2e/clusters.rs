//! Kept clusters that tests share, beside [`shared`](crate::support::shared).

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::support::Kept;

/// The cluster for tests that deploy a system. A cluster holds one system at a time, so one test
/// has it at a time.
pub fn exclusive() -> MutexGuard<'static, Kept> {
    static CLUSTER: LazyLock<Mutex<Kept>> = LazyLock::new(|| Mutex::new(Kept::up()));
    CLUSTER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A cluster that other providers are pointed at. Each test keeps to a namespace of its own.
pub fn host() -> &'static Kept {
    static HOST: LazyLock<Kept> = LazyLock::new(Kept::up);
    &HOST
}
