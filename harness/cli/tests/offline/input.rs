//! Bad input is refused before anything boots, with its file, its line and the cause.

use crate::cases::project;
use crate::support::{Outcome, Project};

/// Asserts that `run` refuses its input. It has no programs, so it would exit 3 if it tried to
/// boot.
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
fn each_fault_in_a_case_is_refused_with_its_file_line_and_cause() {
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
            "  - create: {CM, metadata: {name: a}}\n    rejected: {by: Validaton}",
            "4: nothing named `Validaton` can refuse; did you mean `Validation`?",
        ),
        ("  - {create: {CM, data: {}}, rejected: {by: RBAC}}", "3: `by: RBAC` needs a `user`"),
        ("  - {create: {CM, data: {}}, rejected: false}", "3: leave `rejected` out"),
        ("  - {create: {CM, data: {}}, rejected: {code: 200}}", "3: `code` is an HTTP error"),
        ("  - {create: {CM, data: {}}, user: ''}", "3: a user or a group needs a name"),
        ("  - {create: {CM, data: {}}, user: \"a\\nb: c\"}", "3: a user or a group needs a name"),
        (
            "  - {create: {CM, data: {}}, user: 'system:serviceaccount:a/b'}",
            "3: a ServiceAccount is",
        ),
        ("  - {create: {CM, data: {}}, rejected: invalid}", "`true`, or a map such as"),
        ("  - get: {CM, metadata: {name: a}, data: {a: b}}", "3: in `get`, the object"),
        ("  - {patch: {CM, metadata: {name: a}}, json: []}", "3: `json` has no operation"),
        ("  - http: {service: a, path: /%2e%2e/secrets}", "3: `path` is a path from the root"),
        ("  - http: {service: a, headers: {Impersonate-User: a}}", "3: the API server would take"),
        (
            "  - http: {service: a, headers: {a: \"b\\nc: d\"}}",
            "3: the header \"a\" cannot be sent",
        ),
        ("  - upgrade: missing.yaml", "missing.yaml"),
        ("  - leader: {replica: 0}", "3: `leader` takes no `replica`"),
        ("  - request: {resource: pods, since: start}", "3: no earlier step has `as: start`"),
        ("finally: [skip: why]", "3: "),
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
    let nested_aliases = (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |yaml, n| {
        format!("{yaml}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)
    });
    refused(&project(&nested_aliases), &["s"]).says("aliases stand for more than the limit");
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
fn what_is_wrong_under_any_schema_is_refused_before_a_boot() {
    for (check, cause) in [
        ("{CM, metadata: {name: 'web-*'}}", "no wildcards"),
        ("{CM, metadata: {name: }}", "`name` has no value"),
        ("{CM, metadata: {name: '{{ row.name }}'}}", "${{"),
        ("{CM, metadata: {namespace: $NAMESPACE}}", "${{ namespace }}"),
        ("{CM, metadata: {namespace: Kube_System}}", "no namespace can have"),
        ("{CM, metadata: {labels: {app: -web}}}", "no label can have"),
        ("{CM, metadata: {annotations: {'a=b': c}}}", "KEY: VALUE"),
        ("{CM, data: {k: '${ namespace }'}}", "${{"),
        ("{log: \"panic\\n\"}", "line by line"),
        ("{log: {matches: 'a\\nb'}}", "line by line"),
    ] {
        let outcome =
            project(&format!("invariants:\n  - never: {check}")).seaworthy(&["check", "s"]);
        outcome.exits(2).says("c.case.yaml:2").says(cause);
    }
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

#[test]
fn yaml_that_loses_text_or_an_empty_command_is_refused_with_its_line() {
    for (step, cause) in [
        (
            "expect: {CM, data: {}}\n    where: !has(object.data) && true",
            "3: YAML takes an unquoted `!`",
        ),
        ("run: ! grep -q error log", "2: YAML takes an unquoted `!`"),
        ("expect: {CM, metadata: {labels: {app:web}}}", "2: a key inside `{ }` has no value"),
        ("run:", "2: the command is empty"),
        ("run: ''", "2: the command is empty"),
        ("run: \"# to do\\n \"", "2: the command is empty"),
        ("run: ['']", "2: the command is empty"),
        ("run: [/bin/bash, -ec, ' ']", "2: the command is empty"),
        ("run: ${{ '' }}", "2: the command is empty"),
    ] {
        let outcome = project(&format!("steps:\n  - {step}\n")).seaworthy(&["check", "s"]);
        outcome.exits(2).says(&format!("c.case.yaml:{cause}"));
    }
}

#[test]
fn check_shows_the_remarks_that_a_run_would() {
    let outcome = project("steps:\n  - run: echo issue #12").seaworthy(&["check", "s"]);
    outcome.exits(0).says("remark: s/c.case.yaml:2: YAML ends this value");
}
