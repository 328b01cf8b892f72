//! Finds the programs that a cluster needs, or downloads them.

mod ahead;
mod cache;
pub(crate) mod launcher;
mod pins;
mod platform;
#[cfg(test)]
mod tests;

use std::env;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use futures::future::try_join_all;

use crate::support::error::{Error, InputError};
use crate::support::progress::Progress;
pub use ahead::fetch;
pub(crate) use ahead::{Availability, availability, bubblewrap_availability};
use cache::Cache;
use pins::{KubernetesVersion, Package};
use platform::{NoDownload, Unpinned};

/// Why a program could not be had.
#[derive(Debug, thiserror::Error)]
enum BinariesError {
    #[error("no binaries are pinned for Kubernetes `{0}`; choose from {all}", all = pins::minors().join(", "))]
    Version(String),
    #[error("only the control plane is pinned for Kubernetes {0}, and not the programs of a node")]
    OnlyLocal(&'static str),
    #[error("SEAWORTHY_BINARIES names {}, which is not a directory", .0.display())]
    Setting(PathBuf),
    #[error("SEAWORTHY_MIRROR must be an http or https address")]
    Mirror,
    #[error("there is no home directory for the cache; set SEAWORTHY_CACHE")]
    NoCache,
    #[error(transparent)]
    Platform(#[from] NoDownload),
    #[error("cannot write to the cache {} (SEAWORTHY_CACHE names another): {source}", path.display())]
    Cache { path: PathBuf, source: io::Error },
    #[error(
        "cannot download {file} from {origin}: {source}; without a network, set SEAWORTHY_BINARIES, SEAWORTHY_CACHE or SEAWORTHY_MIRROR"
    )]
    Download { file: &'static str, origin: &'static str, source: ureq::Error },
    #[error("{file} from {origin} has the SHA-256 {found}, not the pinned {expected}")]
    Checksum { file: &'static str, origin: &'static str, expected: &'static str, found: String },
    #[error("cannot unpack {file}: {source}")]
    Unpack { file: &'static str, source: io::Error },
}

impl From<BinariesError> for Error {
    fn from(error: BinariesError) -> Self {
        match error {
            BinariesError::Version(_)
            | BinariesError::OnlyLocal(_)
            | BinariesError::Setting(_)
            | BinariesError::Mirror => InputError::new(error).into(),
            _ => Self::Setup(error.to_string()),
        }
    }
}

/// The programs of a control plane, as absolute paths.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct ControlPlane {
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub controller_manager: PathBuf,
    pub scheduler: PathBuf,
}

/// The programs of a real node, as absolute paths.
#[derive(Clone, Debug)]
pub(crate) struct NodePrograms {
    pub kubeadm: PathBuf,
    pub kubelet: PathBuf,
    pub kube_proxy: PathBuf,
    pub kubectl: PathBuf,
}

/// A program that is needed by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tool {
    Kubectl,
    Helm,
    Kustomize,
    Kind,
}

impl Tool {
    /// The tools that the commands of a case can count on.
    pub const FOR_COMMANDS: [Self; 3] = [Self::Kubectl, Self::Helm, Self::Kustomize];

    pub fn name(self) -> &'static str {
        self.package().programs[0]
    }

    fn package(self) -> Package {
        match self {
            Self::Kubectl => KubernetesVersion::DEFAULT.agents().expect("the default has them")[0],
            Self::Helm => pins::HELM,
            Self::Kustomize => pins::KUSTOMIZE,
            Self::Kind => pins::KIND,
        }
    }
}

