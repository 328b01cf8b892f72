//! What all verbs that send a request have in common: who sends it, and whether it must be refused.

use std::fmt;
use std::ops::RangeInclusive;

use schemars::{JsonSchema, json_schema};
use serde::Deserialize;

use crate::api::User;
use crate::api::denial::Denier;
use crate::expr::Scope;
use crate::format::fields::{Conflict, Field, fields, schema};
use crate::format::reader::Reader;
use crate::format::requirements::{Identity, Requirements};
use crate::support::error::{InputError, suggest};

const CODES: RangeInclusive<u16> = 400..=599;

fields! {
    /// The fields that may stand beside any verb that sends a request.
    pub(super) enum CallerFields {
        /// The step passes only if the request is refused, and in this way.
        const REJECTED: Rejection = "rejected"
            => || json_schema!({"anyOf": [{"const": true}, schema::of::<Rejection>()]});
        /// The request is made in this user's name.
        const USER: UserFields = "user"
            => || json_schema!({"anyOf": [schema::text(), schema::of::<UserFields>()]});
    }
}

impl CallerFields {
    /// Returns the conflict of a field that makes sense only if the request is accepted.
    pub const fn refused_has_no(field: &'static str, message: &'static str) -> Conflict {
        Conflict { field, when: const { &[Self::REJECTED.is_present()] }, unless: &[], message }
    }
}

/// Says how a request must be refused.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "`true`, or a map such as `{message: TEXT}`")]
pub(crate) struct Rejection {
    /// The name of a webhook or a ValidatingAdmissionPolicy, or `Validation`, `PodSecurity`,
    /// `ResourceQuota`, `LimitRange`, `PodDisruptionBudget`, `RBAC` or `Decoding`.
    pub by: String,
    /// A part of the refusal's text.
    pub message: String,
    /// The path of the field at fault, such as `spec.ports[0].name`.
    pub field: String,
    /// The HTTP status of the refusal.
    #[schemars(range(min = *CODES.start(), max = *CODES.end()))]
    pub code: Option<u16>,
}

/// The long form of `user`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UserFields {
    /// The name of the user, or `system:serviceaccount:NAMESPACE:NAME`.
    #[schemars(pattern(r"\S"))]
    name: String,
    /// The groups that the user is in.
    #[serde(default)]
    #[schemars(inner(pattern(r"\S")))]
    groups: Vec<String>,
}

/// Says who sends a request, and how it must be refused.
#[derive(Debug, Clone, Default)]
pub(crate) struct Caller {
    pub user: Option<User>,
    pub rejected: Option<Rejection>,
    /// Whether the step has either field, even if only the run can tell its value.
    pub(super) is_check: bool,
    impersonates: bool,
}

impl Caller {
    pub(super) fn read(step: &Reader) -> Result<Self, InputError> {
        let impersonates = step.has(CallerFields::USER);
        let caller = Self {
            user: user(step)?,
            rejected: rejection(step)?,
            is_check: impersonates || step.has(CallerFields::REJECTED),
            impersonates,
        };
        let by = caller.rejected.as_ref().map(|rejection| rejection.by.as_str());
        if by == Denier::Rbac.name() && !impersonates {
            let message = "`by: RBAC` needs a `user`, whose rights are tested";
            return Err(step.error(CallerFields::REJECTED, message));
        }
        Ok(caller)
    }

    pub(super) fn require(&self, requirements: &mut Requirements, scope: &Scope) {
        let named = self.rejected.iter().map(|it| it.by.clone()).filter(|by| !by.is_empty());
        requirements.deniers.extend(named);
        if self.impersonates {
            requirements.identities.extend(Identity::all_of(self.user.as_ref(), scope));
        }
    }

    /// Adds the user to the description of a request.
    pub fn describe(&self, request: impl fmt::Display) -> String {
        match &self.user {
            Some(user) => format!("{request} as {user}"),
            None => request.to_string(),
        }
    }
}

fn user(step: &Reader) -> Result<Option<User>, InputError> {
    const FIELD: Field<UserFields> = CallerFields::USER;
    let Some(filled) = step.filled(FIELD)?.filter(|it| !it.has_open_parts()) else {
        return Ok(None);
    };
    let UserFields { name, groups } = match filled.node.as_str() {
        Some(name) => UserFields { name: name.to_owned(), groups: Vec::new() },
        None => filled.node.parse_as(FIELD.name())?,
    };
    // The server ignores an empty name, so the request would have the run's own rights.
    let is_unfit = |text: &String| text.trim().is_empty() || text.contains(char::is_control);
    if groups.iter().chain([&name]).any(is_unfit) {
        return Err(step.error(FIELD, "a user or a group needs a name of one line"));
    }
    let user = User { name, groups };
    let is_whole = |(namespace, name): (&str, &str)| {
        [namespace, name].iter().all(|part| !part.is_empty() && !part.contains([':', '/']))
    };
    if user.name.starts_with("system:serviceaccount")
        && !user.service_account().is_some_and(is_whole)
    {
        return Err(step.error(FIELD, "a ServiceAccount is `system:serviceaccount:NAMESPACE:NAME`"));
    }
    Ok(Some(user))
}

fn rejection(step: &Reader) -> Result<Option<Rejection>, InputError> {
    const FIELD: Field<Rejection> = CallerFields::REJECTED;
    let Some(filled) = step.filled(FIELD)? else { return Ok(None) };
    let rejection: Rejection = match filled.node.to_json().as_bool() {
        Some(true) => Rejection::default(),
        Some(false) => return Err(step.error(FIELD, "leave `rejected` out, or use `if`")),
        None => filled.known_parts().node.parse_as(FIELD.name())?,
    };
    if rejection.code.is_some_and(|code| !CODES.contains(&code)) {
        return Err(step.error(FIELD, "`code` is an HTTP error, from 400 to 599"));
    }
    let (by, names) =
        (rejection.by.as_str(), Denier::BUILT_IN.into_iter().filter_map(Denier::name));
    if by.starts_with(char::is_uppercase) && !by.contains('.') && !names.clone().any(|it| it == by)
    {
        let hint = suggest(by, names);
        return Err(step.error(FIELD, format_args!("nothing named `{by}` can refuse{hint}")));
    }
    Ok(Some(rejection))
}
