//! Cases that create and check one ConfigMap.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::Api;
use kube::api::ObjectMeta;

use crate::support::{Kept, Project, kubectl};
use crate::{medians, print, timed};

pub fn small_case() -> Project {
    let object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: v}}";
    Project::new()
        .file("s/c.case.yaml", format!("steps: [{{create: {object}}}, {{expect: {object}}}]"))
}

fn run(project: &Project, args: &[&str]) -> Duration {
    timed(|| {
        project.seaworthy(&[&["run", "s"], args].concat()).exits(0);
    })
}

pub fn one_on_a_kept_cluster() {
    let (cluster, project) = (Kept::up(), small_case());
    let get = kubectl(&cluster.kubeconfig, &["get", "namespace", "default"]);
    let (ours, theirs) = medians(
        21,
        || run(&project, &["--cluster", &cluster.name]),
        || timed(|| drop(get.read().unwrap())),
    );
    print("One case on a kept cluster, whole command", ours, "one `kubectl get`", theirs);
}

/// Measures many small cases. Each variant gets a cluster of its own, since deleting namespaces
/// keeps a cluster busy long afterwards.
pub fn many_small() {
    const CASES: u32 = 200;
    let ours = |jobs| {
        let cluster = Kept::up();
        run(
            &small_case(),
            &["--cluster", &cluster.name, "--repeat", &CASES.to_string(), "--jobs", jobs],
        ) / CASES
    };
    let (parallel, serial) = (ours("8"), ours("1"));
    let script = with_kubectl(&Kept::up(), CASES) / CASES;
    let bare =
        tokio::runtime::Runtime::new().unwrap().block_on(with_bare_requests(&Kept::up(), CASES))
            / CASES;
    print("200 small cases on a kept cluster, each", parallel, "a kubectl script", script);
    print("The same", parallel, "the bare requests", bare);
    print("The same with `--jobs 1`", serial, "a kubectl script", script);
}

fn with_kubectl(cluster: &Kept, cases: u32) -> Duration {
    let kubectl = |line: String| {
        kubectl(&cluster.kubeconfig, &line.split(' ').collect::<Vec<_>>()).read().unwrap()
    };
    kubectl("get namespace default".into());
    timed(|| {
        for case in 0..cases {
            kubectl(format!("create namespace n{case}"));
            kubectl(format!("-n n{case} create configmap a --from-literal=k=v"));
            assert_eq!(kubectl(format!("-n n{case} get configmap a -o jsonpath={{.data.k}}")), "v");
            kubectl(format!("delete namespace n{case} --wait=false"));
        }
    })
}

async fn with_bare_requests(cluster: &Kept, cases: u32) -> Duration {
    let client = cluster.client().await;
    let named = |name: &str| ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() };
    let namespaces = Api::all(client.clone());
    let started = std::time::Instant::now();
    for name in (0..cases).map(|case| format!("n{case}")) {
        namespaces
            .create(
                &Default::default(),
                &Namespace { metadata: named(&name), ..Namespace::default() },
            )
            .await
            .unwrap();
        let maps = Api::namespaced(client.clone(), &name);
        let map = ConfigMap {
            metadata: named("a"),
            data: Some([("k".into(), "v".into())].into()),
            ..ConfigMap::default()
        };
        maps.create(&Default::default(), &map).await.unwrap();
        assert_eq!(maps.get("a").await.unwrap().data, map.data);
        namespaces.delete(&name, &Default::default()).await.unwrap();
    }
    started.elapsed()
}

pub fn scale() {
    let measure = |cases: &str| {
        // The last case reads the peak memory of the harness, its parent.
        let project = small_case().file(
            "s/z.case.yaml",
            "alone: true\nsteps: [{run: 'read _ _ _ run _ </proc/$PPID/stat; grep VmHWM /proc/$run/status >peak'}]",
        );
        let rows: String =
            (0..cases.parse().unwrap()).map(|row: u32| format!("\n- name: r{row}")).collect();
        let table =
            std::fs::read_to_string(project.path("s/c.case.yaml")).unwrap() + "\nrows:" + &rows;
        let project = project.file("s/c.case.yaml", table);
        let took = run(&project, &[]);
        let peak = std::fs::read_to_string(project.path("s/peak")).unwrap();
        (took, peak.split_whitespace().nth(1).unwrap().parse::<u32>().unwrap() / 1024)
    };
    let ((few, few_peak), (many, many_peak)) = (measure("1000"), measure("10000"));
    print(
        &format!("10,000 cases from cold ({many_peak} MB)"),
        many,
        &format!("1,000 cases ({few_peak} MB)"),
        few,
    );
}
