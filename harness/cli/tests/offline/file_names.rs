//! A file that is nearly a case or a suite is refused by name.

use crate::cases::project;

const CASE: &str = "steps: [run: 'true']";

#[test]
fn a_name_that_is_nearly_right_is_refused() {
    let settings =
        ["s/suite.yml", "s/Suite.YAML", "s/suite.yaml.txt", "s/w.suite.yaml", "suite.yml"];
    for name in settings {
        for target in ["s", "s/c.case.yaml"] {
            let outcome = project(CASE).file(name, "timeout: 1s").seaworthy(&["check", target]);
            outcome.exits(2).says(&format!("{name}: a suite's settings are read only from"));
        }
    }
    for name in
        ["a.cases.yaml", "a.case.yaml.txt", "a_case.yml", "a.case", "b/case.yaml", "a.case.json"]
    {
        let outcome = project(CASE).file(&format!("s/{name}"), CASE).seaworthy(&["check", "s"]);
        outcome.exits(2).says(&format!("{name}: a case in a directory must be named"));
    }
}
