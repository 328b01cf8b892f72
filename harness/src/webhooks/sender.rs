//! Sends a probe, and sends it again if its reply is overdue.

use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;

use super::failure_cause::FailureCause;
use super::probe::Probe;
use super::proof::HookStatus;
use crate::api::admission::AdmissionError;
use crate::api::{Api, ApiError};
use crate::support::timeouts::scaled;

/// A probe that takes longer than this is sent again, since a lost packet can hold it for 30 s.
pub(super) const OVERDUE: Duration = Duration::from_secs(1);

/// What became of a probe.
pub(super) enum Reply {
    /// The probe got through admission.
    Passed,
    Refused(ApiError),
    Overdue,
}

impl Reply {
    pub(super) fn webhook_error(&self) -> Option<AdmissionError<'_>> {
        match self {
            Self::Refused(error) => webhook_error(error),
            _ => None,
        }
    }
}

pub(super) fn webhook_error(error: &ApiError) -> Option<AdmissionError<'_>> {
    match error {
        ApiError::Refused(status) => AdmissionError::parse_probe_reply(&status.message),
        _ => None,
    }
}

/// Sends one probe repeatedly, and keeps the requests that have had no reply yet.
pub(super) struct ProbeSender<'a> {
    api: &'a Api,
    probe: &'a Probe<'a>,
    sent: FuturesUnordered<BoxFuture<'a, (Reply, Duration)>>,
    since: Instant,
}

impl<'a> ProbeSender<'a> {
    pub(super) fn new(api: &'a Api, probe: &'a Probe<'a>) -> Self {
        Self { api, probe, sent: FuturesUnordered::new(), since: Instant::now() }
    }

    /// Sends the probe once more. Returns the first reply to any of its requests, and how long that
    /// took.
    pub(super) async fn send(&mut self) -> (Reply, Duration) {
        let (api, probe, start) = (self.api, self.probe, Instant::now());
        if self.sent.is_empty() {
            self.since = start;
        }
        self.sent.push(Box::pin(async move {
            let reply = match api.send(&probe.request).await {
                Ok(_) => Reply::Passed,
                // These two errors come from storage, which a request reaches only after admission.
                Err(ApiError::Refused(status))
                    if AdmissionError::parse_probe_reply(&status.message).is_none()
                        && (status.reason == "AlreadyExists"
                            || probe.target.needs_no_pod()
                                && status.message
                                    == format!("pods {:?} not found", probe.name)) =>
                {
                    Reply::Passed
                }
                Err(error) => Reply::Refused(error),
            };
            (reply, start.elapsed())
        }));
        let Ok(Some(reply)) = tokio::time::timeout(scaled(OVERDUE), self.sent.next()).await else {
            return (Reply::Overdue, self.since.elapsed());
        };
        // Evidence rests on the order of replies, so older requests are dropped before they can
        // answer.
        self.sent.clear();
        reply
    }

    /// The status of a webhook whose probe has had no reply for `took`.
    pub(super) fn overdue(&self, took: Duration) -> HookStatus {
        let (target, seconds) = (self.probe.target, took.as_secs());
        HookStatus::Failing(
            FailureCause::Hang,
            format!("a probe of {target} has had no reply for {seconds}s"),
        )
    }
}
