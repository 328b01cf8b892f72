//! Compares a whole run on a new cluster with the time that etcd and an API server need to start.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::cases::small_case;
use crate::support::Kept;
use crate::{medians, print, timed};

pub fn one_case() {
    // The baseline reuses the programs, flags and certificates of a cluster that we boot once.
    let cluster = Kept::up();
    let state = cluster.kubeconfig.parent().unwrap().to_str().unwrap().to_owned();
    let servers = ["etcd", "kube-apiserver"].map(|program| cluster.server(program).1);
    let saved = tempfile::tempdir().unwrap();
    duct::cmd!("cp", "-a", format!("{state}/."), saved.path()).run().unwrap();
    let kubeconfig = cluster.kubeconfig.clone();
    drop(cluster);

    let (project, runtime) = (small_case(), tokio::runtime::Runtime::new().unwrap());
    let ours = || {
        timed(|| {
            project.seaworthy(&["run", "s"]).exits(0);
        })
    };
    let bare = || {
        duct::cmd!("cp", "-a", saved.path(), &state).run().unwrap();
        // The baseline must start without the old data and the old sockets.
        let data = servers[0].iter().find_map(|arg| arg.strip_prefix("--data-dir=")).unwrap();
        std::fs::remove_dir_all(std::path::Path::new(&state).join(data)).unwrap();
        duct::cmd!("find", &state, "-type", "s", "-delete").run().unwrap();
        let took = runtime.block_on(until_ready(&servers, &state, &kubeconfig));
        std::fs::remove_dir_all(&state).unwrap();
        took
    };
    let (ours, theirs) = medians(5, ours, bare);
    print(
        "One case from cold, whole command",
        ours,
        "bare etcd and kube-apiserver until `/readyz`",
        theirs,
    );
}

async fn until_ready(
    servers: &[Vec<String>; 2],
    state: &str,
    kubeconfig: &std::path::Path,
) -> Duration {
    let mut config = kube::Config::from_custom_kubeconfig(
        kube::config::Kubeconfig::read_from(kubeconfig).unwrap(),
        &Default::default(),
    )
    .await
    .unwrap();
    config.default_retry = false;
    let client = kube::Client::try_from(config).unwrap();
    let started = Instant::now();
    let start = |line: &[String]| {
        Command::new(&line[0]).args(&line[1..]).current_dir(state).stderr(Stdio::null()).spawn()
    };
    let etcd = start(&servers[0]).unwrap();
    // An API server that finds no etcd waits a second, which would make the baseline unfairly slow.
    while tokio::net::UnixStream::connect(format!("{state}/etcd.sock:0")).await.is_err() {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    let children = [etcd, start(&servers[1]).unwrap()];
    while client
        .request_text(http::Request::get("/readyz").body(Vec::new()).unwrap())
        .await
        .is_err()
        && started.elapsed().as_secs() < 120
    {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let took = started.elapsed();
    for mut child in children {
        child.kill().unwrap();
        child.wait().unwrap();
    }
    assert!(took.as_secs() < 120, "the bare servers did not become ready");
    took
}
