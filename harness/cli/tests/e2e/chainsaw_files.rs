//! Writes Chainsaw's files.

use crate::support::{Project, sections};

/// A document of one of Chainsaw's kinds. `spec` is indented YAML, which starts on line 5.
pub fn document(kind: &str, name: &str, spec: &str) -> String {
    let spec = spec.replace("CM,", "apiVersion: v1, kind: ConfigMap,");
    format!(
        "apiVersion: chainsaw.kyverno.io/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n{spec}\n"
    )
}

/// A test of one step that tries these operations.
pub fn trying(name: &str, operations: &str) -> String {
    document("Test", name, &format!("  steps: [try: [{operations}]]"))
}

/// Writes a test into `e2e/NAME` for each entry of a YAML map. An entry is the test's `spec`, or
/// else the list of operations of its one step.
pub fn tests(table: &str) -> Project {
    sections(table).into_iter().fold(Project::new(), |project, (name, mut spec)| {
        if spec.starts_with("  - ") {
            spec = format!(
                "  steps:\n  - try:\n{}",
                spec.replace("\n  ", "\n    ").replacen("  ", "    ", 1)
            );
        }
        project.file(&format!("e2e/{name}/chainsaw-test.yaml"), document("Test", name, &spec))
    })
}
