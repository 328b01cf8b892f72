description: a waiting pod and a new one, after the CSINode of a full driver is deleted
needs: [simulated-nodes, "feature/${{ row.feature }}"]
nodes: 1
rows:
  - {name: refused, feature: driver-required, outcome: no-driver}
  - {name: unlimited, feature: driver-optional, outcome: bound}
steps:
  - apply: parts/csinode.yaml
    with: {limits: {a: 1}}
  - use: parts/pod.steps.yaml
    with: {name: holder, outcome: bound}
  - use: parts/pod.steps.yaml
    with: {name: waiter, outcome: "${{ row.outcome == 'bound' ? 'waits' : 'full' }}"}
  - delete: {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: "${{ nodes[0] }}"}}
  # Only a new pod is sure to be tried: kube-scheduler retries the waiter after five minutes.
  - use: parts/pod.steps.yaml
    with: {name: after, outcome: "${{ row.outcome }}"}
