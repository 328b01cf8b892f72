//! The files in `tests/released/`, and the snapshots in `tests/snapshots/`.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::Value;
use snapbox::data::DataFormat;

use crate::support::Project;

fn tests_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests")
}

/// Compares text with a file in `tests/snapshots/`.
#[track_caller]
pub fn assert_snapshot(name: &str, text: &str) {
    let stored =
        snapbox::Data::read_from(&tests_dir().join("snapshots").join(name), Some(DataFormat::Text));
    snapbox::assert_data_eq!(text, stored.raw());
}

/// A project that holds a copy of `tests/released/`.
pub fn released() -> Project {
    let project = Project::new();
    duct::cmd!("cp", "-R", tests_dir().join("released/."), project.path("")).run().unwrap();
    project
}

pub fn read(project: &Project, name: &str) -> Value {
    serde_json::from_slice(&fs::read(project.path(name)).unwrap()).unwrap()
}

/// The released reports that are the only shard of their run, each with the name of its file.
/// `merge` can write any form of these.
pub fn mergeable_reports(project: &Project) -> [(&'static str, Value); 2] {
    // `merge` checks the digest of the rows' ids, and an exploration adds a row for its finding.
    let mut exploration = read(project, "exploration.json");
    exploration["shard"]["rows"] =
        "sha256:81f9e709f1b38acf0c0faf6cadda2667ebbd7b4f10a243ef73cf83602ff2fddf".into();
    fs::write(project.path("exploration.json"), exploration.to_string()).unwrap();
    ["verdicts.json", "exploration.json"].map(|file| (file, read(project, file)))
}

/// Makes the state directory of the kept cluster `name` under `tmp/`, and returns its path. Each
/// pair names a file of `released/kept/` and its place in that directory.
pub fn restore_kept(project: &Project, name: &str, files: &[(&str, &str)]) -> PathBuf {
    let user = rustix::process::geteuid().as_raw();
    let dir = project.path(&format!("tmp/seaworthy-{user}-{name}"));
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&dir).unwrap();
    let root = project.path("");
    for (stored, place) in files {
        let text = fs::read_to_string(tests_dir().join("released/kept").join(stored)).unwrap();
        fs::write(dir.join(place), text.replace("@PROJECT@/", root.to_str().unwrap())).unwrap();
    }
    dir
}

/// Puts the scripts that replace `kind` and `docker` into `bin/`.
pub fn link_fake_kind(project: &Project) {
    fs::create_dir_all(project.path("bin")).unwrap();
    // They are linked because a script that was just written can be busy in another thread's child.
    for name in ["kind", "docker"] {
        let script = tests_dir().join("e2e/fake-kind").join(name);
        symlink(script, project.path("bin").join(name)).unwrap();
    }
}
