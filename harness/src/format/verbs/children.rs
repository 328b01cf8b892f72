//! The verb `children` looks at the objects that the system has made during the case.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Definition, Verb};
use crate::api::Object;
use crate::expr::Expression;
use crate::format::fields::{Field, Form, fields};
use crate::format::reader::Reader;
use crate::format::requirements::Visit;
use crate::support::error::InputError;

const CHILDREN: Field<Choice> = Field::new(
    "children",
    "Reads the objects that the system has created since the case began, and that still exist.",
);

/// Says which of those objects count. `{}` means all.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Choice {
    /// Objects of these kinds are left out.
    except: Vec<String>,
}

fields! {
    /// The fields that may stand beside `children`.
    enum Fields {
        /// Waits until there are exactly this many.
        const COUNT: usize = "count";
        /// Waits until this CEL test on `objects` holds.
        const WHERE: Expression = "where";
        /// Waits until one of them has all that this part of an object has.
        const INCLUDES: serde_json::Map<String, serde_json::Value> = "includes";
        /// They must be as in this earlier result, apart from their status.
        const SAME_AS: Vec<serde_json::Value> = "sameAs";
    }
}

pub(crate) struct Children {
    pub except: Vec<String>,
    pub count: Option<usize>,
    pub test: Option<Expression>,
    pub includes: Option<Object>,
    pub same_as: Option<Vec<Object>>,
    is_check: bool,
}

impl Definition for Children {
    const VERBS: &[Verb<Self>] =
        &[Verb { argument: CHILDREN.key, fields: Form::of(&[Fields::KEYS]), read }];

    fn is_check(&self) -> bool {
        self.is_check
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        step.requirements.use_proxy(step.at, None);
        // What the system makes outside a namespace cannot be told apart by case.
        step.requirements.alone = true;
        Ok(())
    }
}

fn read(step: &Reader) -> Result<Children, InputError> {
    let choice = step.filled(CHILDREN)?.map(|it| it.known_parts().node.parse_as(CHILDREN.name()));
    let choice: Choice = choice.transpose()?.unwrap_or_default();
    Ok(Children {
        except: choice.except,
        count: step.value(Fields::COUNT)?,
        test: step.expression(Fields::WHERE, &["objects"])?,
        includes: step.value(Fields::INCLUDES)?.map(|part| Object(part.into())),
        same_as: step.value(Fields::SAME_AS)?.map(|all| all.into_iter().map(Object).collect()),
        is_check: Fields::KEYS.iter().any(|key| step.has(key.name)),
    })
}
