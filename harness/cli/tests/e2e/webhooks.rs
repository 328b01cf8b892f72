//! The proof of webhooks, through `wait-webhooks`.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use crate::support::{Kept, Outcome, kubectl};
use crate::webhook_cluster::{
    CLUSTER, MUST_EXPIRE, apply, assert_state, wait, wait_on_own_cluster,
};
use crate::webhook_server::Server;
use crate::webhook_support::{configuration, crd, hook, rule};

#[track_caller]
fn assert_scratch_is_removed(outcome: &Outcome, server: &Server, path: &str) {
    let calls = server.calls(path);
    let namespace = calls[0]["namespace"].as_str().unwrap();
    assert!(namespace.starts_with("seaworthy-probe-"), "{namespace}\n{outcome}");
    let args = ["get", "ns", namespace, "--ignore-not-found", "-o=jsonpath={.status.phase}"];
    assert_ne!(kubectl(&CLUSTER.kubeconfig, &args).read().unwrap(), "Active");
    outcome.never_says("left behind");
}

#[test]
#[ignore = "slow: waits for timeouts"]
fn a_timeout_names_each_webhook_and_why_it_is_not_ready() {
    let (server, misnamed) = (Server::start(), Server::named("elsewhere.invalid"));
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let refused = json!({"url": format!("https://{}/", closed.local_addr().unwrap())});
    let trusting = |bundle: Value| json!({"url": server.at("allow")["url"], "caBundle": bundle});
    let service = |name| json!({"service": {"namespace": "default", "name": name}});
    apply(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "podless"},
                           "spec": {"selector": {"app": "none"}, "ports": [{"port": 443}]}}));
    let fail = json!({});
    let table = [
        ("unknown", service("unknown"), &fail, "no service"),
        ("podless", service("podless"), &fail, "no endpoint"),
        ("refused", refused.clone(), &fail, "refused"),
        ("other-ca", trusting(json!(misnamed.authority)), &fail, "wrong CA"),
        ("placeholder", trusting(json!("Cg==")), &fail, "wrong CA"),
        ("misnamed", misnamed.at("allow"), &fail, "wrong certificate"),
        ("hang", server.at("hang"), &json!({"timeoutSeconds": 30}), "hang"),
        ("brief-hang", server.at("hang"), &json!({"timeoutSeconds": 1}), "hang"),
        ("hang-up", server.at("hang-up"), &fail, "hung up"),
        ("late-hang", server.at("hang-up-then-hang"), &json!({"timeoutSeconds": 30}), "hang"),
        ("missing", server.at("missing"), &fail, "bad reply"),
    ];
    let hooks: Vec<_> = table
        .iter()
        .map(|(name, client, more, _)| hook(name, client.clone(), (*more).clone()))
        .collect();
    apply(configuration("Mutating", "stages", &hooks));
    apply(crd("stages.io", json!({"type": "object"}), Some(refused)));

    let outcome =
        wait(&CLUSTER.kubeconfig, &["--only=stages", "--only=widgets.stages.io", MUST_EXPIRE]);
    outcome.exits(1).says("x509: certificate signed by unknown authority");
    for (name, _, _, stage) in table {
        assert_state(&outcome, name, stage);
    }
    assert_state(&outcome, "widgets", "refused");
    // Its conversions would hold up the deletion of other tests' namespaces.
    apply(crd("stages.io", json!({"type": "object"}), Some(server.at("convert"))));
}

/// These states take several readings of the server's metrics. They are kept apart from the test
/// above, whose many failing probes make each reading take seconds on a busy machine.
#[test]
#[ignore = "slow: waits for timeouts"]
fn a_timeout_names_what_only_the_counters_show_and_no_healthy_webhook() {
    let (server, other) = (Server::start(), Server::start());
    apply(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "open-podless"},
                 "spec": {"selector": {"app": "none"}, "ports": [{"port": 443}]}}));
    let podless = json!({"service": {"namespace": "default", "name": "open-podless"}});
    let ignore = json!({"failurePolicy": "Ignore"});
    let hooks = [
        // Its timeout is long enough for the probes of `behind` to be overdue most of the time.
        hook("ahead", server.at("hang"), json!({"timeoutSeconds": 3})),
        hook("open-podless", podless, ignore.clone()),
        hook("open-missing", server.at("missing"), ignore),
        hook("healthy", server.at("allow"), json!({})),
    ];
    apply(configuration("Mutating", "counted", &hooks));
    let same_objects = json!({"objectSelector": hooks[0]["objectSelector"]});
    apply(configuration(
        "Validating",
        "counted",
        &[hook("behind", other.at("allow"), same_objects)],
    ));

    let outcome = wait(&CLUSTER.kubeconfig, &["--only=counted", MUST_EXPIRE]);
    outcome.exits(1).never_says("healthy");
    assert_state(&outcome, "open-podless", "no endpoint");
    assert_state(&outcome, "open-missing", "failed open");
    assert_state(&outcome, "behind", "not reached: mutating webhook ahead.test.io");
}

