//! The verb `use` runs the steps of another file.

use serde_json::Value;

use super::{Definition, Verb};
use crate::format::fields::{Field, Form, fields};
use crate::format::reader::Reader;
use crate::format::requirements::Visit;
use crate::format::step::WrittenStep;
use crate::support::error::InputError;
use crate::yaml::{Budget, Node, Repeats, Size};

const MAX_DEPTH: usize = 16;

const USE: Field<String> = Field::new("use", "Runs the steps of this file.").names_files();

fields! {
    /// The fields of a file of steps, unless it is just the list.
    enum FileFields {
        /// Says what the steps do.
        const DESCRIPTION: Value = "description";
        /// These steps run in order.
        const STEPS: Vec<WrittenStep<'static>> = "steps", required, literal;
    }
}

/// The form of a file of steps that is a map.
pub(in crate::format) const STEPS_FILE: Form = Form::of(&[FileFields::KEYS]);

pub(crate) struct UseSteps {
    pub steps: Vec<Node>,
}

impl Definition for UseSteps {
    const VERBS: &[Verb<Self>] = &[Verb { argument: USE.key, fields: Form::of(&[]), read }];

    /// The steps inside count for themselves.
    fn is_check(&self) -> bool {
        false
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        if step.depth == MAX_DEPTH {
            return Err(step.at.error(format_args!(
                "`use` is nested past the limit of {MAX_DEPTH}; does a file use itself?"
            )));
        }
        step.requirements.walk(&self.steps, &mut step.scope, step.files, step.depth + 1)?;
        step.outer_scope.adopt(step.scope.clone());
        Ok(())
    }
}

fn read(step: &Reader) -> Result<UseSteps, InputError> {
    let path = (step.value(USE)?)
        .ok_or_else(|| step.error(USE, "this path must be known before the first step"))?;
    let documents = step.files.documents(&path, &step.node.at, Repeats::Refuse)?;
    if let Some(Node { at, .. }) = documents.get(1) {
        return Err(at.error("a second document starts here, but a file of steps holds only one"));
    }
    let file = &documents[0];
    Budget::spend_on_step(Size::of(file), &step.node.at)?;
    if let Ok(steps) = file.items() {
        return Ok(UseSteps { steps: steps.to_vec() });
    }
    STEPS_FILE.check_keys(file)?;
    FileFields::DESCRIPTION.parse(file)?;
    let steps = FileFields::STEPS.get(file);
    let steps = steps.ok_or_else(|| file.at.error("this file has no `steps`"))?;
    Ok(UseSteps { steps: steps.items()?.to_vec() })
}
