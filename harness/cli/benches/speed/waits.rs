//! How soon a wait ends, and what it costs meanwhile.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{Patch, PostParams, WatchEvent, WatchParams};
use serde_json::json;

use crate::audit::Audited;
use crate::support::{Kept, Project};
use crate::webhook_server::Server;
use crate::webhook_support::{apply, configuration, hook};
use crate::{medians, print, timed};

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// Measures the time from the start of a write until the next step begins, which the `-v` trace
/// tells us.
pub fn change() {
    const ROUNDS: usize = 1000;
    let cluster = Kept::up();
    let step = |round: usize| json!({"expect": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ours"}, "data": {"n": round.to_string()}}});
    let case = json!({"steps": Vec::from_iter((0..=ROUNDS).map(step))});
    let project = Project::new().file("c.case.yaml", case.to_string());
    cluster.kubectl("create configmap ours");
    cluster.kubectl("create configmap bare");
    let args = ["run", "-v", "c.case.yaml", "--namespace=default", "--cluster", &cluster.name];
    let mut run =
        project.command(&args).stderr(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let trace = BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut steps = trace.filter(|line| line.contains("\"expect\""));
    steps.next().unwrap();

    let runtime = runtime();
    let maps = Api::<ConfigMap>::default_namespaced(runtime.block_on(cluster.client()));
    let bare = WatchParams::default().disable_bookmarks().fields("metadata.name=bare");
    let mut events = runtime.block_on(maps.watch(&bare, "0")).unwrap().boxed();
    let mut changed = || {
        let event = runtime.block_on(events.next());
        assert!(
            matches!(event, Some(Ok(WatchEvent::Added(_) | WatchEvent::Modified(_)))),
            "{event:?}"
        );
    };
    changed();
    let write = |name, round: usize| {
        let patch = Patch::Merge(json!({"data": {"n": round.to_string()}}));
        runtime.block_on(maps.patch(name, &Default::default(), &patch)).unwrap();
    };
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        // The pauses ensure that the harness and the bare watch are each idle when their write
        // comes.
        std::thread::sleep(Duration::from_millis(10));
        ours.push(timed(|| {
            write("ours", round);
            steps.next().unwrap();
        }));
        std::thread::sleep(Duration::from_millis(10));
        theirs.push(timed(|| {
            write("bare", round);
            changed();
        }));
    }
    write("ours", ROUNDS);
    steps.for_each(drop);
    assert!(run.wait().unwrap().success());
    ours.sort_unstable();
    theirs.sort_unstable();
    for (name, place) in [("median", ROUNDS / 2), ("99th percentile", ROUNDS * 99 / 100)] {
        let work = format!("A change until its expectation passes, {name}");
        print(&work, ours[place], "a bare watch", theirs[place]);
    }
}

pub fn webhook() {
    let (cluster, server, runtime) = (Kept::up(), Server::start(), runtime());
    apply(&cluster, configuration("Validating", "w", &[hook("w", server.at("allow"), json!({}))]));
    let maps = Api::<ConfigMap>::default_namespaced(runtime.block_on(cluster.client()));
    let probe = json!({"metadata": {"name": "p", "labels": {"w": "yes"}}});
    let probe: ConfigMap = serde_json::from_value(probe).unwrap();
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    // The webhook comes up after a random delay, so that the result does not depend on the phase of
    // the waiter's polling.
    let race = |waiter: &(dyn Fn() + Sync)| {
        server.down.store(true, SeqCst);
        std::thread::scope(|scope| {
            let waiter = scope.spawn(waiter);
            std::thread::sleep(Duration::from_millis(fastrand::u64(1500..2000)));
            assert!(!waiter.is_finished());
            let up = Instant::now();
            server.down.store(false, SeqCst);
            waiter.join().unwrap();
            up.elapsed()
        })
    };
    let wait = ["wait-webhooks", "--kubeconfig", cluster.kubeconfig.to_str().unwrap()];
    let (ours, theirs) = medians(
        11,
        || race(&|| _ = Project::new().seaworthy(&wait).exits(0)),
        || race(&|| while runtime.block_on(maps.create(&dry_run, &probe)).is_err() {}),
    );
    print(
        "A webhook answers, until `wait-webhooks` exits",
        ours,
        "a tight loop of dry runs",
        theirs,
    );
}

/// Compares how many requests a long and a short wait make, as the API server's audit log counts
/// them.
pub fn idle() {
    let host = Audited::up();
    let requests = |user: &str, wait: &str| {
        host.cluster.kubectl(&format!(
            "create clusterrolebinding {user} --clusterrole=cluster-admin --user={user}"
        ));
        let case = format!(
            "steps: [{{expect: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}}}, timeout: {wait}}}]"
        );
        let project = host.sign_in(Project::new().file("c.case.yaml", case), user);
        project.run(&["c.case.yaml", "--kubeconfig=kubeconfig", "--namespace=default"]).exits(1);
        host.requests(user, "RequestReceived").len()
    };
    let (long, short) = (requests("long", "30s"), requests("short", "1s"));
    let ratio = long as f64 / short as f64;
    println!(
        "| Requests of a run that waits 30 s | {long} | one that waits 1 s | {short} | {ratio:.2} |"
    );
}
