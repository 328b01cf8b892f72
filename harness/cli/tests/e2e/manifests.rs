//! A case and a system read a manifest in the same way, which is how kubectl reads it.

use crate::cases::{crd, project};
use crate::clusters::exclusive;
use crate::support::Project;

const SAVED: &str =
    "uid: 0b5f1a3c-0000-4000-8000-000000000000, resourceVersion: '7', generation: 3,
  creationTimestamp: '2020-01-01T00:00:00Z',
  managedFields: [{manager: m, operation: Update, time: '2020-01-01T00:00:00Z'}]";

/// A file's name, the endings of its ConfigMaps' names, and its text. `@` stands for the file's
/// stem.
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
        .run(&["s", "--system", "s", "--cluster", &exclusive().name]);
    assert_eq!(outcome.exits(0).never_says("remark").with_verdict("passed").len(), FORMS.len());
}

#[test]
fn a_manifest_means_what_it_means_to_kubectl() {
    let manifest = r#"
apiVersion: yaml.test/v1
kind: Thing
metadata: {generateName: t-}
spec:
  numbers: [0644, 0o17, 0x1F, 0b101, -0b11, 089, 1_000, 1.0, 1e3, .5, +12, -0, 1.5e-3, 0.1_0, 9007199254740993]
  words: [yes, No, ON, off, y, N, ~, null, Null, "yes", tRUE, 1.2.3, 12:30, 2001-12-14, 2001-12-14T21:59:43Z, 0x, 1e, +, ., .e1, 1m, inf, nan, -inf]
  tagged: [!!str 12, !!int "12", !!float 1, !!binary aGk=]
  keys: {on: a, 1: b, 0644: c, 1.5: d}
  twice: {k: first, k: last}
  base: &base {a: 1, b: 2}
  more: &more {a: 3, c: 4}
  merged: {<<: [*base, *more], b: 5}
  merged-late: {b: 5, <<: *base}
  folded: >
    two
    lines
"#;
    let cases = project(
        "steps:
  - {create: thing.yaml, as: ours}
  - run: kubectl -n $NAMESPACE create -f thing.yaml
  - expect: {apiVersion: yaml.test/v1, kind: Thing, spec: '${{ ours.spec }}'}
    where: size(objects) == 2 && object.spec == ours.spec
    all: true
    timeout: 100ms",
    );
    let cases = cases
        .file("s/thing.yaml", manifest)
        .file("s/suite.yaml", format!("setup:\n  - create: {}", crd("yaml.test")));
    cases.run_shared(&["s"]).exits(0);
}
