//! Finds the cluster that a run's options ask for, or starts it, and takes a lease on it.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use super::client::{self, Client, Found};
use super::rpc::{Leased, Request};
use super::state::StateDir;
use crate::api::Api;
use crate::cluster::spec::ClusterSpec;
use crate::cluster::{ClusterInfo, ClusterOptions, Provider, kubeconfig};
use crate::support::error::{Error, InputError};
use crate::support::progress::Progress;

/// The cluster that the options ask for.
struct Wanted<'a> {
    options: &'a ClusterOptions,
    provider: Option<Provider>,
    dir: StateDir,
    /// The name under which the cluster is kept, if it is.
    name: Option<String>,
    /// The id of a process, such as a test runner, until whose exit runs share this cluster.
    runner_pid: Option<i32>,
    /// A cluster that the user named must exist already, unless this run is to keep it.
    may_boot: bool,
}

/// Takes a lease on the cluster. The lease lasts for as long as the client stays connected.
pub(super) async fn acquire(
    options: &ClusterOptions,
    progress: &Progress,
) -> Result<(Client, ClusterInfo, Api), Error> {
    options.timeout_scale.inspect(|scale| scale.apply());
    let wanted = Wanted::by(options)?;
    let name = wanted.name();
    let mut prepared = None;
    loop {
        let (mut client, api) = wanted.connect(&mut prepared, progress).await?;
        let joined = !client.started_supervisor();
        if joined && wanted.name.is_some() {
            match client.supervisor.cluster_spec() {
                Ok(spec) => spec.check_same(options, wanted.provider, name)?,
                // The cluster has just been taken down.
                Err(_) if !wanted.dir.path().exists() => continue,
                Err(error) => return Err(error),
            }
        }
        let request = Request::Lease { keep: options.keep };
        let error = match client.connection.ask(&request, progress).await {
            Ok(Ok(leased)) => {
                let info = wanted.info(leased);
                let api = match api {
                    Some(api) => api,
                    None => kubeconfig::connect(&info.kubeconfig, info.provider).await?,
                };
                return Ok((client, info, api));
            }
            Ok(Err(error)) => error,
            // The supervisor was already shutting down when we connected.
            Err(error) if joined && error.kind() != std::io::ErrorKind::InvalidData => continue,
            Err(error) => client.supervisor.gone(&error),
        };
        let Client { connection, exited, .. } = client;
        if joined && options.keep {
            progress.stage(format_args!("cluster `{name}` no longer works; replacing it"));
            _ = client::leave(connection, &Request::Down, None).await;
            continue;
        }
        if client::leave(connection, &Request::Release, exited).await.is_err() && !joined {
            client::remove_stale(&wanted.dir).await?;
        }
        return Err(if wanted.may_boot { error } else { stopped(name, &error.to_string()) });
    }
}

