//! Stands in for cert-manager, for a system that needs it and does not bring it.

mod controller;
mod inject;
mod issue;
mod keys;
mod pass;
mod spec;

use std::path::Path;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::queue::MANAGER;
use super::render::bare_namespace;
use super::{Foreign, Installation, Installer, Manifest, Queue, defined_kind, group};
use crate::api::Object;
use crate::format::system;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error, InputError};
use crate::support::sync::locked;
use crate::yaml::{self, Repeats};
use spec::{CertificateSpec, IssuerSpec};

pub(super) const GROUP: &str = "cert-manager.io";
const API_VERSION: &str = "cert-manager.io/v1";

/// The namespace in which the Secrets of ClusterIssuers are.
const NAMESPACE: &str = "cert-manager";

/// Starts the stand-in if `manifests` need cert-manager, and the cluster is ours and lacks it. It
/// is not started if those manifests or the system's `others` define cert-manager's kinds.
pub(crate) async fn provide(
    queue: &mut Queue<'_>,
    manifests: &[Manifest],
    others: &[Manifest],
) -> Result<(), Error> {
    let Installer { api, foreign, installation, progress, .. } = queue.installer;
    let all = || manifests.iter().chain(others).map(|manifest| &manifest.object);
    let needs = |it: &&Manifest| is_its(&it.object) || inject::needs_no_certificate(&it.object);
    let Some(Manifest { at, .. }) = manifests.iter().find(needs) else { return Ok(()) };
    if foreign == Foreign::Refuse
        || all().filter_map(defined_kind).any(|(group, _)| group == GROUP)
        || !api.resources_of(API_VERSION).await.doing("look for cert-manager")?.is_empty()
    {
        return Ok(());
    }
    progress.stage("standing in for cert-manager");
    let crds = yaml::parse(include_str!("crds.yaml"), Path::new("cert-manager"), Repeats::Refuse);
    let mut own = crds.and_then(system::objects).expect("our own CRDs");
    if all().any(|it| it.namespace() == Some(NAMESPACE)) {
        own.push(bare_namespace(NAMESPACE, at));
    }
    queue.add_as(MANAGER, own).await?;
    installation.note_simulated(
        "cert-manager: a stand-in issues the certificates and injects their CAs".to_owned(),
    );
    locked(&installation.secret_namespaces).insert(None);
    let task = tokio::spawn(controller::run(api.clone(), installation.id.clone()));
    *locked(&installation.cert_manager) = Some(AbortOnDropHandle::new(task));
    Ok(())
}

fn is_its(object: &Object) -> bool {
    group(object.api_version()) == GROUP
}

fn stands_in(installation: &Installation) -> bool {
    locked(&installation.cert_manager).is_some()
}

/// Refuses the issuers and Certificates that the stand-in cannot serve, if it is in use.
pub(super) fn check(installation: &Installation, manifests: &[Manifest]) -> Result<(), InputError> {
    let manifests = manifests.iter().filter(|it| is_its(&it.object) && stands_in(installation));
    for Manifest { object, at, .. } in manifests {
        let checked = match object.kind() {
            "Certificate" => CertificateSpec::of(object).map(drop),
            "Issuer" | "ClusterIssuer" => IssuerSpec::of(object).map(drop),
            _ => Err("it knows only Certificate, Issuer and ClusterIssuer".to_owned()),
        };
        checked.map_err(|why| {
            at.error(format_args!(
                "the stand-in for cert-manager cannot serve {} {}: {why}\nchange it with `patches` or `exclude`, or add cert-manager to `install`",
                object.kind(),
                object.name()
            ))
        })?;
    }
    Ok(())
}

/// Waits until the stand-in, if it is in use, has issued the system's Certificates.
pub(crate) async fn await_issued(installer: &Installer<'_>) -> Result<(), Error> {
    let Installer { api, installation, timeout, progress, .. } = *installer;
    if !stands_in(installation) {
        return Ok(());
    }
    let reading = "read the Certificates";
    let resource = api.resource(API_VERSION, "Certificate").await.doing(reading)?;
    let deadline = Instant::now() + timeout;
    let mut backoff = Backoff::up_to(Duration::from_millis(100));
    for wanted in
        installation.objects().iter().filter(|it| is_its(it) && it.kind() == resource.kind)
    {
        while let Some(found) =
            api.get(&resource, wanted.namespace(), wanted.name()).await.doing(reading)?
        {
            let lack = match pass::readiness(&found) {
                Some(ready) if ready.status == "True" => break,
                Some(ready) => ready.message,
                None => "it has no status".to_owned(),
            };
            if Instant::now() > deadline {
                return Err(Error::Setup(format!(
                    "{found} is not issued after {timeout:?}: {lack}"
                )));
            }
            progress.live(format_args!("waiting for {found}: {lack}"));
            backoff.pause().await;
        }
    }
    Ok(())
}
