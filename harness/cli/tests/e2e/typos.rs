//! Each negative check of the built-in suites is given one typo, and the forbidden thing is made to
//! happen. The check must then fail, be refused, or pass with a remark.

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};

use crate::clusters::exclusive;
use crate::support::Project;

const POD: &str = "apiVersion: v1, kind: Pod";
const CONTAINERS: &str = "containers: [{name: c, image: i}]";
const JOB: &str = "apiVersion: batch/v1, kind: Job";
const SUSPENDED: &str = "spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}";

/// A file of a built-in suite, and the steps that break its first negative check.
fn violations() -> Vec<(&'static str, String)> {
    let manual =
        "metadata: {generateName: p-, namespace: eraser-system, labels: {eraser.sh/type: manual}}";
    let create = |object: String| format!("[create: {{{object}}}]");
    vec![
        ("quota-backoff/workload/no-queue-label.case.yaml", create(format!("{JOB}, metadata: {{name: plain}}, {SUSPENDED}"))),
        ("quota-backoff/workload/parts/cycle.steps.yaml", create(format!("{JOB}, metadata: {{name: same}}, {SUSPENDED}"))),
        ("quota-backoff/appwrapper/unrunnable.case.yaml", create(format!("{JOB}, metadata: {{name: any}}, {SUSPENDED}"))),
        (
            "quota-backoff/appwrapper/parts/never-stuck.steps.yaml",
            create("apiVersion: mcad.ibm.com/v1beta1, kind: AppWrapper, metadata: {name: a},
                status: {conditions: [{type: Backoff, reason: 'consumer a already exists in quota'}]}".into()),
        ),
        ("podtemplate-timing/steps/begin.steps.yaml", create(format!("{POD}, {manual}, spec: {{{CONTAINERS}}}"))),
        (
            "podtemplate-timing/node-skipped.case.yaml",
            create(format!("{POD}, {manual}, spec: {{nodeName: '${{{{ nodes[0] }}}}', {CONTAINERS}}}")),
        ),
        (
            "podtemplate-timing/in-order.case.yaml",
            "[run: 'echo reconcile new: PodTemplate job not found >../said', logs: job not found]".into(),
        ),
        (
            "serverless-fuse/workloads.case.yaml",
            create(format!("{POD}, metadata: {{name: p}}, spec: {{{CONTAINERS}, volumes: [{{name: v, persistentVolumeClaim: {{claimName: c}}}}]}}")),
        ),
        (
            "serverless-fuse/mounted.case.yaml",
            create(format!("{POD}, metadata: {{name: p}}, spec: {{schedulerName: none, {CONTAINERS}}}, status: {{containerStatuses: [
                {{name: c, image: i, imageID: i, ready: false, restartCount: 0, state: {{terminated: {{exitCode: 1}}}}}}]}}")),
        ),
        ("serverless-fuse/dry-run.case.yaml", create("apiVersion: v1, kind: ConfigMap, metadata: {name: hook}".into())),
    ]
}

/// The first `never` or `absent` of a file, with its `where`.
fn negative_check(value: &Value) -> Option<Value> {
    let Some(fields) = value.as_object() else {
        return value.as_array()?.iter().find_map(negative_check);
    };
    if fields.contains_key("never") || fields.contains_key("absent") {
        let kept =
            fields.iter().filter(|(key, _)| ["never", "absent", "where"].contains(&key.as_str()));
        return Some(kept.map(|(key, value)| (key.clone(), value.clone())).collect());
    }
    ["invariants", "steps"].iter().find_map(|key| negative_check(fields.get(*key)?))
}

