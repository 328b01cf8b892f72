description: a pod whose driver has never reported a count
needs: [simulated-nodes, "feature/${{ row.feature }}"]
nodes: 1
rows:
  - {name: no-csinode-refused, feature: driver-required}
  - {name: no-csinode-unlimited, feature: driver-optional}
  - {name: no-driver-refused, feature: driver-required, drivers: []}
  - {name: no-driver-unlimited, feature: driver-optional, drivers: []}
  - {name: no-allocatable-refused, feature: driver-required, drivers: [{name: a.example.com, nodeID: node}]}
  - {name: no-allocatable-unlimited, feature: driver-optional, drivers: [{name: a.example.com, nodeID: node}]}
  - {name: no-count-refused, feature: driver-required, drivers: [{name: a.example.com, nodeID: node, allocatable: {}}]}
  - {name: no-count-unlimited, feature: driver-optional, drivers: [{name: a.example.com, nodeID: node, allocatable: {}}]}
steps:
  - if: has(row.drivers)
    create:
      apiVersion: storage.k8s.io/v1
      kind: CSINode
      metadata: {name: "${{ nodes[0] }}"}
      spec: {drivers: "${{ row.drivers }}"}
  - use: parts/pod.steps.yaml
    with: {name: first, outcome: "${{ row.feature == 'driver-required' ? 'no-driver' : 'bound' }}"}
