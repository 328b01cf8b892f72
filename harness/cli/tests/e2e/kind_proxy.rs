//! The port to which the pods on kind are led. The API server is real, and kubectl dials the port
//! with a pod's token. None of this shows that a node's firewall leads there.

use std::fs;
use std::os::unix::fs::symlink;

use rcgen::{CertificateParams, DnType, Issuer, KeyPair};

use crate::cases::table;
use crate::clusters::host;
use crate::kind::FakeKind;
use crate::pods::deployment;
use crate::support::Outcome;

/// `as_pod NAMESPACE NAME ARGS...` runs kubectl with that pod's token.
const SHELL: &str = r#"
redirected() {
  KUBECONFIG=/dev/null kubectl --server "https://127.0.0.1:$(cat ../bin/redirected-port)" \
    --tls-server-name kubernetes.default.svc --certificate-authority ../bin/pki/ca.crt "$@"
}
as_pod() {
  token=$(kubectl create token default --namespace "$1" --bound-object-kind Pod --bound-object-name "$2")
  shift 2
  redirected --token "$token" --namespace "$NAMESPACE" "$@"
}"#;

/// Runs the cases against a Deployment in `namespace`. In them, `OURS` is kubectl in its first pod.
fn run(namespace: &str, gateway: &str, cases: &str) -> Outcome {
    let first = format!(
        "  - {{expect: {{apiVersion: v1, kind: Pod, metadata: {{namespace: {namespace}}}}}, count: 2, as: pods}}"
    );
    let ours = format!(". ../shell; as_pod {namespace} ${{{{ pods[0].metadata.name }}}}");
    let project = (table(&first, &cases.replace("OURS", &ours)).file("shell", SHELL))
        .file("system.yaml", "{name: app, install: [{manifests: app.yaml}], images: ['app:1']}")
        .file("app.yaml", deployment(namespace))
        .file("next.yaml", "{name: next}")
        .file("next.case.yaml", "steps: [{run: 'true'}]")
        .file("bin/gateway", gateway);
    let pki = host().kubeconfig.parent().unwrap();
    symlink(pki, project.path("bin/pki")).unwrap();

    let [authority, key] = ["ca.crt", "ca.key"].map(|it| fs::read_to_string(pki.join(it)).unwrap());
    let issuer = Issuer::from_ca_cert_pem(&authority, KeyPair::from_pem(&key).unwrap()).unwrap();
    let (mut user, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    user.distinguished_name.push(DnType::CommonName, "client");
    user.distinguished_name.push(DnType::OrganizationName, "clients");
    let project = (project.file("s/key", key.serialize_pem()))
        .file("s/signed", user.signed_by(&key, &issuer).unwrap().pem())
        .file("s/unsigned", user.self_signed(&key).unwrap().pem());

    let kind = FakeKind::new(project);
    kind.seaworthy("up --name k --provider kind").exits(0);
    let outcome = kind.seaworthy("run s --system system.yaml --cluster k --json report.json");
    // The rule would lead nowhere once the system has gone.
    kind.seaworthy("run next.case.yaml --system next.yaml --cluster k").exits(0);
    assert!(!kind.0.0.path("bin/redirected-port").exists(), "{outcome}");
    outcome.with_report(&kind.0.0.path("report.json"))
}

#[test]
#[ignore = "slow"]
fn only_the_systems_pods_are_seen_and_every_client_stays_its_own_user() {
    let cases = r#"
passed-own-rights:
  - {run: "OURS create configmap it", where: "exitCode == 1 && stderr.contains('serviceaccount:led:default')"}
  - request: {verb: create, resource: configmaps, process: app, code: 403, count: 1}
passed-injected:
  - fail: {verb: create, resource: configmaps, code: 409}
  - {run: "OURS create configmap it", exitCode: 1}
  - request: {verb: create, resource: configmaps, code: 409}
failed-not-silent:
  - {run: "OURS create configmap it", exitCode: 1}
  - request: {verb: create, resource: configmaps, count: 0}
passed-other-pod-unseen:
  - create: {apiVersion: v1, kind: Pod, metadata: {name: other}, spec: {containers: [{name: c, image: 'other:1'}]}}
  - run: . ../shell; as_pod $NAMESPACE other create configmap it
    where: exitCode == 1 && stderr.contains('is forbidden')
  - request: {verb: create, resource: configmaps, count: 0}
passed-own-image-seen:
  - create: {apiVersion: v1, kind: Pod, metadata: {name: worker}, spec: {containers: [{name: c, image: 'app:1'}]}}
  - {run: ". ../shell; as_pod $NAMESPACE worker create configmap it", exitCode: 1}
  - request: {verb: create, resource: configmaps, count: 1}
passed-certificate:
  - run: . ../shell; redirected --client-certificate signed --client-key key auth whoami
    where: stdout.matches('Username +client\n') && stdout.contains('[clients system:authenticated]')
passed-certificate-of-another-authority:
  - {run: ". ../shell; redirected --client-certificate unsigned --client-key key auth whoami", exitCode: 1}
"#;
    run("led", "127.0.0.1", cases).verdicts_as_named();
}

#[test]
#[ignore = "slow"]
fn pods_that_cannot_be_led_there_pass_no_check_of_their_requests() {
    let cases = "skipped-silent:\n  - request: {verb: create, resource: '*', count: 0}";
    run("not-led", "fd00::1", cases).verdicts_as_named().says("is not IPv4");
}
