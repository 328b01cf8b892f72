description: a pod binds where its driver has room, and a count of 0 is a limit
needs: [simulated-nodes, feature/volume-limits]
nodes: 1
rows:
  - {name: room, count: 2, outcome: bound}
  - {name: greatest-count, count: 2147483647, outcome: bound}
  - {name: count-zero, count: 0, outcome: full}
steps:
  - apply: parts/csinode.yaml
    with: {limits: {a: "${{ row.count }}"}}
  - use: parts/pod.steps.yaml
    with: {name: first, outcome: "${{ row.outcome }}"}
