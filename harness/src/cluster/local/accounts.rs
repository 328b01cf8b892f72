//! Makes the ServiceAccounts of the built-in controllers while the controller manager starts up.
//!
//! It would make them itself, with three requests each, and runs no controller until it has all.

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::api::{ListParams, ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};

/// A failure is ignored, since the controller manager makes whatever is missing.
pub(super) async fn make(client: Client) {
    let bindings = Api::<ClusterRoleBinding>::all(client.clone());
    let built_in = ListParams::default().labels("kubernetes.io/bootstrapping=rbac-defaults");
    let Ok(bindings) = bindings.list_metadata(&built_in).await else { return };
    let accounts = Api::<ServiceAccount>::namespaced(client, "kube-system");
    for binding in bindings {
        if let Some(name) = binding.name_any().strip_prefix("system:controller:") {
            let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
            let account = ServiceAccount { metadata, ..ServiceAccount::default() };
            _ = accounts.create(&PostParams::default(), &account).await;
        }
    }
}
