//! The API of the operator: a `Greeting` names someone, and gets a ConfigMap that greets them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::core::{ApiResource, GroupVersionKind, Object};
use serde::{Deserialize, Serialize};

pub type Greeting = Object<Spec, Status>;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Spec {
    pub to: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Status {
    pub conditions: Vec<Condition>,
}

pub fn resource() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", "v1", "Greeting"))
}

pub fn greeting(name: &str, to: &str) -> Greeting {
    Greeting::new(name, &resource(), Spec { to: to.to_owned() })
}
