//! The command `seaworthy wait-webhooks`, which waits until a cluster's webhooks answer.

use std::path::PathBuf;
use std::time::Duration;

use crate::api::{Api, Server};
use crate::cluster::existing;
use crate::format::system::SystemSpec;
use crate::support::error::{Doing, Error, InputError};
use crate::support::progress::Progress;
use crate::webhooks::{Options, Proof, Settings, prove_until};

/// What [`wait_webhooks`] waits for.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct WaitWebhooks {
    /// The kubeconfig [default: as kubectl finds it]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The context [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// How long to wait
    #[arg(long, default_value = "60s", value_parser = timeout)]
    pub timeout: Duration,
    /// Wait only for this webhook, configuration, CRD or NAMESPACE/SERVICE, which must appear
    #[arg(long, value_name = "NAME")]
    pub only: Vec<String>,
    /// Do not wait for this webhook
    #[arg(long, value_name = "NAME")]
    pub excuse: Vec<String>,
    /// Take the test objects for webhooks, and the webhooks not to wait for, from this system.yaml
    #[arg(long, value_name = "FILE")]
    pub system: Option<PathBuf>,
    /// Allow scratch objects where a proof needs them; they are deleted again
    #[arg(long)]
    pub scratch: bool,
}

fn timeout(text: &str) -> Result<Duration, String> {
    let timeout = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if timeout.is_zero() || timeout > Duration::from_secs(24 * 60 * 60) {
        return Err("it must be above zero and at most 24h".into());
    }
    Ok(timeout)
}

/// Waits until the cluster has a webhook, and each has answered through the API server.
///
/// # Errors
///
/// [`Error::Unanswered`] if one is down when time runs out. [`Error::Setup`] if none was found,
/// one cannot be proved, or the cluster cannot be asked.
pub async fn wait_webhooks(wait: &WaitWebhooks, progress: &Progress) -> Result<Proof, Error> {
    let mut settings = match &wait.system {
        Some(path) => SystemSpec::load(path)?.webhooks,
        None => Settings::default(),
    };
    settings.excused.extend(wait.excuse.iter().map(|name| (name.clone(), "by --excuse".into())));
    let options = Options {
        settings,
        timeout: wait.timeout,
        scratch: wait.scratch,
        only: (!wait.only.is_empty()).then(|| wait.only.iter().cloned().collect()),
        expects_webhooks: true,
        has_limited_rights: false,
        awaits_only_routes: false,
    };
    let config = find_cluster(wait)?;
    progress.stage(format_args!("waiting for the webhooks of {}", config.cluster_url));
    let api = Api::new(config, Server::Shared).doing("connect to the cluster")?;
    prove_until(&api, &options, crate::support::signals::interrupted()).await
}

/// Finds the cluster by the flag, then by `KUBECONFIG`, then in `~/.kube/config`. The pod's own
/// service account is used only if there is none of these, since a broken file must not lead to
/// another cluster.
fn find_cluster(wait: &WaitWebhooks) -> Result<kube::Config, InputError> {
    let paths = wait.kubeconfig.clone().map_or_else(existing::default_paths, |file| vec![file]);
    if !paths.iter().any(|path| path.exists()) {
        let is_listed = std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
        let unnamed = wait.kubeconfig.is_none() && !is_listed && wait.context.is_none();
        return unnamed.then(kube::Config::incluster).and_then(Result::ok).ok_or_else(|| {
            let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
            InputError::new(format!("there is no kubeconfig at {}", paths.join(" or ")))
        });
    }
    let selected = existing::select(wait.kubeconfig.as_deref(), wait.context.as_deref())?;
    existing::client_settings(selected)
}
