use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use greeter::{Greeting, Status, resource};
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;

pub async fn run(client: Client) {
    let greetings = Api::all_with(client.clone(), &resource());
    Controller::new_with(greetings, Default::default(), resource())
        .owns(Api::<ConfigMap>::all(client.clone()), Default::default())
        .run(reconcile, retry, Arc::new(client))
        .for_each(async |_| {})
        .await;
}

async fn reconcile(greeting: Arc<Greeting>, client: Arc<Client>) -> Result<Action, kube::Error> {
    let (name, namespace) = (greeting.name_any(), greeting.namespace().unwrap_or_default());
    let client = Client::clone(&client);
    eprintln!("reconciling {namespace}/{name}");

    let card = ConfigMap {
        metadata: ObjectMeta {
            name: Some(name.clone()),
            owner_references: Some(Vec::from_iter(greeting.controller_owner_ref(&resource()))),
            ..Default::default()
        },
        data: Some([("text".to_owned(), format!("Hello, {}!", greeting.spec.to))].into()),
        ..Default::default()
    };
    Api::<ConfigMap>::namespaced(client.clone(), &namespace)
        .patch(&name, &PatchParams::apply("greeter").force(), &Patch::Apply(card))
        .await?;

    let generation = greeting.metadata.generation;
    let mut conditions = greeting.status.iter().flat_map(|status| &status.conditions);
    if !conditions.any(|condition| condition.observed_generation == generation) {
        let ready = Condition {
            type_: "Ready".into(),
            status: "True".into(),
            reason: "Written".into(),
            message: "the ConfigMap is up to date".into(),
            observed_generation: generation,
            last_transition_time: Time(Timestamp::now()),
        };
        let patch = Patch::Merge(json!({"status": Status { conditions: vec![ready] }}));
        Api::<Greeting>::namespaced_with(client, &namespace, &resource())
            .patch_status(&name, &PatchParams::default(), &patch)
            .await?;
    }
    Ok(Action::await_change())
}

fn retry(greeting: Arc<Greeting>, error: &kube::Error, _: Arc<Client>) -> Action {
    eprintln!("{}/{}: {error}", greeting.namespace().unwrap_or_default(), greeting.name_any());
    Action::requeue(Duration::from_millis(200))
}
