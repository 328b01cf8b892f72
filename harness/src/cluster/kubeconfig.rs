//! The kubeconfigs that we write, and clients made from exactly one file.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use base64::Engine;
use kube::config::{
    AuthInfo, Cluster, Context, ExecAuthCluster, Kubeconfig, NamedAuthInfo, NamedCluster,
    NamedContext,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::{self, PemObject};
use serde::Deserialize;
use tempfile::{NamedTempFile, TempPath};

use super::Provider;
use crate::api::{Api, proxy_from_environment};
use crate::support::error::{Doing, Error, InputError, with_causes};
use crate::support::secrets::{learn_encoded, learn_text};

/// The name of the administrator's kubeconfig in a cluster's directory.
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

/// Writes a kubeconfig that only this user can read. It is JSON, so that no reader takes a string
/// such as `yes` or `0644` for another type.
pub(crate) fn write(path: &Path, kubeconfig: &Kubeconfig) -> Result<(), Error> {
    let mut options = std::fs::File::options();
    let file = options.create(true).write(true).truncate(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(&serde_json::to_vec_pretty(kubeconfig)?))
        .doing(format_args!("write {}", path.display()))
}

/// Copies a file that we wrote, for a command that may change it. In the copy, the cluster, the user
/// and the context have this `name`. It lies beside the original, and goes with that at the latest.
pub(crate) fn private_copy(path: &Path, name: &str) -> Result<TempPath, Error> {
    let copying = format!("copy {}", path.display());
    let mut original = Kubeconfig::read_from(path).doing(&copying)?;
    let cluster = original.clusters.pop().and_then(|it| it.cluster).unwrap_or_default();
    let user = original.auth_infos.pop().and_then(|it| it.auth_info).unwrap_or_default();
    let copy = NamedTempFile::new_in(path.with_file_name("")).doing(&copying)?.into_temp_path();
    write(&copy, &single(name, cluster, user, "default"))?;
    Ok(copy)
}

/// The settings in a file that we wrote. No other kubeconfig is consulted.
pub(crate) async fn settings(path: &Path, provider: Provider) -> Result<kube::Config, Error> {
    let reading = format!("read {}", path.display());
    let kubeconfig = Kubeconfig::read_from(path).doing(&reading)?;
    client_settings(kubeconfig, provider).doing(&reading)
}

/// A client for a file that we wrote.
pub(crate) async fn connect(path: &Path, provider: Provider) -> Result<Api, Error> {
    Api::new(settings(path, provider).await?, provider.server())
        .doing("make a client for the cluster")
}

/// The settings for a kubeconfig that [`single`] has made.
///
/// We do not use kube's own loader. It always applies the proxy environment variables, and refuses
/// some values of them that kubectl accepts.
pub(crate) fn client_settings(
    mut kubeconfig: Kubeconfig,
    provider: Provider,
) -> Result<kube::Config, InputError> {
    let context = kubeconfig.current_context.unwrap_or_default();
    let bad = |what: &str, error: &dyn std::error::Error| {
        InputError::new(format_args!("context `{context}`: bad {what}: {}", with_causes(error)))
    };
    let cluster = kubeconfig.clusters.pop().and_then(|it| it.cluster).unwrap_or_default();
    let server = cluster.server.as_deref().unwrap_or_default().parse();
    let mut config = kube::Config::new(server.map_err(|error| bad("server", &error))?);

    let loaded = ExecAuthCluster::try_from(&cluster).map_err(|error| bad("cluster", &error))?;
    config.root_cert = (loaded.certificate_authority_data.as_deref())
        .map(|pem| CertificateDer::pem_slice_iter(pem).map(|it| Ok(it?.to_vec())).collect())
        .transpose()
        .map_err(|error: pem::Error| bad("certificate authority", &error))?;
    config.auth_info = kubeconfig.auth_infos.pop().and_then(|it| it.auth_info).unwrap_or_default();
    if let Some(plugin) = config.auth_info.exec.as_mut().filter(|it| it.provide_cluster_info) {
        plugin.cluster = Some(loaded);
    }
    config.proxy_url = match cluster.proxy_url.filter(|url| !url.is_empty()) {
        Some(url) => Some(url.parse().map_err(|error| bad("proxy-url", &error))?),
        None if !provider.traits().is_ours => proxy_from_environment(&config.cluster_url),
        None => None,
    };
    if let Some(namespace) = kubeconfig.contexts.pop().and_then(|it| it.context?.namespace) {
        config.default_namespace = namespace;
    }
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name;
    Ok(config)
}

/// Registers the credentials in one of our own kubeconfigs as secrets, so that no output shows
/// them.
pub(crate) fn learn_credentials(path: &Path) {
    #[derive(Deserialize)]
    struct File {
        users: Vec<Named>,
    }
    #[derive(Deserialize)]
    struct Named {
        user: Credentials,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Credentials {
        token: Option<String>,
        password: Option<String>,
        client_key_data: Option<String>,
    }
    let users = crate::yaml::read_one(path).and_then(|file| file.parse::<File>());
    for Named { user } in users.into_iter().flat_map(|file| file.users) {
        [user.token, user.password].iter().flatten().for_each(|value| learn_text(value));
        user.client_key_data.inspect(|key| learn_encoded(key));
    }
}
