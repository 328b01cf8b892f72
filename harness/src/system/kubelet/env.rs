//! A container's environment, worked out as a kubelet does.

use k8s_openapi::api::core::v1::{Container, EnvFromSource, EnvVarSource};

use super::downward::Downward;
use super::sources::{ConfigSource, Contents, Missing};
use super::variables::{Variables, expand, expand_exactly};

pub(crate) fn sources(container: &Container) -> impl Iterator<Item = ConfigSource> {
    let whole = container.env_from.iter().flatten().filter_map(whole).map(|(source, _)| source);
    let keyed = references(container).filter_map(keyed).map(|(source, ..)| source);
    whole.chain(keyed)
}

pub(crate) fn asks_for_pod_ip(container: &Container) -> bool {
    references(container)
        .filter_map(|from| from.field_ref.as_ref())
        .any(|field| field.field_path.starts_with("status.podIP"))
}

/// Works out the container's variables, and adds them to those that its node has set.
pub(crate) fn resolve(
    mut variables: Variables,
    container: &Container,
    contents: &Contents,
    downward: &Downward,
) -> Result<Variables, Missing> {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let expand = if downward.node().is_some() { expand_exactly } else { expand };
    for from in container.env_from.iter().flatten() {
        let Some((source, optional)) = whole(from) else { continue };
        let prefix = from.prefix.as_deref().unwrap_or_default();
        for (key, value) in contents.all(&source, optional)? {
            variables.insert(format!("{prefix}{key}"), text(value));
        }
    }
    for variable in container.env.iter().flatten() {
        let value = match &variable.value_from {
            None => Some(expand(variable.value.as_deref().unwrap_or_default(), &variables)),
            Some(from) => match keyed(from) {
                Some((source, key, optional)) => contents.key(&source, key, optional)?.map(text),
                None => match &from.resource_field_ref {
                    Some(field) => downward.resource(field, Some(&container.name)),
                    None => from.field_ref.as_ref().map(|field| downward.field(&field.field_path)),
                },
            },
        };
        variables.extend(value.map(|value| (variable.name.clone(), value)));
    }
    Ok(variables)
}

fn references(container: &Container) -> impl Iterator<Item = &EnvVarSource> {
    container.env.iter().flatten().filter_map(|variable| variable.value_from.as_ref())
}

fn whole(from: &EnvFromSource) -> Option<(ConfigSource, bool)> {
    match (&from.secret_ref, &from.config_map_ref) {
        (Some(from), _) => {
            Some((ConfigSource::Secret(from.name.clone()), from.optional == Some(true)))
        }
        (_, Some(from)) => {
            Some((ConfigSource::ConfigMap(from.name.clone()), from.optional == Some(true)))
        }
        _ => None,
    }
}

fn keyed(from: &EnvVarSource) -> Option<(ConfigSource, &str, bool)> {
    match (&from.secret_key_ref, &from.config_map_key_ref) {
        (Some(from), _) => {
            Some((ConfigSource::Secret(from.name.clone()), &from.key, from.optional == Some(true)))
        }
        (_, Some(from)) => Some((
            ConfigSource::ConfigMap(from.name.clone()),
            &from.key,
            from.optional == Some(true),
        )),
        _ => None,
    }
}
