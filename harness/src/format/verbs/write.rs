//! The verbs `apply`, `create`, `patch`, `replace` and `delete` write objects.

use kube::api::PropagationPolicy;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::caller::{Caller, CallerFields};
use super::{Definition, Verb};
use crate::api::{Object, Selector};
use crate::expr::Expression;
use crate::expr::template::Filled;
use crate::format::fields::{Conflict, Field, Form, fields, schema};
use crate::format::objects::{Objects, OpenIdentity, Purpose, learn_secrets, only_selects};
use crate::format::pattern::Pattern;
use crate::format::reader::Reader;
use crate::format::requirements::{Act, Visit};
use crate::format::step::StepFields;
use crate::format::system::operations_schema;
use crate::support::error::{InputError, Position};
use crate::yaml::Node;

fields! {
    /// The fields that may stand beside a write.
    enum Fields {
        /// The server must also warn with this text.
        const WARNING: String = "warning";
        /// A CEL test on the reply, `object`, and on what was `sent`.
        const WHERE: Expression = "where";
        /// The server judges the write and stores nothing.
        const DRY_RUN: bool = "dryRun";
        /// Repeats a dry run until its reply meets this CEL test, or until it is `rejected`.
        const UNTIL: Expression = "until";
        /// Ends an `until` as failed once this CEL test holds of the denial's `message`.
        const UNLESS: Expression = "unless";
        /// Says how `delete` treats the objects that depend on this one.
        const PROPAGATION: Propagation = "propagation";
        /// The write goes to this subresource of the object, such as `scale` or `eviction`.
        const SUBRESOURCE: String = "subresource" => schema::text;
        /// Makes `patch` a JSON patch with these operations. The object then only selects.
        const JSON: Vec<json_patch::PatchOperation> = "json" => operations_schema;
    }
}

/// The value of `until` that waits for the denial in `rejected`, and is no CEL test.
const UNTIL_REJECTED: &str = "rejected";

const CONFLICTS: &[Conflict] = &[
    Conflict {
        field: Fields::UNTIL.name(),
        when: &[],
        unless: &[Fields::DRY_RUN.is_true()],
        message: "`until` repeats the write, so it needs `dryRun: true`",
    },
    Conflict {
        field: Fields::UNTIL.name(),
        when: &[Fields::WHERE.is_present()],
        unless: &[],
        message: "`until` takes the place of `where`; join them with `&&`",
    },
    Conflict {
        field: Fields::UNTIL.name(),
        when: &[Fields::UNTIL.is(UNTIL_REJECTED)],
        unless: &[CallerFields::REJECTED.is_present()],
        message: "`until: rejected` needs `rejected: {by, message}`",
    },
    Conflict {
        field: Fields::UNLESS.name(),
        when: &[],
        unless: &[Fields::UNTIL.is_present()],
        message: "`unless` ends an `until`, and there is none",
    },
    Conflict {
        unless: &[Fields::UNTIL.is(UNTIL_REJECTED)],
        ..CallerFields::refused_has_no(
            Fields::UNTIL.name(),
            "a rejected write has no object to test",
        )
    },
    CallerFields::refused_has_no(Fields::WHERE.name(), "a rejected write has no object to test"),
    CallerFields::refused_has_no(
        Fields::WARNING.name(),
        "`warning` is for a write that is accepted",
    ),
    CallerFields::refused_has_no(StepFields::AS.name(), "a rejected write has no object to keep"),
    Conflict {
        field: Fields::PROPAGATION.name(),
        when: &[],
        unless: &[WriteVerb::Delete.field().is_present()],
        message: "`propagation` is for `delete`",
    },
    Conflict {
        field: Fields::JSON.name(),
        when: &[],
        unless: &[WriteVerb::Patch.field().is_present()],
        message: "`json` is for `patch`",
    },
    Conflict {
        field: Fields::SUBRESOURCE.name(),
        when: &[WriteVerb::Delete.field().is_present()],
        unless: &[],
        message: "a subresource cannot be deleted; to evict a pod, `create` its `eviction`",
    },
];

const FORM: Form = Form { groups: &[CallerFields::KEYS, Fields::KEYS], conflicts: CONFLICTS };

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WriteVerb {
    Apply,
    Create,
    Patch,
    Replace,
    Delete,
}