/// Finds or downloads etcd and the three Kubernetes servers.
///
/// `kubernetes` is a minor version such as `1.34`. If it is given, only the pinned servers will do.
pub(crate) async fn control_plane(
    kubernetes: Option<&str>,
    progress: &Progress,
) -> Result<ControlPlane, Error> {
    let (sources, server) = (Sources::from_env(kubernetes)?, version(kubernetes)?.server());
    let [etcd, api_server, controller_manager, scheduler] = match own_etcd()? {
        Some(etcd) => {
            let [api_server, controller_manager, scheduler] =
                sources.get(&[server], progress).await?;
            [etcd, api_server, controller_manager, scheduler]
        }
        None => sources.get(&[pins::ETCD, server], progress).await?,
    };
    Ok(ControlPlane { etcd, api_server, controller_manager, scheduler })
}

/// The etcd that goes with servers from any source. It is the one in the directory that
/// `SEAWORTHY_BINARIES` names. Where none can be downloaded, envtest's or that on `PATH` will do too.
fn own_etcd() -> Result<Option<PathBuf>, BinariesError> {
    let sources = match Unpinned::THIS {
        None => Sources::own_or_pinned()?,
        Some(_) => Sources::from_env(None)?,
    };
    Ok(sources.installed(&[pins::ETCD]).and_then(|mut found| found.pop()))
}

/// Finds or downloads kubeadm, kubelet, kube-proxy and kubectl, as [`control_plane`] does.
pub(crate) async fn node(
    kubernetes: Option<&str>,
    progress: &Progress,
) -> Result<NodePrograms, Error> {
    let packages = agents(version(kubernetes)?)?;
    let [kubectl, kubeadm, kubelet, kube_proxy] =
        Sources::from_env(kubernetes)?.get(&packages, progress).await?;
    Ok(NodePrograms { kubeadm, kubelet, kube_proxy, kubectl })
}

/// Finds or downloads a tool. The file at the returned path has the program's usual name.
pub(crate) async fn tool(tool: Tool, progress: &Progress) -> Result<PathBuf, Error> {
    let [path] = Sources::from_env(None)?.get(&[tool.package()], progress).await?;
    Ok(path)
}

/// Finds or downloads bubblewrap. One on `PATH` is not used, since many distributions ship a
/// version from before 0.11, which cannot mount an overlay.
pub(crate) async fn bubblewrap(progress: &Progress) -> Result<PathBuf, Error> {
    let [path] = Sources::own_or_pinned()?.get(&[pins::BUBBLEWRAP], progress).await?;
    Ok(path)
}

/// Looks for a tool, and downloads nothing.
pub(crate) fn find(tool: Tool) -> Option<PathBuf> {
    Sources::from_env(None).ok()?.find(tool.package())
}

/// The pinned patch release of a minor version, such as `1.34.3`.
pub(crate) fn release(kubernetes: Option<&str>) -> Result<&'static str, Error> {
    Ok(version(kubernetes)?.full())
}

fn agents(version: KubernetesVersion) -> Result<[Package; 2], BinariesError> {
    version.agents().ok_or(BinariesError::OnlyLocal(version.full()))
}

fn version(kubernetes: Option<&str>) -> Result<KubernetesVersion, BinariesError> {
    kubernetes.map_or(Ok(KubernetesVersion::DEFAULT), |text| {
        KubernetesVersion::parse(text).ok_or_else(|| BinariesError::Version(text.to_owned()))
    })
}

/// The places to look for programs, in order.
struct Sources {
    /// The sources of installed programs. Each is a list of directories, because all of `PATH`
    /// counts as one source. There is none if a version was chosen, which only a download can give.
    installed: Vec<Vec<PathBuf>>,
    cache: Option<Cache>,
    /// If this is set, the cache is not used, since its programs are for another platform.
    unpinned: Option<Unpinned>,
}

