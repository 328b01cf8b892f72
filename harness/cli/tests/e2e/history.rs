//! Seeded histories on a real server, each judged by the harness and by a model.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::Project;

/// Makes a case of random writes to three ConfigMaps under one invariant, with its right verdict.
fn case(random: &mut fastrand::Rng) -> (Value, &'static str) {
    let kind = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    let map = |metadata: Value, data: Value| {
        let mut map = kind.clone();
        map["metadata"] = metadata;
        map.as_object_mut()
            .unwrap()
            .extend(data.as_object().cloned().map(|it| ("data".into(), it.into())));
        map
    };
    let (mut now, mut states, mut steps) = (BTreeMap::new(), Vec::new(), Vec::new());
    for _ in 0..random.usize(3..12) {
        let (name, value) = (random.char('a'..='c'), random.char('u'..='z'));
        let object = map(json!({"name": name, "labels": {"ours": "yes"}}), json!({"v": value}));
        steps.push(match now.insert(name, value) {
            None => json!({"create": object}),
            Some(_) if random.bool() => json!({"patch": object}),
            Some(_) => {
                now.remove(&name);
                json!({"delete": map(json!({"name": name}), Value::Null)})
            }
        });
        states.push(now.clone());
    }
    let ours = |data| map(json!({"labels": {"ours": "yes"}}), data);
    let ever = |value| states.iter().any(|state| state.values().any(|it| *it == value));
    let (invariant, holds) = match random.bool() {
        true => (json!({"never": ours(json!({"v": "z"}))}), !ever('z')),
        false => (
            json!({"always": ours(Value::Null), "where": "size(objects) <= 2"}),
            states.iter().all(|state| state.len() <= 2),
        ),
    };
    steps.push(json!({"expect": ours(Value::Null), "count": now.len()}));
    (json!({"invariants": [invariant], "steps": steps}), if holds { "passed" } else { "failed" })
}

#[test]
#[ignore = "slow: tries many generated cases"]
fn invariants_agree_with_a_model_on_histories_that_run_side_by_side() {
    let (mut project, mut random) = (Project::new(), fastrand::Rng::with_seed(1));
    for number in 0..150 {
        let (case, verdict) = case(&mut random);
        project = project.file(&format!("s/{verdict}-{number}.case.yaml"), case.to_string());
    }
    let outcome = project.run(&["s", "--jobs=16"]);
    outcome.verdicts_as_named();
    assert!(["passed", "failed"].iter().all(|it| outcome.with_verdict(it).len() > 40), "{outcome}");
}
