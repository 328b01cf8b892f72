//! Verdicts when the watches of a real API server reach the harness late, or not at all.

use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::engine::project;
use crate::support::{Outcome, Project, shared};

/// What the relay does to watches of ConfigMaps.
#[derive(Clone, Copy)]
enum Trouble {
    /// Their events wait until the harness makes a consistent list after the case's command.
    Late,
    /// Then they are dropped, and the first watch ends with 410, as after a compaction.
    Expired,
}

/// A plain-HTTP relay to `kubectl proxy` on the shared cluster.
async fn relay(upstream: String, trouble: Trouble, flag: std::path::PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (listed, expired) =
        (watch::Sender::new(false), Arc::new(std::sync::atomic::AtomicBool::new(false)));
    tokio::spawn(async move {
        loop {
            let (mut from_client, mut to_client) = listener.accept().await.unwrap().0.into_split();
            let (mut from_server, mut to_server) =
                TcpStream::connect(&upstream).await.unwrap().into_split();
            let (watching, listed, expired, flag) =
                (watch::Sender::new(false), listed.clone(), expired.clone(), flag.clone());
            let (is_watch, mut released) = (watching.subscribe(), listed.subscribe());
            tokio::spawn(async move {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(length @ 1..) = from_client.read(&mut buffer).await {
                    let request = String::from_utf8_lossy(&buffer[..length]).into_owned();
                    if request.contains("/configmaps?watch=true") {
                        // The short watch with which the harness catches up is left alone.
                        watching.send_replace(!request.contains("timeoutSeconds=1 "));
                    } else if request.contains("/configmaps?")
                        && request.contains("resourceVersion=0")
                        && flag.exists()
                    {
                        listed.send_replace(true);
                    }
                    if to_server.write_all(request.as_bytes()).await.is_err() {
                        break;
                    }
                }
            });
            tokio::spawn(async move {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(length @ 1..) = from_server.read(&mut buffer).await {
                    let data = String::from_utf8_lossy(&buffer[..length]);
                    let event = data.find("\r\n{\"type\"").filter(|_| *is_watch.borrow());
                    // The head of the answer must pass, or the watch would not start.
                    let head = event.map_or(length, |_| {
                        data.find("\r\n\r\n")
                            .filter(|_| data.starts_with("HTTP"))
                            .map_or(0, |end| end + 4)
                    });
                    let _ = to_client.write_all(&buffer[..head]).await;
                    if event.is_some() {
                        let _ = released.wait_for(|listed| *listed).await;
                        if matches!(trouble, Trouble::Expired)
                            && !expired.swap(true, std::sync::atomic::Ordering::SeqCst)
                        {
                            let gone = r#"{"type":"ERROR","object":{"kind":"Status","code":410}}"#;
                            let _ = to_client
                                .write_all(
                                    format!("{:x}\r\n{gone}\n\r\n0\r\n\r\n", gone.len() + 1)
                                        .as_bytes(),
                                )
                                .await;
                            break;
                        }
                    }
                    if to_client.write_all(&buffer[head..length]).await.is_err() {
                        break;
                    }
                }
            });
        }
    });
    address
}

async fn through(trouble: Trouble, cases: Project, namespace: &str) -> Outcome {
    use std::io::BufRead;
    let kubectl =
        crate::support::kubectl(&shared().kubeconfig, &["create", "namespace", namespace]);
    kubectl.stdout_null().run().unwrap();
    let proxy = crate::support::kubectl(
        &shared().kubeconfig,
        &["proxy", "--address=127.0.0.1", "--port=0"],
    )
    .reader()
    .unwrap();
    let mut banner = String::new();
    std::io::BufReader::new(&proxy).read_line(&mut banner).unwrap();
    let upstream = banner.split_whitespace().last().unwrap().to_owned();
    let address = relay(upstream, trouble, cases.path("s/done")).await;
    let kubeconfig = format!(
        "{{apiVersion: v1, kind: Config, current-context: c, clusters: [{{name: c, cluster: {{server: 'http://{address}'}}}}], contexts: [{{name: c, context: {{cluster: c, user: u}}}}], users: [{{name: u, user: {{}}}}]}}"
    );
    let (cases, namespace) = (cases.file("kubeconfig", kubeconfig), namespace.to_owned());
    let outcome = tokio::task::spawn_blocking(move || {
        cases.run(&["s", "--kubeconfig", "kubeconfig", "--namespace", &namespace])
    })
    .await;
    proxy.kill().unwrap();
    outcome.unwrap()
}

#[tokio::test]
async fn an_object_that_came_and_went_breaks_an_invariant_however_late_its_events_are() {
    let cases = project(
        "invariants: [{never: {CM, metadata: {name: brief}}}]
steps: [{run: 'kubectl -n $NAMESPACE create configmap brief; kubectl -n $NAMESPACE delete configmap brief --wait=false; touch done'}]",
    );
    through(Trouble::Late, cases, "late-invariant")
        .await
        .exits(1)
        .says("expected no matching ConfigMap brief");
}

#[tokio::test]
async fn absent_does_not_trust_a_watch_that_is_behind() {
    let cases = project(
        "steps: [{run: 'kubectl -n $NAMESPACE create configmap here'}, {absent: {CM, metadata: {name: here}}, timeout: 100ms}]",
    );
    through(Trouble::Late, cases, "late-absent")
        .await
        .exits(1)
        .says("expected no matching ConfigMap here");
}

#[tokio::test]
async fn a_gap_makes_an_invariant_inconclusive() {
    let cases = project(
        "invariants: [{never: {CM, metadata: {name: none}}}]\nsteps: [{run: 'kubectl -n $NAMESPACE create configmap other; touch done'}]",
    );
    through(Trouble::Expired, cases, "gap").await.exits(3).says("had a gap");
}
