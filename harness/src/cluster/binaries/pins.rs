//! The conda-forge packages that we trust, by checksum.

/// The only conda platform with pins.
pub(super) const PLATFORM: &str = "linux-64";

/// One package file, and the programs to take from its `bin` directory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Package {
    pub file: &'static str,
    pub sha256: &'static str,
    pub programs: &'static [&'static str],
}

impl Package {
    /// Name, version and build, without the archive's extension.
    pub fn stem(&self) -> &'static str {
        self.file.trim_end_matches(".conda").trim_end_matches(".tar.bz2")
    }
}

/// The packages of one Kubernetes release.
struct Release {
    minor: &'static str,
    full: &'static str,
    /// Each package is given by its file name and its SHA-256.
    server: (&'static str, &'static str),
    /// The packages `client` and `node`. An older release has none, and serves only on `local`.
    agents: Option<[(&'static str, &'static str); 2]>,
}

macro_rules! release {
    ($minor:literal, $patch:literal, $build:literal, server: $server:literal, client: $client:literal, node: $node:literal $(,)?) => {
        Release {
            minor: $minor,
            full: concat!($minor, ".", $patch),
            server: (release!(@file "server", $minor, $patch, $build), $server),
            agents: Some([
                (release!(@file "client", $minor, $patch, $build), $client),
                (release!(@file "node", $minor, $patch, $build), $node),
            ]),
        }
    };
    ($minor:literal, $patch:literal, $end:literal, server: $server:literal $(,)?) => {
        Release {
            minor: $minor,
            full: concat!($minor, ".", $patch),
            server: (concat!("kubernetes-server-", $minor, ".", $patch, "-", $end), $server),
            agents: None,
        }
    };
    (@file $part:literal, $minor:literal, $patch:literal, $build:literal) => {
        concat!("kubernetes-", $part, "-", $minor, ".", $patch, "-", $build, ".conda")
    };
}

/// The pinned releases, newest first. The first is the default.
static RELEASES: [Release; 11] = [
    release!("1.34", 3, "h6950dcc_0",
        server: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
        client: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
        node: "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
    ),
    release!("1.33", 4, "hc050d84_0",
        server: "a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9",
        client: "70e226ee1a834aa3d9d7010cdeebc5f51f52b0c370fb34e62a8ff1c8b4af32a1",
        node: "9b18045f00f969cfd1691a7744bdd536e531c80b01178b73fadfc3fc181cb8aa",
    ),
    release!("1.32", 3, "h6d84b8b_0",
        server: "2eef4c59ad4505b7b42c3e5aff72bb62fffa1d1c58f8ed8c90a339ff5f58cf6d",
        client: "387729132844fb0c71fce73adeb1502a05d52b1ec94299d3794b7d842e96cc0c",
        node: "063ee1d817ee574d52bc037651c96b7dcb7c832fc228fb705bc52a88fec86786",
    ),
    release!("1.31", 4, "h6d84b8b_0",
        server: "ff4ff75dcfa1b8642d89129c31eca5b10898364553d1e4a8815766a5e8a636f8",
        client: "88cc0f8eec6115f9139d5d30ebad3f3e1c67480bb327ace3e45e1853258b5a56",
        node: "9e274292d2ea18eafc4901e1343a4efd36bb8ed441d2cdd24498a3ec4d421006",
    ),
    release!("1.30", 3, "haa56f51_0",
        server: "f56586392571c56af013cdf364167ae8dc7d7ab93acc06bab90d5133f62a60f6",
        client: "88b0ac855600f255ae60a4c58a11ceee2258e520e3f9d2a90dead86ffe89f1a5",
        node: "f68ae0e802d5db2bdbdb46b512a7b64fcf3eac339c10330ce77e48ec2581595e",
    ),
    release!("1.29", 4, "hca7a7c1_0.conda",
        server: "5faca8d0481bde579f00d1fda0b4a97e0b33f36526a9ea1188a75a0fbfe381d3",
    ),
    release!("1.25", 3, "h449c3f6_0.conda",
        server: "3b8410040ff355d871ce90bcbccc6fba8482d097411da99a73d7bfb7e13bf264",
    ),
    release!("1.24", 3, "h889fc20_0.tar.bz2",
        server: "f4cdd0e63210d630d5d5e1591039154c4f178c6543edb4d14e904298e3a6294d",
    ),
    release!("1.23", 6, "h77c71de_0.tar.bz2",
        server: "deaecd2b04e94991ce6a327d77f3de584e75df4266534a2714321ca26c3575aa",
    ),
    release!("1.22", 4, "h77c71de_0.tar.bz2",
        server: "175d8d6309feb42d893defe95e38565c60719b857cf199026708d6910f9f423a",
    ),
    release!("1.21", 2, "h77c71de_0.tar.bz2",
        server: "2fa5773051e42b38df8ef9a20485ebbe5920e1ce3789e38568b7121766a13005",
    ),
];

