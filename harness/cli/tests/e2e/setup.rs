//! What `init` writes can be run, and what `schema` prints describes a real report.

use serde_json::Value;

use crate::clusters::exclusive;
use crate::support::Project;

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.init.test}
spec:
  group: init.test
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [size, mode]
              properties:
                size: {type: integer, minimum: 3}
                mode: {type: string, enum: ['on', '${{ off }}']}
";

#[test]
fn what_init_writes_passes_with_and_without_crds() {
    let project = Project::new().file("my crds/gadget.yaml", CRD);
    project.seaworthy(&["init"]).exits(0).says("seaworthy run e2e");
    project.seaworthy(&["init", "tests/gadgets", "--crds", "my crds"]).exits(0);
    let outcome = project.run(&["e2e", "tests/gadgets", "--cluster", &exclusive().name]);
    let passed = ["e2e/example/one", "e2e/example/three", "gadgets/gadgets.init.test"];
    assert_eq!(outcome.exits(0).with_verdict("passed"), passed);
}

#[test]
fn the_schema_of_reports_has_the_fields_of_a_real_one() {
    let project = Project::new().file("a.case.yaml", "steps: [run: 'false']");
    let report = project.run_shared(&["a.case.yaml"]).report;
    let schema: Value =
        serde_json::from_str(&project.seaworthy(&["schema", "report"]).exits(0).stdout).unwrap();
    for (part, pointer) in [
        (&report, ""),
        (&report["cases"][0], "/definitions/CaseReport"),
        (&report["cases"][0]["finding"], "/definitions/Finding"),
    ] {
        let described = &schema.pointer(pointer).unwrap()["properties"];
        for field in part.as_object().unwrap().keys() {
            assert!(described.get(field).is_some(), "{pointer} lacks {field}");
        }
    }
}
