description: a driver that registers again has its new limit, not its old one
needs: [simulated-nodes, feature/volume-limits]
nodes: 1
steps:
  - apply: parts/csinode.yaml
    with: {limits: {a: 5}}
  - apply: parts/csinode.yaml
    with: {limits: {}}
  - apply: parts/csinode.yaml
    with: {limits: {a: 1}}
  - use: parts/pod.steps.yaml
    with: {name: first, outcome: bound}
  - use: parts/pod.steps.yaml
    with: {name: second, outcome: full}
