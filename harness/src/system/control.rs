//! A system with nothing in it that acts, for a control run.

use super::install;
use super::install::Manifest;
use crate::api::{Api, ApiError, Object};
use crate::cluster::Traits;
use crate::format::system::SystemSpec;
use crate::support::error::{Doing, Error, InputError};

/// Takes out of the system whatever runs or judges requests. It refuses a cluster where the system
/// would act all the same.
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
        // On a cluster of our own, the system that an earlier run left makes way for this one.
        if let Some(found) = find(api, object).await.doing(format_args!("look for {object}"))?
            && (!traits.is_ours || found.label(install::LABEL).is_none())
        {
            return Err(refusal(format_args!("the cluster has {found} already")).into());
        }
    }
    for Manifest { object, .. } in manifests {
        // Nothing would lift these, or answer a call for a conversion.
        remove(object, "metadata", "finalizers");
        if object.kind() == "CustomResourceDefinition" {
            remove(object, "spec", "conversion");
        }
    }
    spec.processes.clear();
    spec.webhooks = Default::default();
    Ok(())
}

/// Why a control run would prove nothing.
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

fn remove(object: &mut Object, parent: &str, field: &str) {
    if let Some(fields) = object.0.get_mut(parent).and_then(|it| it.as_object_mut()) {
        fields.remove(field);
    }
}
