//! A system's requests through the proxy, while a case records them and has set no rule.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{ObjectMeta, Patch};

use crate::support::{Kept, Project, client};
use crate::{medians, print, timed};

/// The case writes its namespace to the named pipe `pipe`, and then runs until we write a line
/// back.
const CASE: &str = "{timeout: 10m, steps: [{run: 'echo $NAMESPACE > pipe; read -r _ < pipe'}]}";
const SYSTEM: &str = "{name: s, processes: [{name: p, command: [sh, p.sh]}]}";

pub fn latency() {
    let cluster = Kept::up();
    let project = (Project::new().file("c.case.yaml", CASE).file("system.yaml", SYSTEM))
        .file("p.sh", "cat $KUBECONFIG > its-pipe; exec sleep 1000");
    let pipes = ["pipe", "its-pipe"].map(|name| project.path(name));
    duct::cmd("mkfifo", &pipes).run().unwrap();
    let args = ["run", "c.case.yaml", "--system", "system.yaml", "--cluster", &cluster.name];
    let mut run = project.command(&args).stdout(std::process::Stdio::null()).spawn().unwrap();
    let [namespace, kubeconfig] = pipes.each_ref().map(|it| std::fs::read_to_string(it).unwrap());
    let project = project.file("its-kubeconfig", kubeconfig);

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let [proxied, direct] = [&project.path("its-kubeconfig"), &cluster.kubeconfig]
        .map(|file| Api::<ConfigMap>::namespaced(runtime.block_on(client(file)), namespace.trim()));
    let metadata = ObjectMeta { name: Some("a".into()), ..ObjectMeta::default() };
    let map = ConfigMap { metadata, ..ConfigMap::default() };
    runtime.block_on(direct.create(&Default::default(), &map)).unwrap();

    let compare = |work, request: &dyn Fn(&Api<ConfigMap>) -> Duration| {
        let (ours, theirs) = medians(1001, || request(&proxied), || request(&direct));
        print(work, ours, "the same, direct", theirs);
    };
    compare("A read through the proxy", &|maps| {
        timed(|| drop(runtime.block_on(maps.get("a")).unwrap()))
    });
    compare("A write through the proxy", &|maps| {
        // A patch that changes nothing would not reach etcd.
        let now = format!("{:?}", std::time::Instant::now());
        let patch = Patch::Merge(serde_json::json!({"data": {"now": now}}));
        timed(|| drop(runtime.block_on(maps.patch("a", &Default::default(), &patch)).unwrap()))
    });
    std::fs::write(&pipes[0], "\n").unwrap();
    assert!(run.wait().unwrap().success());
}