#[test]
#[ignore = "slow: waits for timeouts"]
fn crds_alone_are_not_ready_nor_is_a_dead_webhook_that_is_ignored() {
    let (cluster, server) = (Kept::up(), Server::start());
    let apply = |object| crate::webhook_support::apply(&cluster, object);
    let wait = |args: &[&str]| wait_on_own_cluster(&cluster.kubeconfig, args);
    apply(crd("alone.io", json!({"type": "object"}), None));
    cluster.await_crd("widgets.alone.io");
    let absent =
        hook("absent", server.at("allow"), json!({"rules": rule("CREATE", "absent.io", "things")}));
    wait(&["--timeout=4s"]).exits(3).never_says("webhooks ready");
    apply(configuration("Mutating", "absent", &[absent]));
    wait(&["--timeout=4s"]).exits(3).never_says("webhooks ready");

    server.down.store(true, Ordering::SeqCst);
    let fields = json!({"failurePolicy": "Ignore", "rules": rule("CREATE", "alone.io", "widgets")});
    apply(configuration("Validating", "ignored", &[hook("ignored", server.at("allow"), fields)]));
    std::thread::scope(|scope| {
        let copied = scope.spawn(|| wait(&[MUST_EXPIRE, "--scratch"]));
        assert_state(wait(&[MUST_EXPIRE]).exits(1), "ignored", "failed open");
        assert_state(copied.join().unwrap().exits(1), "ignored", "hung up");
    });
    let left = ["get", "validatingwebhookconfigurations", "-o=jsonpath={..metadata.name}"];
    assert_eq!(kubectl(&cluster.kubeconfig, &left).read().unwrap(), "ignored");

    server.down.store(false, Ordering::SeqCst);
    let outcome = wait(&[]);
    assert_state(outcome.exits(0), "ignored", "ready");
    assert_state(&outcome, "absent", "passed over");
    assert!(!server.calls("allow").is_empty());
}

#[test]
#[ignore = "slow"]
fn probes_meet_rules_selectors_conditions_and_schemas_and_store_nothing() {
    let server = Server::start();
    let text = |pattern| json!({"type": "string", "pattern": pattern});
    let spec = json!({"type": "object", "required": ["version", "ports", "mode"],
        "x-kubernetes-validations": [{"rule": "has(self.file) != has(self.url)"}],
        "properties": {"version": text(r"^v\d+\.\d+$"), "file": text("^/.+"), "url": text("^https://"),
            "mode": {"type": "string", "enum": ["Fast", "Safe"]},
            "ports": {"type": "array", "minItems": 2, "x-kubernetes-list-type": "set",
                      "items": {"type": "integer", "minimum": 1024}}}});
    let mut widgets = crd("shapes.io", spec, Some(server.at("convert")));
    for version in widgets["spec"]["versions"].as_array_mut().unwrap() {
        version["schema"]["openAPIV3Schema"]["required"] = json!(["spec"]);
    }
    apply(widgets);
    apply(json!({"apiVersion": "v1", "kind": "Namespace",
                           "metadata": {"name": "shapes", "labels": {"shapes": "on"}}}));
    let labels = json!({"deleted": "yes"});
    apply(json!({"apiVersion": "v1", "kind": "ConfigMap",
                           "metadata": {"name": "kept", "namespace": "shapes", "labels": labels}}));
    let kept = || {
        let args =
            ["get", "configmap", "kept", "-n=shapes", "-o=jsonpath={.metadata.resourceVersion}"];
        kubectl(&CLUSTER.kubeconfig, &args).read().unwrap()
    };
    let before = kept();

    let condition = "object.metadata.name.startsWith('db-') && object.data['tier'] == 'gold'";
    let mut table = vec![
        ("custom", json!({"rules": rule("CREATE", "shapes.io", "widgets")})),
        ("anything", json!({"rules": rule("CREATE", "*", "*")})),
        ("ignore", json!({"failurePolicy": "Ignore"})),
        ("selective", json!({"namespaceSelector": {"matchLabels": {"shapes": "on"}}})),
        ("conditional", json!({"matchConditions": [{"name": "c", "expression": condition}]})),
        ("updated", json!({"rules": rule("UPDATE", "", "configmaps")})),
        ("deleted", json!({"rules": rule("DELETE", "", "configmaps")})),
    ];
    for kind in [
        "/pods",
        "/services",
        "/secrets",
        "/namespaces",
        "/nodes",
        "/persistentvolumes",
        "/persistentvolumeclaims",
        "/resourcequotas",
        "apps/deployments",
        "apps/statefulsets",
        "apps/daemonsets",
        "batch/jobs",
        "batch/cronjobs",
        "networking.k8s.io/ingresses",
        "networking.k8s.io/networkpolicies",
        "autoscaling/horizontalpodautoscalers",
        "rbac.authorization.k8s.io/clusterrolebindings",
        "rbac.authorization.k8s.io/roles",
        "storage.k8s.io/storageclasses",
        "scheduling.k8s.io/priorityclasses",
        "policy/poddisruptionbudgets",
        "apiextensions.k8s.io/customresourcedefinitions",
    ] {
        let (group, resource) = kind.split_once('/').unwrap();
        table.push((resource, json!({"rules": rule("CREATE", group, resource)})));
    }
    let hooks: Vec<_> =
        table.iter().map(|(name, more)| hook(name, server.at(name), more.clone())).collect();
    apply(configuration("Validating", "shapes", &hooks));

    let outcome = wait(&CLUSTER.kubeconfig, &["--only=shapes", "--only=widgets.shapes.io"]);
    assert_state(outcome.exits(0), "widgets", "ready");
    assert!(!server.calls("convert").is_empty());
    for (name, _) in table {
        assert_state(&outcome, name, "ready");
        let calls = server.calls(name);
        assert!(!calls.is_empty() && calls.iter().all(|call| call["dryRun"] == true), "{name}");
    }
    assert_eq!(kept(), before);
}

