//! The proof of webhooks, through `wait-webhooks` and through deployment.

use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use crate::support::{BIN, Kept, Outcome, Project, kubectl};
use crate::webhook_server::Server;

/// For a wait that must run out. Every probe has to come back within it, on a busy machine too.
const IN_VAIN: &str = "--timeout=12s";

/// Tests keep apart by `--only`, and by webhooks that select nothing but their own label.
static CLUSTER: LazyLock<Kept> = LazyLock::new(Kept::up);

fn apply(cluster: &Kept, object: Value) {
    let apply = kubectl(&cluster.kubeconfig, &["apply", "--server-side", "-f", "-"]);
    apply.stdin_bytes(object.to_string()).stdout_null().run().unwrap();
}

fn wait(kubeconfig: &Path, args: &[&str]) -> Outcome {
    let project = Project::new();
    Outcome::of(project.command(&["wait-webhooks"]).args(args).env("KUBECONFIG", kubeconfig))
}

fn rule(operation: &str, group: &str, resource: &str) -> Value {
    json!([{"operations": [operation], "apiGroups": [group], "apiVersions": ["*"], "resources": [resource]}])
}

/// A webhook on new ConfigMaps that have its name as a label, unless `fields` say otherwise.
fn hook(name: &str, client: Value, fields: Value) -> Value {
    let mut hook = json!({
        "name": format!("{name}.test.io"), "clientConfig": client, "sideEffects": "None",
        "admissionReviewVersions": ["v1"], "rules": rule("CREATE", "", "configmaps"),
        "objectSelector": {"matchLabels": {name: "yes"}},
    });
    hook.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    hook
}

fn configuration(role: &str, name: &str, hooks: &[Value]) -> Value {
    json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("{role}WebhookConfiguration"),
           "metadata": {"name": name}, "webhooks": hooks})
}

fn crd(group: &str, spec: Value, conversion: Option<Value>) -> Value {
    let version = |name, storage| {
        json!({"name": name, "served": true, "storage": storage, "subresources": {"status": {}},
               "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}})
    };
    let conversion = conversion.map_or(json!({"strategy": "None"}), |client| {
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}})
    });
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
           "metadata": {"name": format!("widgets.{group}")},
           "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
                    "versions": [version("v1", true), version("v2", false)], "conversion": conversion}})
}

/// Asserts what is said of the webhook whose name starts so.
#[track_caller]
fn stands(outcome: &Outcome, name: &str, standing: &str) {
    let text = outcome.to_string();
    let line = text.lines().find(|line| line.contains(&format!(" {name}.")));
    let said = line.and_then(|line| line.split_once(": ")).map_or("", |(_, said)| said);
    assert!(said.starts_with(standing), "{name} should be {standing:?} in\n{outcome}");
}

#[track_caller]
fn no_scratch_stays(outcome: &Outcome, server: &Server, path: &str) {
    let calls = server.calls(path);
    let namespace = calls[0]["namespace"].as_str().unwrap();
    assert!(namespace.starts_with("seaworthy-probe-"), "{namespace}\n{outcome}");
    let args = ["get", "ns", namespace, "--ignore-not-found", "-o=jsonpath={.status.phase}"];
    assert_ne!(kubectl(&CLUSTER.kubeconfig, &args).read().unwrap(), "Active");
    outcome.never_says("left behind");
}

