//! The formats of images on disk, and the cache.

use std::fs::{self, File};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::builder::{Image, Layer, Layout, digest, gzip};
use super::{Scratch, tree};
use crate::images::{Archive, Entry};
use crate::support::progress::Progress;

const NAME: &str = "a.test/app:1";

fn app(content: &str) -> Image {
    let image = Image::scratch(NAME).entrypoint(&["/app"]).cmd(&["-v"]).user("1:2");
    image
        .working_dir("/w")
        .stop_signal("SIGINT")
        .file("base", 0o644, "0")
        .file("app", 0o755, content)
}

fn foreign() -> Image {
    app("foreign").architecture("s390x")
}

/// Returns a layout that lists one index of these images, and the digest of that index.
fn layout(name: &str, images: &[Image]) -> (Layout, String) {
    let mut layout = Layout::default();
    let index = layout.index(images);
    (layout.listing(&[(name, &index)]), index["digest"].as_str().unwrap().to_owned())
}

fn replace(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|it| it == old.as_bytes()).unwrap();
    [&bytes[..at], new.as_bytes(), &bytes[at + old.len()..]].concat()
}

#[test]
fn every_format_gives_the_same_image() {
    let docker = app("1").archive();
    let (oci, index) = layout(NAME, &[foreign(), app("1")]);
    let converted = Scratch::new();
    oci.write(&converted.path("layout"));
    let archive = Archive::open(&converted.path("layout"), &converted.path("")).unwrap();
    archive.save(&converted.path("saved.tar")).unwrap();
    let saved = fs::read(converted.path("saved.tar")).unwrap();
    let zstd = zstd::encode_all(&docker[..], 1).unwrap();

    let expected = converted.read("layout").unwrap().remove(0);
    assert!(expected.is_named(&format!("a.test/app@{index}")));
    for archive in [gzip(&docker), docker, zstd, gzip(&oci.archive()), oci.archive(), saved] {
        let scratch = Scratch::new();
        let [image] = &scratch.unpack(archive).unwrap()[..] else { panic!("not one image") };
        assert_eq!(tree(&image.root), ["app 755 1", "base 644 0"]);
        assert_eq!((&image.id, image.is_named(NAME)), (&expected.id, true));
        assert_eq!(
            json!(image.config),
            json!({"entrypoint": ["/app"], "cmd": ["-v"], "user": "1:2", "working_dir": "/w",
                "env": ["PATH=/usr/local/bin:/usr/bin:/bin"], "stop_signal": "SIGINT"})
        );
    }
}

#[test]
fn each_image_of_an_archive_keeps_its_own_names() {
    let scratch = Scratch::new();
    let names = |archive: Vec<u8>| -> Vec<Vec<String>> {
        let images = scratch.unpack(archive).unwrap().into_iter();
        images.map(|it| it.names.into_iter().filter(|it| !it.contains('@')).collect()).collect()
    };
    assert_eq!(names(Image::scratch("").archive()), [[""; 0]]);
    assert_eq!(names(layout("latest", &[app("1")]).0.archive()), [[""; 0]]);

    let mut oci = Layout::default();
    let [one, two, other] = [app("1"), app("2"), foreign()].map(|image| oci.image(&image));
    let others = oci.index(&[foreign()]);
    let entries = [("a.test/x:1", &one), ("a.test/y:1", &other), ("a.test/y:1", &two)];
    let oci =
        oci.listing(&[&entries[..], &[("a.test/z:1", &one), ("a.test/w:1", &others)]].concat());
    assert_eq!(names(oci.archive()), [vec!["a.test/x:1", "a.test/z:1"], vec!["a.test/y:1"]]);

    let mut oci = Layout::default();
    let [one, two] = [app("1"), app("2")].map(|image| oci.image(&image));
    assert_eq!(names(oci.listing(&[("1", &one), ("2", &two)]).archive()).len(), 2);
}

#[test]
fn a_layer_that_docker_saved_as_a_link_is_read() {
    let layer = Layer::new().file("a", 0o644, "1").tar();
    let architecture = oci_spec::image::Arch::default();
    let rootfs = json!({"type": "layers", "diff_ids": [digest(&layer), digest(&layer)]});
    let config = json!({"os": "linux", "architecture": architecture, "rootfs": rootfs});
    let list = json!([{"Config": "c.json", "Layers": ["1/layer.tar", "2/layer.tar"]}]);
    let archive = (Layer::new().symlink("1/layer.tar", "../2/layer.tar"))
        .file("2/layer.tar", 0o644, layer)
        .file("c.json", 0o644, config.to_string())
        .file("manifest.json", 0o644, list.to_string());
    let scratch = Scratch::new();
    assert_eq!(tree(&scratch.unpack(archive.tar()).unwrap()[0].root), ["a 644 1"]);
}

