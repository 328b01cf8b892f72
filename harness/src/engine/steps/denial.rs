//! Compares the server's answer to a request with the refusal that a step expects, or does not.

use std::fmt;

use kube::core::Status;

use crate::api::ApiError;
use crate::api::admission::AdmissionError;
use crate::api::denial::{Denial, Denier};
use crate::engine::context::Context;
use crate::engine::fault::Fault;
use crate::engine::refuser::Refuser;
use crate::format::verbs::caller::{Caller, Rejection};

impl Caller {
    /// Returns the reply if the request was accepted as it should be, and `None` if it was refused
    /// as it should be. `what` describes the request.
    pub(super) fn judge<'a, T>(
        &self,
        context: &Context,
        what: &str,
        answer: &'a Result<T, ApiError>,
    ) -> Result<Option<&'a T>, Fault> {
        let error = match (answer, &self.rejected) {
            (Ok(reply), None) => return Ok(Some(reply)),
            (Ok(_), Some(rejection)) => {
                return Err(Fault::failed(format_args!(
                    "{}, but it was accepted",
                    rejection.of(what)
                )));
            }
            (Err(error), _) => error,
        };
        let ApiError::Refused(status) = error else { return Err(refusal(what, error)) };
        let has_user = self.user.is_some();
        let met = self.rejected.as_ref().filter(|rejection| rejection.is(status, has_user));
        // A refusal by the cluster's own rules says nothing of the system, unless it was named.
        if let Some(write_guard) = &context.environment.write_guard
            && met.is_none_or(|rejection| rejection.by.is_empty())
            && let Some(rule) =
                Refuser::of(&status.message).and_then(|it| write_guard.house_rule(it))
        {
            let said = &status.message;
            return Err(Fault::inconclusive(format_args!("{rule} refused `{what}`: {said}")));
        }
        let by = Denial::of(status).map(|denial| denial.by);
        match &self.rejected {
            Some(_) if met.is_some() => Ok(None),
            None if has_user && by == Some(Denier::Rbac) => Err(unexpected(what, error)),
            None => Err(refusal(what, error)),
            Some(_) if by.is_none() && is_about_cluster(error) => Err(refusal(what, error)),
            Some(rejection) => {
                let (expected, hint) = (rejection.of(what), rejection.hint(by, has_user));
                let message = format!("{expected}, but the server said: {error}{hint}");
                Err(Fault::failed(message).caused_by(error))
            }
        }
    }
}

impl Rejection {
    /// Whether `status` is the refusal that the case expects.
    fn is(&self, status: &Status, has_user: bool) -> bool {
        let Some(denial) = Denial::of(status) else { return false };
        // A slip in the case gets some refusal too, so such a one counts only if it is asked for.
        let is_meant = match denial.by {
            by if !self.by.is_empty() => by.name() == Some(&self.by),
            Denier::Rbac => has_user && self.code.is_some(),
            Denier::Decoding => self.code == Some(400),
            Denier::Storage => self.code.is_some(),
            Denier::Plugin => !self.message.is_empty(),
            Denier::Named(_)
            | Denier::Validation
            | Denier::PodSecurity
            | Denier::ResourceQuota
            | Denier::LimitRange
            | Denier::PodDisruptionBudget => true,
        };
        is_meant
            && self.code.is_none_or(|code| code == status.code)
            && match self.field.trim_start_matches('.') {
                "" => denial.text.contains(&self.message),
                field => denial.blames(field, &self.message),
            }
    }

    /// Says what is expected of the request `what`.
    fn of(&self, what: &str) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let Self { by, message, field, code } = self;
            match by.as_str() {
                "" => write!(f, "expected the server to refuse `{what}`")?,
                by => write!(f, "expected {by} to deny `{what}`")?,
            }
            code.iter().try_for_each(|code| write!(f, " as HTTP {code}"))?;
            if !field.is_empty() {
                write!(f, " for the field `{field}`")?;
            }
            if message.is_empty() { Ok(()) } else { write!(f, " with {message:?}") }
        })
    }

    /// Says why a refusal by this denier has not counted, if the reason is not plain to see.
    fn hint(&self, by: Option<Denier>, has_user: bool) -> &'static str {
        match by.filter(|_| self.by.is_empty()) {
            Some(Denier::Decoding) => {
                "\nthe server could not read the object, so no rule has judged it; to expect that, say `by: Decoding`"
            }
            Some(Denier::Rbac) if !has_user => "\nto test rights, give a `user`",
            Some(Denier::Rbac | Denier::Storage) if self.code.is_none() => {
                "\nto expect such a refusal, give its `code`"
            }
            Some(Denier::Plugin) if self.message.is_empty() => {
                "\nto expect such a refusal, give a part of its `message`"
            }
            _ => "",
        }
    }
}

/// Whether an error is about the cluster or about our rights, and so says nothing of the system.
fn is_about_cluster(error: &ApiError) -> bool {
    use AdmissionError::{Impersonation, QuotaUnknown, Rights};
    let ApiError::Refused(status) = error else { return true };
    match AdmissionError::parse(&status.message) {
        Some(cause) => matches!(cause, Rights | Impersonation | QuotaUnknown),
        None if status.code == 429 => Denial::of(status).is_none(),
        None => matches!(status.code, 401 | 500..),
    }
}

/// The fault of a request that should have been accepted.
pub(super) fn refusal(what: &str, error: &ApiError) -> Fault {
    match is_about_cluster(error) {
        true => Fault::inconclusive(format_args!("cannot {what}: {error}")),
        false => unexpected(what, error),
    }
}

fn unexpected(what: &str, error: &ApiError) -> Fault {
    let message = format!("expected the server to accept `{what}`, but it said: {error}");
    Fault::failed(message).caused_by(error)
}