impl Sources {
    fn from_env(kubernetes: Option<&str>) -> Result<Self, BinariesError> {
        let setting = |name| env::var_os(name).filter(|value| !value.is_empty());
        let directory = |name| setting(name).and_then(|value| path::absolute(value).ok());

        let own = directory("SEAWORTHY_BINARIES");
        if let Some(own) = own.as_ref().filter(|own| !own.is_dir()) {
            return Err(BinariesError::Setting(own.clone()));
        }
        let mirror = setting("SEAWORTHY_MIRROR").map(|value| value.to_string_lossy().into_owned());
        if mirror.as_deref().is_some_and(|mirror| !is_web_address(mirror)) {
            return Err(BinariesError::Mirror);
        }
        let path = env::var_os("PATH").unwrap_or_default();
        let installed = match kubernetes {
            Some(_) => Vec::new(),
            None => vec![
                own.into_iter().collect(),
                directory("KUBEBUILDER_ASSETS").into_iter().collect(),
                env::split_paths(&path).filter_map(|entry| path::absolute(entry).ok()).collect(),
            ],
        };
        let cache = crate::support::cache::cache_dir().ok().map(|root| Cache { root, mirror });
        Ok(Self { installed, cache, unpinned: Unpinned::THIS })
    }

    /// Only the directory that `SEAWORTHY_BINARIES` names, and the cache.
    fn own_or_pinned() -> Result<Self, BinariesError> {
        let mut sources = Self::from_env(None)?;
        sources.installed.truncate(1);
        Ok(sources)
    }

    /// The last program of a package that is installed or cached.
    fn find(&self, package: Package) -> Option<PathBuf> {
        let cached = || self.cache(&[package]).ok().filter(|it| it.has(&package));
        self.installed(&[package]).or_else(|| Some(cached()?.programs(&[package])))?.pop()
    }

    async fn get<const N: usize>(
        &self,
        packages: &[Package],
        progress: &Progress,
    ) -> Result<[PathBuf; N], BinariesError> {
        let paths = match self.installed(packages) {
            Some(paths) => paths,
            None => self.cached(packages, progress).await?,
        };
        Ok(paths.try_into().expect("the pins list one program for each field"))
    }

    /// The programs from the first source that has all of them. Mixing sources would mix versions.
    fn installed(&self, packages: &[Package]) -> Option<Vec<PathBuf>> {
        self.installed.iter().find_map(|directories| {
            programs(packages)
                .map(|name| {
                    directories
                        .iter()
                        .map(|directory| directory.join(name))
                        .find(|path| is_executable(path))
                })
                .collect()
        })
    }

    /// The cache, if it can hold these packages for this machine.
    fn cache(&self, packages: &[Package]) -> Result<&Cache, BinariesError> {
        let Some(platform) = self.unpinned else {
            return self.cache.as_ref().ok_or(BinariesError::NoCache);
        };
        if self.installed.is_empty() {
            return Err(NoDownload::Version.into());
        }
        let missing = packages.iter().copied().filter(|it| self.installed(&[*it]).is_none());
        Err(NoDownload::Missing(platform, missing.collect()).into())
    }

    async fn cached(
        &self,
        packages: &[Package],
        progress: &Progress,
    ) -> Result<Vec<PathBuf>, BinariesError> {
        let cache = self.cache(packages)?;
        let missing = packages.iter().filter(|package| !cache.has(package));
        try_join_all(missing.map(|package| fill(cache.clone(), *package, progress))).await?;
        Ok(cache.programs(packages))
    }
}

async fn fill(cache: Cache, package: Package, progress: &Progress) -> Result<(), BinariesError> {
    let bar = progress.download(package.stem(), 0);
    let (done, result) = tokio::sync::oneshot::channel();
    // A runtime waits for `spawn_blocking` tasks when it shuts down. A plain thread lets Ctrl-C end
    // the process during a download.
    std::thread::spawn(move || {
        let outcome = cache.fill(&package, &bar);
        bar.finish_and_clear();
        done.send(outcome).ok();
    });
    result.await.expect("the download thread panicked")
}

fn programs(packages: &[Package]) -> impl Iterator<Item = &'static str> {
    packages.iter().flat_map(|package| package.programs).copied()
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn is_web_address(text: &str) -> bool {
    text.parse::<http::Uri>().is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
}
