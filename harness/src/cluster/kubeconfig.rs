//! The kubeconfigs that we write, and clients made from exactly one file.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use base64::Engine;
use kube::config::{
    AuthInfo, Cluster, Context, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext,
};

use crate::error::Doing;
use crate::{Error, Provider};

/// Its name in a cluster's directory.
pub(crate) const FILE: &str = "kubeconfig";

/// A kubeconfig with one context, so that no flag or default can lead anywhere else.
pub(crate) fn single(name: &str, cluster: Cluster, user: AuthInfo, namespace: &str) -> Kubeconfig {
    let name = || name.to_owned();
    let namespace = Some(namespace.to_owned());
    let context = Context { cluster: name(), user: Some(name()), namespace, ..Default::default() };
    Kubeconfig {
        api_version: Some("v1".to_owned()),
        kind: Some("Config".to_owned()),
        clusters: vec![NamedCluster { name: name(), cluster: Some(cluster), ..Default::default() }],
        auth_infos: vec![NamedAuthInfo {
            name: name(),
            auth_info: Some(user),
            ..Default::default()
        }],
        contexts: vec![NamedContext { name: name(), context: Some(context), ..Default::default() }],
        current_context: Some(name()),
        ..Default::default()
    }
}

pub(crate) fn server(url: String, authority_pem: &str) -> Cluster {
    let authority = base64::engine::general_purpose::STANDARD.encode(authority_pem);
    Cluster { server: Some(url), certificate_authority_data: Some(authority), ..Default::default() }
}

pub(crate) fn bearer(token: &str) -> AuthInfo {
    AuthInfo { token: Some(token.to_owned().into()), ..Default::default() }
}

/// Writes JSON, in which a user's `yes` or `0644` stays a string for every reader.
pub(crate) fn write(path: &Path, kubeconfig: &Kubeconfig) -> Result<(), Error> {
    let mut options = std::fs::File::options();
    let file = options.create(true).write(true).truncate(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(&serde_json::to_vec_pretty(kubeconfig)?))
        .doing(format_args!("write {}", path.display()))
}

/// The settings in a file that we wrote. Nothing ambient is consulted.
pub(crate) async fn settings(path: &Path, provider: Provider) -> Result<kube::Config, Error> {
    let reading = format!("read {}", path.display());
    let kubeconfig = Kubeconfig::read_from(path).doing(&reading)?;
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await;
    let mut config = config.doing(&reading)?;
    if provider != Provider::Existing {
        // Our own clusters are on loopback, for which kubectl passes over `HTTPS_PROXY` too.
        config.proxy_url = None;
    }
    Ok(config)
}
