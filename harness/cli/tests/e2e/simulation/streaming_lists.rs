//! Streaming lists, and the plain watches that the same feature of the API server can break.

use std::fs;

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, PostParams, WatchEvent, WatchParams};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::{self, Event};
use kube::{Resource, ResourceExt};

use crate::clusters::exclusive;
use crate::proxy::{remote_shell, run};
use crate::proxy_clients::second_scheduler;
use crate::sandbox::Background;
use crate::support::client;

/// The system may watch, and may not list.
const MANIFESTS: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: shell}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: shell}, rules: [{apiGroups: [''], resources: [configmaps], verbs: [watch]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: shell}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shell}
subjects: [{kind: ServiceAccount, name: shell, namespace: default}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shell}
spec:
  selector: {matchLabels: {app: shell}}
  template:
    metadata: {labels: {app: shell}}
    spec: {serviceAccountName: shell, containers: [{name: main, image: none}]}";

/// Starts a streaming list, and describes each of its events.
fn stream<K>(api: Api<K>) -> impl futures::Stream<Item = String> + Unpin
where
    K: Resource
        + Clone
        + std::fmt::Debug
        + k8s_openapi::serde::de::DeserializeOwned
        + Send
        + 'static,
{
    let config = watcher::Config::default().labels("chosen").streaming_lists();
    let events = watcher::watcher(api, config).map(|event| match event {
        Ok(Event::InitApply(object)) => format!("had {}", object.name_any()),
        Ok(Event::Apply(object)) => format!("got {}", object.name_any()),
        Ok(Event::InitDone) => "synced".to_owned(),
        Ok(Event::Init | Event::Delete(_)) => String::new(),
        Err(error) => error.to_string(),
    });
    events.filter(|text| std::future::ready(!text.is_empty())).boxed()
}

#[test]
fn kubes_streaming_lists_sync_with_no_more_than_the_right_to_watch() {
    let case = r#"
alone: true
steps:
  - create: [{CM, metadata: {name: old, labels: {chosen: "yes"}}}, {CM, metadata: {name: other}}]
  - run: printf $NAMESPACE > new; mv new namespace; until [ -e go ]; do sleep 0.05; done
  - request: {verb: watch, resource: configmaps, code: 200, count: 2}
  - request: {verb: list, resource: configmaps, count: 0}
"#;
    let system = "{name: shell, install: [{manifests: m.yaml}], processes: [{name: shell, command: [sh, shell.sh], replaces: default/shell}]}";
    let project =
        remote_shell(&[("c", case)]).file("s/system.yaml", system).file("s/m.yaml", MANIFESTS);
    let cluster = exclusive();
    let command = project.command(&["run", "s", "--cluster", &cluster.name]);
    let mut run = Background::start(command, project.path("output"));
    run.until(|_| project.path("s/namespace").exists());
    let namespace = fs::read_to_string(project.path("s/namespace")).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let system = client(&project.path("s/its-kubeconfig")).await;
        let mut whole = stream(Api::<ConfigMap>::namespaced(system.clone(), &namespace));
        let mut metadata =
            stream(Api::<PartialObjectMeta<ConfigMap>>::namespaced(system.clone(), &namespace));
        for expected in ["had old", "synced"] {
            assert_eq!(whole.next().await.unwrap(), expected);
            assert_eq!(metadata.next().await.unwrap(), expected);
        }
        let direct = Api::<ConfigMap>::namespaced(cluster.client().await, &namespace);
        let mut new = ConfigMap::default();
        new.metadata.name = Some("new".into());
        new.labels_mut().insert("chosen".into(), "yes".into());
        direct.create(&PostParams::default(), &new).await.unwrap();
        assert_eq!(whole.next().await.unwrap(), "got new");
        assert_eq!(metadata.next().await.unwrap(), "got new");

        let mut secrets = stream(Api::<k8s_openapi::api::core::v1::Secret>::all(system));
        assert!(secrets.next().await.unwrap().contains("forbidden"));
        for version in ["", "0"] {
            let mut plain = direct.watch(&WatchParams::default(), version).await.unwrap().boxed();
            assert!(matches!(plain.try_next().await.unwrap(), Some(WatchEvent::Added(_))));
        }
    });
    fs::write(project.path("s/go"), "").unwrap();
    run.finish().exits(0);
}

#[test]
fn a_go_informer_streams_protobuf_and_never_lists() {
    let case = r#"
alone: true
steps:
  - create: {apiVersion: v1, kind: Pod, metadata: {name: first}, spec: {schedulerName: second, containers: [{name: c, image: i}]}}
  - expect: {apiVersion: v1, kind: Pod, status: {phase: Running}}
  - restart: shell
  - create: {apiVersion: v1, kind: Pod, metadata: {name: next}, spec: {schedulerName: second, containers: [{name: c, image: i}]}}
  - expect: {apiVersion: v1, kind: Pod, metadata: {name: next}, status: {phase: Running}}
  - request: {verb: list, resource: nodes, count: 0}
"#;
    let project = second_scheduler("--feature-gates WatchListClient=true", case);
    run(&project, &[]).exits(0);
}
