//! The output of some steps, as a file of evidence has it.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::fault::{Fault, Origin};
use crate::support::secrets;
use crate::support::sync::locked;

#[derive(Clone, Default)]
pub(crate) struct Transcript(Arc<Mutex<String>>);

impl Transcript {
    pub fn begin(&self, Origin { at, verb, names }: &Origin) {
        let name: String = names.last().iter().map(|name| format!(" ({name})")).collect();
        self.add(&format!("--- {at}: {verb}{name}"));
    }

    pub fn add(&self, text: &str) {
        let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        locked(&self.0).extend([text, end]);
    }

    /// Adds the result of a step, or its fault.
    pub fn end(&self, result: Result<&Value, &Fault>) {
        match result {
            Err(fault) => self.add(&format!("did not pass: {}", fault.message)),
            Ok(result) => self.add_result(result),
        }
    }

    pub fn take(&self) -> String {
        std::mem::take(&mut locked(&self.0))
    }

    fn add_result(&self, result: &Value) {
        match result {
            Value::Null => {}
            Value::String(text) => self.add(text),
            Value::Array(items) => items.iter().for_each(|item| self.add_result(item)),
            _ => {
                let mut object = result.clone();
                object
                    .get_mut("metadata")
                    .and_then(|it| it.as_object_mut()?.remove("managedFields"));
                secrets::scrub_object(&mut object);
                self.add(&format!("{object:#}"));
            }
        }
    }
}
