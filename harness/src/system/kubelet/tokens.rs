//! The ServiceAccount tokens that a pod mounts.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::authentication::v1::{BoundObjectReference, TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::api::versions;
use crate::api::{Api, Request};
use crate::support::error::{Doing, Error};
use crate::system::log::Log;

/// Tokens are never renewed, so they must outlast any kept cluster.
const SECONDS: i64 = 365 * 24 * 3600;

/// The token for each audience. The empty audience stands for the API server.
#[derive(Default)]
pub(crate) struct Tokens(BTreeMap<String, String>);

impl Tokens {
    /// Asks for a token for the API server, and for each other audience that a volume names. With
    /// `is_bound`, they name the pod and expire with it.
    pub async fn request(api: &Api, pod: &Pod, is_bound: bool, log: &Log) -> Result<Self, Error> {
        let (spec, namespace) =
            (pod.spec.clone().unwrap_or_default(), pod.namespace().unwrap_or_default());
        let account = spec.service_account_name.as_deref().unwrap_or("default");
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let projected = spec.volumes.iter().flatten().filter_map(|it| it.projected.as_ref());
        let audiences: BTreeSet<_> = (projected.flat_map(|it| it.sources.iter().flatten()))
            .filter_map(|source| source.service_account_token.as_ref()?.audience.clone())
            .chain([String::new()])
            .collect();
        let mut tokens = Self::default();
        for audience in audiences {
            #[allow(clippy::needless_update, reason = "later versions have more fields")]
            let spec = TokenRequestSpec {
                audiences: versions::field(Vec::from_iter(
                    (!audience.is_empty()).then(|| audience.clone()),
                )),
                bound_object_ref: is_bound.then(|| BoundObjectReference {
                    api_version: Some("v1".to_owned()),
                    kind: Some("Pod".to_owned()),
                    name: pod.metadata.name.clone(),
                    uid: pod.uid(),
                }),
                expiration_seconds: Some(SECONDS),
                ..Default::default()
            };
            let request = serde_json::json!(TokenRequest {
                spec: versions::field(spec),
                ..Default::default()
            });
            let reply = api.send(&Request::create(path.clone(), &request)).await;
            let granted = (reply.and_then(|reply| reply.json::<TokenRequest>()))
                .doing(format_args!("get a token for ServiceAccount {namespace}/{account}"))?;
            let token: String = granted.status.and_then(|it| it.token.into()).unwrap_or_default();
            log.add_secret(token.as_bytes());
            tokens.0.insert(audience, token);
        }
        Ok(tokens)
    }

    pub fn get(&self, audience: &str) -> &str {
        self.0.get(audience).map_or("", String::as_str)
    }
}
