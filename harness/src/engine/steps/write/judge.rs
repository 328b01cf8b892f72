//! Compares the server's answer to a write with what the step expects, and repeats a dry run.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::ObjectWrite;
use super::send::Accepted;
use crate::api::{ApiError, Object};
use crate::engine::context::Frame;
use crate::engine::fault::{Blame, Fault};
use crate::engine::judge::untrue;
use crate::engine::steps::span;
use crate::support::backoff::Backoff;
use crate::support::timeouts::scaled;

/// The least time that the server gets to answer one write, however short the step's timeout is.
const LEAST_TIME: Duration = Duration::from_secs(15);

/// Says why a write did not pass.
pub(super) enum Refusal {
    /// The object that was found has been deleted since.
    Gone(Fault),
    Other(Fault),
}

impl ObjectWrite<'_> {
    /// Sends the write, and with `until` sends it again until it passes or its time is up.
    pub(super) async fn until_judged(
        &self,
        existing: Option<&Object>,
        frame: &mut Frame,
        deadline: Instant,
    ) -> Result<Value, Refusal> {
        let mut backoff = Backoff::up_to(Duration::from_millis(100));
        loop {
            let permit = self.context.environment.writes.acquire().await;
            let answer =
                timeout_at(deadline.max(Instant::now() + scaled(LEAST_TIME)), self.send(existing))
                    .await;
            drop(permit);
            let answer = answer.unwrap_or_else(|elapsed| Err(ApiError::unreachable(elapsed)));
            let mut fault = match self.judge(&answer, existing, frame) {
                Ok(()) => {
                    return self
                        .note(answer.ok(), existing, frame, deadline)
                        .await
                        .map_err(Refusal::Other);
                }
                Err(fault) => fault,
            };
            let message = match &answer {
                Err(error) if error.code() == Some(404) && existing.is_some() => {
                    return Err(Refusal::Gone(fault));
                }
                Err(ApiError::Refused(status)) => status.message.as_str(),
                _ => "",
            };
            let given_up = self
                .write
                .unless
                .as_ref()
                .map(|unless| unless.test(&frame.scope.with("message", &message.into())));
            match given_up {
                Some(Err(cause)) => {
                    return Err(Refusal::Other(self.written.at.error(cause).into()));
                }
                _ if !self.write.repeats
                    || fault.blame != Blame::System
                    || given_up == Some(Ok(true)) => {}
                _ if Instant::now() >= deadline => {
                    fault.message = format!("after {}: {}", span(frame.timeout), fault.message)
                }
                _ => {
                    backoff.pause().await;
                    continue;
                }
            }
            return Err(Refusal::Other(fault));
        }
    }

    fn judge(
        &self,
        answer: &Result<Accepted, ApiError>,
        existing: Option<&Object>,
        frame: &Frame,
    ) -> Result<(), Fault> {
        match self.write.caller.judge(self.context, &self.what(), answer)? {
            Some(accepted) => self.judge_accepted(accepted, existing, frame),
            None => Ok(()),
        }
    }

    /// Checks the `warning` and the test of a write that the server has accepted, as it should.
    fn judge_accepted(
        &self,
        accepted: &Accepted,
        existing: Option<&Object>,
        frame: &Frame,
    ) -> Result<(), Fault> {
        let (write, what) = (self.write, self.what());
        crate::support::secrets::learn(&accepted.object.0);
        if let Some(warning) = write
            .warning
            .as_ref()
            .filter(|wanted| !accepted.warnings.iter().any(|given| given.contains(*wanted)))
        {
            return Err(Fault::failed(format_args!(
                "expected the warning {warning:?} for `{what}`, but the warnings were {:?}",
                accepted.warnings
            )));
        }
        let Some(test) = &write.test else { return Ok(()) };
        let sent = write.operations.clone().unwrap_or_else(|| self.body(existing));
        let scope = frame.scope.with("object", &accepted.object.0).with("sent", &sent);
        match test.test(&scope) {
            Ok(true) => Ok(()),
            Ok(false) => {
                Err(Fault::failed(format_args!("the reply to `{what}` is not as expected"))
                    .with(vec![untrue(&accepted.object, test, &scope)]))
            }
            Err(cause) => Err(Fault::failed(format_args!(
                "the reply to `{what}` is not as expected: {cause}"
            ))),
        }
    }
}
