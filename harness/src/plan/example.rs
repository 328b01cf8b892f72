//! Plans for unit tests, loaded from files as a user's are.

use super::{Plan, Selection};
use crate::format::row::Row;

/// A step that checks something in the row's own namespace.
pub(crate) const CHECK: &str = "{expect: {apiVersion: v1, kind: ConfigMap}}";

/// The suite `s` in a temporary directory, and its plan.
pub(crate) struct Example {
    pub selection: Selection,
    pub plan: Plan,
    _dir: tempfile::TempDir,
}

impl Example {
    /// `files` has the name and the text of each.
    pub fn of(files: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let suite = dir.path().join("s");
        std::fs::create_dir(&suite).unwrap();
        for (name, text) in files {
            std::fs::write(suite.join(name), text).unwrap();
        }
        let selection = Selection::of(suite.to_str().unwrap());
        Self { plan: Plan::load(&selection).unwrap(), selection, _dir: dir }
    }

    /// One case, `s/c`, with rows of these names.
    pub fn of_rows(names: &[&str]) -> Self {
        let rows: Vec<_> = names.iter().map(|name| format!("{{name: {name}}}")).collect();
        Self::of(&[("c.case.yaml", &format!("rows: [{}]\nsteps: [{CHECK}]", rows.join(", ")))])
    }

    /// The first row.
    pub fn row(&self) -> &Row {
        self.plan.cases().next().unwrap()
    }
}
