//! Pods run from archives, layouts, Docker's store and a real registry.

use std::fs;
use std::io::Read;
use std::os::unix::fs::symlink;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::image_registry::{Access, IDENTITY_TOKEN, LOGIN, Registry};
use crate::image_support::{Image, Layout, gzip};
use crate::kind::FakeKind;
use crate::pods::deployment;
use crate::released::link_fake_kind;
use crate::support::{Kept, Outcome, Project};

/// An image that keeps logging `says WORD`.
fn saying(name: &str, word: &str) -> Image {
    (Image::busybox(name).file("home/word", 0o644, format!("says {word}\n")))
        .entrypoint(&["sh", "-c"])
        .cmd(&["trap exit USR1; while [ $(id -u) = 65534 ] && cat word; do sleep 0.1; done"])
        .user("nobody")
        .working_dir("/home")
        .stop_signal("SIGUSR1")
}

/// A project with an image cache, Docker settings and a `docker` of its own.
struct User {
    project: Project,
    cluster: Kept,
}

impl User {
    fn new(project: Project) -> Self {
        let (project, cluster) = (project.file("docker/config.json", "{}"), Kept::up());
        link_fake_kind(&project);
        let packages = seaworthy::command::cache_dir().unwrap().join("packages-v1");
        fs::create_dir_all(&packages).unwrap();
        fs::create_dir(project.path("cache")).unwrap();
        symlink(packages, project.path("cache/packages-v1")).unwrap();
        Self { project, cluster }
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.project.path(name), content).unwrap();
    }

    /// Each row has an entry of `images`, the image that a pod asks for, and what it must say.
    fn command(&self, rows: &[(&str, &str, &str)]) -> Command {
        let workloads = rows.iter().enumerate().map(|(index, (_, image, _))| {
            let labels = json!({"app": format!("app-{index}")});
            let pod = json!({"metadata": {"labels": labels},
                "spec": {"containers": [{"name": "app", "image": image}]}});
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": labels["app"]},
                "spec": {"selector": {"matchLabels": labels}, "template": pod}})
        });
        let steps = rows.iter().enumerate().map(|(index, (_, _, word))| {
            json!({"logs": {"text": format!("says {word}"), "process": format!("app-{index}")}})
        });
        let entries = Value::from_iter(rows.iter().map(|row| row.0));
        let system = json!({"name": "s", "install": [{"manifests": "s.json"}], "images": entries});
        self.write("s.json", Value::from_iter(workloads).to_string());
        self.write("system.yaml", system.to_string());
        self.write("c.case.yaml", json!({"steps": Value::from_iter(steps)}).to_string());
        let args = ["run", "c.case.yaml", "--system=system.yaml", "--cluster", &self.cluster.name];
        let bin = self.project.path("bin");
        let mut command = self.project.command(&args);
        command.env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
        command.env("SEAWORTHY_CACHE", self.project.path("cache"));
        command.env("DOCKER_CONFIG", self.project.path("docker"));
        command
    }

    /// Trusts the registry that has TLS, and so no other server.
    fn trusting(&self, rows: &[(&str, &str, &str)]) -> Outcome {
        Outcome::of(self.command(rows).env("SSL_CERT_FILE", self.project.path("basic.crt")))
    }

    fn run(&self, rows: &[(&str, &str, &str)]) -> Outcome {
        Outcome::of(&mut self.command(rows))
    }
}

