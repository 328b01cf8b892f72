//! Pauses for polling and retrying, where there is no event to wait for.

use std::time::Duration;

use backoff::backoff::Backoff as _;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};

/// Growing pauses between tries. The caller owns the deadline.
pub(crate) struct Backoff(ExponentialBackoff);

impl Backoff {
    /// Pauses that start at 5 ms and grow to about `longest`.
    pub fn up_to(longest: Duration) -> Self {
        Self(
            ExponentialBackoffBuilder::new()
                .with_initial_interval(Duration::from_millis(5).min(longest))
                .with_randomization_factor(0.2)
                .with_max_interval(longest)
                .with_max_elapsed_time(None)
                .build(),
        )
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.0.next_backoff().unwrap_or(self.0.max_interval)).await;
    }

    pub fn reset(&mut self) {
        self.0.reset();
    }
}
