//! `metrics` over replicas, resets and values that are no numbers.

use crate::clusters::exclusive;
use crate::support::{Outcome, Project, kubectl_path};

/// The fields of a process that serves the files of the directory `s/NAME`.
fn server(name: &str) -> String {
    let kubectl = kubectl_path().display();
    format!(
        "name: {name}, command: [{kubectl}, proxy, --port=$(PORT_8080), --www=s/{name}, --www-prefix=/files/], \
        readiness: {{port: 8080}}, metrics: {{port: 8080, path: /files/metrics}}"
    )
}

fn deployment(name: &str, replicas: u8) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{replicas: {replicas}, \
        selector: {{matchLabels: {{app: {name}}}}}, template: {{metadata: {{labels: {{app: {name}}}}}, \
        spec: {{containers: [{{name: app, image: app}}]}}}}}}}}\n---\n"
    )
}

/// Each case's name starts with its verdict.
#[track_caller]
fn verdicts_are_as_named(outcome: &Outcome, count: usize) {
    assert_eq!(outcome.cases().len(), count, "{outcome}");
    for case in outcome.cases() {
        let (id, verdict) = (case["id"].as_str().unwrap(), case["verdict"].as_str().unwrap());
        assert!(id.contains(&format!("/{verdict}-")), "{id}\n{outcome}");
    }
}

#[test]
#[ignore = "slow"]
fn a_reset_or_a_nan_satisfies_nothing_that_it_could_hide() {
    let start = "a_total 5\nb_total 5\nc 0\nd NaN\ne NaN\nf_total 5\n";
    let mut project = (Project::new().file("s/p/metrics", start))
        .file("system.yaml", format!("{{name: s, processes: [{{{}}}]}}", server("p")));
    for (name, series, value, test) in [
        ("inconclusive-reset", "a_total", "0", "increase <= 0"),
        ("passed-counts-on", "b_total", "2", "increase >= 2"),
        ("inconclusive-nan", "c", "NaN", "value != 0"),
        ("passed-was-nan", "d", "1", "value == 1"),
        ("inconclusive-since-nan", "e", "1", "increase != 0"),
        ("failed-rose", "f_total", "6", "increase == 0"),
    ] {
        let case = format!(
            "steps:
  - run: sed -i 's/^{series} .*/{series} {value}/' p/metrics
  - {{metrics: {series}, where: {test}, timeout: 200ms}}"
        );
        project = project.file(&format!("s/{name}.case.yaml"), case);
    }
    let outcome = project.run(&["s", "--system", "system.yaml", "--cluster", &exclusive().name]);
    verdicts_are_as_named(&outcome, 6);
    outcome.says("a counter was reset").says("its value is NaN");
}

/// No container runs here. So two host processes of a kept system serve the metrics, and the two
/// simulated pods of the system under test take the addresses at which the API server reaches
/// those.
#[test]
#[ignore = "slow"]
fn replicas_are_summed_and_each_must_answer() {
    let servers = format!(
        "{{name: servers, install: [{{manifests: servers.yaml}}], processes: [{{{}, replaces: default/one}}, {{{}, replaces: default/two}}]}}",
        server("one"),
        server("two")
    );
    let system = "
name: replicated
install: [{manifests: replicated.yaml}]
images: [app]
processes: [{name: p, command: [absent], replaces: default/replicated, metrics: {port: 8080, path: /files/metrics}}]
";
    let suite = r#"
setup:
  - run: |
      set -- $(kubectl -n default get pods -l 'app in (one, two)' -o jsonpath='{.items[*].status.podIP}')
      for pod in $(kubectl -n default get pods -l app=replicated -o name); do
        echo "status: {podIP: $1, podIPs: [{ip: $1}]}" >patch.yaml
        kubectl -n default patch $pod --subresource status --type merge --patch-file patch.yaml
        shift
      done
"#;
    let case = |command: &str, test: &str| {
        format!(
            "steps: [{{run: '{command}'}}, {{metrics: errors_total, where: {test}, timeout: 200ms}}]"
        )
    };
    let project = (Project::new().file("kept.yaml", servers))
        .file("servers.yaml", deployment("one", 1) + &deployment("two", 1))
        .file("kept.case.yaml", "steps: [{run: 'true'}]")
        .file("system.yaml", system)
        .file("replicated.yaml", deployment("replicated", 2))
        .file("s/suite.yaml", suite)
        .file("s/one/metrics", "errors_total 10\n")
        .file("s/two/metrics", "errors_total 20\n")
        .file("s/a/passed-sum.case.yaml", case("true", "value == 30"))
        .file(
            "s/b/failed-one.case.yaml",
            case("echo errors_total 11 >../one/metrics", "increase == 0"),
        )
        .file(
            "s/c/failed-two.case.yaml",
            case("echo errors_total 21 >../two/metrics", "increase == 0"),
        )
        .file("s/d/inconclusive-silent.case.yaml", case("rm ../one/metrics", "increase <= 0"));
    let cluster = exclusive();
    project
        .run(&["kept.case.yaml", "--system", "kept.yaml", "--cluster", &cluster.name, "--keep"])
        .exits(0);
    let kubeconfig = cluster.kubeconfig.to_str().unwrap();
    let outcome = project.run(&["s", "--system", "system.yaml", "--kubeconfig", kubeconfig]);
    verdicts_are_as_named(&outcome, 4);
}