#[test]
fn a_timeout_names_each_webhook_and_its_stage() {
    let (server, misnamed) = (Server::start(), Server::named("elsewhere.invalid"));
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let refused = json!({"url": format!("https://{}/", closed.local_addr().unwrap())});
    let trusting = |bundle: Value| json!({"url": server.at("allow")["url"], "caBundle": bundle});
    let service = |name| json!({"service": {"namespace": "default", "name": name}});
    apply(&CLUSTER, json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "podless"},
                           "spec": {"selector": {"app": "none"}, "ports": [{"port": 443}]}}));
    let (fail, ignore) = (json!({}), json!({"failurePolicy": "Ignore"}));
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
        ("missing", server.at("missing"), &fail, "bad reply"),
        ("open-podless", service("podless"), &ignore, "no endpoint"),
        ("open-missing", server.at("missing"), &ignore, "failed open"),
    ];
    let mut hooks: Vec<_> =
        table.iter().map(|(name, client, more, _)| hook(name, client.clone(), (*more).clone())).collect();
    hooks.push(hook("healthy", server.at("allow"), json!({})));
    apply(&CLUSTER, configuration("Mutating", "stages", &hooks));
    let behind = hook("behind", misnamed.at("allow"), json!({"objectSelector": hooks[2]["objectSelector"]}));
    apply(&CLUSTER, configuration("Validating", "stages", &[behind]));
    apply(&CLUSTER, crd("stages.io", json!({"type": "object"}), Some(refused)));

    let outcome = wait(&CLUSTER.kubeconfig, &["--only=stages", "--only=widgets.stages.io", IN_VAIN]);
    outcome.exits(1).says("x509: certificate signed by unknown authority").never_says("healthy");
    for (name, _, _, stage) in table {
        stands(&outcome, name, stage);
    }
    stands(&outcome, "behind", "not reached: mutating webhook refused.test.io");
    stands(&outcome, "widgets", "refused");
    // Its conversions would hold up the deletion of other tests' namespaces.
    apply(&CLUSTER, crd("stages.io", json!({"type": "object"}), Some(server.at("convert"))));
}

#[test]
fn crds_alone_are_not_ready_nor_is_a_dead_webhook_that_is_ignored() {
    let (cluster, server) = (Kept::up(), Server::start());
    apply(&cluster, crd("alone.io", json!({"type": "object"}), None));
    let absent = hook("absent", server.at("allow"), json!({"rules": rule("CREATE", "absent.io", "things")}));
    wait(&cluster.kubeconfig, &["--timeout=4s"]).exits(3).never_says("webhooks ready");
    apply(&cluster, configuration("Mutating", "absent", &[absent]));
    wait(&cluster.kubeconfig, &["--timeout=4s"]).exits(3).never_says("webhooks ready");

    server.down.store(true, Ordering::SeqCst);
    let fields = json!({"failurePolicy": "Ignore", "rules": rule("CREATE", "alone.io", "widgets")});
    apply(&cluster, configuration("Validating", "ignored", &[hook("ignored", server.at("allow"), fields)]));
    std::thread::scope(|scope| {
        let copied = scope.spawn(|| wait(&cluster.kubeconfig, &[IN_VAIN, "--scratch"]));
        stands(wait(&cluster.kubeconfig, &[IN_VAIN]).exits(1), "ignored", "failed open");
        stands(copied.join().unwrap().exits(1), "ignored", "hung up");
    });
    let left = ["get", "validatingwebhookconfigurations", "-o=jsonpath={..metadata.name}"];
    assert_eq!(kubectl(&cluster.kubeconfig, &left).read().unwrap(), "ignored");

    server.down.store(false, Ordering::SeqCst);
    let outcome = wait(&cluster.kubeconfig, &[]);
    stands(outcome.exits(0), "ignored", "ready");
    stands(&outcome, "absent", "passed over");
    assert!(!server.calls("allow").is_empty());
}

#[test]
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
    apply(&CLUSTER, widgets);
    apply(&CLUSTER, json!({"apiVersion": "v1", "kind": "Namespace",
                           "metadata": {"name": "shapes", "labels": {"shapes": "on"}}}));
    let labels = json!({"deleted": "yes"});
    apply(&CLUSTER, json!({"apiVersion": "v1", "kind": "ConfigMap",
                           "metadata": {"name": "kept", "namespace": "shapes", "labels": labels}}));
    let kept = || {
        let args = ["get", "configmap", "kept", "-n=shapes", "-o=jsonpath={.metadata.resourceVersion}"];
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
        "/pods", "/services", "/secrets", "/namespaces", "/nodes", "/persistentvolumes",
        "/persistentvolumeclaims", "/resourcequotas", "apps/deployments", "apps/statefulsets",
        "apps/daemonsets", "batch/jobs", "batch/cronjobs", "networking.k8s.io/ingresses",
        "networking.k8s.io/networkpolicies", "autoscaling/horizontalpodautoscalers",
        "rbac.authorization.k8s.io/clusterrolebindings", "rbac.authorization.k8s.io/roles",
        "storage.k8s.io/storageclasses", "scheduling.k8s.io/priorityclasses",
        "policy/poddisruptionbudgets", "apiextensions.k8s.io/customresourcedefinitions",
    ] {
        let (group, resource) = kind.split_once('/').unwrap();
        table.push((resource, json!({"rules": rule("CREATE", group, resource)})));
    }
    let hooks: Vec<_> = table.iter().map(|(name, more)| hook(name, server.at(name), more.clone())).collect();
    apply(&CLUSTER, configuration("Validating", "shapes", &hooks));

    let outcome = wait(&CLUSTER.kubeconfig, &["--only=shapes", "--only=widgets.shapes.io"]);
    stands(outcome.exits(0), "widgets", "ready");
    assert!(!server.calls("convert").is_empty());
    for (name, _) in table {
        stands(&outcome, name, "ready");
        let calls = server.calls(name);
        assert!(!calls.is_empty() && calls.iter().all(|call| call["dryRun"] == true), "{name}");
    }
    assert_eq!(kept(), before);
}

