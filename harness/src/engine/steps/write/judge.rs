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
use crate::engine::refuser::Refuser;
use crate::engine::steps::denial::{is_about_cluster, refusal};
use crate::engine::steps::span;
use crate::support::backoff::Backoff;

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
                timeout_at(deadline.max(Instant::now() + LEAST_TIME), self.send(existing)).await;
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
        let (write, what) = (self.write, self.what());
        if let (Err(ApiError::Refused(status)), Some(write_guard)) =
            (answer, &self.context.environment.write_guard)
            && !write.rejected.as_ref().is_some_and(|rejection| rejection.is(status))
            && let Some(rule) =
                Refuser::of(&status.message).and_then(|it| write_guard.house_rule(it))
        {
            let said = &status.message;
            return Err(Fault::inconclusive(format_args!("{rule} refused `{what}`: {said}")));
        }
        let accepted = match (answer, &write.rejected) {
            (Ok(accepted), None) => accepted,
            (Err(error), None) => return Err(refusal(&what, error)),
            (Err(ApiError::Refused(status)), Some(rejection)) if rejection.is(status) => {
                return Ok(());
            }
            (Err(error), Some(_)) if is_about_cluster(error) && error.code() != Some(403) => {
                return Err(refusal(&what, error));
            }
            (answer, Some(rejection)) => {
                let instead = answer.as_ref().map_or_else(
                    |error| format!("the server said: {error}"),
                    |_| "it was accepted".to_owned(),
                );
                let words = Some(&rejection.message)
                    .filter(|it| !it.is_empty())
                    .map(|it| format!(" with {it:?}"))
                    .unwrap_or_default();
                let fault = Fault::failed(format_args!(
                    "expected {} to deny `{what}`{words}, but {instead}",
                    rejection.by
                ));
                return Err(match answer {
                    Err(error) => fault.caused_by(error),
                    Ok(_) => fault,
                });
            }
        };
        self.judge_accepted(accepted, existing, frame)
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
        let scope =
            frame.scope.with("object", &accepted.object.0).with("sent", &self.body(existing));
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
