//! Endpoints, restarts, resizing, the identity of controllers, and nodes for a system to spread on.

use super::with_cases;
use crate::clusters::exclusive;
use crate::support::Project;

const ENDPOINTS: &str = r#"
steps:
  - create:
      - apiVersion: v1
        kind: Pod
        metadata: {name: up, labels: {app: a}}
        spec: {hostname: one, subdomain: s, containers: [{name: c, image: i, ports: [{name: web, containerPort: 8080}]}]}
      - {POD, metadata: {name: portless, labels: {app: a}}, spec: {IMAGE}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: gated, labels: {app: a}}
        spec: {readinessGates: [{conditionType: a.b/c}], containers: [{name: c, image: i, ports: [{name: web, containerPort: 8080}]}]}
  - expect: {POD, metadata: {name: up}, status: {phase: Running}}
    where: object.status.podIP.startsWith("127.")
    as: up
  - create: {apiVersion: v1, kind: Service, metadata: {name: s}, spec: {selector: {app: a}, ports: [{port: 80, targetPort: web}]}}
  - expect:
      apiVersion: discovery.k8s.io/v1
      kind: EndpointSlice
      metadata: {labels: {kubernetes.io/service-name: s}}
      addressType: IPv4
      ports: [{port: 8080}]
      endpoints:
        - {targetRef: {name: gated}, conditions: {ready: false}}
        - {addresses: ["${{ up.status.podIP }}"], hostname: one, conditions: {ready: true}}
  - expect:
      apiVersion: v1
      kind: Endpoints
      metadata: {name: s}
      subsets: [{addresses: [{ip: "${{ up.status.podIP }}"}], notReadyAddresses: [{targetRef: {name: gated}}], ports: [{port: 8080}]}]
  - patch: {POD, metadata: {name: up, labels: {app: b}}}
  - expect: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, endpoints: [{targetRef: {name: gated}}]}
  - delete: {POD, metadata: {labels: {app: a}}}
  - absent: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, endpoints: [{targetRef: {name: gated}}]}
  - expect: {apiVersion: v1, kind: Endpoints, metadata: {name: s}, subsets: null}
"#;

const ON_FAILURE: &str = r#"
pods: failed
steps:
  - create:
      - {POD, metadata: {name: p}, spec: {restartPolicy: OnFailure, IMAGE}}
      - {apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {backoffLimit: 1, template: {spec: {restartPolicy: OnFailure, IMAGE}}}}
  - expect: {POD, metadata: {name: p}, status: {phase: Running, containerStatuses: [{restartCount: 1}]}}
  - patch: {POD, metadata: {name: p, annotations: {seaworthy.dev/pod-outcome: succeeded}}}
  - expect: {POD, metadata: {name: p}, status: {phase: Succeeded}}
  - expect: {apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, reason: BackoffLimitExceeded}]}}
"#;

const RESIZE: &str = r#"
rows: [{name: NotRequired, restarts: 0}, {name: RestartContainer, restarts: 1}]
steps:
  - create:
      apiVersion: v1
      kind: Pod
      metadata: {name: p}
      spec: {containers: [{name: c, image: i, resources: {requests: {cpu: 100m}}, resizePolicy: [{resourceName: cpu, restartPolicy: "${{ row.name }}"}]}]}
  - expect: {POD, status: {phase: Running}}
  - run: |
      kubectl -n $NAMESPACE patch pod p --subresource resize -p '{"spec":{"containers":[{"name":"c","resources":{"requests":{"cpu":"200m"}}}]}}'
  - expect: {POD, status: {containerStatuses: [{resources: {requests: {cpu: 200m}}, restartCount: "${{ row.restarts }}"}]}}
"#;

