//! The platforms for which nothing is pinned, and where their users can get each program.

use std::fmt;

use super::pins::{self, KubernetesVersion, Package};

const ONLY_PINNED: &str = "Seaworthy downloads programs only for Linux on x86-64";

/// A platform for which Seaworthy downloads nothing.
#[derive(Clone, Copy, Debug)]
pub(super) enum Unpinned {
    Linux,
    NotLinux,
}

impl Unpinned {
    /// The platform of this executable, unless packages are pinned for it.
    pub const THIS: Option<Self> = match (cfg!(target_os = "linux"), cfg!(target_arch = "x86_64")) {
        (true, true) => None,
        (true, false) => Some(Self::Linux),
        (false, _) => Some(Self::NotLinux),
    };
}

/// What cannot be had on such a platform. Its `Display` says what to do instead.
#[derive(Debug, thiserror::Error)]
pub(super) enum NoDownload {
    #[error("{ONLY_PINNED}; `seaworthy doctor` says what this machine needs instead")]
    Fetch,
    #[error(
        "{ONLY_PINNED}, so `--kubernetes` and `node-image` do not work on this machine; \
         `seaworthy doctor` says how to supply a control plane of your choice"
    )]
    Version,
    #[error("{}", Advice(*.0, .1))]
    Missing(Unpinned, Vec<Package>),
}

struct Advice<'a>(Unpinned, &'a [Package]);

impl fmt::Display for Advice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(platform, missing) = *self;
        let lacks = |wanted: Package| missing.iter().any(|it| it.file == wanted.file);
        let version = KubernetesVersion::DEFAULT;
        if let (true, Unpinned::NotLinux) = (lacks(pins::BUBBLEWRAP), platform) {
            return f.write_str(
                "pods on `local` need Linux's namespaces. Use `--provider kind`, or run the \
                 system's programs as host processes with `command`",
            );
        }
        let names = Vec::from_iter(super::programs(missing)).join(", ");
        write!(f, "{names} not found, and {ONLY_PINNED}. ")?;
        if lacks(pins::BUBBLEWRAP) {
            return f.write_str(
                "Put the `bwrap` of bubblewrap 0.11 or later in the directory that \
                 SEAWORTHY_BINARIES names",
            );
        }
        if !lacks(pins::ETCD) && !lacks(version.server()) {
            return f.write_str("Put it on PATH or in the directory that SEAWORTHY_BINARIES names");
        }
        f.write_str("Use `--provider kind`, which needs only Docker and kind, or do this:")?;
        if lacks(pins::ETCD) {
            f.write_str(
                "\n- Take etcd from envtest: export KUBEBUILDER_ASSETS=$(setup-envtest use -p path)",
            )?;
        }
        if lacks(version.server()) {
            f.write_str("\n- Put all three Kubernetes servers on PATH; envtest has only one. ")?;
            match platform {
                Unpinned::Linux => write!(
                    f,
                    "Each is at https://dl.k8s.io/release/v{}/bin/linux/{}/NAME",
                    version.full(),
                    oci_spec::image::Arch::default()
                )?,
                Unpinned::NotLinux => {
                    f.write_str("conda-forge has them for Apple silicon, as kubernetes-server")?
                }
            }
        }
        Ok(())
    }
}
