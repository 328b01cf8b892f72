//! A node image made from Debian's and conda-forge's packages, for networks with no registry.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::docker;
use super::layer::Layer;
use crate::cluster::binaries;
use crate::images::{Archive, Assembly};
use crate::support::error::{Doing, Error};
use crate::support::exec::Command;
use crate::support::progress::Progress;
use crate::support::whole_file::WholeFile;

/// Where kubeadm looks for the control plane's images. No registry has this name.
pub(super) const REPOSITORY: &str = "localhost/seaworthy";

/// Marks an assembled image under any name. Its value is the version of the image's layout.
pub(super) const LAYOUT_LABEL: &str = "seaworthy.dev/node-image";
pub(super) const LAYOUT: &str = "1";
pub(super) const ETCD_LABEL: &str = "seaworthy.dev/etcd-tag";
const INPUTS_LABEL: &str = "seaworthy.dev/inputs";

const KUBERNETES: &str = "1.34";
/// This must match `sandbox_image` in the node's containerd configuration.
const PAUSE_TAG: &str = "3.10.1";

const DEBIAN: &str = "bookworm";
const NODE_PACKAGES: &str = "base-files,bash,coreutils,dash,findutils,grep,sed,tar,util-linux,\
    mount,kmod,procps,systemd,containerd,runc,containernetworking-plugins,iptables,conntrack,iproute2";
/// The Debian packages of the control plane's image. kube-proxy runs iptables and conntrack, and
/// they bring in the dynamic loader that the other servers need.
const CONTROL_PLANE_PACKAGES: &str = "iptables,conntrack,catatonit";
const PATH: &str = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A file of the node: its path there without the leading `/`, and its content.
pub type NodeFile = (&'static Path, &'static [u8]);

/// How to assemble the node image.
#[derive(Debug, Clone, Default, clap::Args)]
#[non_exhaustive]
pub struct NodeImageOptions {
    /// Assemble it again, even if there is one made from the same files
    #[arg(long)]
    pub rebuild: bool,
    /// Write it to this archive for `docker load`, and do without Docker
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Take Debian's packages from this mirror [default: mmdebstrap's choice]
    #[arg(long, value_name = "URL", env = "SEAWORTHY_DEBIAN_MIRROR", hide_env_values = true)]
    pub debian_mirror: Option<String>,
}

/// The image that runs use when Docker has it.
pub(super) fn name() -> String {
    format!("{REPOSITORY}-node:{KUBERNETES}")
}

/// Puts the node image in Docker or in an archive, unless it is there already, and returns its name.
pub async fn node_image(
    files: Vec<NodeFile>,
    options: &NodeImageOptions,
    progress: &Progress,
) -> Result<String, Error> {
    let inputs = fingerprint(&files);
    let earlier = match &options.output {
        Some(file) => {
            Archive::open(file, &std::env::temp_dir()).ok().and_then(|it| it.label(INPUTS_LABEL))
        }
        None => {
            docker::require().await?;
            docker::image(&name()).await?.and_then(|it| it.label(INPUTS_LABEL).map(String::from))
        }
    };
    if !options.rebuild && earlier.as_ref() == Some(&inputs) {
        return Ok(name());
    }
    match &options.output {
        Some(file) => {
            let what = format!("write {}", file.display());
            let archive = WholeFile::new(file).doing(&what)?;
            assemble(files, inputs, archive.path(), options, progress).await?;
            archive.finish().doing(&what)?;
        }
        None => {
            let archive = tempfile::NamedTempFile::new().doing("make a scratch file")?;
            assemble(files, inputs, archive.path(), options, progress).await?;
            progress.stage("loading it into Docker");
            docker::load(archive.path()).await.doing("load the node image")?;
        }
    }
    Ok(name())
}

async fn assemble(
    files: Vec<NodeFile>,
    inputs: String,
    to: &Path,
    options: &NodeImageOptions,
    progress: &Progress,
) -> Result<(), Error> {
    Command::new("mmdebstrap", ["--version"])
        .run()
        .await
        .doing("assemble a node image without Debian's package mmdebstrap")?;
    let servers = binaries::control_plane(Some(KUBERNETES), progress).await?;
    let agents = binaries::node(Some(KUBERNETES), progress).await?;
    let version = word(&agents.kubeadm, &["version", "--output=short"], 0).await?;
    let etcd_tag = format!("{}-0", word(&servers.etcd, &["--version"], 2).await?);
    let scratch = tempfile::tempdir().doing("make a scratch directory")?;

    progress.stage("assembling the control plane's image");
    let programs = vec![
        ("etcd", servers.etcd),
        ("kube-apiserver", servers.api_server),
        ("kube-controller-manager", servers.controller_manager),
        ("kube-scheduler", servers.scheduler),
        ("kube-proxy", agents.kube_proxy),
    ];
    let tag = |program| if program == "etcd" { &etcd_tag } else { &version };
    let names = programs.iter().map(|(name, _)| format!("{REPOSITORY}/{name}:{}", tag(*name)));
    let names: Vec<_> = names.chain([format!("{REPOSITORY}/pause:{PAUSE_TAG}")]).collect();
    let images = control_plane(programs, names, options, scratch.path()).await?;

    progress.stage("unpacking Debian's packages");
    let root = debian(NODE_PACKAGES, options, scratch.path()).await?;
    progress.stage("assembling the node's image");
    let assembly = Assembly {
        names: vec![name()],
        env: vec![PATH.into(), "container=docker".into()],
        entrypoint: vec!["/usr/local/bin/entrypoint"],
        labels: [(LAYOUT_LABEL, LAYOUT.into()), (ETCD_LABEL, etcd_tag), (INPUTS_LABEL, inputs)]
            .into(),
    };
    let programs =
        [("kubeadm", agents.kubeadm), ("kubelet", agents.kubelet), ("kubectl", agents.kubectl)];
    Layer::image(assembly, to, move |layer| {
        layer.extend(&root, |path| wanted(path) && files.iter().all(|(own, _)| *own != path))?;
        finish_debian(layer, &programs)?;
        layer.link("var/run", "../run")?;
        for (path, content) in &files {
            let mode = if path.starts_with("usr/local/bin") { 0o755 } else { 0o644 };
            layer.bytes(path, mode, content)?;
        }
        layer.bytes("kind/version", 0o644, format!("{version}\n").as_bytes())?;
        layer.copy("kind/control-plane.tar", 0o644, &images)
    })
    .await
    .doing("write the node's files")
}