pub(super) const ETCD: Package = Package {
    file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    programs: &["etcd"],
};

pub(super) const HELM: Package = Package {
    file: "kubernetes-helm-3.19.0-h519d9b9_0.conda",
    sha256: "fe3c66055645592d83f85603ad03392cb1df5fa205786f6b3dd5e8548009a899",
    programs: &["helm"],
};

pub(super) const KUSTOMIZE: Package = Package {
    file: "kustomize-5.8.1-ha8f183a_0.conda",
    sha256: "be2209a7226f840c39efa6a794706dbabcea5638fa4c31c658b513a95d3c8856",
    programs: &["kustomize"],
};

pub(super) const BUBBLEWRAP: Package = Package {
    file: "bubblewrap-0.11.1-h008f793_0.conda",
    sha256: "63cba44b69dc6c5685d393b9a9354c775519f9dc5cbf3429e1c5a31350479133",
    programs: &["bwrap"],
};

pub(super) const KIND: Package = Package {
    file: "kubernetes-kind-0.31.0-ha770c72_0.conda",
    sha256: "141b8dc353e84caa5e2d5bcf7ab82f72b984c0f2cd71cb7ba153376843b9a914",
    programs: &["kind"],
};

/// A minor version of Kubernetes for which binaries are pinned, written as `1.34`.
#[derive(Clone, Copy)]
pub(super) struct KubernetesVersion(usize);

impl KubernetesVersion {
    /// The version used when none is asked for.
    pub const DEFAULT: Self = Self(0);

    pub fn parse(text: &str) -> Option<Self> {
        let number = text.strip_prefix('v').unwrap_or(text);
        RELEASES
            .iter()
            .position(|release| number == release.minor || number == release.full)
            .map(Self)
    }

    /// The pinned patch release, such as `1.34.3`.
    pub fn full(self) -> &'static str {
        RELEASES[self.0].full
    }

    pub fn server(self) -> Package {
        package(
            RELEASES[self.0].server,
            &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
        )
    }

    /// The packages with kubectl and with the programs of a node, if they are pinned.
    pub fn agents(self) -> Option<[Package; 2]> {
        let [client, node] = RELEASES[self.0].agents?;
        Some([package(client, &["kubectl"]), package(node, &["kubeadm", "kubelet", "kube-proxy"])])
    }
}

fn package(
    (file, sha256): (&'static str, &'static str),
    programs: &'static [&'static str],
) -> Package {
    Package { file, sha256, programs }
}

/// Every pinned minor version, newest first.
pub(super) fn minors() -> Vec<&'static str> {
    RELEASES.iter().map(|release| release.minor).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_a_pinned_minor_or_its_exact_patch() {
        for text in ["1.30", "v1.30", "1.30.3"] {
            let version = KubernetesVersion::parse(text).unwrap();
            assert_eq!(version.server().file, "kubernetes-server-1.30.3-haa56f51_0.conda");
        }
        for text in ["1.3", "1.30.1", "1.28", ""] {
            assert!(KubernetesVersion::parse(text).is_none());
        }
    }
}
