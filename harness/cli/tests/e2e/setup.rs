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

#[test]
fn init_sets_operator_basics_up_from_a_release_and_no_sample_is_no_pass() {
    let reference = crate::support::in_checkout("fixtures/systems/web-apps");
    let read = |name| std::fs::read_to_string(reference.join(name)).unwrap();
    let release = format!("{}\n---\n{}", read("crd.yaml"), read("operator.yaml"));
    let project =
        Project::new().file("release.yaml", release.replace("replicas: 2", "replicas: 1"));
    project
        .seaworthy(&["init", "--release", "release.yaml"])
        .exits(0)
        .says("operator-basics --system e2e");
    let written = std::fs::read_to_string(project.path("e2e/system.yaml")).unwrap();
    for part in ["\nfeatures: [failover]", "replicas: 2", "kind: WebApp", "seaworthy-reference:dev"]
    {
        assert!(written.contains(part), "{written}");
    }

    // This machine has no such image, so the program takes its place.
    let binary =
        "processes: [{name: operator, binary: seaworthy, replaces: reference-web-apps/operator}]";
    let lines = written.lines().map(|line| if line.starts_with("images:") { binary } else { line });
    let text = Vec::from_iter(lines).join("\n").replace("values:", "values:\n  silence: 1s");
    let project = project.file("e2e/system.yaml", text);
    let cluster = exclusive();
    let args = ["operator-basics", "--system", "e2e", "--cluster", &cluster.name];
    project
        .run(&[&args[..], &["--filter", "operator-basics/settles"]].concat())
        .exits(0)
        .says("1 passed");

    let project = project.file("e2e/system.yaml", "name: nothing");
    project.run(&args).exits(3).says("11 skipped");
    project.reported("certify", &args[..3]).exits(3).says("incomplete");
}