#[test]
fn scratch_objects_reach_rules_that_need_one_and_are_removed() {
    let server = Server::start();
    apply(crd("scratch.io", json!({"type": "object"}), None));
    let selector = json!({"matchLabels": {"scratch": "on"}});
    let table = [
        ("update", rule("UPDATE", "scratch.io", "widgets")),
        ("delete", rule("DELETE", "scratch.io", "widgets")),
        ("deny", rule("DELETE", "", "secrets")),
        ("status", rule("UPDATE", "scratch.io", "widgets/status")),
        ("scale", rule("UPDATE", "apps", "deployments/scale")),
        ("eviction", rule("CREATE", "", "pods/eviction")),
        ("binding", rule("CREATE", "", "pods/binding")),
        ("token", rule("CREATE", "", "serviceaccounts/token")),
        ("exec", rule("CONNECT", "", "pods/exec")),
    ];
    let hooks = table.clone().map(|(name, rules)| {
        hook(
            name,
            server.at(name),
            json!({"rules": rules, "objectSelector": {}, "namespaceSelector": selector}),
        )
    });
    apply(configuration("Validating", "scratch", &hooks));
    let outcome = wait(&CLUSTER.kubeconfig, &["--only=scratch", "--scratch"]);
    outcome.exits(0);
    for (name, _) in table {
        assert_state(&outcome, name, "ready");
        assert_scratch_is_removed(&outcome, &server, name);
    }
}

#[test]
#[ignore = "slow"]
fn a_probe_has_the_name_that_its_crd_demands() {
    let server = Server::start();
    let mut hooks = Vec::new();
    for (group, name) in [
        ("single", json!({"type": "string", "enum": ["only"]})),
        ("prefixed", json!({"type": "string", "pattern": "^team-[a-z]+$"})),
    ] {
        let mut crd = crd(&format!("{group}.io"), json!({"type": "object"}), None);
        for version in crd["spec"]["versions"].as_array_mut().unwrap() {
            version["schema"]["openAPIV3Schema"]["properties"]["metadata"] =
                json!({"type": "object", "properties": {"name": name}});
        }
        apply(crd);
        let rules = json!({"rules": rule("CREATE", &format!("{group}.io"), "widgets")});
        hooks.push(hook(group, server.at("allow"), rules));
    }
    apply(configuration("Validating", "names", &hooks));
    wait(&CLUSTER.kubeconfig, &["--only=names"]).exits(0);
    assert!(server.calls("allow").iter().any(|call| call["name"] == "only"));
}