#[test]
fn pods_run_from_archives_layouts_and_dockers_store() {
    let mut layout = Layout::default();
    let foreign = Image::scratch("").architecture("s390x");
    let index = layout.index(&[foreign, saying("", "layout")]);
    let mut small = Layout::default();
    let manifest = small.image(&saying("", "gzip"));
    let project = Project::new()
        .file("build/widgets.tar", saying("widgets:latest", "first").archive())
        .file("build/small.tgz", gzip(&small.listing(&[("a.test/small:1", &manifest)]).archive()))
        .file("bin/saved.tar", saying("", "docker").archive())
        .file("bin/image-id", "first");
    layout.listing(&[("a.test/layout:1", &index)]).write(&project.path("build/layout"));
    let user = User::new(project);
    // No name of this test may be looked up. If one is, the request ends at this socket.
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let run = |rows: &[_]| {
        let address = format!("http://{}", proxy.local_addr().unwrap());
        Outcome::of(user.command(rows).env("ALL_PROXY", address).env_remove("NO_PROXY"))
    };
    let by_digest = format!("a.test/layout:other@{}", index["digest"].as_str().unwrap());
    user.run(&[
        ("build/widgets.tar", "library/widgets", "first"),
        ("build/small.tgz", "a.test/small:1", "gzip"),
        ("build/layout", &by_digest, "layout"),
    ])
    .exits(0);
    run(&[("app:1", "app:1", "docker")]).exits(0).says("taking app:1 from Docker");

    user.write("build/widgets.tar", saying("widgets:latest", "again").archive());
    user.write("bin/saved.tar", saying("", "rebuilt").archive());
    user.write("bin/image-id", "rebuilt");
    run(&[("build/widgets.tar", "widgets", "again"), ("app:1", "app:1", "rebuilt")]).exits(0);

    run(&[("build/widgts.tar", "widgets", "")])
        .exits(2)
        .says("build/widgts.tar: there is no such file; did you mean `widgets.tar`?");
    user.write("bin/daemon-down", "");
    run(&[("build/layuot", "widgets", "")])
        .exits(2)
        .says("Docker cannot be asked for build/layuot: Cannot connect")
        .says("did you mean `layout`?");
    assert!(proxy.accept().is_err());
}

