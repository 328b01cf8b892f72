//! Simulated nodes.

use crate::support::Project;

const OUTCOMES: &str = r#"
rows:
  - {name: running, phase: Running, ready: "True"}
  - {name: pending, phase: Pending, ready: "False"}
  - {name: succeeded, phase: Succeeded, ready: "False"}
  - {name: failed, phase: Failed, ready: "False"}
pods: ${{ row.name }}
steps:
  - create:
      - {apiVersion: v1, kind: Pod, metadata: {name: plain}, spec: {containers: [{name: c, image: i}]}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: own, annotations: {seaworthy.dev/pod-outcome: running}}
        spec: {containers: [{name: c, image: i}]}
  - expect:
      apiVersion: v1
      kind: Pod
      metadata: {name: plain}
      status: {phase: "${{ row.phase }}", conditions: [{type: Ready, status: "${{ row.ready }}"}]}
  - expect: {apiVersion: v1, kind: Pod, metadata: {name: own}, status: {phase: Running}}
    where: object.status.podIP.startsWith("127.")
  - delete: {apiVersion: v1, kind: Pod, metadata: {name: own}}
  - absent: {apiVersion: v1, kind: Pod, metadata: {name: own}}
"#;

const OWN_NODES: &str = r#"
nodes: 2
rows: [{name: a}, {name: b}]
steps:
  - each: 4
    create: {apiVersion: v1, kind: Pod, metadata: {generateName: p-}, spec: {containers: [{name: c, image: i}]}}
  - expect: {apiVersion: v1, kind: Pod, status: {phase: Running}}
    where: object.spec.nodeName in nodes
    count: 4
  - expect: {apiVersion: v1, kind: Node, metadata: {name: "${{ nodes[0] }}"}, status: {addresses: []}}
  - expect: {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: "${{ nodes[0] }}", namespace: kube-node-lease}}
"#;

/// The simulator leaves alone a pod whose status the case has written, one that is on no node, and
/// one that has ended. The last pod is made after these, so once it runs the simulator has seen
/// them.
const LEFT_ALONE: &str = r#"
nodes: 1
steps:
  - create:
      - {apiVersion: v1, kind: Pod, metadata: {name: written}, spec: {containers: [{name: c, image: i}]}}
      - {apiVersion: v1, kind: Pod, metadata: {name: unbound}, spec: {schedulerName: none, containers: [{name: c, image: i}]}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: ended, annotations: {seaworthy.dev/pod-outcome: succeeded}}
        spec: {containers: [{name: c, image: i}]}
  - expect: {apiVersion: v1, kind: Pod, metadata: {name: ended}, status: {phase: Succeeded}}
    stays: true
  - patch: {apiVersion: v1, kind: Pod, metadata: {name: ended, annotations: {seaworthy.dev/pod-outcome: running}}}
  - expect: {apiVersion: v1, kind: Pod, metadata: {name: written}, status: {phase: Running}}
  - patch: {apiVersion: v1, kind: Pod, metadata: {name: written}, status: {conditions: [{type: Ready, status: "False"}]}}
  - expect: {apiVersion: v1, kind: Pod, metadata: {name: written}, status: {conditions: [{type: Ready, status: "False"}]}}
    stays: true
  - expect: {apiVersion: v1, kind: Pod, metadata: {name: unbound}, status: {phase: Pending}}
    stays: true
  - create: {apiVersion: v1, kind: Pod, metadata: {name: witness}, spec: {containers: [{name: c, image: i}]}}
  - expect: {apiVersion: v1, kind: Pod, metadata: {name: witness}, status: {phase: Running}}
"#;

const GATE: &str = r#"
steps:
  - create:
      apiVersion: v1
      kind: Pod
      metadata: {name: p}
      spec:
        readinessGates: [{conditionType: example.com/gate}]
        initContainers: [{name: init, image: i}, {name: sidecar, image: i, restartPolicy: Always}]
        containers: [{name: c, image: i}]
  - expect:
      apiVersion: v1
      kind: Pod
      status: {phase: Running, conditions: [{type: Ready, status: "False", reason: ReadinessGatesNotReady}]}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: p}, status: {conditions: [{type: example.com/gate, status: "True"}]}}
  - expect: {apiVersion: v1, kind: Pod, status: {conditions: [{type: Ready, status: "True"}]}}
"#;

const JOB: &str = r#"
steps:
  - create:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: j}
      spec:
        backoffLimit: 0
        podReplacementPolicy: Failed
        template:
          metadata: {labels: {of: j}}
          spec: {restartPolicy: Never, containers: [{name: c, image: i}]}
  - expect: {apiVersion: v1, kind: Pod, status: {phase: Running}}
  - delete: {apiVersion: v1, kind: Pod, metadata: {labels: {of: j}}}
  - expect: {apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, status: "True"}]}}
"#;

#[test]
fn simulated_nodes_act_as_a_kubelet_would() {
    let outcome = Project::new()
        .file("nodes/outcomes.case.yaml", OUTCOMES)
        .file("nodes/own-nodes.case.yaml", OWN_NODES)
        .file("nodes/left-alone.case.yaml", LEFT_ALONE)
        .file("nodes/gate.case.yaml", GATE)
        .file("nodes/deleted-job-pod.case.yaml", JOB)
        .run_shared(&["nodes"]);
    assert_eq!(outcome.exits(0).with_verdict("passed").len(), 9);
}