#[test]
fn a_faulty_archive_is_refused_even_if_a_sound_copy_is_cached() {
    let scratch = Scratch::new();
    let sound = app("sound").archive();
    let mut chart = Layout::default();
    let config = chart.blob("chart", "{}");
    let manifest = json!({"schemaVersion": 2, "config": config, "layers": []});
    let manifest: Value = chart.blob("manifest.v1+json", manifest.to_string());
    let faults = [
        (replace(&sound, "sound", "other"), "layer 2: sha256:"),
        (replace(&sound, "SIGINT", "SIGHUP"), "is damaged"),
        (replace(&sound, ",\"1/layer.tar\"", &" ".repeat(14)), "it has 1 layers"),
        (replace(&sound, "\"1/layer.tar", "\"9/layer.tar"), "it lacks 9/layer.tar"),
        (replace(&sound, NAME, "a.test/APP:1"), "is not the name of an image"),
        (sound[..1000].to_vec(), "cut short"),
        (gzip(&sound)[..200].to_vec(), "cannot read it as a tar archive"),
        (b"FROM scratch\n".repeat(100), "some other kind of file"),
        (Layer::new().file("bin/sh", 0o755, "").tar(), "has no manifest.json"),
        (Vec::new(), "has no manifest.json"),
        (foreign().archive(), "it is built for linux/s390x, and this machine needs linux/"),
        (layout(NAME, &[foreign()]).0.archive(), "it is built for linux/s390x, and"),
        (layout(NAME, &[]).0.archive(), "it holds no image"),
        (chart.listing(&[(NAME, &manifest)]).archive(), "it is not an image"),
    ];
    for _ in ["cold", "cached"] {
        for (archive, message) in &faults {
            let error = scratch.unpack(archive).unwrap_err();
            assert!(error.contains(message), "no {message:?} in {error:?}");
        }
        assert_eq!(tree(&scratch.unpack(&sound).unwrap()[0].root)[0], "app 755 sound");
    }
}

#[test]
fn every_blob_of_a_layout_that_is_used_is_checked() {
    let mut oci = Layout::default();
    let manifest = oci.image(&app("1"));
    let blobs: Vec<_> = oci.0.keys().cloned().collect();
    let oci = oci.listing(&[(NAME, &manifest)]);
    assert_eq!(blobs.len(), 4);
    for blob in blobs {
        let (scratch, mut damaged) = (Scratch::new(), Layout(oci.0.clone()));
        // In gzip this byte is part of a time, which only the digest of the whole blob covers.
        damaged.0.get_mut(&blob).unwrap()[5] ^= 1;
        damaged.write(&scratch.path("layout"));
        let error = scratch.read("layout").unwrap_err();
        assert!(
            error.contains(&format!("{} is damaged", &blob["blobs/sha256/".len()..])),
            "{error}"
        );
    }
}

#[test]
fn an_archive_is_read_again_only_when_it_has_changed() {
    let (scratch, was_read) = (Scratch::new(), Arc::new(AtomicBool::new(false)));
    let (path, flag) = (scratch.path("image.tar"), was_read.clone());
    let progress = Progress::lines(move |_| flag.store(true, Ordering::Relaxed));
    let read = || scratch.cache().archive(&path, &progress).unwrap().remove(0).root;
    for content in ["1", "2", "1"] {
        // A reproducible build keeps the size and the time of its output.
        fs::write(&path, app(content).archive()).unwrap();
        File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        let is_remembered = |_| {
            assert_eq!(tree(&read())[0], format!("app 755 {content}"));
            !was_read.swap(false, Ordering::Relaxed)
        };
        assert!((0..100_000).any(is_remembered));
    }
    fs::remove_dir_all(read()).unwrap();
    assert_eq!(tree(&read())[0], "app 755 1");
}

#[test]
fn runs_share_a_cache_and_clear_what_a_killed_one_left() {
    let scratch = Scratch::new();
    let id = Scratch::new().unpack(app("1").archive()).unwrap().remove(0).id;
    let left = [&id, "other"].map(|key| scratch.cache().workspace(key).unwrap().path.clone());
    let busy = scratch.cache().workspace("busy").unwrap();
    left.iter().for_each(|path| fs::create_dir_all(path.join("half")).unwrap());
    fs::write(scratch.path("image.tar"), app("1").archive()).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let root = scratch.read("image.tar").unwrap().remove(0).root;
                assert_eq!(tree(&root), ["app 755 1", "base 644 0"]);
            });
        }
    });
    assert_eq!((left.map(|path| path.exists()), busy.path.exists()), ([false; 2], true));
}

#[test]
fn only_what_cannot_be_a_path_may_be_pulled() {
    let scratch = Scratch::new();
    for directory in ["build", "grafana", "out.d", "controller"] {
        fs::create_dir(scratch.path(directory)).unwrap();
    }
    layout(NAME, &[]).0.write(&scratch.path("build/layout"));
    for file in ["build/widgets.tar", "build/saved", "app:1.tar"] {
        fs::write(scratch.path(file), "").unwrap();
    }
    for (entry, expected) in [
        ("build/widgets.tar", "path"),
        ("build/saved", "path"),
        ("build/layout", "path"),
        ("app:1.tar", "path"),
        ("build/widgts.tar", "there is no such file; did you mean `widgets.tar`?"),
        ("a.test/app.tar.gz", "there is no such file"),
        ("./image", "there is no such file"),
        ("~/image", "there is no such file"),
        ("Build/Layout", "is neither a file nor the name of an image"),
        ("oci://a.test/app:1", "is neither a file nor the name of an image"),
        ("", "is neither a file nor the name of an image"),
        ("build/layuot", "docker"),
        ("out.d/image", "docker"),
        ("controller", "docker"),
        ("build/app:2.tar", "docker"),
        ("grafana/grafana:10", "pull"),
        ("app:1", "pull"),
        ("a.test/app", "pull"),
        ("localhost:5000/app", "pull"),
    ] {
        let found = match Entry::new(entry, &scratch.path("")) {
            Ok(Entry::Path(_)) => "path".to_owned(),
            Ok(Entry::Name { may_be_path: true, .. }) => "docker".to_owned(),
            Ok(Entry::Name { .. }) => "pull".to_owned(),
            Err(error) => error.to_string(),
        };
        assert!(found.contains(expected), "{entry}: {found}");
    }
}
