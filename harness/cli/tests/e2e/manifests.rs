//! A case and a system read a manifest in the same way.

use crate::engine::project;
use crate::support::Project;

const SAVED: &str =
    "uid: 0b5f1a3c-0000-4000-8000-000000000000, resourceVersion: '7', generation: 3,
  creationTimestamp: '2020-01-01T00:00:00Z',
  managedFields: [{manager: m, operation: Update, time: '2020-01-01T00:00:00Z'}]";

/// Each holds ConfigMaps that are named after it, with these endings.
const FORMS: [(&str, &str, &str); 8] = [
    (
        "documents.yaml",
        "ab",
        "---\n# none\n---\n{CM, metadata: {name: @a}}\n---\n---\n{CM, metadata: {name: @b}}",
    ),
    ("array.yaml", "ab", "[{CM, metadata: {name: @a}}, {CM, metadata: {name: @b}}]"),
    (
        "nested.yaml",
        "a",
        "{kind: List, items: [{kind: List, items: null}, {kind: ConfigMapList, items: [{CM, metadata: {name: @a}}]}]}",
    ),
    (
        "raw.json",
        "a",
        "{\n\t\"apiVersion\":\"v1\",\"kind\":\"ConfigMapList\",\"items\":[{\"metadata\":{\"name\":\"@a\"}}]}",
    ),
    ("repeats.yaml", "a", "{CM, metadata: {name: @a}, data: {k: first, k: last}}"),
    ("saved.yaml", "a", "{kind: List, items: [{CM, metadata: {name: @a, SAVED}}]}"),
    ("generated.yaml", "a", "{CM, metadata: {name: @a, creationTimestamp: null}}"),
    ("folder/one.yml", "a", "{CM, metadata: {name: @a}}"),
];

#[test]
fn every_form_is_installed_created_applied_and_matched() {
    let mut files = Project::new();
    let (mut paths, mut rows, mut names) = (Vec::new(), Vec::new(), Vec::new());
    for (file, endings, text) in FORMS {
        let (path, name) =
            (file.split('/').next().unwrap(), file.split(['/', '.']).next().unwrap());
        let text = text.replace("CM,", "apiVersion: v1, kind: ConfigMap,").replace("SAVED", SAVED);
        files = files.file(&format!("s/{file}"), text.replace('@', name));
        paths.push(path);
        rows.push(format!("{{name: {name}, path: {path}, count: {}}}", endings.len()));
        names.extend(endings.chars().map(|ending| format!("{name}{ending}")));
    }
    let (paths, rows, names) = (paths.join(", "), rows.join(", "), names.join(", "));
    let case = format!(
        "rows: [{rows}]
steps:
  - create: ${{{{ row.path }}}}
  - expect: ${{{{ row.path }}}}
  - apply: ${{{{ row.path }}}}
  - expect: {{apiVersion: v1, kind: ConfigMap}}
    where: object.metadata.name.startsWith(row.name)
    count: ${{{{ row.count }}}}
  - each: [{names}]
    expect: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: '${{{{ item }}}}', namespace: default}}}}"
    );
    let outcome = (files.file("s/c.case.yaml", case))
        .file("s/system.yaml", format!("name: forms\ninstall: [manifests: [{paths}]]"))
        .run(&["s", "--system", "s"]);
    assert_eq!(outcome.exits(0).never_says("remark").with_verdict("passed").len(), FORMS.len());
}

#[test]
fn no_part_of_a_check_is_dropped() {
    for (step, cause) in [
        ("absent: [{CM, data: {}}, none.yaml]", "this part of `absent` has no object"),
        (
            "expect: [{CM, data: {}}, {kind: List, items: []}]",
            "this part of `expect` has no object",
        ),
        ("create: none.yaml", "`create` has no object"),
        ("seen: [{CM, data: {}}, '${{ said.stdout }}']", "must be known before the first step"),
        ("expect: twice.yaml", "`kind` is here a second time"),
        ("create: ''", "the path is empty"),
        ("create: overlay", "has a kustomization"),
        ("create: {CM, metadata: {name: a, annotations: {b: no}}}", "`b` must be text"),
    ] {
        let cases = project(&format!("steps:\n  - {{run: 'true', as: said}}\n  - {step}"))
            .file("s/none.yaml", "{apiVersion: v1, kind: List, items: []}")
            .file("s/twice.yaml", "{apiVersion: v1, kind: Pod, kind: Node}")
            .file("s/overlay/kustomization.yaml", "resources: []");
        cases.seaworthy(&["check", "s"]).exits(2).says(cause);
    }
}
