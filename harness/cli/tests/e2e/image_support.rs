//! Builds small images for tests.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::EntryType;

/// The files of one layer. Paths are written as they are given, even those that tar would refuse.
pub struct Layer(tar::Builder<Vec<u8>>);

impl Layer {
    pub fn new() -> Self {
        Self(tar::Builder::new(Vec::new()))
    }

    pub fn file(self, path: &str, mode: u32, content: impl AsRef<[u8]>) -> Self {
        self.entry(EntryType::Regular, path, mode, "", content.as_ref())
    }

    pub fn directory(self, path: &str, mode: u32) -> Self {
        self.entry(EntryType::Directory, path, mode, "", b"")
    }

    pub fn symlink(self, path: &str, target: &str) -> Self {
        self.entry(EntryType::Symlink, path, 0o777, target, b"")
    }

    pub fn entry(
        mut self,
        kind: EntryType,
        path: &str,
        mode: u32,
        target: &str,
        content: &[u8],
    ) -> Self {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(content.len() as u64);
        header.set_cksum();
        self.0.append(&header, content).unwrap();
        self
    }

    pub fn tar(self) -> Vec<u8> {
        self.0.into_inner().unwrap()
    }
}

/// An image for this machine.
#[derive(Clone)]
pub struct Image {
    name: String,
    config: Value,
    pub layers: Vec<Vec<u8>>,
}

impl Image {
    /// An image with no files. An empty `name` gives it none.
    pub fn scratch(name: &str) -> Self {
        let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let run = json!({"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"]});
        let config = json!({"os": "linux", "architecture": architecture, "config": run});
        Self { name: name.into(), config, layers: Vec::new() }
    }

    /// An image with busybox's programs in /bin, /tmp, and the users root, nobody (65534) and
    /// nonroot (65532).
    pub fn busybox(name: &str) -> Self {
        static BASE: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let program = duct::cmd!("sh", "-c", "command -v busybox").read();
            let program = program.expect("busybox is missing; install busybox-static");
            let passwd = "root:x:0:0::/root:/bin/sh\n\
                          nobody:x:65534:65534::/nonexistent:/bin/false\n\
                          nonroot:x:65532:65532::/home/nonroot:/bin/sh\n";
            let base = (Layer::new().directory("bin", 0o755).directory("tmp", 0o1777))
                .file("bin/busybox", 0o755, std::fs::read(&program).unwrap())
                .file("etc/passwd", 0o644, passwd)
                .file("etc/group", 0o644, "root:x:0:\nnobody:x:65534:\nnonroot:x:65532:\n");
            let applets = duct::cmd!(program, "--list").read().unwrap();
            (applets.lines().filter(|applet| *applet != "busybox"))
                .fold(base, |layer, applet| layer.symlink(&format!("bin/{applet}"), "busybox"))
                .tar()
        });
        Self { layers: vec![BASE.clone()], ..Self::scratch(name) }
    }

    pub fn entrypoint(self, words: &[&str]) -> Self {
        self.set("Entrypoint", json!(words))
    }

    pub fn cmd(self, words: &[&str]) -> Self {
        self.set("Cmd", json!(words))
    }

    /// Adds a variable, given as `NAME=VALUE`.
    pub fn env(mut self, variable: &str) -> Self {
        self.config["config"]["Env"].as_array_mut().unwrap().push(variable.into());
        self
    }

    pub fn user(self, user: &str) -> Self {
        self.set("User", user.into())
    }

    pub fn working_dir(self, path: &str) -> Self {
        self.set("WorkingDir", path.into())
    }

    pub fn stop_signal(self, signal: &str) -> Self {
        self.set("StopSignal", signal.into())
    }

    pub fn architecture(mut self, architecture: &str) -> Self {
        self.config["architecture"] = architecture.into();
        self
    }

    fn set(mut self, field: &str, value: Value) -> Self {
        self.config["config"][field] = value;
        self
    }

    /// Adds a layer with one file.
    pub fn file(self, path: &str, mode: u32, content: impl AsRef<[u8]>) -> Self {
        self.layer(Layer::new().file(path.trim_start_matches('/'), mode, content))
    }

    pub fn layer(mut self, layer: Layer) -> Self {
        self.layers.push(layer.tar());
        self
    }

    fn config(&self) -> Vec<u8> {
        let mut config = self.config.clone();
        let layers: Vec<_> = self.layers.iter().map(|layer| digest(layer)).collect();
        config["rootfs"] = json!({"type": "layers", "diff_ids": layers});
        config.to_string().into()
    }

    /// Returns what `docker save` would write.
    pub fn archive(&self) -> Vec<u8> {
        let config = self.config();
        let config_path = format!("{}.json", hex::encode(Sha256::digest(&config)));
        let paths: Vec<_> = (0..self.layers.len()).map(|n| format!("{n}/layer.tar")).collect();
        let names = (!self.name.is_empty()).then_some([&self.name]);
        let manifest = json!([{"Config": config_path, "RepoTags": names, "Layers": paths}]);
        (paths.iter().zip(&self.layers))
            .fold(Layer::new(), |archive, (path, layer)| archive.file(path, 0o644, layer))
            .file(&config_path, 0o644, config)
            .file("manifest.json", 0o644, manifest.to_string())
            .tar()
    }
}

