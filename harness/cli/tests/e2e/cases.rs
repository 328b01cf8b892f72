//! Helpers for tests of single cases on the shared cluster.

use crate::support::{Outcome, Project};

/// Runs one case. `CM` stands for a ConfigMap's type, which most of them need many times.
pub fn case(yaml: &str) -> Outcome {
    project(yaml).run_shared(&["s"])
}

pub fn project(yaml: &str) -> Project {
    Project::new().file("s/c.case.yaml", yaml.replace("CM,", "apiVersion: v1, kind: ConfigMap,"))
}

impl Outcome {
    /// Each row is named after the verdict that it must get, as in `failed-typo`.
    #[track_caller]
    pub fn verdicts_as_named(&self) -> &Self {
        assert!(!self.cases().is_empty(), "\n{self}");
        for case in self.cases() {
            let row = case["id"].as_str().unwrap().rsplit('/').next().unwrap();
            let verdict = case["verdict"].as_str().unwrap();
            assert!(row.starts_with(verdict), "{row} is {verdict}\n{self}");
        }
        self
    }
}

/// A CRD with a status subresource that takes any fields, and a group that no other test has.
pub fn crd(group: &str) -> String {
    format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: things.{group}}},
      spec: {{group: {group}, scope: Namespaced, names: {{kind: Thing, plural: things}},
      versions: [{{name: v1, served: true, storage: true, subresources: {{status: {{}}}},
      schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}]}}}}"
    )
}

/// Writes a case for each entry of a YAML map from names to steps. The steps of `before` come
/// first in each.
pub fn table(before: &str, cases: &str) -> Project {
    crate::support::sections(cases).into_iter().fold(Project::new(), |project, (name, text)| {
        let text =
            format!("steps:\n{before}\n{text}").replace("CM,", "apiVersion: v1, kind: ConfigMap,");
        project.file(&format!("s/{name}.case.yaml"), text)
    })
}
