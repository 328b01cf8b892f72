//! The whole command from cold, beside the least that any control plane needs.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::cases::small_case;
use crate::support::Kept;
use crate::{medians, print, timed};

pub fn one_case() {
    // A cluster that has been booted once lends its programs, flags and certificates.
    let cluster = Kept::up();
    let state = cluster.kubeconfig.parent().unwrap().to_str().unwrap().to_owned();
    let servers = ["etcd", "kube-apiserver"].map(|program| command_line(program, &state));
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
        // Neither the old data nor the old sockets.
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

/// The arguments of the server that runs in `state`.
fn command_line(program: &str, state: &str) -> Vec<String> {
    let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let mut lines = processes
        .filter(|it| it.join("cwd").read_link().is_ok_and(|cwd| cwd == *state))
        .filter_map(|it| std::fs::read_to_string(it.join("cmdline")).ok());
    let line = lines.find(|line| line.split('\0').next().unwrap().ends_with(program)).unwrap();
    line.split_terminator('\0').map(str::to_owned).collect()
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
    let children = servers.each_ref().map(|line| {
        Command::new(&line[0])
            .args(&line[1..])
            .current_dir(state)
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    });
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
