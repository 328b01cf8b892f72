//! Strips a system of all its active parts, for a control run.

use super::install;
use crate::api::{Api, ApiError, Object};
use crate::cluster::Traits;
use crate::format::system::Manifest;
use crate::format::system::SystemSpec;
use crate::support::error::{Doing, Error, InputError};

/// Removes the parts of the system that run or that admit requests. It fails if the cluster has
/// such parts already, since the system would then act all the same.
pub(super) async fn leave_out(
    spec: &mut SystemSpec,
    manifests: &mut Vec<Manifest>,
    api: &Api,
    traits: Traits,
) -> Result<(), Error> {
    let acting: Vec<_> = manifests.extract_if(.., |it| install::acts(it)).collect();
    if !traits.is_ours && acting.is_empty() && spec.processes.is_empty() {
        return Err(refusal(format_args!("{} installs nothing that runs", spec.name)).into());
    }
    for Manifest { object, .. } in &acting {
        // On a cluster of our own, a system that an earlier run installed is removed before this
        // one is deployed, so its objects do not count.
        if let Some(found) = find(api, object).await.doing(format_args!("look for {object}"))?
            && (!traits.is_ours || found.label(install::LABEL).is_none())
        {
            return Err(refusal(format_args!("the cluster has {found} already")).into());
        }
    }
    manifests.iter_mut().for_each(install::drop_dependence);
    spec.processes.clear();
    spec.webhooks = Default::default();
    Ok(())
}

/// Returns the error for a control run that would prove nothing, because the system would still be
/// running.
pub(crate) fn refusal(cause: impl std::fmt::Display) -> InputError {
    InputError::new(format_args!(
        "--without-system cannot leave out what runs in the cluster already, and {cause}; use a fresh cluster"
    ))
}

async fn find(api: &Api, object: &Object) -> Result<Option<Object>, ApiError> {
    match api.resource(object.api_version(), object.kind()).await {
        Err(ApiError::UnknownKind { .. }) => Ok(None),
        resource => api.get(&*resource?, object.namespace(), object.name()).await,
    }
}
