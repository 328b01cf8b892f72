//! One pass over all issuers and Certificates, which writes their Secrets and their status.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use futures::future::join_all;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::json;

use super::issue::{Signer, value};
use super::keys::Failure;
use super::spec::{CertificateSpec, IssuerSpec};
use super::{API_VERSION, NAMESPACE};
use crate::api::{Api, ApiError, Object, Request};
use crate::cluster::nodes::now;
use crate::support::sync::locked;
use crate::system::install::LABEL;

/// The annotation by which a Secret names its Certificate.
const OWNER: &str = "cert-manager.io/certificate-name";
/// The annotation that holds the UID and the generation for which a Secret was issued.
const ISSUED_FOR: &str = "seaworthy.dev/issued-for";

/// Why an object is not ready.
enum Lack {
    /// The cause is in the objects, so only a change to them can help.
    Cause(String),
    /// A request failed, and may succeed later.
    Request(Failure),
}

impl<E: std::error::Error + Send + Sync + 'static> From<E> for Lack {
    fn from(error: E) -> Self {
        Self::Request(error.into())
    }
}

pub(super) struct Pass<'a> {
    pub api: &'a Api,
    /// The value of [`LABEL`] on the Secrets that are created.
    pub id: &'a str,
    /// The names of the Secrets that the pass has looked for.
    pub secrets: Mutex<BTreeSet<String>>,
}

/// Returns the Ready condition of an issuer or a Certificate, if it is for the latest generation.
pub(super) fn readiness(object: &Object) -> Option<Condition> {
    let ready = Condition::deserialize(&object.0["status"]["conditions"][0]).ok()?;
    (ready.observed_generation == generation(object)).then_some(ready)
}

fn generation(object: &Object) -> Option<i64> {
    object.0["metadata"]["generation"].as_i64()
}

