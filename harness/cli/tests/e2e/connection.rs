//! The proxy variables and `KUBECONFIG` mean what they mean to kubectl.

use std::io::{BufRead, BufReader, Write};

use serde_json::json;

use crate::relay::relay;
use crate::support::{Outcome, Project, shared};

/// Starts a proxy that leads every `CONNECT` to the shared cluster, and returns its `HOST:PORT`.
fn proxy() -> String {
    relay(|mut client, mut cluster| {
        BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let _ = std::io::copy(&mut client, &mut cluster);
    })
}

#[test]
#[ignore = "slow: takes many runs"]
fn the_cluster_is_reached_as_kubectl_reaches_it() {
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (dead, alive) = (closed.local_addr().unwrap().to_string(), proxy());
    let mut far = shared().config();
    far["clusters"][0]["cluster"]["server"] = "https://cluster.invalid".into();
    far["clusters"][0]["cluster"]["tls-server-name"] = "127.0.0.1".into();
    let mut own_proxy = far.clone();
    own_proxy["clusters"][0]["cluster"]["proxy-url"] = format!("http://{alive}").into();
    let project = (Project::new().file("c.case.yaml", "steps: [run: 'true']"))
        .file("near", shared().config().to_string())
        .file("far", far.to_string())
        .file("own-proxy", own_proxy.to_string())
        .file("blank", json!({"apiVersion": "v1", "current-context": ""}).to_string());
    let run = |args: &[&str], proxy: &str, exceptions: &str| {
        let mut command = project.command(args);
        command.env("HTTPS_PROXY", proxy).env("NO_PROXY", exceptions).env_remove("no_proxy");
        Outcome::of(command.env("KUBECONFIG", "blank:near"))
    };
    let case = |cluster: &str| ["run", "c.case.yaml", cluster].map(str::to_owned);
    for (cluster, proxy, exceptions) in [
        (format!("--cluster={}", shared().name), format!("http://{dead}"), "a.test,"),
        ("--kubeconfig=near".to_owned(), format!("http://{dead}"), ""),
        ("--kubeconfig=far".to_owned(), alive, "a.test,"),
        ("--kubeconfig=own-proxy".to_owned(), dead.clone(), "*"),
    ] {
        run(&case(&cluster).each_ref().map(String::as_str), &proxy, exceptions).exits(0);
    }
    run(&["wait-webhooks", "--only=nobody", "--timeout=1s"], &dead, "a.test,")
        .exits(3)
        .says("waiting for the webhooks of https://127.0.0.1");
}
