description: a limit that only the Node's allocatable resources state, with no CSINode
needs: [simulated-nodes, "feature/${{ row.feature }}"]
nodes: 1
rows:
  - {name: refused, feature: driver-required, outcome: no-driver}
  - {name: optional, feature: driver-optional, outcome: bound}
steps:
  - patch:
      apiVersion: v1
      kind: Node
      metadata: {name: "${{ nodes[0] }}"}
      status:
        capacity: {attachable-volumes-csi-a.example.com: "1"}
        allocatable: {attachable-volumes-csi-a.example.com: "1"}
  - use: parts/pod.steps.yaml
    with: {name: first, outcome: "${{ row.outcome }}"}
  - use: parts/pod.steps.yaml
    with:
      name: second
      outcome: "${{ row.outcome == 'bound' && values.readsNodeLimit ? 'full' : row.outcome }}"