/// Returns variants of the text with one typo each: two for every word, and four in a template's
/// braces.
fn with_typos(random: &mut Rng, text: &str) -> Vec<String> {
    let mut all = Vec::new();
    for found in Regex::new("[A-Za-z]{3,}").unwrap().find_iter(text) {
        let (word, at) = (found.as_str(), random.usize(1..found.len() - 1));
        let (start, end) = word.split_at(at);
        let first = &word[..1];
        let other_case =
            if first == first.to_lowercase() { first.to_uppercase() } else { first.to_lowercase() };
        let mut typos = vec![
            format!("{start}{}", &end[1..]),
            format!("{start}{}{end}", &end[..1]),
            format!("{start}{}{}{}", &end[1..2], &end[..1], &end[2..]),
            format!("{other_case}{}", &word[1..]),
            format!("{word}s"),
        ];
        typos.retain(|typo| typo != word);
        random.shuffle(&mut typos);
        all.extend(
            typos[..2]
                .iter()
                .map(|typo| [&text[..found.start()], typo, &text[found.end()..]].concat()),
        );
    }
    let template = Regex::new(r"\$\{\{ (.*?) \}\}").unwrap();
    for foreign in ["{{ $1 }}", "$${$1}", "$$($1)", "$$ {{ $1 }}"] {
        all.push(template.replace(text, foreign).into_owned());
    }
    all.retain(|it| it != text);
    all
}

#[test]
#[ignore = "slow: tries many generated cases"]
fn no_typo_in_a_negative_check_passes_without_a_remark() {
    let root = crate::support::in_checkout("");
    let crds = root.join("fixtures/systems/dispatcher/crds.yaml");
    let system = json!({"name": "s", "install": [{"manifests": [crds, "namespace.yaml"]}],
        "processes": [{"name": "p", "command": ["sh", "-c", "mkfifo said; while :; do cat said; done"]}]});
    let mut project = (Project::new().file("system.yaml", system.to_string()))
        .file(
            "namespace.yaml",
            "{apiVersion: v1, kind: Namespace, metadata: {name: eraser-system}}",
        )
        .file("s/suite.yaml", "values: {namespace: eraser-system}");
    let (mut random, mut refused) = (Rng::with_seed(13), 0);
    for (number, (file, steps)) in violations().into_iter().enumerate() {
        let text = std::fs::read_to_string(root.join("suites/suites").join(file)).unwrap();
        let check = negative_check(&serde_yaml::from_str(&text).unwrap()).unwrap();
        let steps: Vec<Value> = serde_yaml::from_str(&steps).unwrap();
        let nodes = u8::from(text.contains("nodes[0]"));
        let case = |check_text: &str, steps: &[Value]| {
            let list = |texts: Vec<String>| format!("[{}]", texts.join(", "));
            let (mut invariants, mut steps) =
                (Vec::new(), Vec::from_iter(steps.iter().map(Value::to_string)));
            match check.get("never") {
                Some(_) => invariants.push(check_text.to_owned()),
                None => steps.push(check_text.replacen('{', "{timeout: 1ms, ", 1)),
            }
            format!("nodes: {nodes}\ninvariants: {}\nsteps: {}", list(invariants), list(steps))
        };
        let sound = check.to_string();
        project = project.file(&format!("s/failed-{number}.case.yaml"), case(&sound, &steps));
        for (variant, typo) in with_typos(&mut random, &sound).iter().enumerate() {
            let name = format!("s/typo-{number}-{variant}.case.yaml");
            project = project.file(&name, case(typo, &steps));
            if project.seaworthy(&["check", &name]).code == 2 {
                std::fs::remove_file(project.path(&name)).unwrap();
                refused += 1;
            }
        }
    }
    let outcome = project.run(&["s", "--system", "system.yaml", "--cluster", &exclusive().name]);
    let mut unremarked = Vec::new();
    for case in outcome.cases() {
        let id = case["id"].as_str().unwrap();
        if id.contains("failed") {
            let message = case["finding"]["message"].as_str().unwrap_or_default();
            assert!(message.starts_with("expected no "), "{case:#}\n{outcome}");
        } else if case["verdict"] == "passed" && case["remarks"].is_null() {
            unremarked
                .push(std::fs::read_to_string(project.path(&format!("{id}.case.yaml"))).unwrap());
        }
        assert!(case["namespace"].is_string(), "{id} did not run\n{outcome}");
    }
    assert!(unremarked.is_empty(), "{}", unremarked.join("\n\n"));
    assert!(refused > 50 && outcome.cases().len() > 50, "{refused} refused\n{outcome}");
}
