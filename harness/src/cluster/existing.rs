//! The cluster that `--kubeconfig` or `--context` names.

use std::path::{Path, PathBuf};

use kube::config::Kubeconfig;

use super::{Provider, kubeconfig};
use crate::api::{Api, Request};
use crate::support::error::{Doing, Error, InputError, Position, suggest, with_causes};
use crate::support::progress::Progress;

/// Returns a kubeconfig that holds only the chosen context, with every path in it made absolute.
pub(crate) fn select(file: Option<&Path>, context: Option<&str>) -> Result<Kubeconfig, InputError> {
    let files = file.map_or_else(default_files, |file| vec![file.to_owned()]);
    let mut merged = Kubeconfig::default();
    for file in &files {
        let at = Position::whole(file);
        let absolute = std::path::absolute(file).map_err(|error| at.error(error))?;
        merged = Kubeconfig::read_from(absolute).and_then(|next| merged.merge(next)).map_err(
            |error| {
                // Further lines of the error quote the file, which may hold credentials.
                at.error(with_causes(&error).lines().next().unwrap_or_default())
            },
        )?;
        // kubectl treats an empty current context as unset, so that of a later file applies.
        merged.current_context.take_if(|name| name.is_empty());
    }
    let fault = |message: String| match files.as_slice() {
        [file] => Position::whole(file).error(message),
        _ => InputError::new(format_args!("in the kubeconfig: {message}")),
    };

    let name = context.or(merged.current_context.as_deref()).filter(|name| !name.is_empty());
    let name =
        name.ok_or_else(|| fault("no context is current; name one with --context".into()))?;
    let context = merged.contexts.iter().find(|context| context.name == name);
    let context = context.and_then(|named| named.context.as_ref()).ok_or_else(|| {
        let hint = suggest(name, merged.contexts.iter().map(|context| context.name.as_str()));
        fault(format!("there is no context `{name}`{hint}"))
    })?;
    // A server is required. Without one, kubectl would fall back to the cluster in whose pod it
    // runs.
    let cluster = (merged.clusters.iter().find(|cluster| cluster.name == context.cluster))
        .and_then(|named| named.cluster.clone())
        .filter(|cluster| cluster.server.as_ref().is_some_and(|server| !server.is_empty()))
        .ok_or_else(|| fault(format!("there is no server for cluster `{}`", context.cluster)))?;
    let user = match context.user.as_deref().filter(|user| !user.is_empty()) {
        None => None,
        Some(user) => (merged.auth_infos.iter().find(|named| named.name == user))
            .ok_or_else(|| fault(format!("there is no user `{user}`")))?
            .auth_info
            .clone(),
    };
    let namespace = context.namespace.as_deref().unwrap_or("default");
    Ok(kubeconfig::single(name, cluster, user.unwrap_or_default(), namespace))
}

/// Returns the paths at which kubectl looks for kubeconfigs.
pub(crate) fn default_paths() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => Vec::from_iter(dirs::home_dir().map(|home| home.join(".kube/config"))),
    }
}

/// Returns those of the default paths that exist. kubectl skips the others too.
fn default_files() -> Vec<PathBuf> {
    default_paths().into_iter().filter(|file| file.exists()).collect()
}

/// Signs in from the user's own process, where a credential plugin can reach the terminal.
pub(super) async fn connect(selected: &Kubeconfig, progress: &Progress) -> Result<Api, Error> {
    let context = selected.current_context.as_deref().unwrap_or_default();
    let config = client_settings(selected.clone())?;
    let target = format!("{} (context `{context}`)", config.cluster_url);
    progress.stage(format_args!("connecting to {target}"));
    let api =
        Api::new(config, Provider::Existing.server()).doing(format_args!("sign in to {target}"))?;
    // This path tests the credentials. `/version` would also answer an anonymous caller.
    api.send(&Request::get("/api")).await.doing(format_args!("use {target}"))?;
    Ok(api)
}

/// The settings for a kubeconfig that [`select`] has given.
pub(crate) fn client_settings(selected: Kubeconfig) -> Result<kube::Config, InputError> {
    kubeconfig::client_settings(selected, Provider::Existing)
}