/// The API server notes in a refusal who has asked.
const IDENTITY: &str = r#"
steps:
  - create:
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: {name: "${{ namespace }}"}
        spec:
          matchConstraints:
            namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "${{ namespace }}"}}
            resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
          validations: [{expression: "false", messageExpression: "'from ' + request.userInfo.username"}]
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicyBinding
        metadata: {name: "${{ namespace }}"}
        spec: {policyName: "${{ namespace }}", validationActions: [Deny]}
  - create: {POD, metadata: {name: p}, spec: {IMAGE}}
    dryRun: true
    rejected: {by: "${{ namespace }}"}
    until: rejected
  - create:
      apiVersion: apps/v1
      kind: ReplicaSet
      metadata: {name: r}
      spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {IMAGE}}}
  - expect: {apiVersion: apps/v1, kind: ReplicaSet}
    where: object.status.conditions.exists(c, c.message.endsWith("from system:serviceaccount:kube-system:replicaset-controller"))
"#;

#[test]
fn pods_and_controllers_act_as_on_a_real_cluster() {
    let cases = [
        ("endpoints", ENDPOINTS),
        ("on-failure", ON_FAILURE),
        ("resize", RESIZE),
        ("identity", IDENTITY),
    ];
    let outcome = with_cases(Project::new(), &cases).run_shared(&["s"]);
    assert_eq!(outcome.exits(0).never_says("remark").with_verdict("passed").len(), 5);
}

/// kubectl may lose an error that follows the handshake at once, and then exits 0.
#[test]
fn exec_is_refused_before_its_connection_is_upgraded() {
    // A node has this address once it has run one of a system's pods.
    let case = r#"
nodes: 1
steps:
  - create: {POD, metadata: {name: p}, spec: {IMAGE}}
  - expect: {POD, status: {phase: Running}}
    as: pod
  - run: |
      kubectl patch node ${{ pod.spec.nodeName }} --subresource status --type merge \
        --patch '{"status": {"addresses": [{"type": "InternalIP", "address": "127.254.0.1"}]}}'
      said=$(kubectl -n $NAMESPACE exec -v=6 p -- true 2>&1) && exit 1
      echo "$said"
      case $said in *"Switching Protocols"*) exit 1 ;; *":10250, code 502"*) ;; *) exit 1 ;; esac
"#;
    with_cases(Project::new(), &[("exec", case)]).run_shared(&["s"]).exits(0);
}

#[test]
fn a_system_has_the_nodes_to_spread_on_until_it_is_removed() {
    let term = |app| format!("labelSelector: {{matchLabels: {{app: {app}}}}}");
    let workloads = [
        (
            "apart",
            format!(
                "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{topologyKey: kubernetes.io/hostname, {}}}]}}}}, containers: [{{name: c, image: i}}]",
                term("apart")
            ),
        ),
        (
            "zones",
            format!(
                "topologySpreadConstraints: [{{topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, {}}}], containers: [{{name: c, image: i}}]",
                term("zones")
            ),
        ),
        (
            "ports",
            "hostNetwork: true, containers: [{name: c, image: i, ports: [{containerPort: 80}]}]"
                .to_owned(),
        ),
    ];
    let manifests = workloads.map(|(app, pod)| {
        format!("{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {app}}}, spec: {{replicas: 3, selector: {{matchLabels: {{app: {app}}}}}, template: {{metadata: {{labels: {{app: {app}}}}}, spec: {{{pod}}}}}}}}}")
    });
    let case = r#"
rows: [{name: apart}, {name: zones}, {name: ports}]
steps:
  - run: test $(kubectl -n default get pods -l app=${{ row.name }} -o custom-columns=:.spec.nodeName --no-headers | sort -u | wc -l) = 3
"#;
    let project = with_cases(Project::new(), &[("spread", case)])
        .file("system.yaml", "{name: spread, install: [{manifests: m.yaml}]}")
        .file("m.yaml", manifests.join("\n---\n"));
    let cluster = exclusive();
    project.run(&["s", "--system=.", "--cluster", &cluster.name]).exits(0);
    assert_eq!(cluster.kubectl("get nodes -o name -l !seaworthy.dev/namespace"), "node/shared");
    assert_eq!(cluster.kubectl("get nodes -o name -l topology.kubernetes.io/zone"), "");
}
