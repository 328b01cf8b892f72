//! A stand-in for cert-manager issues certificates and injects CAs.

use crate::api_services::{OBJECTS, SERVER};
use crate::clusters::{exclusive, host};
use crate::support::Project;

/// A root, an intermediate and a serving certificate, each of which needs the one after it.
const CHAIN: &str = "
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: serving}
spec: {secretName: tides, dnsNames: [tides.default.svc], issuerRef: {name: middle}, privateKey: {algorithm: ECDSA}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: middle}, spec: {ca: {secretName: middle}}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: middle}
spec: {secretName: middle, commonName: middle, isCA: true, issuerRef: {name: root}, privateKey: {algorithm: ECDSA, size: 384}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: root}, spec: {ca: {secretName: root}}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: root}
spec: {secretName: root, commonName: root, isCA: true, duration: 8760h0m0s, issuerRef: {name: own, kind: ClusterIssuer}}
---
{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: own}, spec: {selfSigned: {}}}
";

/// The CRD is not served until its placeholder has been replaced. The second Deployment is not
/// ready until the Tide of a later entry exists.
const OPERATOR: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tides.injected.test, annotations: {cert-manager.io/inject-ca-from: default/serving}}
spec:
  group: injected.test
  scope: Namespaced
  names: {kind: Tide, plural: tides}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {caBundle: bGF0ZXI=, service: {namespace: default, name: tides}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: tides, annotations: {cert-manager.io/inject-ca-from: default/serving}}
webhooks:
  - name: m.injected.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: tides}}
    rules: [{apiGroups: [injected.test], apiVersions: [v1], resources: [tides], operations: [CREATE]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reader}
spec:
  selector: {matchLabels: {app: reader}}
  template:
    metadata: {labels: {app: reader}}
    spec:
      containers: [{name: main, image: i, envFrom: [{configMapRef: {name: tide-seen}}]}]
";

const SYSTEM: &str = "
name: certified
install:
  - manifests: [all.yaml, operator.yaml]
    patches:
      - target: {kind: APIService}
        merge:
          metadata: {annotations: {cert-manager.io/inject-ca-from: default/serving}}
          spec: {insecureSkipTLSVerify: null}
      - target: {kind: Deployment, name: tides}
        json: [{op: remove, path: /spec/template/spec/volumes/0/secret/optional}]
  - manifests: chain.yaml
  - manifests: tide.yaml
processes:
  - {name: p, command: [python3, server.py, $(POD_IP), $(SEAWORTHY_ROOT)/tls], replaces: default/tides}
  - {name: reader, command: [sleep, 600], replaces: default/reader}
  - name: relay
    command: [sh, -c, 'until kubectl get tide high; do sleep 0.2; done; kubectl create configmap tide-seen; exec sleep 600']
";

#[test]
fn a_chain_is_issued_and_injected_everywhere_and_it_all_goes_with_the_system() {
    let case = "
steps:
  - expect: {apiVersion: injected.test/v1, kind: Tide, metadata: {name: high, namespace: default, labels: {admitted: 'true'}}}
  - run: kubectl get --raw /apis/tides.test/v1
  - run: kubectl -n default get secret root -o 'jsonpath={.data.tls\\.key}' | base64 -d | grep -q 'BEGIN RSA PRIVATE'
  - run: kubectl -n default delete secret/middle configmap/tide-seen
  - expect: {apiVersion: v1, kind: Secret, metadata: {name: middle, namespace: default}, type: kubernetes.io/tls}
  - create: {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: c}, spec: {secretName: c, commonName: c, issuerRef: {name: gone}}}
  - expect: {apiVersion: cert-manager.io/v1, kind: Certificate, status: {conditions: [{type: Ready, status: 'False', message: there is no Issuer `gone`}]}}
";
    let project = Project::new()
        .file("system.yaml", SYSTEM)
        .file("all.yaml", OBJECTS)
        .file("operator.yaml", OPERATOR)
        .file("chain.yaml", CHAIN)
        .file("tide.yaml", "{apiVersion: injected.test/v1, kind: Tide, metadata: {name: high}}")
        .file("server.py", SERVER)
        .file("a.case.yaml", case);
    let cluster = exclusive();
    let outcome = project.run(&["a.case.yaml", "--system=.", "--cluster", &cluster.name]);
    outcome.exits(0).says("cert-manager: a stand-in");
    assert!(!cluster.kubectl("get crds -o name").contains("cert-manager"));
    assert_eq!(cluster.kubectl("get secrets root middle tides --ignore-not-found -o name"), "");
}

#[test]
fn what_it_cannot_serve_is_refused_and_it_stays_off_the_clusters_of_others() {
    let project = |chain: &str| {
        Project::new()
            .file("system.yaml", "name: s\ninstall: [{manifests: chain.yaml}]")
            .file("chain.yaml", chain)
            .file("a.case.yaml", "steps: [{run: 'true'}]")
    };
    let cluster = exclusive();
    let run = |chain: String| {
        project(&chain).run(&["a.case.yaml", "--system=.", "--cluster", &cluster.name])
    };
    run(CHAIN.replace("selfSigned: {}", "acme: {email: a@b.invalid}"))
        .exits(2)
        .says("chain.yaml:21: the stand-in for cert-manager cannot serve ClusterIssuer own")
        .says("acme");
    run(CHAIN.replace("dnsNames", "commonName: c, dnsName")).exits(2).says("spec.dnsName");

    let kubeconfig = host().kubeconfig.to_str().unwrap();
    let theirs = project(CHAIN).run(&["a.case.yaml", "--system=.", "--kubeconfig", kubeconfig]);
    theirs.exits(2).says("no kind `Certificate`").never_says("standing in");
}
