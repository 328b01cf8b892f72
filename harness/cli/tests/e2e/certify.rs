//! What a certificate says, and the commands that audit one.

use serde_json::Value;

use crate::support::{Outcome, Project, shared};

const PASSES: &str = "steps: [{expect: {apiVersion: v1, kind: ServiceAccount}}]";
const FAILS: &str = "steps: [{name: it, absent: {apiVersion: v1, kind: Namespace, metadata: {name: default}}, timeout: 10ms}]";

fn certify(project: &Project, args: &[&str]) -> Outcome {
    project.reported("certify", &[&["s", "--cluster", &shared().name], args].concat())
}

impl Outcome {
    #[track_caller]
    pub fn certifies(&self, result: &str) -> &Self {
        assert_eq!(self.report["certificate"]["result"], result, "\n{self}");
        self.exits(
            ["conformant", "not-conformant", "", "incomplete"]
                .iter()
                .position(|it| *it == result)
                .unwrap() as i32,
        )
    }
}

#[test]
fn nothing_short_of_every_core_case_is_conformant() {
    let project = Project::new().file("s/a.case.yaml", PASSES).file("s/b.case.yaml", PASSES);
    certify(&project, &[]).certifies("conformant");
    certify(&project, &["--filter", "s/a"]).certifies("incomplete").says("1 of them not selected");
    certify(&project, &["--shard", "1/2"]).certifies("incomplete");
    assert_ne!(certify(&project, &["--filter", "no-such-case"]).code, 0);
    project.seaworthy(&["certify", "s", "--retries", "1"]).exits(2);

    let project = project.file("s/b.case.yaml", format!("needs: [kubelet]\n{PASSES}"));
    certify(&project, &[]).certifies("incomplete");
    certify(&project, &["--filter", "s/b"]).certifies("incomplete");
    let project = project.file("s/b.case.yaml", "steps: [{run: touch ran}]");
    certify(&project, &[]).certifies("incomplete").says("needs --allow commands");
    assert!(!project.path("s/ran").exists());
    certify(&project, &["--allow", "commands"]).certifies("conformant");
    let project = project.file("s/b.case.yaml", "steps: [{run: 'kill -INT $PPID; exec sleep 60'}]");
    certify(&project, &["--allow", "commands"]).certifies("incomplete");
    certify(&project.file("s/b.case.yaml", FAILS), &[]).certifies("not-conformant");
}

#[test]
fn a_claimed_feature_makes_its_cases_required_and_a_known_failure_excuses_nothing() {
    let project = Project::new()
        .file("s/suite.yaml", "features: {core: {base: b}, extended: {more: m, untested: u}}")
        .file("s/a.case.yaml", format!("needs: [feature/base]\n{PASSES}"))
        .file("s/b.case.yaml", format!("needs: [feature/more]\n{FAILS}"))
        .file("no-claim.yaml", "name: x")
        .file("untested.yaml", "{name: x, features: [untested]}")
        .file(
            "known.yaml",
            "{name: x, features: [more], knownFailures: {s/b: {at: it, reason: r}}}",
        );
    let kubeconfig = shared().kubeconfig.to_str().unwrap();
    let on = |system| {
        let args = ["s", "--kubeconfig", kubeconfig, "--namespace=default", "--system", system];
        project.reported("certify", &args)
    };
    on("no-claim.yaml").certifies("conformant").says("more: not claimed");
    on("untested.yaml").certifies("incomplete").says("untested (claimed): incomplete");
    on("known.yaml").certifies("not-conformant").says("base (core): conformant");
}

#[test]
fn verify_notices_an_edited_suite_or_report_and_compare_a_case_that_got_worse() {
    let project = Project::new().file("s/a.case.yaml", PASSES).file("s/b.case.yaml", PASSES);
    let good = certify(&project, &[]).report;
    let project = project.file("good.json", good.to_string());
    project.seaworthy(&["verify", "good.json", "s"]).exits(0).says("verified: conformant");

    let project = project.file("s/b.case.yaml", FAILS);
    project.seaworthy(&["verify", "good.json", "s"]).exits(1).says("for other files");
    let bad = certify(&project, &[]).report;
    let mut project = project.file("bad.json", bad.to_string());
    project.seaworthy(&["verify", "bad.json", "s"]).exits(1).says("verified: not-conformant");
    project.seaworthy(&["compare", "good.json", "bad.json"]).exits(1).says("s/b: passed -> failed");
    project.seaworthy(&["compare", "bad.json", "good.json"]).exits(0).says("0 worse, 1 better");

    let forgeries: [fn(&mut Value); 2] = [
        |_| {},
        |report| {
            report["cases"].as_array_mut().unwrap().retain(|case| case["id"] == "s/a");
            report["certificate"]["profiles"][0]["required"].as_array_mut().unwrap().pop();
        },
    ];
    for forge in forgeries {
        let mut report = bad.clone();
        report["exitCode"] = 0.into();
        report["certificate"]["result"] = "conformant".into();
        report["certificate"]["profiles"][0]["result"] = "conformant".into();
        forge(&mut report);
        project = project.file("forged.json", report.to_string());
        project.seaworthy(&["verify", "forged.json", "s"]).exits(1).says("NOT VERIFIED");
    }
}