impl WriteVerb {
    /// Returns the verb as a case spells it.
    pub fn name(self) -> &'static str {
        self.field().name()
    }

    const fn field(self) -> Field<Objects> {
        let (name, description, schema): (_, _, fn() -> Schema) = match self {
            Self::Apply => ("apply", "Makes a forced server-side apply.", || Self::Apply.schema()),
            Self::Create => ("create", "Creates the objects.", || Self::Create.schema()),
            Self::Patch => {
                ("patch", "Makes a merge patch, by name or by labels.", || Self::Patch.schema())
            }
            Self::Replace => {
                ("replace", "Replaces the stored objects whole.", || Self::Replace.schema())
            }
            Self::Delete => ("delete", "Deletes by name or by labels, without waiting.", || {
                Self::Delete.schema()
            }),
        };
        Field::with_schema(name, description, schema).names_files()
    }

    /// Describes the objects that [`Written::read`] accepts for this verb.
    pub(super) fn schema(self) -> Schema {
        let texts = json!({"additionalProperties": {"type": ["string", "null"]}});
        let metadata = json!({"namespace": {"not": {"const": "*"}}, "annotations": texts});
        let mut stricter = json!({"properties": {"metadata": {"properties": metadata}}});
        let name = json!({"required": ["name"], "properties": {"name": {"type": "string", "minLength": 1}}});
        let labels = json!({"type": "object", "not": {"additionalProperties": {"type": "null"}}});
        let labels = json!({"required": ["labels"], "properties": {"labels": labels}});
        let identities = match self {
            Self::Create => None,
            Self::Apply | Self::Replace => Some(json!([name])),
            Self::Patch | Self::Delete => Some(json!([name, labels])),
        };
        if let Some(identities) = identities {
            stricter["required"] = json!(["apiVersion", "kind", "metadata"]);
            stricter["properties"]["metadata"]["type"] = "object".into();
            stricter["properties"]["metadata"]["anyOf"] = identities;
        }
        Objects::schema(Selector::schema(&stricter))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Write {
    pub verb: WriteVerb,
    pub objects: Vec<Written>,
    /// Whether it also has objects that only the run can tell.
    has_open_objects: bool,
    /// Whether it expects more of the server than that it accepts the write.
    is_check: bool,
    pub caller: Caller,
    pub subresource: Option<String>,
    /// The operations of a JSON patch.
    pub operations: Option<Value>,
    pub warning: Option<String>,
    /// The test of `where`, or that of `until`.
    pub test: Option<Expression>,
    pub dry_run: bool,
    /// Whether the dry run is repeated until it passes.
    pub repeats: bool,
    /// A test on the server's refusal. The dry run is not repeated once this holds.
    pub unless: Option<Expression>,
    pub propagation: PropagationPolicy,
}

/// One object of a write, as the case gives it.
#[derive(Debug, Clone)]
pub(crate) struct Written {
    pub at: Position,
    pub selector: Selector,
    pub(super) open: OpenIdentity,
    pub object: Object,
    /// The object as a pattern, if it is to be deleted and says more than its name or its labels.
    pub pattern: Option<Pattern>,
}

#[derive(Deserialize, JsonSchema)]
enum Propagation {
    Background,
    Foreground,
    Orphan,
}

impl Definition for Write {
    const VERBS: &[Verb<Self>] = &[
        verb(WriteVerb::Apply, |step| Self::read(WriteVerb::Apply, step)),
        verb(WriteVerb::Create, |step| Self::read(WriteVerb::Create, step)),
        verb(WriteVerb::Patch, |step| Self::read(WriteVerb::Patch, step)),
        verb(WriteVerb::Replace, |step| Self::read(WriteVerb::Replace, step)),
        verb(WriteVerb::Delete, |step| Self::read(WriteVerb::Delete, step)),
    ];

    fn is_check(&self) -> bool {
        self.is_check
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        let (requirements, stores) = (&mut *step.requirements, !self.dry_run);
        self.caller.require(requirements, &step.scope);
        requirements.writes_anywhere |= stores && self.has_open_objects;
        for Written { selector, open, object, .. } in &self.objects {
            requirements.writes_anywhere |= stores && open.kind;
            let status = &object.0["status"];
            let status = !status.is_null() && *status != json!({});
            let act = Act::Write { verb: self.verb, dry_run: self.dry_run, status };
            requirements.access(selector, self.subresource.as_deref(), *open, &step.scope, act);
            // A create with no name gets one that is unique, unless a template gives it one.
            if selector.name.is_some() || open.metadata || !self.makes_objects() {
                requirements.reach(selector, *open, &step.scope, stores);
            }
        }
        Ok(())
    }
}

const fn verb(verb: WriteVerb, read: fn(&Reader) -> Result<Write, InputError>) -> Verb<Write> {
    Verb { argument: verb.field().key, fields: FORM, read }
}

impl Write {
    /// Whether it may make objects, and so needs none to be there.
    pub fn makes_objects(&self) -> bool {
        matches!(self.verb, WriteVerb::Apply | WriteVerb::Create) && self.subresource.is_none()
    }

    /// Returns the same write of only one object.
    pub fn only(&self, written: &Written) -> Self {
        Self { objects: vec![written.clone()], ..self.clone() }
    }

    fn read(verb: WriteVerb, step: &Reader) -> Result<Self, InputError> {
        Self::read_from(verb.field(), verb, step)
    }

    /// Reads a write whose objects are in `field`.
    pub(super) fn read_from(
        field: Field<Objects>,
        verb: WriteVerb,
        step: &Reader,
    ) -> Result<Self, InputError> {
        let until = Fields::UNTIL.get(step.node);
        let test = if until.is_some() { Fields::UNTIL } else { Fields::WHERE };
        let objects = Objects::read(field, Purpose::Write, step)?;
        let caller = Caller::read(step)?;
        let write = Self {
            verb,
            objects: (objects.known.iter())
                .map(|object| Written::read(verb, object, step))
                .collect::<Result<_, _>>()?,
            has_open_objects: objects.has_open,
            is_check: caller.is_check || step.has(Fields::WARNING) || step.has(test),
            caller,
            subresource: step.value(Fields::SUBRESOURCE)?,
            operations: operations(step)?,
            warning: step.value(Fields::WARNING)?,
            test: match until.and_then(Node::as_str) == Some(UNTIL_REJECTED) {
                true => None,
                false => step.expression(test, &["object", "sent"])?,
            },
            dry_run: step.flag(Fields::DRY_RUN)?,
            repeats: until.is_some(),
            unless: step.expression(Fields::UNLESS, &["message"])?,
            propagation: match step.value(Fields::PROPAGATION)? {
                None | Some(Propagation::Background) => PropagationPolicy::Background,
                Some(Propagation::Foreground) => PropagationPolicy::Foreground,
                Some(Propagation::Orphan) => PropagationPolicy::Orphan,
            },
        };
        CONFLICTS.iter().try_for_each(|conflict| conflict.check(step))?;
        Ok(write)
    }
}

fn operations(step: &Reader) -> Result<Option<Value>, InputError> {
    let Some(filled) = step.filled(Fields::JSON)?.filter(|it| !it.has_open_parts()) else {
        return Ok(None);
    };
    if step.value(Fields::JSON)?.is_some_and(|operations| operations.is_empty()) {
        return Err(step.error(Fields::JSON, "`json` has no operation"));
    }
    Ok(Some(filled.node.to_json()))
}

impl Written {
    fn read(verb: WriteVerb, filled: &Filled, step: &Reader) -> Result<Self, InputError> {
        let (selector, open) = (Selector::read(filled, step.scope)?, OpenIdentity::of(filled));
        let (object, at) = (Object(filled.node.to_json()), filled.node.at.clone());
        learn_secrets(filled, &object.0);
        if object.namespace() == Some("*") {
            return Err(at.error("a write goes to one namespace"));
        }
        // A map that only the run can tell may hold what is missing.
        let has_open_map = open.metadata || open.labels;
        let is_named = has_open_map || selector.name.as_ref().is_some_and(|it| !it.is_empty());
        let selects = matches!(verb, WriteVerb::Patch | WriteVerb::Delete)
            || (verb == WriteVerb::Create && step.has(Fields::SUBRESOURCE));
        if step.has(Fields::JSON) && verb == WriteVerb::Patch {
            only_selects(filled, &selector, "beside `json`, the object")?;
        }
        match verb {
            WriteVerb::Replace if !is_named => {
                return Err(at.error("`replace` needs `metadata.name`"));
            }
            WriteVerb::Apply if !is_named => {
                return Err(
                    at.error("`apply` needs `metadata.name`; `create` takes `generateName`")
                );
            }
            _ if selects && !is_named && selector.labels.is_empty() => {
                return Err(at.error("this needs a name or non-empty labels"));
            }
            _ if selects && !is_named => selector.check(filled)?,
            _ => {}
        }
        let pattern = (verb == WriteVerb::Delete && !has_open_map && !open.kind)
            .then(|| Pattern::read(filled, None, step.scope))
            .transpose()?
            .filter(|it| it.has_body() || (is_named && !selector.labels.is_empty()));
        Ok(Self { at, selector, open, object, pattern })
    }
}
