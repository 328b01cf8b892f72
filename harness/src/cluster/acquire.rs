//! From a run's options to its lease: boot, join or connect.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::backend::Plan;
use super::{
    Cluster, ClusterInfo, ClusterOptions, Provider, binaries, existing, kind, kubeconfig, local,
};
use crate::api::Api;
use crate::error::Doing;
use crate::supervisor::client::{self, Exited, Found, Supervisor};
use crate::supervisor::rpc::{Connection, Leased, Request};
use crate::supervisor::state::StateDir;
use crate::system::order::Deploying;
use crate::{Error, InputError, Progress};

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
) -> Result<Cluster, Error> {
    let provider = options.chosen_provider()?;
    let wanted = Wanted::by(options)?;
    let name = wanted.name.as_deref().unwrap_or_default();
    let mut prepared = None;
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
                    if let Plan::Local(_) = plan {
                        progress.stage("booting a local control plane");
                    }
                    let (supervisor, connection, exited) = vacancy.start(plan, wanted.runner)?;
                    (supervisor, connection, Some(exited), api)
                }
                found => {
                    drop(found);
                    prepared = Some(prepare(options, provider, progress).await?);
                    continue;
                }
            };
        let joined = exited.is_none();
        if joined && wanted.name.is_some() {
            match supervisor.plan() {
                Ok(plan) => check_same(options, provider, &plan, name)?,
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
            super::clear(&wanted.dir).await?;
        }
        return Err(if wanted.may_boot { error } else { stopped(name, &error.to_string()) });
    }
}

fn stopped(name: &str, reason: &str) -> Error {
    Error::Setup(format!(
        "cluster `{name}` no longer works, and `seaworthy up --name {name}` will replace it: {reason}"
    ))
}

/// Also gives the client, where making the plan took one.
async fn prepare(
    options: &ClusterOptions,
    provider: Option<Provider>,
    progress: &Progress,
) -> Result<(Plan, Option<Api>), Error> {
    let provider = provider.unwrap_or(Provider::Local);
    if provider != Provider::Kind && options.kind != Default::default() {
        let flags = "--workers, --node-image, --feature-gates and --kind-config";
        return Err(InputError::new(format!("{flags} are for the provider `kind`")).into());
    }
    match provider {
        Provider::Local => {
            let settings = options.local.clone();
            let programs =
                binaries::control_plane(settings.kubernetes.as_deref(), progress).await?;
            Ok((Plan::Local(local::Plan { programs, settings }), None))
        }
        Provider::Kind => {
            Ok((Plan::Kind(Box::new(kind::Plan::new(&options.kind, progress).await?)), None))
        }
        Provider::Existing => {
            if options.kubeconfig.is_none() && options.context.is_none() {
                let advice = "--kubeconfig or --context; the current context is never assumed";
                return Err(
                    InputError::new(format!("the provider `existing` needs {advice}")).into()
                );
            }
            let selected =
                existing::select(options.kubeconfig.as_deref(), options.context.as_deref())?;
            let api = existing::connect(&selected, progress).await?;
            Ok((Plan::Existing(Box::new(selected)), Some(api)))
        }
    }
}

/// A run must not pass on a kept cluster that is not what it asked for.
fn check_same(
    options: &ClusterOptions,
    provider: Option<Provider>,
    plan: &Plan,
    name: &str,
) -> Result<(), InputError> {
    let asked = &options.local;
    let differs = match plan {
        _ if provider.is_some_and(|provider| provider != plan.provider()) => Some("provider"),
        Plan::Local(_) if options.kind != Default::default() => Some("provider"),
        Plan::Local(local::Plan { settings: made, .. }) => {
            if asked.kubernetes.is_some() && asked.kubernetes != made.kubernetes {
                Some("--kubernetes")
            } else {
                let flags = &asked.api_server_flags;
                (!flags.is_empty() && *flags != made.api_server_flags)
                    .then_some("--api-server-flag")
            }
        }
        Plan::Kind(plan) => plan.lacks(&options.kind)?,
        _ => None,
    };
    differs.map_or(Ok(()), |setting| {
        Err(InputError::new(format_args!(
            "cluster `{name}` was made with another {setting}; `seaworthy down --name {name}` removes it"
        )))
    })
}

async fn assemble(
    options: &ClusterOptions,
    wanted: Wanted,
    supervisor: Supervisor,
    lease: Connection,
    exited: Option<Exited>,
    Leased { provider, capabilities }: Leased,
    api: Option<Api>,
) -> Result<Cluster, Error> {
    let kubeconfig = wanted.dir.path().join(kubeconfig::FILE);
    let api = match api {
        Some(api) => api,
        None => Api::new(kubeconfig::settings(&kubeconfig, provider).await?, provider)
            .doing("make a client for the cluster")?,
    };
    let shared = wanted.name.is_some() || wanted.runner.is_some();
    let info = ClusterInfo { provider, kept_as: wanted.name, shared, kubeconfig, capabilities };
    let deploying = Deploying::new(options);
    Ok(Cluster { api, info, deploying, supervisor, lease, exited })
}
