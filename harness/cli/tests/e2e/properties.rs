//! Properties that hold for any check, tried on seeded variants of objects of many kinds.

use std::sync::LazyLock;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Kept, Outcome, Project, kubectl};

/// No other test's webhook may change what is created here.
static CLUSTER: LazyLock<Kept> = LazyLock::new(|| {
    let cluster = Kept::up();
    cluster.apply(include_str!("properties/crds.yaml"));
    cluster.await_crd("queues.properties.test");
    cluster.await_crd("blobs.properties.test");
    cluster
});

/// Returns every manifest under `name`. A field that ends in `~` is kept with the probability
/// `odds`.
fn manifests(random: &mut Rng, name: &str, odds: f32) -> Vec<Value> {
    fn vary(random: &mut Rng, value: &Value, odds: f32) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| vary(random, item, odds)).collect(),
            Value::Object(fields) => (fields.iter())
                .filter_map(|(key, value)| {
                    let is_kept = !key.ends_with('~') || random.f32() < odds;
                    is_kept.then(|| (key.trim_end_matches('~'), vary(random, value, odds)))
                })
                .collect(),
            scalar => scalar.clone(),
        }
    }
    let mut all: Vec<Value> =
        serde_yaml::from_str(include_str!("properties/objects.yaml")).unwrap();
    for manifest in &mut all {
        manifest["metadata"] = json!({"name": name, "creationTimestamp~": null, "annotations~": {},
            "labels~": {"law": ""}, "finalizers~": [], "generateName~": ""});
    }
    all.iter().map(|manifest| vary(random, manifest, odds)).collect()
}

fn run(cases: impl IntoIterator<Item = (String, Value)>) -> Outcome {
    let project = cases.into_iter().fold(Project::new(), |project, (name, case)| {
        project.file(&format!("s/{name}.case.yaml"), case.to_string())
    });
    project.run(&["s", "--cluster", &CLUSTER.name])
}

fn report<'a>(outcome: &'a Outcome, name: &str) -> &'a Value {
    let found = outcome.cases().iter().find(|case| case["id"] == format!("s/{name}"));
    found.unwrap_or_else(|| panic!("{name} did not run\n{outcome}"))
}

#[test]
#[ignore = "slow: tries many generated cases"]
fn what_was_created_matches_its_own_manifest() {
    let (mut random, mut cases) = (Rng::with_seed(11), Vec::new());
    for (round, odds) in [0.0, 1.0, 0.5, 0.5].into_iter().enumerate() {
        for manifest in manifests(&mut random, &format!("made-{round}"), odds) {
            let kind = manifest["kind"].as_str().unwrap();
            // An apply refuses some empty values that a create accepts.
            let write = json!({if round == 0 { "apply" } else { "create" }: manifest});
            let (finds, forbids) = (random.choice(["expect", "seen"]).unwrap(), random.bool());
            let mut add = |verdict: &str, invariants: Value, steps: Value| {
                let mut manifest_name = manifest["metadata"]["name"].as_str().unwrap().to_owned();
                manifest_name += &format!("-{verdict}");
                let case = json!({"invariants": invariants, "steps": steps}).to_string();
                let case = case.replace(&format!("made-{round}"), &manifest_name);
                cases.push((format!("{verdict}-{kind}-{round}"), case.parse::<Value>().unwrap()));
            };
            add("passed", json!([]), json!([write, {finds: manifest, "timeout": "1ms"}]));
            match forbids {
                true => add("failed", json!([{"never": manifest}]), json!([write])),
                false => {
                    add("failed", json!([]), json!([write, {"absent": manifest, "timeout": "1ms"}]))
                }
            }
        }
    }
    let outcome = run(cases);
    outcome.exits(1).verdicts_as_named().never_says("expected the server to accept");
}

/// One scalar of an object, addressed both by a pattern and by a path in CEL.
struct Leaf {
    pattern: Value,
    /// Where the value stands in the pattern.
    pointer: String,
    path: String,
}

