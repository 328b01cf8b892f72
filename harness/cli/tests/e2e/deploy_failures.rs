//! What a failed deployment leaves behind.

use std::fs;

use crate::clusters::exclusive;
use crate::support::Project;

/// It logs a Secret that it has made itself, and its cause between many other lines. Then it exits.
const OPERATOR: &str = r#"
echo "the first line"
./kubectl -n default create secret generic made --from-literal=key=hush-hush-42 >/dev/null
echo "my key is hush-hush-42"
for a in a b c d e; do for b in a b c d e; do echo "starting $a$b"; done; done
echo "E0102 15:04:05.000000 1 main.go:9] no certificate"
for a in a b c d e; do for b in a b c d e; do echo "stopping $a$b"; done; done
seq 20000 | sed 's|.*|& GET /readyz 500|'
exit 1
"#;

#[test]
fn the_message_has_the_cause_and_the_evidence_has_every_line() {
    let project = (Project::new().file("op.sh", OPERATOR))
        .file(
            "system.yaml",
            "{name: broken, processes: [{name: op, command: [sh, op.sh], readiness: {port: 1}}]}",
        )
        .file("a.case.yaml", "steps: [{run: 'true'}]");
    std::os::unix::fs::symlink(crate::support::kubectl_path(), project.path("kubectl")).unwrap();
    let cluster = exclusive();
    let args = ["a.case.yaml", "--system=.", "--evidence=out", "--cluster", &cluster.name];
    let outcome = project.run(&args);
    cluster.kubectl("-n default delete secret made");
    outcome.exits(3).says("the first line").says("] no certificate").says("evidence: out/");
    outcome.says("my key is <secret>").never_says("hush-hush");
    assert_eq!(outcome.stderr.matches("GET /readyz").count(), 1, "{outcome}");

    let dir = project.path(outcome.report["evidence"].as_str().unwrap());
    let log = fs::read_to_string(dir.join("01-deploy-broken/log.txt")).unwrap();
    assert!(log.lines().next().unwrap().ends_with(" op: the first line"));
    assert!(log.contains("my key is <secret>") && !log.contains("hush-hush"));
    assert!(log.matches("GET /readyz").count() >= 20_000);
}
