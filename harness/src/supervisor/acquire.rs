//! From a run's options to its lease: boot, join or connect.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::client;
use super::client::{Exited, Found, Supervisor};
use super::cluster_lease::ClusterLease;
use super::rpc::{Connection, Leased, Request};
use super::state::StateDir;
use crate::api::Api;
use crate::cluster::spec::ClusterSpec;
use crate::cluster::{ClusterInfo, ClusterOptions, kubeconfig};
use crate::support::error::{Error, InputError};
use crate::support::progress::Progress;
use crate::system::request::DeployOptions;

/// Which cluster the options mean.
struct Wanted {
    dir: StateDir,
    name: Option<String>,
    /// The test runner whose processes all share this cluster.
    runner: Option<i32>,
    /// A cluster that the user named must be there, unless this run is to keep it.
    may_boot: bool,
}

impl Wanted {
    fn by(options: &ClusterOptions) -> Result<Self, Error> {
        let kept = options.keep.then(|| format!("kept-{:06x}", fastrand::u32(..1 << 24)));
        if let Some(name) = options.cluster.clone().or(kept) {
            let dir = StateDir::named(&name)?;
            return Ok(Self { dir, name: Some(name), runner: None, may_boot: options.keep });
        }
        let (key, runner) = match std::env::var_os("NEXTEST_RUN_ID") {
            _ if let Some(key) = options.session => (key, i32::try_from(std::process::id()).ok()),
            None => (fastrand::u64(..), None),
            Some(run) => {
                let mut hasher = DefaultHasher::new();
                // Relative paths in the options mean something else to another package's tests.
                let base = options.kubeconfig.as_ref().map(|file| std::path::absolute(file).ok());
                (run, format!("{options:?}"), base).hash(&mut hasher);
                (hasher.finish(), rustix::process::getppid().map(|pid| pid.as_raw_pid()))
            }
        };
        Ok(Self { dir: StateDir::unnamed(key)?, name: None, runner, may_boot: true })
    }
}

pub(super) async fn acquire(
    options: &ClusterOptions,
    progress: &Progress,
) -> Result<ClusterLease, Error> {
    let provider = options.chosen_provider()?;
    let wanted = Wanted::by(options)?;
    let name = wanted.name.as_deref().unwrap_or_default();
    let mut prepared: Option<(ClusterSpec, _)> = None;
    loop {
        // Fetching programs can be slow or fail, so it comes before anything is made or locked.
        let (supervisor, mut lease, exited, api) =
            match client::find(&wanted.dir, prepared.is_some()).await? {
                Found::Running(supervisor, connection) => (supervisor, connection, None, None),
                Found::Nothing if !wanted.may_boot => {
                    let advice = format!("start one with `seaworthy up --name {name}`");
                    return Err(InputError::new(format!(
                        "no cluster is kept as `{name}`; {advice}"
                    ))
                    .into());
                }
                Found::Stale(_, reason) if !wanted.may_boot => {
                    let reason = reason.unwrap_or_else(|| "its supervisor was killed".to_owned());
                    return Err(stopped(name, &reason));
                }
                Found::Stale(vacancy, _) if let Some((plan, api)) = prepared.take() => {
                    plan.announce(progress);
                    let (supervisor, connection, exited) = vacancy.start(plan, wanted.runner)?;
                    (supervisor, connection, Some(exited), api)
                }
                found => {
                    drop(found);
                    prepared = Some(ClusterSpec::prepare(options, provider, progress).await?);
                    continue;
                }
            };
        let joined = exited.is_none();
        if joined && wanted.name.is_some() {
            match supervisor.plan() {
                Ok(plan) => plan.check_same(options, provider, name)?,
                Err(_) if !wanted.dir.path().exists() => continue,
                Err(error) => return Err(error),
            }
        }
        let error = match lease.ask(&Request::Lease { keep: options.keep }, progress).await {
            Ok(Ok(leased)) => {
                return assemble(options, wanted, supervisor, lease, exited, leased, api).await;
            }
            Ok(Err(error)) => error,
            // It was on its way out.
            Err(error) if joined && error.kind() != std::io::ErrorKind::InvalidData => continue,
            Err(error) => supervisor.gone(&error),
        };
        if joined && options.keep {
            progress.stage(format_args!("cluster `{name}` no longer works; replacing it"));
            _ = client::leave(lease, &Request::Down, None).await;
            continue;
        }
        if client::leave(lease, &Request::Release, exited).await.is_err() && !joined {
            super::cluster_lease::clear(&wanted.dir).await?;
        }
        return Err(if wanted.may_boot { error } else { stopped(name, &error.to_string()) });
    }
}

fn stopped(name: &str, reason: &str) -> Error {
    Error::Setup(format!(
        "cluster `{name}` no longer works, and `seaworthy up --name {name}` will replace it: {reason}"
    ))
}

async fn assemble(
    options: &ClusterOptions,
    wanted: Wanted,
    supervisor: Supervisor,
    lease: Connection,
    exited: Option<Exited>,
    Leased { provider, capabilities }: Leased,
    api: Option<Api>,
) -> Result<ClusterLease, Error> {
    let kubeconfig = wanted.dir.path().join(kubeconfig::FILE);
    let api = match api {
        Some(api) => api,
        None => kubeconfig::connect(&kubeconfig, provider).await?,
    };
    let shared = wanted.name.is_some() || wanted.runner.is_some();
    let info = ClusterInfo { provider, kept_as: wanted.name, shared, kubeconfig, capabilities };
    let deploying = DeployOptions::new(options);
    Ok(ClusterLease { api, info, deploying, supervisor, lease, exited })
}