/// Writes one image to an archive under all of `names`. One is enough, because each
/// static pod names its own program and only the sandbox runs the entrypoint.
async fn control_plane(
    programs: Vec<(&'static str, PathBuf)>,
    names: Vec<String>,
    options: &NodeImageOptions,
    scratch: &Path,
) -> Result<PathBuf, Error> {
    let what = "assemble the control plane's image";
    let root = debian(CONTROL_PLANE_PACKAGES, options, scratch).await?;
    let assembly = Assembly {
        names,
        env: vec![PATH.into()],
        entrypoint: vec!["/usr/bin/catatonit", "-P"],
        ..Assembly::default()
    };
    let archive = scratch.join("control-plane.tar");
    Layer::image(assembly, &archive, move |layer| {
        layer.extend(&root, wanted)?;
        finish_debian(layer, &programs)
    })
    .await
    .doing(what)?;
    Ok(archive)
}

/// Unpacks the packages and their dependencies into an archive. Their install scripts do not run,
/// so no service gets enabled.
async fn debian(
    packages: &str,
    options: &NodeImageOptions,
    scratch: &Path,
) -> Result<PathBuf, Error> {
    let archive = scratch.join("debian.tar");
    let include = format!("--include={packages}");
    let args = ["--variant=extract", &include, "--", DEBIAN].map(OsStr::new);
    let args = args.into_iter().chain([archive.as_os_str()]);
    // The mirror goes through standard input, since its address may hold a password and command
    // lines are logged.
    let command = match &options.debian_mirror {
        None => Command::new("mmdebstrap", args),
        Some(mirror) => Command::new("mmdebstrap", args.chain([OsStr::new("-")]))
            .stdin(format!("deb {mirror} {DEBIAN} main\n")),
    };
    command.run().await.doing("unpack Debian's packages")?;
    Ok(archive)
}

/// Adds `programs`, and the links that the script of the iptables package would have made.
fn finish_debian(layer: &mut Layer, programs: &[(&str, PathBuf)]) -> io::Result<()> {
    for table in ["iptables", "ip6tables"] {
        for verb in ["", "-save", "-restore"] {
            layer.link(&format!("usr/sbin/{table}{verb}"), "xtables-nft-multi")?;
        }
    }
    (programs.iter())
        .try_for_each(|(name, source)| layer.copy(format!("usr/local/bin/{name}"), 0o755, source))
}

/// Whether a file of Debian's belongs in the image.
fn wanted(path: &Path) -> bool {
    // These would start units by default, change the host's kernel settings, or describe the
    // machine that builds the image.
    let directories = ["sysctl.d", "system-generators", "apt"];
    let unwanted = |name: &str| name.ends_with(".wants") || directories.contains(&name);
    let places =
        ["dev", "etc/hostname", "etc/resolv.conf", "var/run", "usr/share/man", "usr/share/locale"];
    !path.iter().filter_map(OsStr::to_str).any(unwanted)
        && !places.iter().any(|place| path.starts_with(place))
}

/// The word at `index` in what a program prints.
async fn word(program: &Path, args: &[&str], index: usize) -> Result<String, Error> {
    let text = Command::new(program, args).run().await.doing("read a program's version")?;
    let word = text.split_whitespace().nth(index).map(String::from);
    word.ok_or_else(|| Error::Setup(format!("{} gives no version", program.display())))
}

/// Returns a digest that changes with the node's files, the Debian packages, and the release of
/// Seaworthy, which pins the other programs.
fn fingerprint(files: &[NodeFile]) -> String {
    let mut hash = Sha256::new();
    hash.update(
        [env!("CARGO_PKG_VERSION"), DEBIAN, NODE_PACKAGES, CONTROL_PLANE_PACKAGES].join(" "),
    );
    for (path, content) in files {
        hash.update(path.as_os_str().as_encoded_bytes());
        hash.update(content);
    }
    hex::encode(hash.finalize())
}
