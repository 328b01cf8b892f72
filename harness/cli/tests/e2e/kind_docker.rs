//! The real kind program and a real Docker. `ci/kind.sh` runs these.

use std::sync::LazyLock;

use crate::kind::FakeKind;
use crate::sandbox::Sandbox;
use crate::support::Project;

/// Returns the node image's name. It is assembled if need be, so that kind never pulls its own.
fn node_image() -> &'static str {
    static NAME: LazyLock<String> =
        LazyLock::new(|| Project::new().seaworthy(&["node-image"]).exits(0).stdout.trim().into());
    &NAME
}

/// Runs a script in an ordinary container with no network.
fn inside(image: &str, script: &str) -> String {
    let args =
        ["run", "--rm", "--pull=never", "--network=none", "--entrypoint=sh", image, "-ec", script];
    duct::cmd("docker", args).read().unwrap()
}

#[test]
#[ignore = "needs Docker"]
fn the_node_image_holds_every_image_that_kubeadm_asks_for() {
    let script = r#"
        cat > /kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
patches: {directory: /kind/patches}
localAPIEndpoint: {advertiseAddress: 10.0.0.2}
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
kubernetesVersion: $(cat /kind/version)
imageRepository: localhost/seaworthy
etcd: {local: {imageTag: 3.4.16-0}}
END
        kubeadm config images list --config /kubeadm.yaml | grep -v coredns
        containerd config dump | sed -n 's/.*sandbox_image = "\(.*\)"/\1/p'
        echo ===; tar xOf /kind/control-plane.tar manifest.json
        echo ===; kubeadm init phase etcd local --config /kubeadm.yaml >/dev/null
        cat /etc/kubernetes/manifests/etcd.yaml
        systemd-analyze verify --man=no multi-user.target kubelet.service images.service
        test -z "$(find / -xdev -name '*.wants' -o -name sysctl.d)"
    "#;
    let output = inside(node_image(), script);
    let [wanted, held, etcd] = output.split("===").collect::<Vec<_>>()[..] else {
        panic!("{output}")
    };
    assert_eq!(wanted.lines().count(), 7, "{wanted}");
    for name in wanted.lines() {
        assert!(held.contains(&format!("{name:?}")), "no {name} in {held}");
    }
    assert_eq!(etcd.matches("path: /health\n").count(), 3, "{etcd}");
}

#[test]
#[ignore = "needs Docker"]
fn a_failed_create_keeps_the_logs_and_leaves_no_container() {
    // Where nodes may start, kind fails a step later, as it reads this patch.
    let config = "{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, kubeadmConfigPatches: ['[']}";
    let sandbox = Sandbox::new(Project::new().file("kind.yaml", config));
    let flags = ["--provider", "kind", "--node-image", node_image(), "--kind-config", "kind.yaml"];
    let outcome = sandbox.seaworthy(&[&["up", "--name", "k"], &flags[..]].concat());
    outcome.exits(3).says("cannot create the kind cluster").says("logs are in");

    let after = outcome.stderr.split("creating the kind cluster ").nth(1).unwrap();
    let name = after.lines().next().unwrap();
    let [logs] = &sandbox.files()[..] else { panic!("{:?}", sandbox.files()) };
    assert!(logs.join(format!("{name}-control-plane/inspect.json")).is_file());
    for list in [["ps", "--all"], ["network", "ls"]] {
        assert!(!duct::cmd("docker", list).read().unwrap().contains(name));
    }
    assert!(!sandbox.0.path("no-kubeconfig").exists());
}

#[test]
#[ignore = "needs Docker"]
fn the_assembled_image_refuses_workers() {
    let flags = ["--provider", "kind", "--node-image", node_image(), "--workers", "1"];
    let outcome = Project::new().seaworthy(&[&["up", "--name", "workers"], &flags[..]].concat());
    outcome.exits(2).says("makes clusters of one node");
}

/// The nodes are faked here, so the test covers everything up to the import into one.
#[test]
#[ignore = "needs Docker"]
fn the_reference_image_is_built_on_demand_and_docker_takes_it_and_gives_it_back() {
    let (image, copy) = ("localhost/seaworthy-reference:dev", "localhost/seaworthy-copy:dev");
    let project = (Project::new().file("c.case.yaml", "steps: [{run: 'true'}]"))
        .file("named.yaml", format!("{{name: s, images: ['{image}']}}"))
        .file("copy.yaml", format!("{{name: s, images: ['{copy}']}}"))
        .file("absent.yaml", "{name: s, images: [localhost/absent]}");
    let kind = FakeKind::new(project);
    let docker = duct::cmd!("sh", "-c", "command -v docker").read().unwrap();
    std::os::unix::fs::symlink(docker, kind.0.0.path("bin/real-docker")).unwrap();
    let flags = format!("--provider kind --node-image {}", node_image());
    kind.seaworthy(&format!("up --name k {flags}")).exits(0);
    let run = |system| kind.seaworthy(&format!("run c.case.yaml --cluster k --system {system}"));

    kind.set("image-name", image);
    run("named.yaml").exits(0).says(&format!("loading {image}"));
    duct::cmd!("docker", "load", "--input", kind.0.0.path("bin/loaded.tar")).read().unwrap();
    let script = "sleep 0.01; mountpoint -q /proc; mount | grep -q proc; seaworthy --version";
    assert!(inside(image, script).starts_with("seaworthy "));

    duct::cmd!("docker", "tag", image, copy).run().unwrap();
    kind.set("image-name", copy);
    let outcome = run("copy.yaml");
    duct::cmd!("docker", "rmi", image, copy).read().unwrap();
    outcome.exits(0).says(&format!("loading {copy}"));
    run("absent.yaml").exits(3).says("Docker has no image localhost/absent");
}
