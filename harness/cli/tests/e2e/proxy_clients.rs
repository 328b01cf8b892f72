//! What the proxy must leave as it is: the sender's identity, protobuf and upgraded connections.

use std::fs;
use std::path::PathBuf;

use http::{Request, StatusCode, header};
use hyper_util::rt::TokioIo;
use kube::client::Body;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::clusters::exclusive;
use crate::proxy::{remote_shell, run};
use crate::sandbox::Background;
use crate::support::{Kept, Project, client};

#[test]
fn a_request_has_its_senders_rights_and_no_more() {
    let system = "
name: shell
install: [{manifests: m.yaml}]
processes: [{name: shell, command: [sh, shell.sh], replaces: default/shell}]";
    let manifests = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: shell}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shell}
spec:
  selector: {matchLabels: {app: shell}}
  template:
    metadata: {labels: {app: shell}}
    spec: {serviceAccountName: shell, containers: [{name: main, image: none}]}";
    let case = r#"
alone: true
steps:
  - run: SYSTEM auth whoami | grep system:serviceaccount:default:shell
  - request: {verb: create, resource: selfsubjectreviews, code: 201}
  - run: "! SYSTEM get secrets"
  - request: {verb: list, resource: secrets, code: 403, count: 1}
  - run: "! SYSTEM --token wrong get --raw /api/v1/namespaces/$NAMESPACE/secrets"
  - request: {verb: list, resource: secrets, code: 401, count: 1}
"#;
    let project =
        remote_shell(&[("c", case)]).file("s/system.yaml", system).file("s/m.yaml", manifests);
    run(&project, &[]).exits(0);
}

/// Returns the path of the kube-scheduler that this cluster runs.
fn scheduler(cluster: &Kept) -> PathBuf {
    let directory = cluster.kubeconfig.parent().unwrap().canonicalize().unwrap();
    (fs::read_dir("/proc").unwrap().flatten())
        .filter(|process| fs::read_link(process.path().join("cwd")).is_ok_and(|it| it == directory))
        .filter_map(|process| fs::read_link(process.path().join("exe")).ok())
        .find(|program| program.ends_with("kube-scheduler"))
        .unwrap()
}

/// The suite `s` with one case. Its system is a kube-scheduler named `second`, which speaks protobuf.
pub fn second_scheduler(flags: &str, case: &str) -> Project {
    let script = format!(
        r#"
cat > config.yaml <<END
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {{kubeconfig: $KUBECONFIG, contentType: application/vnd.kubernetes.protobuf}}
leaderElection: {{leaderElect: false}}
profiles: [{{schedulerName: second}}]
END
exec ./scheduler --config config.yaml --secure-port 0 {flags} 3<>commands
"#
    );
    let project = remote_shell(&[("c", case)]).file("s/shell.sh", script);
    std::os::unix::fs::symlink(scheduler(&exclusive()), project.path("s/scheduler")).unwrap();
    project
}

#[test]
fn a_go_informer_lags_on_protobuf_and_lists_again_after_410() {
    let pod = r#"
apiVersion: v1
kind: Pod
metadata: {name: "${{ args.name }}", labels: {turn: "${{ args.name }}"}}
spec: {schedulerName: second, containers: [{name: main, image: none}]}"#;
    let case = r#"
nodes: 1
steps:
  - {create: pod.yaml, with: {name: first}}
  - request: {verb: create, resource: pods, subresource: binding, name: first, code: 201}
  - hold: {resource: pods, at: events}
    where: object.metadata.labels.turn == "late"
    as: lag
  - {create: pod.yaml, with: {name: late}}
  - request: {caught: lag}
  - expect: {apiVersion: v1, kind: Pod, metadata: {name: late}, spec: {nodeName: null}}
    for: 300ms
  - release: {hold: lag, code: 410}
  - logs: {matches: Watch closed.*error 410 injected by seaworthy}
  - expect: {apiVersion: v1, kind: Pod, metadata: {name: late}, spec: {nodeName: "${{ nodes[0] }}"}}
"#;
    let project = second_scheduler("--vmodule reflector=4", case).file("s/pod.yaml", pod);
    run(&project, &[]).exits(0);
}

#[test]
fn an_upgraded_connection_can_be_failed_and_else_carries_bytes_both_ways() {
    let case = r#"
steps:
  - create: {CM, metadata: {name: over-websocket}}
  - fail: {verb: watch, resource: configmaps, code: 403}
  - run: printf $NAMESPACE > new; mv new namespace; until [ -e go ]; do sleep 0.05; done
  - request: {verb: watch, resource: configmaps, code: 101, count: 1}
"#;
    let (cluster, project) = (exclusive(), remote_shell(&[("c", case)]));
    let command = project.command(&["run", "s", "--cluster", &cluster.name]);
    let mut run = Background::start(command, project.path("output"));
    run.until(|_| project.path("s/namespace").exists());
    let namespace = fs::read_to_string(project.path("s/namespace")).unwrap();
    // With no version, the server may time out waiting for its cache to reach etcd's revision.
    let watch = || {
        Request::get(format!(
            "/api/v1/namespaces/{namespace}/configmaps?watch=1&resourceVersion=0&fieldSelector=metadata.name=over-websocket"
        ))
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::ORIGIN, "http://localhost")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, "AAAAAAAAAAAAAAAAAAAAAA==")
        .body(Body::empty())
        .unwrap()
    };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let system = client(&project.path("s/its-kubeconfig")).await;
        assert_eq!(system.send(watch()).await.unwrap().status(), StatusCode::FORBIDDEN);
        let response = system.send(watch()).await.unwrap();
        assert_eq!(response.status(), StatusCode::SWITCHING_PROTOCOLS);
        let mut socket = TokioIo::new(hyper::upgrade::on(response).await.unwrap());

        // A text frame whose length takes two bytes.
        assert_eq!(socket.read_u16().await.unwrap(), 0x817e);
        let mut event = vec![0; socket.read_u16().await.unwrap().into()];
        socket.read_exact(&mut event).await.unwrap();
        let event: serde_json::Value = serde_json::from_slice(&event).unwrap();
        assert_eq!(event["object"]["metadata"]["name"], "over-websocket", "{event}");

        let (ping, pong) = ([0x89, 0x80, 0, 0, 0, 0], 0x8a00);
        socket.write_all(&ping).await.unwrap();
        socket.flush().await.unwrap();
        assert_eq!(socket.read_u16().await.unwrap(), pong);
    });
    fs::write(project.path("s/go"), "").unwrap();
    run.finish().exits(0);
}
