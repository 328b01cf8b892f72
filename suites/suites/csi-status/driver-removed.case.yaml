description: a new pod, after its driver has left the CSINode
needs: [simulated-nodes, "feature/${{ row.feature }}"]
nodes: 1
rows:
  - {name: refused, feature: driver-required, outcome: no-driver}
  - {name: unlimited, feature: driver-optional, outcome: bound}
steps:
  - apply: parts/csinode.yaml
    with: {limits: {a: 5}}
  # Its binding proves that a scheduler which requires the driver has seen it.
  - use: parts/pod.steps.yaml
    with: {name: before, outcome: bound}
  - apply: parts/csinode.yaml
    with: {limits: {}}
  - use: parts/pod.steps.yaml
    with: {name: after, outcome: "${{ row.outcome }}"}