/// Picks a random scalar of `value`. A list in the pattern keeps its length, so that it matches
/// whether or not Kubernetes keys it.
fn leaf(random: &mut Rng, value: &Value) -> Option<Leaf> {
    match value {
        Value::Null => None,
        Value::Object(fields) => {
            let (key, inner) = random.choice(fields)?;
            let Leaf { pattern, pointer, path } = leaf(random, inner)?;
            let pointer = format!("/{}{pointer}", key.replace('/', "~1"));
            Some(Leaf { pattern: json!({key: pattern}), pointer, path: format!("[{key:?}]{path}") })
        }
        Value::Array(items) => {
            let index = random.choice(0..items.len())?;
            let Leaf { pattern, pointer, path } = leaf(random, &items[index])?;
            let mut all = value.clone();
            let is_map = |item: &&mut Value| item.is_object();
            all.as_array_mut()?.iter_mut().filter(is_map).for_each(|item| *item = json!({}));
            all[index] = pattern;
            Some(Leaf {
                pattern: all,
                pointer: format!("/{index}{pointer}"),
                path: format!("[{index}]{path}"),
            })
        }
        scalar => {
            Some(Leaf { pattern: scalar.clone(), pointer: String::new(), path: String::new() })
        }
    }
}

fn another(value: &Value) -> Value {
    match value {
        Value::Bool(truth) => (!truth).into(),
        Value::Number(number) => (number.as_f64().unwrap() as i64 + 7919).into(),
        text => format!("7{}", text.as_str().unwrap()).into(),
    }
}

#[test]
#[ignore = "slow: tries many generated cases"]
fn expect_and_absent_never_agree_and_a_pattern_agrees_with_its_cel() {
    let mut random = Rng::with_seed(12);
    CLUSTER.kubectl("create namespace still");
    CLUSTER.kubectl("wait --for=create serviceaccount/default -n still");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests(&mut random, "settled", 1.0)});
    let create = kubectl(&CLUSTER.kubeconfig, &["create", "-n", "still", "-f", "-", "-o", "json"]);
    let created = create.stdin_bytes(list.to_string()).read().unwrap();

    let (mut cases, mut claims) = (Vec::new(), Vec::new());
    for object in serde_json::Deserializer::from_str(&created).into_iter::<Value>() {
        let mut object = object.unwrap();
        let selector = json!({"apiVersion": object["apiVersion"], "kind": object["kind"],
            "metadata": {"name": "settled", "namespace": "still"}});
        // Controllers go on writing the last two.
        let unsettled = ["apiVersion", "kind", "metadata", "status"];
        object.as_object_mut().unwrap().retain(|key, _| !unsettled.contains(&key.as_str()));
        for is_true in [true, false, true, false] {
            let Some(Leaf { mut pattern, pointer, path }) =
                (0..20).find_map(|_| leaf(&mut random, &object))
            else {
                continue;
            };
            let value = pattern.pointer_mut(&pointer).unwrap();
            if !is_true {
                *value = another(value);
            }
            let test = format!("object{path} == {value}");
            pattern.as_object_mut().unwrap().extend(selector.as_object().unwrap().clone());
            let name = format!("{}-{}", selector["kind"].as_str().unwrap(), claims.len());
            for verb in ["expect", "absent"] {
                let forms = [
                    ("pattern", json!({verb: pattern})),
                    ("cel", json!({verb: selector, "where": test})),
                ];
                for (form, step) in forms {
                    cases.push((
                        format!("{name}-{verb}-{form}"),
                        json!({"timeout": "1ms", "steps": [step]}),
                    ));
                }
            }
            claims.push((name, test, is_true));
        }
    }
    assert!(claims.len() > 100);

    let (outcome, mut refused) = (run(cases), 0);
    for (name, test, is_true) in &claims {
        let reports = ["expect-pattern", "expect-cel", "absent-pattern", "absent-cel"]
            .map(|check| report(&outcome, &format!("{name}-{check}")));
        match (reports.map(|case| case["verdict"].as_str().unwrap()), is_true) {
            (["passed", "passed", "failed", "failed"], true) => {}
            (["failed", "failed", "passed", "passed"], false) => {}
            // The schema rules the other value out.
            (["inconclusive", "inconclusive", "inconclusive", "inconclusive"], false) => {
                refused += 1
            }
            (verdicts, _) => {
                panic!("{name}: `{test}` is {is_true}, and got {verdicts:?}\n{reports:#?}")
            }
        }
    }
    assert!((1..claims.len() / 4).contains(&refused), "{refused}");
}