/// An OCI layout. Its functions add blobs, and return their descriptors.
#[derive(Default)]
pub struct Layout(pub BTreeMap<String, Vec<u8>>);

impl Layout {
    pub fn blob(&mut self, kind: &str, content: impl Into<Vec<u8>>) -> Value {
        let content = content.into();
        let (digest, size) = (digest(&content), content.len());
        self.0.insert(format!("blobs/{}", digest.replace(':', "/")), content);
        let kind = format!("application/vnd.oci.image.{kind}");
        json!({"mediaType": kind, "digest": digest, "size": size})
    }

    fn document(&mut self, kind: &str, mut document: Value) -> Value {
        document["schemaVersion"] = 2.into();
        document["mediaType"] = format!("application/vnd.oci.image.{kind}").into();
        self.blob(kind, document.to_string())
    }

    /// Adds an image, whose layers are compressed with zstd and gzip in turn.
    pub fn image(&mut self, image: &Image) -> Value {
        let layers = image.layers.iter().enumerate().map(|(index, layer)| match index % 2 {
            0 => self.blob("layer.v1.tar+zstd", zstd::encode_all(&layer[..], 1).unwrap()),
            _ => self.blob("layer.v1.tar+gzip", gzip(layer)),
        });
        let layers: Vec<_> = layers.collect();
        let config = self.blob("config.v1+json", image.config());
        let mut entry =
            self.document("manifest.v1+json", json!({"config": config, "layers": layers}));
        entry["platform"] = json!({"os": "linux", "architecture": image.config["architecture"]});
        entry
    }

    /// Adds an index of these images, after an attestation as BuildKit writes it.
    pub fn index(&mut self, images: &[Image]) -> Value {
        let mut attestation = self.image(&Image::scratch("").architecture("unknown"));
        attestation["platform"]["os"] = "unknown".into();
        let mut entries = vec![attestation];
        entries.extend(images.iter().map(|image| self.image(image)));
        self.document("index.v1+json", json!({"manifests": entries}))
    }

    /// Lists these entries in `index.json`, each under its name.
    pub fn listing(mut self, entries: &[(&str, &Value)]) -> Self {
        let entries = entries.iter().map(|&(name, entry)| {
            let mut entry = entry.clone();
            entry["annotations"] = json!({"org.opencontainers.image.ref.name": name});
            entry
        });
        let index = json!({"schemaVersion": 2, "manifests": entries.collect::<Vec<_>>()});
        self.0.insert("index.json".into(), index.to_string().into());
        self.0.insert("oci-layout".into(), br#"{"imageLayoutVersion":"1.0.0"}"#.into());
        self
    }

    pub fn archive(&self) -> Vec<u8> {
        let add = |tar: Layer, (path, content)| tar.file(&format!("./{path}"), 0o644, content);
        self.0.iter().fold(Layer::new(), add).tar()
    }

    pub fn write(&self, directory: &Path) {
        std::fs::create_dir_all(directory.join("blobs/sha256")).unwrap();
        for (path, content) in &self.0 {
            std::fs::write(directory.join(path), content).unwrap();
        }
    }
}

pub fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

pub fn digest(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}
