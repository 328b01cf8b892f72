//! What makes a system the one that it is, wherever its files are checked out.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Sources;
use super::walk::name_of;
use crate::format::system::SystemSpec;
use crate::support::error::Position;

/// What lies in these directories belongs to the machine and is left out, since shards may run on
/// different machines.
const MACHINES_OWN: [&str; 9] =
    ["/bin", "/sbin", "/lib", "/usr/bin", "/usr/sbin", "/usr/lib", "/etc", "/proc", "/sys"];

impl Sources {
    /// Finds the sources of a system. It reads the serialized form, so that no field can be
    /// forgotten here.
    pub fn of_system(system: &SystemSpec) -> Self {
        let mut sources = Self { dir: system.dir().to_owned(), ..Self::default() };
        let Ok(Value::Object(fields)) = serde_json::to_value(system) else { return sources };
        for (field, mut value) in fields.into_iter().filter(|(field, _)| field != "file") {
            sources.take_in(&mut value, &field);
            let sum = hex::encode(Sha256::digest(value.to_string()));
            sources.fields.insert(format!("system.yaml#{field}"), sum);
        }
        sources
    }

    /// The sum of each field of the `system.yaml`.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.fields.values().map(String::as_str)
    }

    /// Whether a file that is named by an absolute path counts. Only a system's does.
    pub(super) fn counts_program(&self, path: &Path) -> bool {
        !self.fields.is_empty() && !MACHINES_OWN.iter().any(|dir| path.starts_with(dir))
    }

    /// Notes the files that a field names, and removes from it whatever depends on where they are
    /// checked out.
    fn take_in(&mut self, value: &mut Value, field: &str) {
        match value {
            Value::Object(_)
                if Position::deserialize(&*value).is_ok_and(|at| at.file.is_file()) =>
            {
                *value = Value::Null;
            }
            Value::Object(fields) => {
                for (key, value) in fields {
                    let is_label = ["name", "container", "replaces"].contains(&key.as_str());
                    self.take_in(value, if is_label { "name" } else { field });
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.take_in(item, field)),
            Value::String(text) => {
                let path = Path::new(text.as_str());
                let is_below = path.starts_with(&self.dir);
                let is_path = path.is_absolute() && (path.is_file() || is_below);
                match field {
                    "install" if is_path => drop(self.read.insert(path.to_owned())),
                    "processes" | "images" | "webhooks" => self.words.push(text.clone()),
                    _ => {}
                }
                *text = match is_path {
                    true => name_of(path, &self.dir),
                    false => text.replace(&*self.dir.to_string_lossy(), "."),
                };
            }
            _ => {}
        }
    }
}