#[test]
fn a_tag_is_looked_up_each_time_and_a_digest_only_once() {
    let user = User::new(Project::new());
    let registry = Registry::start(&user.project.path(""), Access::Open);
    let foreign = || Image::scratch("").architecture("s390x");
    let name = |rest: &str| format!("{}/{rest}", registry.host);
    let [tag, absent, other, damaged] = ["app:1", "app:2", "other:1", "damaged:1"].map(name);
    let first = registry.push("app", "1", &[foreign(), saying("", "first")]);
    let first = format!("{tag}@{first}");
    user.run(&[(&tag, &first, "first")]).exits(0).says("downloading");
    let second = registry.push("app", "1", &[saying("", "second")]);
    user.run(&[(&tag, &tag, "second")]).exits(0);

    user.run(&[(&absent, &absent, "")]).exits(3).says("404 Not Found: manifest unknown");
    registry.push("other", "1", &[foreign()]);
    user.run(&[(&other, &other, "")]).exits(3).says("it is built for linux/s390x");
    let image = Image::scratch("").file("a", 0o644, "a");
    registry.push("damaged", "1", std::slice::from_ref(&image));
    let mut layout = Layout::default();
    layout.image(&image);
    let (layer, content) = layout.0.iter().find(|(_, content)| content[0] != b'{').unwrap();
    let hex = layer.rsplit('/').next().unwrap();
    let stored = format!("storage/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]);
    user.write(&stored, vec![0; content.len()]);
    user.run(&[(&damaged, &damaged, "")]).exits(3).says(&format!("{hex} is damaged"));

    drop(registry);
    user.run(&[(&tag, &tag, "")])
        .exits(3)
        .says("the cached image is not used")
        .says(&format!("write {tag}@{second}"));
    user.run(&[(&first, &tag, "first")]).exits(0).never_says("looking up");
}

#[test]
fn a_private_registry_gets_the_users_docker_credentials() {
    let user = User::new(Project::new());
    let [open, basic, token] = [Access::Open, Access::Basic, Access::Token]
        .map(|access| Registry::start(&user.project.path(""), access));
    let [by_basic, by_token] = [&basic, &token].map(|it| format!("{}/app:1", it.host));
    let public = format!("{}/public:1", token.host);
    open.push("public", "1", &[saying("", "public")]);
    open.push("app", "1", &[saying("", "private")]);
    let both = [(&*by_basic, &*by_basic, "private"), (&*by_token, &*by_token, "private")];
    let configure = |config: Value| user.write("docker/config.json", config.to_string());
    let auths = |login: &str| {
        let entry = json!({"auth": BASE64_STANDARD.encode(login)});
        json!({"auths": {&basic.host: entry, format!("https://{}", token.host): entry}})
    };
    let refused = |advice: &str| {
        for row in both {
            user.trusting(&[row])
                .exits(3)
                .says("401 Unauthorized")
                .says(advice)
                .never_says("sesame");
        }
    };

    user.run(&[(&public, &public, "public")]).exits(0);
    user.run(&both[..1]).exits(3).says("invalid peer certificate");
    refused("has no credentials for it; check the name, or run `docker login 127.0.0.1:");
    configure(auths("user:not-sesame"));
    refused("config.json were sent");
    configure(json!({"credsStore": "absent"}));
    refused("cannot be run");
    configure(auths(LOGIN));
    user.trusting(&both).exits(0);

    // The helper is a link to the fake `docker`, which prints the file that is named like the host.
    symlink("docker", user.project.path("bin/docker-credential-test")).unwrap();
    configure(json!({"credsStore": "test"}));
    refused("docker-credential-test gave no credentials");
    let (name, password) = LOGIN.split_once(':').unwrap();
    for (host, name, secret) in
        [(&basic.host, name, password), (&token.host, "<token>", IDENTITY_TOKEN)]
    {
        user.write(&format!("bin/{host}"), json!({"Username": name, "Secret": secret}).to_string());
    }
    configure(json!({"credHelpers": {&basic.host: "test", &token.host: "test"}}));
    user.trusting(&both).exits(0).never_says("downloading");
}

#[test]
fn kind_is_given_a_layout_as_dockers_archive() {
    let system = "{name: app, install: [{manifests: app.yaml}], images: [layout]}";
    let project = (Project::new().file("c.case.yaml", "steps: [{run: 'true'}]"))
        .file("system.yaml", system)
        .file("app.yaml", deployment("from-layout"));
    let mut layout = Layout::default();
    let index = layout.index(&[Image::scratch("").file("a", 0o644, "a")]);
    let layout = layout.listing(&[("app:1", &index)]);
    layout.write(&project.path("layout"));
    let kind = FakeKind::new(project);
    let run = || kind.seaworthy("run c.case.yaml --system system.yaml --provider kind");
    run().exits(0).says("loading app:1");

    let mut loaded = tar::Archive::new(fs::File::open(kind.0.0.path("bin/loaded.tar")).unwrap());
    let mut files = std::collections::BTreeMap::<_, Vec<u8>>::new();
    for mut entry in loaded.entries().unwrap().flatten() {
        let name = entry.path().unwrap().display().to_string();
        entry.read_to_end(files.entry(name).or_default()).unwrap();
    }
    let list: Value = serde_json::from_slice(&files["manifest.json"]).unwrap();
    assert_eq!(list[0]["RepoTags"], json!(["app:1"]));
    for path in [&list[0]["Config"], &list[0]["Layers"][0]].map(|it| it.as_str().unwrap()) {
        assert_eq!(files[path], layout.0[path]);
    }

    layout.listing(&[("latest", &index)]).write(&kind.0.0.path("layout"));
    run().exits(2).says("holds no named image");
}

#[test]
fn kind_is_not_given_the_platforms_that_docker_lists_and_has_never_pulled() {
    let mut layout = Layout::default();
    let ours = layout.image(&Image::scratch("").file("a", 0o644, "a"));
    let path =
        |blob: &Value| format!("blobs/{}", blob["digest"].as_str().unwrap().replace(':', "/"));
    let manifest: Value = serde_json::from_slice(&layout.0[&path(&ours)]).unwrap();
    let saved = json!([{
        "Config": path(&manifest["config"]), "RepoTags": ["app:1"], "Layers": [path(&manifest["layers"][0])],
    }]);
    layout.0.insert("manifest.json".into(), saved.to_string().into());
    let absent = Layout::default().image(&Image::scratch("").architecture("s390x"));

    let project = Project::new().file("c.case.yaml", "steps: [{run: 'true'}]");
    let kind = FakeKind::new(project.file("system.yaml", "{name: app, images: ['app:1']}"));
    for (platforms, is_whole) in [(vec![&ours], true), (vec![&ours, &absent], false)] {
        let index = json!({"schemaVersion": 2, "manifests": platforms}).to_string();
        let index = layout.blob("index.v1+json", index);
        layout = layout.listing(&[("app:1", &index)]);
        fs::write(kind.0.0.path("bin/saved.tar"), layout.archive()).unwrap();
        kind.seaworthy("run c.case.yaml --system system.yaml --provider kind").exits(0);
        let listed = duct::cmd!("tar", "-tf", kind.0.0.path("bin/loaded.tar")).read().unwrap();
        assert!(listed.contains("manifest.json"), "{listed}");
        assert_eq!(listed.contains("index.json"), is_whole, "{listed}");
    }
}