impl<'a> Wanted<'a> {
    fn by(options: &'a ClusterOptions) -> Result<Self, Error> {
        let provider = options.chosen_provider()?;
        let kept = options.keep.then(|| format!("kept-{:06x}", fastrand::u32(..1 << 24)));
        if let Some(name) = options.cluster.clone().or(kept) {
            let (dir, may_boot) = (StateDir::named(&name)?, options.keep);
            return Ok(Self {
                options,
                provider,
                dir,
                name: Some(name),
                runner_pid: None,
                may_boot,
            });
        }
        let (key, runner_pid) = match (options.session, std::env::var_os("NEXTEST_RUN_ID")) {
            (Some(key), _) => (key, i32::try_from(std::process::id()).ok()),
            (None, Some(run)) => {
                let cwd = std::env::current_dir().unwrap_or_default();
                (
                    nextest_key(&run, options, &cwd),
                    rustix::process::getppid().map(|pid| pid.as_raw_pid()),
                )
            }
            (None, None) => (fastrand::u64(..), None),
        };
        let dir = StateDir::unnamed(key)?;
        Ok(Self { options, provider, dir, name: None, runner_pid, may_boot: true })
    }

    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// Connects to the cluster's supervisor, and starts one if there is none.
    ///
    /// `prepared` keeps what [`ClusterSpec::prepare`] gave from one attempt to the next. If that
    /// made an API client and we started the supervisor, the client is returned too.
    async fn connect(
        &self,
        prepared: &mut Option<(ClusterSpec, Option<Api>)>,
        progress: &Progress,
    ) -> Result<(Client, Option<Api>), Error> {
        let name = self.name();
        loop {
            match client::find(&self.dir, prepared.is_some()).await? {
                Found::Running(supervisor, connection) => {
                    return Ok((Client { supervisor, connection, exited: None }, None));
                }
                Found::Nothing if !self.may_boot => {
                    let advice = format!("start one with `seaworthy up --name {name}`");
                    let message = format!("no cluster is kept as `{name}`; {advice}");
                    return Err(InputError::new(message).into());
                }
                Found::Stale(_, reason) if !self.may_boot => {
                    let reason = reason.unwrap_or_else(|| "its supervisor was killed".to_owned());
                    return Err(stopped(name, &reason));
                }
                Found::Stale(locked, _) if let Some((spec, api)) = prepared.take() => {
                    spec.announce(progress);
                    return Ok((locked.start(spec, self.runner_pid)?, api));
                }
                found => {
                    // Fetching programs can be slow or fail, so no lock is held meanwhile.
                    drop(found);
                    *prepared =
                        Some(ClusterSpec::prepare(self.options, self.provider, progress).await?);
                }
            }
        }
    }

    fn info(&self, Leased { provider, capabilities, runs_pods }: Leased) -> ClusterInfo {
        ClusterInfo {
            provider,
            kept_as: self.name.clone(),
            shared: self.name.is_some() || self.runner_pid.is_some(),
            kubeconfig: self.dir.path().join(kubeconfig::FILE),
            capabilities,
            is_outdated: !runs_pods,
        }
    }
}

/// Returns a key that is the same for those tests of one nextest run that can share a cluster.
fn nextest_key(run_id: &OsStr, options: &ClusterOptions, cwd: &Path) -> u64 {
    // A relative path names another file for the tests of another package.
    let files = [&options.kubeconfig, &options.kind.kind_config]
        .map(|file| file.as_ref().map(|file| cwd.join(file)));
    let mut hasher = DefaultHasher::new();
    (run_id, options, files).hash(&mut hasher);
    hasher.finish()
}

fn stopped(name: &str, reason: &str) -> Error {
    Error::Setup(format!(
        "cluster `{name}` no longer works, and `seaworthy up --name {name}` will replace it: {reason}"
    ))
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn tests_share_a_cluster_only_within_one_nextest_run_and_with_the_same_options() {
        let key = |run: &str, change: fn(&mut ClusterOptions)| {
            let mut options = ClusterOptions::default();
            change(&mut options);
            nextest_key(run.as_ref(), &options, Path::new("/a"))
        };
        assert_eq!(key("1", |_| {}), key("1", |_| {}));
        let keys = [
            key("1", |_| {}),
            key("2", |_| {}),
            key("1", |it| it.provider = Some(Provider::Kind)),
            key("1", |it| it.local.kubernetes = Some("1.30".into())),
            key("1", |it| it.kind.workers = Some(1)),
            // A path need not be UTF-8.
            key("1", |it| it.kubeconfig = Some(OsStr::from_bytes(b"\xfe").into())),
            key("1", |it| it.kubeconfig = Some(OsStr::from_bytes(b"\xff").into())),
        ];
        assert_eq!(std::collections::BTreeSet::from(keys).len(), keys.len());
    }

    #[test]
    fn two_packages_share_a_cluster_unless_the_options_hold_a_relative_path() {
        let is_shared = |change: fn(&mut ClusterOptions)| {
            let mut options = ClusterOptions::default();
            change(&mut options);
            let key = |cwd| nextest_key("1".as_ref(), &options, Path::new(cwd));
            key("/a") == key("/b")
        };
        assert!(is_shared(|it| it.kubeconfig = Some("/config".into())));
        assert!(!is_shared(|it| it.kubeconfig = Some("config".into())));
        assert!(!is_shared(|it| it.kind.kind_config = Some("kind.yaml".into())));
    }
}