#[test]
fn scratch_objects_reach_rules_that_need_one_and_are_removed() {
    let server = Server::start();
    apply(&CLUSTER, crd("scratch.io", json!({"type": "object"}), None));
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
        hook(name, server.at(name), json!({"rules": rules, "objectSelector": {}, "namespaceSelector": selector}))
    });
    apply(&CLUSTER, configuration("Validating", "scratch", &hooks));
    let outcome = wait(&CLUSTER.kubeconfig, &["--only=scratch", "--scratch"]);
    outcome.exits(0);
    for (name, _) in table {
        stands(&outcome, name, "ready");
        no_scratch_stays(&outcome, &server, name);
    }
}

#[test]
fn what_cannot_be_proved_is_not_ready_until_it_has_a_probe_or_an_excuse() {
    let server = Server::start();
    let shielded = json!({"objectSelector": {"matchLabels": {"picky": "yes"}}});
    let real_only = json!({"matchConditions": [{"name": "c", "expression": "!request.dryRun"}]});
    apply(&CLUSTER, configuration("Mutating", "doubts", &[hook("picky", server.at("picky"), json!({}))]));
    apply(&CLUSTER, configuration("Validating", "doubts", &[
        hook("shielded", server.at("shielded"), shielded),
        hook("real-only", server.at("allow"), real_only),
        hook("objectless", server.at("allow"), json!({"rules": rule("DELETE", "", "configmaps")})),
        hook("namesake", server.at("missing"), json!({"failurePolicy": "Ignore"})),
    ]));
    apply(&CLUSTER, configuration("Validating", "namesake", &[hook("namesake", server.at("allow"), json!({}))]));

    let outcome = wait(&CLUSTER.kubeconfig, &["--only=doubts", IN_VAIN]);
    outcome.exits(3).says("4 of 5 webhooks not ready").says("no password");
    stands(&outcome, "shielded", "unproved");
    stands(&outcome, "real-only", "unproved: its matchConditions exclude");
    stands(&outcome, "objectless", "unproved: there is no object");
    stands(&outcome, "namesake", "unproved");

    let system = "name: doubts
webhooks:
  probes:
    shielded.test.io: {apiVersion: v1, kind: ConfigMap, data: {password: sesame}}
  excused:
    real-only.test.io: it skips dry runs";
    let project = Project::new().file("system.yaml", system);
    let system = format!("--system={}", project.path("system.yaml").display());
    let args = ["--only=doubts", "--scratch", &system, "--excuse=namesake.test.io"];
    let outcome = wait(&CLUSTER.kubeconfig, &args);
    outcome.exits(0).says("3 webhooks ready, 2 excused");
    assert!(!server.calls("shielded").is_empty());
    let outcome = wait(&CLUSTER.kubeconfig, &["--only=namesake", "--scratch"]);
    stands(outcome.exits(0), "namesake", "ready: it answered through a copy");
}

