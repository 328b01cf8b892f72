//! No output holds a Secret's value, and hiding one damages nothing else.

use serde_json::Value;

use crate::cases::project;
use crate::support::{Outcome, Project, shared};

/// Each value is put together as the row runs, so that no command or file holds it whole.
const LEAKS: &str = r#"
rows: [{name: rotated}, {name: deleted}, {name: quoted}, {name: named}, {name: key}, {name: echoed}]
steps:
  - if: row.name == 'rotated'
    run: |
      P=$(echo KAEL | rev); kubectl -n $NAMESPACE create secret generic t --from-literal=a=${P}rotated
      kubectl -n $NAMESPACE patch secret t -p '{"stringData": {"a": "LEAKliteral"}}'
      echo ${P}rotated; false
  - if: row.name == 'deleted'
    run: |
      P=$(echo KAEL | rev); kubectl -n $NAMESPACE create secret generic t --from-literal=a=${P}deleted -o jsonpath={.data.a}
      kubectl -n $NAMESPACE delete secret t --wait=false; false
  - create: {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: "LEAK'quo$te^d", b: LEAKkey}}
    as: s
  - {if: row.name == 'quoted', run: [test, "--is=${{ string(base64.decode(s.data.a)) }}", "=", x]}
  - if: row.name == 'echoed'
    apply: {apiVersion: v1, kind: Secret, metadata: {name: pin}, stringData: {pin: 99887766}}
  - create: {CM, metadata: {name: "${{ string(base64.decode(s.data.b)).lowerAscii() }}"},
      data: {"${{ string(base64.decode(s.data.b)) }}": x}}
  - name: sign in with ${{ string(base64.decode(s.data.a)) }}
    expect: {CM, data: {k: never}}
    timeout: 100ms
"#;

/// Runs `s` with every report and trace, and gives the name and text of each file.
fn run(project: &Project, cluster: &[&str]) -> (Outcome, Vec<(String, String)>) {
    let flags = ["s", "-vv", "--junit=o/x", "--html=o/h", "--markdown=o/m", "--evidence=o/e"];
    let outcome = project.run(&[&flags, cluster].concat());
    let files = duct::cmd!("find", project.path("o"), "-type", "f").read().unwrap();
    let files = files.lines().map(|file| (file.to_owned(), std::fs::read_to_string(file).unwrap()));
    (outcome, files.collect())
}

#[test]
#[ignore = "slow: runs many cases"]
fn no_value_shows_however_it_came_or_went() {
    let kubeconfig = shared().kubeconfig.to_str().unwrap();
    for cluster in [["--cluster", &shared().name], ["--kubeconfig", kubeconfig]] {
        let (outcome, files) = run(&project(LEAKS), &cluster);
        assert!(outcome.with_verdict("passed").is_empty() && files.len() > 15, "{outcome}");
        outcome.says("sign in with <secret>").says("verb=\"run\"");
        for part in ["LEAK", "leakkey", "TEVBS", "99887766", "9.9887766"] {
            outcome.never_says(part);
            files
                .iter()
                .for_each(|(file, text)| assert!(!text.contains(part), "{part} in {file}: {text}"));
        }
    }
}

#[test]
#[ignore = "slow: runs many cases"]
fn a_common_word_in_a_secret_damages_no_id_command_or_json() {
    let case = "steps:
  - create: {apiVersion: v1, kind: Secret, metadata: {name: s, annotations: {release: first}},
      stringData: {user: postgres, ssl: 'true', a: data, b: filter, c: failed, d: steps}}
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, immutable: true}
  - seen: {apiVersion: v1, kind: Secret}
  - {expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, immutable: false}, timeout: 100ms}";
    // The words would be hidden in the output of every other test on the shared cluster.
    let project = Project::new().file("s/postgres.case.yaml", case);
    let (outcome, files) = run(&project, &[]);
    (outcome.exits(1).says("FAILED        s/postgres (").says("s/postgres.case.yaml:6: expect"))
        .says("rerun: seaworthy run s/postgres.case.yaml --filter s/postgres\n")
        .says("last seen: true")
        .says("0 passed, 1 failed");
    assert!(outcome.cases()[0]["timeline"].to_string().contains("first"), "{}", outcome.report);
    assert_eq!(project.seaworthy(&["list", "s"]).stdout, "s/postgres\n");

    let (_, objects) = files.iter().find(|(file, _)| file.ends_with("objects.json")).unwrap();
    let objects: Vec<Value> = serde_json::from_str(objects).unwrap();
    let named = |name: &str| objects.iter().find(|it| it["metadata"]["name"] == name).unwrap();
    assert_eq!(named("b")["immutable"], true);
    assert_eq!(named("s")["metadata"]["annotations"]["release"], "first");
    assert_eq!(named("s")["data"]["ssl"], "<secret>");
}
