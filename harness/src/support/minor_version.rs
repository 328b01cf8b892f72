//! The first two numbers of a version of Kubernetes.

/// A major and a minor version, which compare as such.
pub(crate) type MinorVersion = (u32, u32);

/// A server whose version cannot be read is taken to be newer than all that we know.
pub(crate) const UNKNOWN_VERSION: MinorVersion = (1, u32::MAX);

/// Reads a version such as `1.34` or `v1.34.3-eks-1`.
pub(crate) fn minor_version(version: &str) -> Option<MinorVersion> {
    let mut numbers = version.trim_start_matches('v').split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
