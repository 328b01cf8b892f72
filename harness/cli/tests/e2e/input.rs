//! Bad input is refused before anything boots, and users' YAML means what it means to kubectl.

use crate::engine::{crd, project};
use crate::support::{Outcome, Project, shared};

/// With no program to boot, any run that gets as far as a cluster exits 3.
fn refused(cases: &Project, args: &[&str]) -> Outcome {
    let mut command = cases.command(&[&["run", "--json", "report.json"], args].concat());
    let outcome = Outcome::of(
        command
            .env("PATH", "")
            .env("SEAWORTHY_CACHE", cases.path("cache"))
            .env("SEAWORTHY_MIRROR", "http://127.0.0.1:1"),
    );
    outcome.exits(2);
    assert!(
        std::fs::read_to_string(cases.path("report.json")).unwrap().contains(r#""exitCode": 2"#)
    );
    outcome
}

#[test]
fn report_3_and_other_faults_name_file_line_and_cause() {
    let ok = "  - run: 'true'\n";
    let faults = [
        (
            "  - Expect: {CM, metadata: {name: a}}",
            "3: unknown field `Expect`; did you mean `expect`?",
        ),
        (
            "  - expect: {CM, data: {}}\n    cuont: 2",
            "4: unknown field `cuont`; did you mean `count`?",
        ),
        ("  - expect: {CM, data: {}}\n    absent: {CM, data: {}}", "4: a step has one verb"),
        ("  - expect: {CM, data: {}}\n    where:", "4: `where` has no value"),
        ("  - expect: {CM, data: {}}\n    where: objct.data", "4: unknown variable `objct`"),
        ("  - expect: {CM, data: {}}\n    where: object.", "4: `object.` is not valid CEL"),
        ("  - expect: {CM, data: {}}\n    timeout: 5", "4: `timeout`: `5` is no length of time"),
        ("  - expect: {kind: Pod}", "3: this object has no `apiVersion`"),
        ("  - expect: {CM, metadata: {labels: {a: 'b,c=d'}}}", "3: no object can have the label"),
        ("  - expect: {CM, metadata: {labels: {a: yes}}}", "3: `a` must be text"),
        ("  - create: {CM, metadata: {name: ${{ namespace }} }}", "template needs quotes"),
        (
            "  - create: {CM, metadata: {name: '${{ row.size }}'}}",
            "3: `row.size`: there is no field `size`",
        ),
        ("  - delete: {CM, metadata: {labels: {}}}", "3: this needs a name or non-empty labels"),
        (
            "  - create: {CM, metadata: {name: a}}\n    until: 'true'",
            "4: `until` repeats the write",
        ),
        (
            "  - create: {CM, metadata: {name: a}}\n    rejected: {message: x}",
            "4: `rejected`: missing field `by`",
        ),
        ("  - apply: missing.yaml", "3: there is no file"),
        ("  - use: loop.steps.yaml", "does a file use itself?"),
        ("  - {run: 'true', each: 10001}", "3: `each` is past the limit"),
        ("  - logs: anything", "3: this needs a system"),
        ("steps: []", "3: `steps` is here a second time"),
        ("---\nsteps: []", "4: a second document"),
        ("rows: []", "3: `rows` is empty"),
        ("rows:\n  - {name: a}\n  - {name: a}", "5: the row on line 4 is also named `a`"),
        ("needs: [kublet]", "did you mean `kubelet`?"),
        ("\t- run: 'true'", "3: not valid YAML"),
    ];
    for (fault, message) in faults {
        let cases = project(&format!("steps:\n{ok}{fault}\n"))
            .file("s/loop.steps.yaml", "- use: loop.steps.yaml");
        refused(&cases, &["s"]).says(".yaml:").says(message);
    }
    let cases = project(&format!("steps:\n{ok}"));
    refused(&cases, &["serverles-fuse"]).says("did you mean `serverless-fuse`?");
    refused(&cases, &["s", "--defect", "none"]).says("no system of this run has the defect");
    refused(&cases.file("empty/readme", ""), &["empty"]).says("no `*.case.yaml`");
}

#[test]
fn input_past_a_limit_is_refused() {
    let laughs = (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |yaml, n| {
        format!("{yaml}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)
    });
    refused(&project(&laughs), &["s"]).says("aliases stand for more than the limit");
    refused(&project(&format!("steps: {}{}", "[".repeat(200), "]".repeat(200))), &["s"])
        .says("nested deeper than the limit");
    refused(
        &project(&format!(
            "steps: [{{run: 'true', if: '{}true{}'}}]",
            "(".repeat(5000),
            ")".repeat(5000)
        )),
        &["s"],
    )
    .says("c.case.yaml:1");
    refused(&project(&format!("rows: [{}]", "1,".repeat(100_001))), &["s"])
        .says("past the limit of 100000");
    let large = project("");
    std::fs::File::create(large.path("s/c.case.yaml")).unwrap().set_len(129 << 20).unwrap();
    refused(&large, &["s"]).says("larger than the limit of 128 MiB");
}

#[test]
fn files_as_editors_save_them_list_the_same() {
    let yaml = "rows:\n  - name: café\nsteps:\n  - run: 'true'\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        yaml.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}---\n{yaml}---\n").into_bytes(),
        utf16,
    ] {
        let cases =
            Project::new().file("s/c.case.yml", bytes).file("s/._c.case.yml", [0, 5, 22, 7]);
        assert_eq!(cases.seaworthy(&["list", "s"]).exits(0).stdout, "s/c/café\n");
    }
    refused(&Project::new().file("s/c.case.yaml", b"rows:\n  - name: caf\xe9\n"), &["s"])
        .says("c.case.yaml:2: this line is not UTF-8");
}

#[test]
fn filters_and_shards_choose_rows() {
    let cases = project("rows: [{name: a}, {name: a-2}, {name: b}]\nsteps: [{run: 'true'}]");
    let list = |args: &[&str]| {
        cases.seaworthy(&[&["list", "s"], args].concat()).exits(0).stdout.replace('\n', " ")
    };
    assert_eq!(list(&["--filter", "s/c/a"]), "s/c/a ");
    assert_eq!(list(&["--filter", "*/a*"]), "s/c/a s/c/a-2 ");
    assert_eq!(list(&["--filter=-2", "--filter", "c/b"]), "s/c/a-2 s/c/b ");
    assert_eq!(
        [list(&["--shard", "1/2"]), list(&["--shard", "2/2"])],
        ["s/c/a s/c/b ", "s/c/a-2 "]
    );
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
    cases.run(&["s", "--cluster", &shared().name]).exits(0);
}
