description: removing one driver changes nothing for the other
needs: [simulated-nodes, "feature/${{ row.feature }}"]
nodes: 1
rows:
  - {name: refused, feature: driver-required, outcome: no-driver}
  - {name: unlimited, feature: driver-optional, outcome: bound}
steps:
  - apply: parts/csinode.yaml
    with: {limits: {a: 5, b: 5}}
  - use: parts/pod.steps.yaml
    with: {name: before, outcome: bound}
  - apply: parts/csinode.yaml
    with: {limits: {b: 5}}
  - use: parts/pod.steps.yaml
    with: {name: on-removed, outcome: "${{ row.outcome }}"}
  - use: parts/pod.steps.yaml
    with: {name: on-kept, driver: b, outcome: bound}
