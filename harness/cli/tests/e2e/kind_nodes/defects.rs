//! The defects of the reference systems are caught on a real node too.

use std::collections::BTreeSet;
use std::fs;

use super::on_kind;
use crate::operator_basics::{
    CLEANUP, Defect, HANDOVER, NEGLECT, STATUS, assert_caught, assert_fails, systems,
};
use crate::support::{Project, in_checkout};

/// A defect, a row that it fails, and what the failure says.
const BY_A_ROW: [Defect; 6] = [
    ("webhook-ready-too-early", "webhook-readiness/ready-is-serving", "does not serve"),
    ("fuse-daemonset-name", "serverless-fuse/sidecar/alluxio", "not found"),
    ("podtemplate-race", "podtemplate-timing/late-template/write-held-quietly", "no-error-logged"),
    ("podtemplate-miss-ignored", "podtemplate-timing/late-template/watch-held", "job-starts"),
    ("csi-stale-driver", "csi-status/full-driver-removed/refused", "expect"),
    ("quota-consumer-leak", "quota-backoff/appwrapper/holder-deleted", "never-stuck-on-itself"),
];

/// A defect, the plan of `explore` that shows it, and the symptom.
const BY_A_PLAN: [Defect; 6] = [
    ("podtemplate-written-once", "fail `create podtemplates", "check"),
    ("job-created-twice", "apply `create imagejobs", "check"),
    ("template-leaked", "fail `delete podtemplates", "end-state"),
    ("exit-on-error", "fail `create imagejobs", "crash"),
    ("podtemplate-sleep", "hold `create podtemplates", "error-logged"),
    ("quota-freed-by-event", "drop events from `DELETED of appwrappers", "check"),
];

/// These systems run only as host processes, so their defects are tested on `local` alone.
const WITHOUT_IMAGE: [&str; 2] = ["greetings", "sites"];

#[test]
fn no_defect_is_left_out() {
    let tables = [&BY_A_ROW[..], &BY_A_PLAN, &NEGLECT, &CLEANUP, &STATUS, &HANDOVER];
    let tested = BTreeSet::from_iter(tables.concat().into_iter().map(|it| it.0.to_owned()));
    let systems = fs::read_dir(in_checkout("fixtures/systems")).unwrap();
    let systems = systems.map(|entry| entry.unwrap().path());
    let systems = systems.filter(|dir| !WITHOUT_IMAGE.iter().any(|name| dir.ends_with(name)));
    let declared = systems.flat_map(|dir| {
        let text = fs::read_to_string(dir.join("system.yaml")).unwrap();
        match serde_yaml::from_str::<serde_json::Value>(&text).unwrap()["defects"].take() {
            serde_json::Value::Object(map) => Vec::from_iter(map.into_iter().map(|it| it.0)),
            list => serde_json::from_value(list).unwrap(),
        }
    });
    assert_eq!(BTreeSet::from_iter(declared), tested);
}

#[test]
#[ignore = "needs a node"]
fn those_of_the_five_suites() {
    for (defect, id, text) in BY_A_ROW {
        let suite = id.split('/').next().unwrap();
        assert_fails(&Project::new(), &[suite, &on_kind()], (defect, id, text));
    }
}

/// A defect may never let its sample go, and the next system could then not be installed. So the
/// system is kept until its samples have lost their finalizers.
fn assert_caught_and_released(project: &Project, system: &str, defect: Defect) {
    assert_caught(project, &["--system", system, &on_kind(), "--keep"], defect);
    let release = r#"
steps:
  - run: |
      samples=$(kubectl get webapps --all-namespaces --no-headers)
      [ -z "$samples" ] || echo "$samples" | while read -r namespace name rest; do
        kubectl patch webapp $name --namespace $namespace --type merge --patch '{"metadata": {"finalizers": null}}'
      done
"#;
    Project::new().file("c.case.yaml", release).run(&["c.case.yaml", &on_kind()]).exits(0);
}

#[test]
#[ignore = "needs a node"]
fn those_of_one_operator() {
    for defect in [NEGLECT, CLEANUP, STATUS].concat() {
        assert_caught_and_released(&systems(), "./web-apps", defect);
    }
}

#[test]
#[ignore = "needs a node"]
fn those_of_two_pods() {
    let project = systems().with_pods("web-apps-replicated");
    for defect in HANDOVER {
        assert_caught_and_released(&project, "./web-apps-replicated", defect);
    }
}

/// Returns the example of an ImageList for a system of pods. Its job keeps to a simulated node.
fn image_list() -> Project {
    let case = fs::read_to_string(in_checkout("examples/explore/image-list/one-list.case.yaml"));
    let filter = |value| format!("  - {{use: real-nodes.steps.yaml, with: {{filter: {value}}}}}\n");
    let case =
        case.unwrap().replace("steps:\n", &format!("nodes: 1\nsteps:\n{}", filter("'true'")));
    (Project::new().copying("fixtures/systems/image-jobs", "image-jobs").with_pods("image-jobs"))
        .copying("suites/suites/podtemplate-timing/steps/real-nodes.steps.yaml", "")
        .file("list.case.yaml", format!("{case}finally:\n{}", filter("null")))
}

#[test]
#[ignore = "needs a node"]
fn those_that_explore_finds() {
    let quota = in_checkout("examples/explore/quota/take-turns.case.yaml");
    for (defect, plan, symptom) in BY_A_PLAN {
        let case: &[&str] = match defect {
            "quota-freed-by-event" => &[quota.to_str().unwrap()],
            _ => &["list.case.yaml", "--system=./image-jobs", "--quiet=1500ms"],
        };
        let args = [&on_kind(), "--out=found", "--defect", defect, "--only", plan];
        let outcome = image_list().reported("explore", &[case, &args].concat());
        let findings = &outcome.exits(1).report["exploration"]["findings"];
        assert_eq!(findings[0]["symptom"], symptom, "{defect}\n{outcome}");
    }
}
