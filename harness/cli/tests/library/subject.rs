//! A user's test binary. The name of each test says how it must end.

use std::process::ExitCode;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::scheduling::v1::PriorityClass;
use kube::Api;
use kube::api::ObjectMeta;
use seaworthy::{Case, Selection, Test};
use serde_json::{Value, json};

const BRIEF: Duration = Duration::from_millis(300);

pub fn main() -> ExitCode {
    let never = json!([{"never": map("forbidden")}]);
    let tests = [
        Test::new("passes/typed", typed),
        Test::new("passes/at-once", at_once),
        Test::new("passes/seen", created_and_deleted).watching("v1", "ConfigMap"),
        Test::new("passes/cluster-wide", cluster_wide).alone(),
        Test::new("fails/differs", differs),
        Test::new("fails/stale", stale).timeout(BRIEF),
        Test::new("fails/stays", stays),
        Test::new("fails/invariant", unseen_write).field("invariants", never),
        Test::new("fails/panics", panics).alone(),
        Test::new("fails/errs", errs),
        Test::new("refused/unawaited", unawaited),
        Test::new("refused/seen", created_and_deleted),
        Test::new("refused/cluster-wide", cluster_wide),
        Test::new("refused/hold", |case: Case| async move {
            case.hold(json!({"resource": "pods"})).await;
        }),
    ];
    seaworthy::test_main(tests.into_iter().fold(Selection::of("s"), Selection::test))
}

fn map(text: &str) -> ConfigMap {
    let data = Some([("text".to_owned(), text.to_owned())].into());
    ConfigMap { metadata: named("m"), data, ..Default::default() }
}

fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.to_owned()), ..Default::default() }
}

fn class(name: &str) -> PriorityClass {
    PriorityClass { metadata: named(name), value: 1, ..Default::default() }
}

async fn write_without_a_step(case: &Case, text: &str) {
    let apply = kube::api::PatchParams::apply("test").force();
    let maps = Api::<ConfigMap>::default_namespaced(case.client());
    maps.patch("m", &apply, &kube::api::Patch::Apply(map(text))).await.unwrap();
}

async fn typed(case: Case) {
    let created = case.create(&map("${{ no template }}")).await;
    assert_eq!(created.data, map("${{ no template }}").data);
    assert_eq!(created.metadata.namespace.as_deref(), Some(case.namespace()));
    case.patch(&map("new")).await;
    let found: Vec<ConfigMap> = case.expect(&map("new")).count(1).await;
    assert_eq!(found[0].metadata.uid, created.metadata.uid);
    let ran: Value = case.step(json!({"run": ["echo", "${{ namespace }}"]})).await;
    assert_eq!(ran["stdout"].as_str().unwrap().trim(), case.namespace());
    case.absent(&map("new")).such_that("object.data.text == 'old'").lasting(BRIEF).await;
    case.delete(&created).await;
    case.absent(&map("new")).await;
}

async fn at_once(case: Case) {
    tokio::join!(case.expect(&map("late")).into_future(), case.apply(&map("late")).into_future());
}

async fn created_and_deleted(case: Case) {
    case.create(&map("brief")).await;
    case.delete(&map("brief")).await;
    assert_eq!(case.seen(&map("brief")).count(1).await.len(), 1);
}

async fn cluster_wide(case: Case) {
    case.create(&class("wide")).await;
}

async fn differs(case: Case) {
    case.create(&map("is")).await;
    case.expect(&map("ought")).named("the text").timeout(BRIEF).await;
    unreachable!("a step that fails ends the test");
}

async fn stale(case: Case) {
    case.expect(&case.create(&map("old")).await).await;
    write_without_a_step(&case, "new").await;
    case.expect(&map("old")).await;
}

async fn stays(case: Case) {
    case.create(&map("old")).await;
    case.expect(&map("old")).stays().await;
    write_without_a_step(&case, "new").await;
    write_without_a_step(&case, "old").await;
}

async fn unseen_write(case: Case) {
    write_without_a_step(&case, "forbidden").await;
    write_without_a_step(&case, "allowed").await;
}

async fn panics(case: Case) {
    case.create(&class("left-by-a-panic")).await;
    write_without_a_step(&case, "left by a panic").await;
    assert_eq!(case.namespace(), "another", "on purpose");
}

async fn errs(case: Case) -> Result<(), kube::Error> {
    Api::<ConfigMap>::default_namespaced(case.client()).get("none").await.map(drop)
}

async fn unawaited(case: Case) {
    _ = case.expect(&map("never"));
}
