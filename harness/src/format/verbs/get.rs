//! The verb `get` reads an object or a list once.

use serde_json::json;

use super::caller::{Caller, CallerFields};
use super::{Definition, Verb};
use crate::api::Selector;
use crate::expr::Expression;
use crate::format::fields::{Conflict, Field, Form, fields, schema};
use crate::format::objects::{OpenIdentity, only_selects};
use crate::format::reader::Reader;
use crate::format::requirements::{Act, Visit};
use crate::format::step::StepFields;
use crate::support::error::InputError;

const GET: Field<Selector> =
    Field::with_schema("get", "Reads an object by its name, or else a list.", || {
        let name = json!({"name": {"minLength": 1}});
        let closed = json!({"additionalProperties": false, "properties": name});
        let parts = json!({"metadata": closed, "spec": null, "status": null});
        Selector::schema(&json!({"additionalProperties": false, "properties": parts}))
    });

fields! {
    /// The fields that may stand beside `get`.
    enum Fields {
        /// This subresource of the object is read, such as `scale` or `log`.
        const SUBRESOURCE: String = "subresource" => schema::text;
        /// A CEL test on the `object` that was named, or on the list `objects`.
        const WHERE: Expression = "where";
    }
}

const CONFLICTS: &[Conflict] = &[
    CallerFields::refused_has_no(Fields::WHERE.name(), "a rejected read has no object to test"),
    CallerFields::refused_has_no(StepFields::AS.name(), "a rejected read has no object to keep"),
];

pub(crate) struct Get {
    /// It is `None` if only the run can tell the objects.
    pub selector: Option<Selector>,
    open: OpenIdentity,
    pub subresource: Option<String>,
    pub caller: Caller,
    pub test: Option<Expression>,
    is_check: bool,
}

impl Definition for Get {
    const VERBS: &[Verb<Self>] = &[Verb {
        argument: GET.key,
        fields: Form { groups: &[CallerFields::KEYS, Fields::KEYS], conflicts: CONFLICTS },
        read,
    }];

    fn is_check(&self) -> bool {
        self.is_check
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        let (requirements, part) = (&mut *step.requirements, self.subresource.as_deref());
        self.caller.require(requirements, &step.scope);
        if let Some(selector) = &self.selector {
            requirements.access(selector, part, self.open, &step.scope, Act::Read);
            requirements.reach(selector, self.open, &step.scope, false);
        }
        Ok(())
    }
}

fn read(step: &Reader) -> Result<Get, InputError> {
    CONFLICTS.iter().try_for_each(|conflict| conflict.check(step))?;
    let (mut selector, mut open) = (None, OpenIdentity::default());
    let mut subjects = ["object", "objects"].as_slice();
    if let Some(filled) = step.filled(GET)? {
        let read = Selector::read(&filled, step.scope)?;
        read.check(&filled)?;
        only_selects(&filled, &read, "in `get`, the object")?;
        open = OpenIdentity::of(&filled);
        match &read.name {
            _ if open.metadata => {}
            Some(_) => subjects = &["object"],
            None if step.has(Fields::SUBRESOURCE) => {
                return Err(step.error(GET, "a subresource needs `metadata.name`"));
            }
            None => subjects = &["objects"],
        }
        selector = Some(read);
    }
    let caller = Caller::read(step)?;
    Ok(Get {
        selector,
        open,
        subresource: step.value(Fields::SUBRESOURCE)?,
        is_check: caller.is_check || step.has(Fields::WHERE),
        caller,
        test: step.expression(Fields::WHERE, subjects)?,
    })
}