impl Pass<'_> {
    async fn list(&self, kind: &str) -> Result<Vec<Object>, ApiError> {
        let resource = self.api.resource(API_VERSION, kind).await?;
        Ok(self.api.list(&resource, Request::get(resource.path(None, None))).await?.objects)
    }

    pub async fn secret(&self, namespace: &str, name: &str) -> Result<Option<Secret>, kube::Error> {
        locked(&self.secrets).insert(name.to_owned());
        kube::Api::namespaced(self.api.client().clone(), namespace).get_opt(name).await
    }

    /// One object's failure does not hold up the others.
    pub async fn issue_all(&self) -> Result<(), Failure> {
        let issuers = [self.list("Issuer").await?, self.list("ClusterIssuer").await?].concat();
        let certificates = self.list("Certificate").await?;
        let signers =
            issuers.iter().map(async |it| self.report(it, self.signer(it).await.map(drop)).await);
        let secrets = certificates.iter().map(async |certificate| {
            self.report(certificate, self.issue(certificate, &issuers, &certificates).await).await
        });
        let (signers, secrets) = tokio::join!(join_all(signers), join_all(secrets));
        signers.into_iter().chain(secrets).collect()
    }

    async fn signer(&self, issuer: &Object) -> Result<Signer, Lack> {
        let unfit = |why| {
            Lack::Cause(format!("the stand-in for cert-manager cannot serve {issuer}: {why}"))
        };
        let IssuerSpec::Ca { secret_name } = IssuerSpec::of(issuer).map_err(unfit)? else {
            return Ok(Signer::Own);
        };
        let namespace = issuer.namespace().unwrap_or(NAMESPACE);
        let unusable = |why| {
            Lack::Cause(format!("{issuer} needs the Secret {namespace}/{secret_name}, but {why}"))
        };
        let secret = self.secret(namespace, &secret_name).await?;
        Signer::of(&secret.ok_or_else(|| unusable("there is none".into()))?).map_err(unusable)
    }

    /// Writes the Certificate's Secret, unless that is for its latest generation.
    async fn issue(
        &self,
        certificate: &Object,
        issuers: &[Object],
        all: &[Object],
    ) -> Result<(), Lack> {
        let unfit = |why: String| {
            Lack::Cause(format!("the stand-in for cert-manager cannot serve it: {why}"))
        };
        let spec = CertificateSpec::of(certificate).map_err(unfit)?;
        let namespace = certificate.namespace().unwrap_or_default();
        let found = self.secret(namespace, &spec.secret_name).await?;
        let annotation =
            |key: &str| found.as_ref()?.metadata.annotations.as_ref()?.get(key).cloned();
        let stamp =
            format!("{}/{}", certificate.uid(), generation(certificate).unwrap_or_default());
        if annotation(ISSUED_FOR).as_ref() == Some(&stamp)
            && found.as_ref().and_then(|it| value(it, "tls.crt")).is_some()
        {
            return Ok(());
        }
        let shares_secret = |other: &&Object| {
            other.uid() != certificate.uid()
                && other.namespace() == Some(namespace)
                && other.0["spec"]["secretName"] == spec.secret_name
                && annotation(OWNER).as_deref() == Some(other.name())
        };
        if let Some(other) = all.iter().find(shares_secret) {
            return Err(Lack::Cause(format!("its Secret is that of {other}")));
        }
        let (kind, name) = (spec.issuer_ref.kind(), &spec.issuer_ref.name);
        let issuer = issuers.iter().find(|it| {
            (it.kind(), it.name()) == (kind, name)
                && it.namespace().is_none_or(|it| it == namespace)
        });
        let issuer = issuer.ok_or_else(|| Lack::Cause(format!("there is no {kind} `{name}`")))?;
        let signer = self.signer(issuer).await?;
        let key = tokio::task::spawn_blocking(move || spec.private_key.generate()).await?;
        let values =
            key.and_then(|key| signer.sign(&spec, key)).map_err(|it| unfit(it.to_string()))?;

        let is_new = found.is_none();
        let mut secret = found.unwrap_or_else(|| Secret {
            metadata: ObjectMeta {
                name: Some(spec.secret_name.clone()),
                labels: Some(BTreeMap::from([(LABEL.to_owned(), self.id.to_owned())])),
                ..ObjectMeta::default()
            },
            type_: Some("kubernetes.io/tls".to_owned()),
            ..Secret::default()
        });
        let values = values.map(|(key, value)| (key.to_owned(), ByteString(value.into())));
        secret.data.get_or_insert_default().extend(values);
        secret.metadata.labels.get_or_insert_default().extend(spec.secret_template.labels);
        let annotations = secret.metadata.annotations.get_or_insert_default();
        annotations.extend(spec.secret_template.annotations);
        annotations.extend([(OWNER.into(), certificate.name().into()), (ISSUED_FOR.into(), stamp)]);
        let secrets = kube::Api::<Secret>::namespaced(self.api.client().clone(), namespace);
        match is_new {
            true => secrets.create(&Default::default(), &secret).await?,
            false => secrets.replace(&spec.secret_name, &Default::default(), &secret).await?,
        };
        Ok(())
    }

    /// Writes the outcome into the object's Ready condition, and returns the failure of a request.
    async fn report(&self, object: &Object, outcome: Result<(), Lack>) -> Result<(), Failure> {
        let (status, reason, message) = match &outcome {
            Ok(()) => ("True", "Ready", "the stand-in for cert-manager serves it".to_owned()),
            Err(Lack::Cause(cause)) => ("False", "Pending", cause.clone()),
            Err(Lack::Request(error)) => ("False", "Pending", error.to_string()),
        };
        if readiness(object).is_none_or(|ready| ready.message != message) {
            let ready = Condition {
                type_: "Ready".to_owned(),
                status: status.to_owned(),
                reason: reason.to_owned(),
                message,
                observed_generation: generation(object),
                last_transition_time: now(),
            };
            let resource = self.api.resource(API_VERSION, object.kind()).await?;
            let path = resource.path(object.namespace(), Some(object.name())) + "/status";
            let patch = json!({"status": {"conditions": [ready]}});
            self.api.send(&Request::merge_patch(path, &patch)).await?;
        }
        match outcome {
            Err(Lack::Request(error)) => Err(error),
            _ => Ok(()),
        }
    }
}
