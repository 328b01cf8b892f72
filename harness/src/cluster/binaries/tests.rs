//! Downloads run against a mirror on loopback.

use std::fs;
use std::io::{Cursor, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;

const SCRIPT: &[u8] = b"#!/bin/sh\n";

fn tar() -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for path in ["share/tool", "bin/other", "bin/tool"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(SCRIPT.len() as u64);
        header.set_mode(0o755);
        tar.append_data(&mut header, path, SCRIPT).unwrap();
    }
    tar.into_inner().unwrap()
}

fn conda() -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("pkg-tool-1.0-0.tar.zst", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&zstd::encode_all(&*tar(), 0).unwrap()).unwrap();
    zip.finish().unwrap().into_inner()
}

fn pin(file: &'static str, content: &[u8]) -> Package {
    Package { file, sha256: hex::encode(Sha256::digest(content)).leak(), programs: &["tool"] }
}

/// Serves one file, and counts the requests.
struct Mirror {
    sources: Sources,
    requests: Arc<AtomicUsize>,
    root: TempDir,
}

impl Mirror {
    async fn serving(file: &'static str, content: Vec<u8>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mirror = format!("http://me:hunter2@{}/channel/", listener.local_addr().unwrap());
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = requests.clone();
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let mut lines = BufReader::new(&mut stream).lines();
                let request = lines.next_line().await.unwrap().unwrap();
                while !lines.next_line().await.unwrap().unwrap().is_empty() {}
                counter.fetch_add(1, Ordering::SeqCst);
                let known = request.starts_with(&format!("GET /channel/linux-64/{file} "));
                let (status, body) = if known { (200, &*content) } else { (404, &[][..]) };
                let head = format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n", body.len());
                stream.write_all(&[head.as_bytes(), body].concat()).await.unwrap();
            }
        });
        let root = TempDir::new().unwrap();
        let sources = Sources {
            installed: Vec::new(),
            cache: Some(Cache { root: root.path().to_owned(), mirror: Some(mirror) }),
            unpinned: None,
        };
        Self { sources, requests, root }
    }

    async fn get(&self, package: Package) -> Result<PathBuf, BinariesError> {
        let [path] = self.sources.get(&[package], &Progress::hidden()).await?;
        Ok(path)
    }

    /// The names of the cache's files, locks aside.
    fn files(&self) -> Vec<String> {
        walkdir::WalkDir::new(self.root.path())
            .into_iter()
            .map(Result::unwrap)
            .filter(|entry| entry.file_type().is_file())
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .filter(|name| !name.ends_with(".lock"))
            .collect()
    }
}

#[tokio::test]
async fn both_package_formats_give_only_the_wanted_program() {
    let mut bzip = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip.write_all(&tar()).unwrap();
    for (file, content) in
        [("tool-1.0-0.conda", conda()), ("tool-1.0-0.tar.bz2", bzip.finish().unwrap())]
    {
        let package = pin(file, &content);
        let mirror = Mirror::serving(file, content).await;
        let path = mirror.get(package).await.unwrap();
        assert!(is_executable(&path));
        assert_eq!(fs::read(path).unwrap(), SCRIPT);
        assert_eq!(mirror.files(), ["tool"]);
    }
}

#[tokio::test]
async fn a_wrong_checksum_is_refused_and_nothing_is_kept() {
    let mirror = Mirror::serving("tool-1.0-0.conda", conda()).await;
    let error = mirror.get(pin("tool-1.0-0.conda", b"another")).await.unwrap_err();
    assert!(matches!(error, BinariesError::Checksum { .. }), "{error}");
    assert!(mirror.files().is_empty());
}

#[tokio::test]
async fn a_missing_package_is_named_without_the_mirrors_password() {
    let mirror = Mirror::serving("tool-1.0-0.conda", conda()).await;
    let error = mirror.get(pin("tool-2.0-0.conda", b"")).await.unwrap_err().to_string();
    assert!(error.contains("tool-2.0-0.conda") && error.contains("404"), "{error}");
    assert!(!error.contains("hunter2"), "{error}");
}

#[tokio::test]
async fn runs_at_once_and_later_runs_share_one_download() {
    let content = conda();
    let package = pin("tool-1.0-0.conda", &content);
    let mirror = Mirror::serving(package.file, content).await;
    let paths = try_join_all((0..8).map(|_| mirror.get(package))).await.unwrap();
    assert!(paths.iter().all(|path| fs::read(path).unwrap() == SCRIPT));
    mirror.get(package).await.unwrap();
    assert_eq!(mirror.requests.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_killed_unpacking_and_a_deleted_program_are_repaired() {
    let content = conda();
    let package = pin("tool-1.0-0.conda", &content);
    let mirror = Mirror::serving(package.file, content).await;
    let path = mirror.get(package).await.unwrap();
    let partial = path.parent().unwrap().with_added_extension("partial");
    fs::create_dir(&partial).unwrap();
    fs::rename(&path, partial.join("half")).unwrap();
    mirror.get(package).await.unwrap();
    assert_eq!(mirror.files(), ["tool"]);
}

fn directory_with(names: &[&str]) -> TempDir {
    let directory = TempDir::new().unwrap();
    for name in names {
        let path = directory.path().join(name);
        fs::write(&path, SCRIPT).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    directory
}

#[tokio::test]
async fn another_platform_gets_advice_for_what_it_lacks_and_nothing_from_the_cache() {
    let content = conda();
    let cached = pin("tool-1.0-0.conda", &content);
    let mut mirror = Mirror::serving(cached.file, content).await;
    mirror.get(cached).await.unwrap();
    let envtest = directory_with(&["etcd", "kube-apiserver", "kubectl"]);
    let control_plane = [pins::ETCD, KubernetesVersion::DEFAULT.server()];
    let (nothing, envtest) = (vec![vec![]], vec![vec![envtest.path().to_owned()]]);
    for (platform, installed, packages, said, unsaid) in [
        (Unpinned::Linux, &nothing, &control_plane[..], "setup-envtest use", "Apple"),
        (Unpinned::Linux, &envtest, &control_plane, "dl.k8s.io/release/v1.34", "etcd"),
        (Unpinned::NotLinux, &envtest, &control_plane, "kubernetes-server", "dl.k8s.io"),
        (Unpinned::Linux, &vec![], &control_plane, "`--kubernetes`", "PATH"),
        (Unpinned::Linux, &nothing, &[pins::BUBBLEWRAP], "0.11 or later", "PATH"),
        (Unpinned::NotLinux, &nothing, &[pins::BUBBLEWRAP], "need Linux's namespaces", "bwrap"),
        (Unpinned::Linux, &nothing, &[cached], "tool not found", "kind"),
    ] {
        (mirror.sources.unpinned, mirror.sources.installed) = (Some(platform), installed.clone());
        let error = mirror.sources.cached(packages, &Progress::hidden()).await.unwrap_err();
        let error = error.to_string();
        assert!(error.contains(said) && !error.contains(unsaid), "{error}");
    }
    assert_eq!(mirror.sources.find(cached), None);
}

#[tokio::test]
async fn the_first_source_with_every_program_wins() {
    let all = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
    let directories = [&all[..2], &all, &all].map(directory_with);
    let installed = directories.iter().map(|d| vec![d.path().to_owned()]).collect();
    let packages = [pins::ETCD, KubernetesVersion::DEFAULT.server()];
    let found = Sources { installed, cache: None, unpinned: None }
        .get(&packages, &Progress::hidden())
        .await;
    assert_eq!(found.unwrap(), all.map(|name| directories[1].path().join(name)));
}
