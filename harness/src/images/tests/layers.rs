//! What layers do to a root, and what they cannot do beside it.

use std::fs;
use std::os::unix::fs::MetadataExt;

use tar::EntryType;

use super::builder::{Image, Layer};
use super::{Scratch, tree};

fn stack(layers: impl IntoIterator<Item = Layer>) -> Vec<u8> {
    layers.into_iter().fold(Image::scratch("app:1"), Image::layer).archive()
}

/// Makes a layer of files that each hold `content`.
fn files(paths: &[&str], content: &str) -> Layer {
    paths.iter().fold(Layer::new(), |layer, path| layer.file(path, 0o644, content))
}

fn link(layer: Layer, path: &str, target: &str) -> Layer {
    layer.entry(EntryType::Link, path, 0o644, target, b"")
}

#[test]
fn whiteouts_hide_only_lower_layers() {
    let lower = files(&["gone", "tree/a/b", "kept", "opaque/old", "opaque/sub/old", "both"], "1");
    let upper = ["opaque/sub/new", "opaque/.wh..wh..opq", "opaque/late", "both", ".wh.both"];
    let whiteouts = [".wh.gone", "./.wh.tree", ".wh.absent", "kept/.wh.below"];
    let images = stack([lower, files(&upper, "2"), files(&whiteouts, "")]);
    let scratch = Scratch::new();
    assert_eq!(
        tree(&scratch.unpack(images).unwrap()[0].root),
        [
            "both 644 2",
            "kept 644 1",
            "opaque/ 755",
            "opaque/late 644 2",
            "opaque/sub/ 755",
            "opaque/sub/new 644 2"
        ]
    );
}

#[test]
fn an_entry_replaces_one_of_any_other_type() {
    let lower = files(&["a/x", "b", "c", "device", "target/x"], "1").symlink("d", "target");
    let upper = (files(&["a", "e"], "2").directory("b", 0o755).symlink("c", "a"))
        .directory("d", 0o755)
        .entry(EntryType::Char, "device", 0o666, "", b"");
    let scratch = Scratch::new();
    let images = stack([link(lower, "e", "target/x"), link(upper, "same-device", "device")]);
    assert_eq!(
        tree(&scratch.unpack(images).unwrap()[0].root),
        ["a 644 2", "b/ 755", "c -> a", "d/ 755", "e 644 2", "target/ 755", "target/x 644 1"]
    );
}

#[test]
fn no_mode_keeps_the_owner_out_and_none_gives_privileges() {
    let lower = (Layer::new().directory("closed", 0o000).directory("tmp", 0o3777))
        .file("closed/shadow", 0o000, "x")
        .file("su", 0o6755, "x")
        .file("tool", 0o011, "x");
    let upper = link(files(&["closed/more"], "y"), "/sudo", "/su");
    let scratch = Scratch::new();
    let root = scratch.unpack(stack([lower, upper])).unwrap().remove(0).root;
    assert_eq!(
        tree(&root),
        [
            "closed/ 700",
            "closed/more 644 y",
            "closed/shadow 400 x",
            "su 755 x",
            "sudo 755 x",
            "tmp/ 1777",
            "tool 511 x"
        ]
    );
    assert_eq!(fs::metadata(root.join("su")).unwrap().nlink(), 2);
}

#[test]
fn a_link_among_the_parents_is_followed_inside_the_image() {
    let lower = files(&["run/old"], "1").symlink("var/run", "/run").symlink("up", "../../run");
    let upper = files(&["var/run/a", "up/b", "var/run/.wh.old"], "2");
    let scratch = Scratch::new();
    assert_eq!(
        tree(&scratch.unpack(stack([lower, link(upper, "c", "var/run/a")])).unwrap()[0].root),
        [
            "c 644 2",
            "run/ 755",
            "run/a 644 2",
            "run/b 644 2",
            "up -> ../../run",
            "var/ 755",
            "var/run -> /run"
        ]
    );
}

#[test]
fn a_layer_may_lack_its_padding_but_no_part_of_a_file() {
    let (scratch, tar) = (Scratch::new(), files(&["a", "b"], "1234").tar());
    for (length, expected) in [
        (516, Some(vec!["a 644 1234"])),
        (1024, Some(vec!["a 644 1234"])),
        (1600, Some(vec!["a 644 1234", "b 644 1234"])),
        (515, None),
        (1100, None),
        (1536, None),
    ] {
        let mut image = Image::scratch("app:1");
        image.layers.push(tar[..length].to_vec());
        let found = scratch.unpack(image.archive()).ok().map(|images| tree(&images[0].root));
        assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{length}");
    }
}

#[test]
fn a_layer_reaches_nothing_outside_its_root() {
    let scratch = Scratch::new();
    let outside = scratch.path("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("file"), "mine").unwrap();
    let before = tree(&outside);
    // A root is built in cache/images-v1/work/NAME.
    let (absolute, relative) = (outside.to_str().unwrap(), "../../../../outside");
    for way in [absolute, relative] {
        let (file, new) = (&format!("{way}/file"), &format!("{way}/new"));
        let linked = || Layer::new().symlink("out", way).symlink("last", file);
        let climbs = (way == relative).then_some("leads out of the image");
        for (layer, refusal) in [
            (files(&[file, new], "x"), climbs),
            (files(&[&format!("{way}/.wh.file")], ""), climbs),
            (link(Layer::new(), "copy", file), Some("cannot link it")),
            (linked().file("out/file", 0o777, "x").file("out/new", 0o777, "x"), None),
            (linked().file("last", 0o777, "x"), None),
            (linked().directory("out/", 0o777).directory("last", 0o777), None),
            (linked().file("out/.wh.file", 0, "").file("out/.wh..wh..opq", 0, ""), None),
            (link(linked(), "copy", "out/file"), Some("cannot link it")),
            (link(linked(), "copy", "last").file("copy", 0o777, "x"), None),
            (linked().file(".wh..wh..opq", 0, "").file(".wh.out", 0, ""), None),
            (files(&[".wh..."], ""), Some("hides no file")),
            (Layer::new().symlink("a", "a").file("a/b", 0, ""), Some("too many links")),
        ] {
            match (scratch.unpack(stack([layer])), refusal) {
                (Ok(_), None) => {}
                (Err(error), Some(refusal)) if error.contains(refusal) => {}
                (outcome, _) => panic!("{outcome:?} is not {refusal:?}"),
            }
            assert_eq!(tree(&outside), before);
            assert_eq!(fs::metadata(outside.join("file")).unwrap().nlink(), 1);
        }
    }
}
