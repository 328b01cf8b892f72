use greeter::greeting;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::ObjectMeta;
use seaworthy::{Case, Selection, Test};
use serde_json::json;

fn main() -> std::process::ExitCode {
    seaworthy::test_main(
        Selection::of("tests/e2e")
            .test(Test::new("repairs-its-card", repairs_its_card))
            .test(Test::new("edit-during-a-write", edit_during_a_write)),
    )
}

fn card(text: &str) -> ConfigMap {
    ConfigMap {
        metadata: ObjectMeta { name: Some("card".into()), ..Default::default() },
        data: Some([("text".to_owned(), text.to_owned())].into()),
        ..Default::default()
    }
}

async fn repairs_its_card(case: Case) -> Result<(), kube::Error> {
    case.create(&greeting("card", "Ada")).await;
    let first = case.expect(&card("Hello, Ada!")).await;

    Api::<ConfigMap>::default_namespaced(case.client()).delete("card", &Default::default()).await?;

    let second = case.expect(&card("Hello, Ada!")).await;
    assert_ne!(first.metadata.uid, second.metadata.uid);
    Ok(())
}

/// The operator has read the first name and not yet written it when the second arrives.
async fn edit_during_a_write(case: Case) {
    let write = case.hold(json!({"verb": "patch", "resource": "configmaps"})).await;
    case.create(&greeting("card", "Ada")).await;
    write.caught().await;
    case.patch(&greeting("card", "Grace")).await;
    write.release().await;

    case.expect(&card("Hello, Grace!")).stays().await;
}
