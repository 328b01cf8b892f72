//! Input that would use up the memory is refused, with the limit that it is past.

use std::process::Command;

use crate::cases::project;
use crate::support::{BIN, Outcome};

const STEPS: &str = "the steps of this run hold more than the limit of";
const ONE_STEP: &str = "this holds more than the limit of 256 MiB";

#[test]
#[ignore = "slow: has a large input"]
fn check_refuses_what_would_not_fit_in_4_gib() {
    let mebibyte = "x".repeat(1 << 20);
    let list = |count, item: &str| format!("[{}]", format!("{item},").repeat(count));
    let rows: String = (0..5000).map(|row| format!("{{name: r{row}}},")).collect();
    let ones = list(10_000, "1");
    let anchors = (0..100).fold(ones.clone(), |inner, level| format!("&a{level} [{inner}]"));
    let table = [
        (
            format!("a: &a {ones}\nb: {}\nc: {}", list(99, "*a"), list(1_000_000, "1")),
            "holds more than the limit of 2,000,000 values",
        ),
        (format!("steps: {}", list(3, &anchors)), "anchors mark more than the limit of 2,000,000"),
        (format!("rows: [{rows}]\nsteps: [run: {ones}]"), STEPS),
        (format!("rows: [{rows}]\nsteps: [run: {mebibyte}]"), STEPS),
        (format!("rows: [{rows}]\nsteps: [use: big.yaml]"), STEPS),
        (format!("steps: [{{each: 10000, run: {ones}}}]"), STEPS),
        ("steps: [{each: 10000, create: map.yaml}]".to_owned(), STEPS),
        (format!("steps: [create: {}]", list(5000, "map.yaml")), ONE_STEP),
        (
            format!(
                "rows: [{{name: a, x: {mebibyte}}}]\nsteps: [run: {}]",
                list(5000, "'${{ row.x }}'")
            ),
            ONE_STEP,
        ),
    ];
    let map = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{a: '{mebibyte}'}}}}"
    );
    for (case, limit) in table {
        let cases = (project(&case).file("s/map.yaml", &map))
            .file("s/big.yaml", format!("- run: '{mebibyte}'"));
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"ulimit -v 4194304; exec "$0" check s"#, BIN]);
        Outcome::of(shell.current_dir(cases.path(""))).exits(2).says(limit);
    }
}

#[test]
fn an_expression_that_would_build_too_much_is_refused() {
    let list = format!("[{}]", "0,".repeat(40));
    let nested =
        (0..5).fold("0".to_owned(), |inner, level| format!("{list}.map(x{level}, {inner})"));
    let doubled = (0..9)
        .fold("'x'".to_owned(), |text, _| format!("{text}.replace('x', '{}')", "x".repeat(40)));
    for expression in [nested, doubled] {
        let case = format!("steps: [run: [echo, \"${{{{ size({expression}) }}}}\"]]");
        project(&case).seaworthy(&["check", "s"]).exits(2).says("more values than the limit");
    }
}