#[test]
fn without_the_counters_an_accepted_probe_is_no_proof() {
    let server = Server::start();
    let rbac = "rbac.authorization.k8s.io";
    let rules = json!([
        {"apiGroups": ["admissionregistration.k8s.io", "apiextensions.k8s.io"], "resources": ["*"], "verbs": ["list"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create"]},
    ]);
    let metadata = json!({"name": "meterless"});
    apply(&CLUSTER, json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": metadata, "rules": rules}));
    apply(&CLUSTER, json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": metadata,
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "meterless"},
        "subjects": [{"kind": "User", "name": "meterless"}]}));
    let hooks = ["allow", "deny"].map(|path| hook(&format!("meterless-{path}"), server.at(path), json!({})));
    apply(&CLUSTER, configuration("Validating", "meterless", &hooks));
    let mut config = kube::config::Kubeconfig::read_from(&CLUSTER.kubeconfig).unwrap();
    config.auth_infos[0].auth_info.as_mut().unwrap().impersonate = Some("meterless".into());
    let project = Project::new().file("config", serde_json::to_string(&config).unwrap());

    let outcome = wait(&project.path("config"), &["--only=meterless", IN_VAIN]);
    outcome.exits(3).says("1 of 2 webhooks not ready").says("cannot read /metrics");
    stands(&outcome, "meterless-allow", "unproved");
}

#[test]
fn bad_arguments_and_probes_are_refused_at_once() {
    let project = Project::new()
        .file("broken", "clusters: 3")
        .file("system.yaml", "name: a\nwebhooks:\n  probes:\n    a.test.io: {kind: Pod}");
    project.seaworthy(&["wait-webhooks"]).exits(2).says("no kubeconfig at");
    project.seaworthy(&["wait-webhooks", "--kubeconfig=broken"]).exits(2).says("kubeconfig");
    project.seaworthy(&["wait-webhooks", "--timeout=soon"]).exits(2);
    let outcome = project.seaworthy(&["wait-webhooks", "--system=system.yaml"]);
    outcome.exits(2).says("system.yaml:").says("`apiVersion` and `kind`");
}

/// The reference system, with its Service held back for `delay` after its pod is Ready.
fn lagging(delay: &str, webhooks: Value) -> String {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/systems/queue-admission");
    json!({"name": "lagging", "webhooks": webhooks,
           "install": [{"manifests": dir.join("crds.yaml")}, {"manifests": dir.join("manager.yaml")}],
           "processes": [{"name": "manager", "command": ["seaworthy", "reference", "queue-admission"],
                          "replaces": "kueue-system/manager", "routingDelay": delay}]})
    .to_string()
}

fn write_after(steps: &[Value]) -> String {
    let flavor = json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ResourceFlavor", "metadata": {"name": "f"}});
    let write = json!({"create": flavor, "dryRun": true, "where": "size(object.metadata.finalizers) == 1"});
    json!({"timeout": "60s", "steps": ([steps, &[write]].concat())}).to_string()
}

#[test]
fn when_routing_lags_waiting_on_the_deployment_fails_and_the_proof_holds() {
    let hooks = ["resourceflavor", "clusterqueue", "job"].map(|kind| ["m", "v"].map(|role| format!("{role}{kind}.kb.io")));
    let excused: Value = hooks.concat().into_iter().map(|name| (name, "not waited for")).collect();
    let available = "kubectl wait -n kueue-system deployment/manager --for=condition=Available";
    let restart = json!({"restart": "manager", "until": "pod-ready"});
    let project = Project::new()
        .file("never.yaml", lagging("1h", json!({"excused": excused})))
        .file("late.yaml", lagging("500ms", json!({})))
        .file("naive.case.yaml", write_after(&[json!({"run": available})]))
        .file("proved/deployed.case.yaml", write_after(&[]))
        .file("proved/restarted.case.yaml", write_after(&[json!({"restart": "manager"})]))
        .file("proved/script.case.yaml", write_after(&[restart, json!({"run": [BIN, "wait-webhooks"]})]));
    project.run(&["naive.case.yaml", "--system=never.yaml"]).exits(1).says("failed calling webhook");
    let outcome = project.run(&["proved", "--system=late.yaml", "--repeat=2"]);
    assert_eq!(outcome.exits(0).with_verdict("passed").len(), 6, "{outcome}");
}

#[test]
fn the_defect_fails_the_row_about_readiness_and_no_other() {
    let outcome = Project::new().run(&["webhook-readiness", "--defect=webhook-ready-too-early"]);
    assert_eq!(outcome.exits(1).with_verdict("failed"), ["webhook-readiness/ready-is-serving"]);
    assert_eq!(outcome.with_verdict("passed").len(), outcome.cases().len() - 1, "{outcome}");
    outcome.says("failed calling webhook");
}
