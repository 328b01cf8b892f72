//! Prepares for later runs: checks which programs they would find, and fills the cache.

use std::path::PathBuf;

use super::platform::{NoDownload, Unpinned};
use super::{BinariesError, Package, Sources, Tool, own_etcd, pins, version};
use crate::support::error::Error;
use crate::support::progress::Progress;

/// Whether a run would be able to get a set of programs.
pub(crate) enum Availability {
    Present(Vec<PathBuf>),
    Downloadable,
    /// They cannot be had. The text gives the reason, and what to do about it.
    Lacking(String),
}

/// Looks for a tool, or for the control plane if `tool` is `None`. Nothing is downloaded.
pub(crate) fn availability(
    tool: Option<Tool>,
    kubernetes: Option<&str>,
) -> Result<Availability, Error> {
    let own = if tool.is_none() { own_etcd()? } else { None };
    let packages = match tool {
        Some(tool) => vec![tool.package()],
        None if own.is_some() => vec![version(kubernetes)?.server()],
        None => vec![pins::ETCD, version(kubernetes)?.server()],
    };
    Ok(match Sources::from_env(kubernetes)?.availability(&packages) {
        Availability::Present(paths) => {
            Availability::Present(own.into_iter().chain(paths).collect())
        }
        other => other,
    })
}

/// Looks for the bubblewrap that a run would use. Nothing is downloaded.
pub(crate) fn bubblewrap_availability() -> Result<Availability, Error> {
    Ok(Sources::own_or_pinned()?.availability(&[pins::BUBBLEWRAP]))
}

impl Sources {
    fn availability(&self, packages: &[Package]) -> Availability {
        if let Some(paths) = self.installed(packages) {
            return Availability::Present(paths);
        }
        let cached = self.cache(packages).and_then(|cache| {
            match packages.iter().all(|package| cache.has(package)) {
                true => Ok(Availability::Present(cache.programs(packages))),
                false => cache.check_writable().map(|()| Availability::Downloadable),
            }
        });
        cached.unwrap_or_else(|error| Availability::Lacking(error.to_string()))
    }
}

/// Downloads into the cache all that runs can need, so that they work with no network. Returns the
/// cache's directory, which can be copied to another machine.
///
/// `kubernetes` lists minor versions such as `1.34`; none means the default. `kind` adds kind and
/// the programs of its nodes.
pub async fn fetch(
    kubernetes: &[String],
    kind: bool,
    progress: &Progress,
) -> Result<PathBuf, Error> {
    let asked = kubernetes.iter().map(|minor| version(Some(minor)));
    let mut versions = asked.collect::<Result<Vec<_>, BinariesError>>()?;
    if versions.is_empty() {
        versions.push(version(None)?);
    }
    let mut packages = vec![pins::ETCD, pins::BUBBLEWRAP];
    packages.extend(Tool::FOR_COMMANDS.map(Tool::package));
    packages.extend(versions.iter().map(|version| version.server()));
    if kind {
        packages.push(Tool::Kind.package());
        for version in versions {
            packages.extend(super::agents(version)?);
        }
    }
    if Unpinned::THIS.is_some() {
        return Err(BinariesError::from(NoDownload::Fetch).into());
    }
    let sources = Sources::from_env(None)?;
    sources.cached(&packages, progress).await?;
    Ok(sources.cache(&packages)?.root.clone())
}
