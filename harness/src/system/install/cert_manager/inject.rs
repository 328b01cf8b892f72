//! Writes CA bundles into the webhook configurations, CRDs and APIServices that ask for one.

use base64::prelude::*;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use super::API_VERSION;
use super::issue::value;
use super::keys::Failure;
use super::pass::Pass;
use crate::api::{Object, Request, Resource};
use crate::system::install::METADATA_LIST;

pub(super) const TARGETS: [(&str, &str); 4] = [
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("apiregistration.k8s.io/v1", "APIService"),
];

/// A Secret must have this annotation for its CA to be injected without a Certificate.
const ALLOWS_INJECTION: &str = "cert-manager.io/allow-direct-injection";

/// Where a CA comes from. Objects are given by their namespace and name.
enum Source<'a> {
    Certificate(&'a str, &'a str),
    Secret(&'a str, &'a str),
    ApiServer,
}

impl<'a> Source<'a> {
    fn of(target: &'a ObjectMeta) -> Option<Self> {
        let annotations = target.annotations.as_ref()?;
        let named = |key: &str| annotations.get(key)?.split_once('/');
        if let Some((namespace, name)) = named("cert-manager.io/inject-ca-from") {
            Some(Self::Certificate(namespace, name))
        } else if let Some((namespace, name)) = named("cert-manager.io/inject-ca-from-secret") {
            Some(Self::Secret(namespace, name))
        } else {
            (annotations.get("cert-manager.io/inject-apiserver-ca")? == "true")
                .then_some(Self::ApiServer)
        }
    }

    /// Returns the CA, if it is there yet.
    async fn read(&self, pass: &Pass<'_>) -> Result<Option<Vec<u8>>, Failure> {
        let secret = match *self {
            Self::Certificate(namespace, name) => {
                let resource = pass.api.resource(API_VERSION, "Certificate").await?;
                let found = pass.api.get(&resource, Some(namespace), name).await?;
                match found.as_ref().and_then(|it| it.0["spec"]["secretName"].as_str()) {
                    Some(secret) => pass.secret(namespace, secret).await?,
                    None => None,
                }
            }
            Self::Secret(namespace, name) => pass.secret(namespace, name).await?.filter(|secret| {
                let annotations = secret.metadata.annotations.as_ref();
                annotations.and_then(|it| it.get(ALLOWS_INJECTION)).is_some_and(|it| it == "true")
            }),
            Self::ApiServer => {
                let maps = kube::Api::<ConfigMap>::namespaced(pass.api.client().clone(), "default");
                let data = maps.get("kube-root-ca.crt").await?.data;
                return Ok(data.and_then(|mut it| it.remove("ca.crt")).map(String::into_bytes));
            }
        };
        Ok(secret.as_ref().and_then(|it| value(it, "ca.crt")).map(|ca| ca.0.clone()))
    }
}

pub(super) fn is_wanted(target: &ObjectMeta) -> bool {
    Source::of(target).is_some()
}

/// Whether the object asks for a CA that comes from no Certificate.
pub(super) fn needs_no_certificate(object: &Object) -> bool {
    TARGETS.contains(&(object.api_version(), object.kind()))
        && ObjectMeta::deserialize(&object.0["metadata"])
            .is_ok_and(|it| matches!(Source::of(&it), Some(Source::Secret(..) | Source::ApiServer)))
}

/// One object's failure does not hold up the others.
pub(super) async fn all(pass: &Pass<'_>) -> Result<(), Failure> {
    let mut outcome = Ok(());
    for (api_version, kind) in TARGETS {
        let resource = pass.api.resource(api_version, kind).await?;
        let list = Request::get(resource.path(None, None)).accept(METADATA_LIST);
        for target in pass.api.list(&resource, list).await?.objects {
            outcome = outcome.and(inject(pass, &resource, &target).await);
        }
    }
    outcome
}

async fn inject(pass: &Pass<'_>, resource: &Resource, listed: &Object) -> Result<(), Failure> {
    let metadata = ObjectMeta::deserialize(&listed.0["metadata"])?;
    let Some(source) = Source::of(&metadata) else { return Ok(()) };
    let Some(ca) = source.read(pass).await? else { return Ok(()) };
    let Some(mut target) = pass.api.get(resource, None, listed.name()).await? else {
        return Ok(());
    };
    let ca = Value::from(BASE64_STANDARD.encode(ca));
    // The revision makes the patch fail if somebody else has written meanwhile.
    let mut patch = serde_json::json!({"metadata": {"resourceVersion": target.resource_version()}});
    let is_stale = |client: &Value| client.is_object() && client["caBundle"] != ca;
    let spec = &target.0["spec"];
    if is_stale(&spec["conversion"]["webhook"]["clientConfig"]) {
        patch["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"] = ca;
    } else if spec["service"].is_object() && spec["insecureSkipTLSVerify"] != true && is_stale(spec)
    {
        patch["spec"]["caBundle"] = ca;
    } else if let Some(webhooks) = target.0["webhooks"].as_array_mut()
        && webhooks.iter().any(|webhook| is_stale(&webhook["clientConfig"]))
    {
        webhooks.iter_mut().for_each(|webhook| webhook["clientConfig"]["caBundle"] = ca.clone());
        patch["webhooks"] = std::mem::take(webhooks).into();
    } else {
        return Ok(());
    }
    pass.api.send(&Request::merge_patch(resource.path(None, Some(listed.name())), &patch)).await?;
    Ok(())
}
